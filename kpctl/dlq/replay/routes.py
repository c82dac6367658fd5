"""Where each dead letter goes. Headers are not trusted: a plan shows every route it will use."""

from dataclasses import dataclass
from functools import cache

from kpctl.dlq.ledger.reading import ledger_name
from kpctl.dlq.replay.options import RETRY, ReplayOptions
from kpctl.errors import Denied, Refused, UsageError
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.names import is_topic_name

_INTERNAL = ("__", "_schemas", "_confluent")
_MOST_ROUTES = 500
_LONGEST_GROUP = 1000

Source = tuple[str | None, str | None]
"""A dead letter's origin topic and group."""


@dataclass(frozen=True, eq=False)
class Route:
    origin: str | None
    group: str | None
    """The group that failed, if it reads the destination."""
    destination: Topic
    is_retry: bool
    for_group_only: bool
    """Whether other kpctl groups are told to skip the copy."""
    keeps_partition: bool
    compacted: bool
    size_limit: int | None


class Router:
    """Works out each source's route once. Where there is none, a text says why."""

    def __init__(self, admin: Admin, deadletter_topic: str, options: ReplayOptions) -> None:
        self._admin, self._options = admin, options
        self._own = (deadletter_topic, ledger_name(deadletter_topic))
        self._look_up = cache(self._destination)
        self.routes: dict[Source, Route | str] = {}
        if options.to and options.to != RETRY:
            if self._is_forbidden(options.to):
                raise UsageError(f"--to {options.to}: {self._why_forbidden(options.to)}")
            admin.describe(options.to)

    def route(self, source: Source) -> Route | str:
        if source not in self.routes:
            if len(self.routes) == _MOST_ROUTES:
                raise Refused(
                    f"the selection names over {_MOST_ROUTES} origins and groups, too many to "
                    "check in one plan: narrow it with --origin"
                )
            self.routes[source] = self._find_route(*source)
        return self.routes[source]

    def _find_route(self, origin: str | None, group: str | None) -> Route | str:
        options = self._options
        if group and not (group.isprintable() and len(group) <= _LONGEST_GROUP):
            return "its group's name is malformed"
        retry_topic = origin and group and options.retry_topic_of(group, origin)
        name = retry_topic if options.to == RETRY else options.to or origin
        if not name:
            return f"its {'group' if origin else 'origin'} is unknown: give --to TOPIC"
        if isinstance(found := self._look_up(name), str):
            return found
        destination, config = found
        is_retry, is_origin = name == retry_topic, name == origin
        return Route(
            origin,
            group if is_retry or is_origin else None,
            destination,
            is_retry,
            for_group_only=bool(group and is_origin and not options.all_groups),
            keeps_partition=is_retry or is_origin,
            compacted="compact" in config.get("cleanup.policy", ""),
            size_limit=int(config.get("max.message.bytes", 0)) or None,
        )

    def _destination(self, name: str) -> tuple[Topic, dict[str, str]] | str:
        if self._is_forbidden(name):
            return self._why_forbidden(name)
        try:
            topic = self._admin.find(name) if is_topic_name(name) else None
        except Denied as error:
            return str(error)
        if topic is None:
            hint = ": name it with --retry-topic" if self._options.to == RETRY else ""
            return f"topic {name} does not exist{hint}"
        return topic, self._admin.config(name) or {}

    def _is_forbidden(self, name: str) -> bool:
        return name in self._own or is_internal(name)

    def _why_forbidden(self, name: str) -> str:
        what = "an internal topic" if is_internal(name) else "the dead-letter topic or its ledger"
        return f"{name} is {what}, where nothing is ever replayed"


def is_internal(topic: str) -> bool:
    return topic.startswith(_INTERNAL)
