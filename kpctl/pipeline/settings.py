"""Build routes and options from flags and kpctl.toml's `[consume]` table, which share names."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from kpctl.config.resolve import Config
from kpctl.errors import UsageError
from kpctl.pipeline.command import Command
from kpctl.pipeline.hooks import Hooks
from kpctl.pipeline.options import Options
from kpctl.pipeline.policy import Policy
from kpctl.pipeline.route import Handler, Route
from kpctl.references import load_callable
from kpctl.suggest import check_keys
from kpctl.telemetry.telemetry import Telemetry

Values = dict[str, Any]

_NUMBER, _DURATION, _NAMES = (int, float), (str, int, float), (list, str)
_POLICY: Mapping[str, Any] = {
    "retries": (int, str),
    "retry_mode": str,
    "backoff": _DURATION,
    "backoff_factor": _NUMBER,
    "max_backoff": _DURATION,
    "jitter": _NUMBER,
    "backoff_fn": str,
    "unretriable": _NAMES,
}
_CALLING: Mapping[str, Any] = {
    "concurrency": int,
    "order": str,
    "batch_size": int,
    "batch_wait": _DURATION,
    "handler_timeout": _DURATION,
    "retry_topic": str,
    "deadletter_topic": str,
}
_FLOW: Mapping[str, Any] = {
    "commit_interval": _DURATION,
    "drain_timeout": _DURATION,
    "create_topics": bool,
    "rate": _NUMBER,
    "slowdown": _DURATION,
    "breaker": int,
    "park": _NAMES,
    "log_calls": bool,
}
_HOOKS = {field.name: str for field in fields(Hooks)}
_PER_TOPIC = {"handler": str, "exec": str, "middleware": _NAMES, **_POLICY, **_CALLING}
_SOURCE = {"group": str, "from": str, "topics": (list, str, dict), "pubsub": str}
_ALL = {"processes": int, **_SOURCE, **_PER_TOPIC, **_FLOW, **_HOOKS}


@dataclass(frozen=True)
class Settings:
    """`flags` beat a topic's own table, which beats the rest of `[consume]`. It can be pickled."""

    config: Config
    flags: Values

    @property
    def group(self) -> str:
        return str(self.shared().get("group", ""))

    def routes(self) -> list[Route]:
        """Imports the user's code. Topics without a table of their own share one route."""
        table = self.checked_table()
        tables = table["topics"] if isinstance(table.get("topics"), dict) else {}
        topics = list(dict.fromkeys(_listed(self.shared().get("topics", []))))
        if not topics:
            raise UsageError("no topic: give -t TOPIC, or `topics` under [consume] in kpctl.toml")
        plain = [topic for topic in topics if tables.get(topic) in (None, {})]
        own = [self.route([topic], tables[topic]) for topic in topics if topic not in plain]
        return [self.route(plain), *own] if plain else own

    def route(self, topics: list[str], own: Values | None = None) -> Route:
        layers = [self.checked_table(), own or {}, self.flags]
        values = {name: value for layer in layers for name, value in layer.items()}
        policy = _pick(values, _POLICY)
        if isinstance(retries := policy.get("retries"), str) and retries.isdecimal():
            policy["retries"] = int(retries[:18])
        # A topic's own function is the more specific, even against the flag.
        if reference := layers[1].get("backoff_fn") or policy.pop("backoff_fn", None):
            policy["backoff_fn"] = load_callable(reference, "backoff function")
        policy["unretriable"] = _load_all(values, "unretriable")
        return Route(
            topics,
            _handler(layers, topics[0]),
            policy=Policy(**policy),
            middleware=_load_all(values, "middleware"),
            **_pick(values, _CALLING),
        )

    def options(self, telemetry: Telemetry) -> Options:
        values = self.shared()
        return Options(
            **{**_pick(values, _FLOW), "park": _listed(values.get("park", []))},
            start_from=values.get("from", "earliest"),
            hooks=self.hooks(),
            telemetry=telemetry,
            registry=self.config.registry,
        )

    def hooks(self) -> Hooks:
        named = _pick(self.shared(), _HOOKS)
        return Hooks(**{name: load_callable(hook, "hook") for name, hook in named.items()})

    def checked_table(self) -> Values:
        """`[consume]`. Raises `UsageError` for an unknown key or a value of the wrong type."""
        table = _checked(self.config.table("consume"), _ALL, "[consume]")
        if isinstance(topics := table.get("topics"), dict):
            for topic, own in topics.items():
                _checked(own, _PER_TOPIC, f"[consume.topics.{topic}]")
        return table

    def shared(self) -> Values:
        return self.checked_table() | self.flags


def _handler(layers: list[Values], topic: str) -> Handler:
    for layer in reversed(layers):
        if "handler" in layer and "exec" in layer:
            raise UsageError("give a handler or a command to run, not both")
        if "exec" in layer:
            return Command(layer["exec"])
        if "handler" in layer:
            return load_callable(layer["handler"], "handler")
    raise UsageError(f"no handler for {topic}: give --handler module:function or --exec COMMAND")


def _checked(table: object, kinds: Mapping[str, Any], where: str) -> Values:
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a table")
    check_keys(table, kinds, where)
    for name, value in table.items():
        mistyped = not isinstance(value, kinds[name]) or isinstance(value, bool) != (
            kinds[name] is bool
        )
        if mistyped or (isinstance(value, list) and not all(isinstance(v, str) for v in value)):
            raise UsageError(f"{name} in {where} cannot be {value!r}")
    return table


def _pick(values: Values, names: Mapping[str, Any]) -> Values:
    return {name: values[name] for name in names if name in values}


def _listed(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _load_all(values: Values, role: str) -> list[Any]:
    return [load_callable(reference, role) for reference in _listed(values.get(role, []))]
