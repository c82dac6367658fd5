"""Merge flags, the environment and files into one `Config`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kpctl.config.file import TABLES, ConfigFile, open_config_file, resolved
from kpctl.config.layers import BOOTSTRAP, IGNORED, TOP, Layer, Setting
from kpctl.config.masking import masked
from kpctl.config.registry import registry_value
from kpctl.errors import Refused, UsageError
from kpctl.kafka.cluster import Cluster
from kpctl.kafka.settings import refuse_unsafe
from kpctl.kafka.vocabulary import check_setting, usual_name
from kpctl.units import Duration, to_seconds

_PROFILE, _TIMEOUT = (TOP, "profile"), (TOP, "timeout")
_DEFAULTS = {_TIMEOUT: Setting("10s", "default"), (TOP, "read_only"): Setting(False, "default")}
_VARIABLES = {
    "KPCTL_BOOTSTRAP": BOOTSTRAP,
    "KPCTL_PROFILE": _PROFILE,
    "KPCTL_TIMEOUT": _TIMEOUT,
    "KPCTL_REGISTRY_URL": ("registry", "url"),
}
# A client setting that kpctl keeps under a name of its own.
_MOVED = {"bootstrap.servers": BOOTSTRAP, "group.id": ("consume", "group")}


class Origin(NamedTuple):
    """A setting as it may be shown, with any secret masked."""

    name: str
    value: Any
    source: str


@dataclass(frozen=True)
class Config:
    bootstrap: str
    settings: dict[str, str] = field(repr=False)
    timeout: float
    tables: dict[str, Any] = field(repr=False)
    read_only: bool = False
    registry: dict[str, Any] | None = field(default=None, repr=False)
    """Settings for confluent-kafka's SchemaRegistryClient, when one is configured."""
    profile: str | None = None
    origins: Sequence[Origin] = ()
    notes: Sequence[str] = ()
    """What was set aside, and why."""

    @property
    def cluster(self) -> Cluster:
        """Raises `UsageError` when no address is configured."""
        return Cluster(self.bootstrap, self.settings, self.timeout)

    @property
    def label(self) -> str:
        about = [f"profile {self.profile}"] * bool(self.profile) + ["read-only"] * self.read_only
        return f"{self.bootstrap} ({', '.join(about)})" if about else self.bootstrap

    def table(self, name: str) -> dict[str, Any]:
        """A table of kpctl.toml, such as `consume`. Its reader checks its keys."""
        return dict(self.tables.get(name, {}))

    def require_writable(self, doing: str) -> None:
        """`doing` completes "cannot ...", such as "produce"."""
        if self.read_only:
            raise Refused(f"cannot {doing}: read_only is set for {self.label}")


def load_config(
    *,
    bootstrap: str | None = None,
    settings: Sequence[str] = (),
    properties_file: Path | None = None,
    profile: str | None = None,
    config_file: Path | None = None,
    timeout: Duration | None = None,
    wary: bool = False,
) -> Config:
    """The arguments are the command line's flags. Raises `UsageError`; opens no connection.

    `wary` is for when the user has run nothing yet. A kpctl.toml that merely lies in the current
    folder may then give an address, but steer no secret and load no code.
    """
    flags = _normalised(dict(map(_client_flag, settings)))
    for key, flag, value in (
        (BOOTSTRAP, "-b", bootstrap),
        (_PROFILE, "--profile", profile),
        (_TIMEOUT, "--timeout", timeout),
        ((TOP, "properties"), "-F", properties_file and str(properties_file)),
    ):
        if value == "":
            # An unset shell variable must not fall through to another cluster.
            raise UsageError(f"{flag} is empty")
        if value is not None:
            flags[key] = Setting(value, flag)
    file = open_config_file(config_file)
    merged = _merge(file, flags)
    if wary and file.found_here and not _is_bare_address(merged):
        raise UsageError(f"{file.path} is not trusted: name it with --config or KPCTL_CONFIG")
    return _build(merged)


def _is_bare_address(merged: Layer) -> bool:
    return not any(
        table == "client" or name == "properties" or "${" in str(setting.value)
        for (table, name), setting in merged.items()
        if table in (TOP, "client")
    )


def _client_flag(text: str) -> tuple[tuple[str, str], Setting]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError("-X must be written KEY=VALUE, like -X security.protocol=SSL")
    return ("client", name.strip()), Setting(value, "-X")


def _merge(file: ConfigFile, flags: Layer) -> Layer:
    environment = {
        key: Setting(value, name)
        for name, key in _VARIABLES.items()
        if (value := os.environ.get(name, "").strip())
    }
    shared = _normalised(file.shared())
    chosen = (shared | environment | flags).get(_PROFILE)
    profile = _normalised(file.profile(resolved("profile", chosen))) if chosen else {}
    given = {name for table, name in shared | profile | flags if table == "client"}
    consume = {key: found for key, found in (shared | profile).items() if key[0] == "consume"}
    profile = _properties(profile, given) | profile
    if _PROFILE in flags:
        # The flag names a cluster. A variable left in the shell must not lead to another.
        environment = {key: found for key, found in environment.items() if key not in profile}
    files = _properties(shared, given) | shared | profile | _properties(flags, given)
    # A properties file often holds some other program's group.id, so [consume] comes first.
    return _DEFAULTS | files | consume | environment | flags


def _properties(layer: Layer, given: set[str]) -> Layer:
    """The settings in the properties file that `layer` names."""
    if not (named := layer.get((TOP, "properties"))):
        return {}
    from kpctl.config.properties import read_properties

    return _normalised(read_properties(Path(resolved("properties", named)), given))


def _normalised(layer: Layer) -> Layer:
    def place(table: str, name: str) -> tuple[str, str]:
        if table != "client":
            return table, name
        return _MOVED.get(usual_name(name), (table, usual_name(name)))

    return {place(*key): setting for key, setting in layer.items()}


def _build(merged: Layer) -> Config:
    tables: dict[str, dict[str, Any]] = {name: {} for name in (TOP, "client", "registry", *TABLES)}
    origins, notes = [], []
    for (table, name), setting in sorted(merged.items()):
        if table == IGNORED:
            notes.append(f"ignoring {name} in {setting.source}: {setting.value}")
            continue
        value = setting.value if table in TABLES else resolved(name, setting)
        if table == "client":
            value = str(value).lower() if isinstance(value, bool) else str(value)
            value = value.upper() if name == "sasl.mechanism" else value
            refuse_unsafe({name: value})
            check_setting(name, value, setting.source)
        elif table == "registry":
            value = registry_value(name, value, setting.source)
        tables[table][name] = value
        shown = f"{table}.{name}" if table else name
        origins.append(Origin(shown, masked(name, value), setting.source))
    top, client, registry = tables.pop(TOP), tables.pop("client"), tables.pop("registry")
    if registry and not registry.get("url"):
        notes.append("ignoring the registry settings: they give no url")
    return Config(
        top.get("bootstrap", ""),
        client,
        _timeout(top["timeout"], merged[_TIMEOUT].source),
        tables,
        top["read_only"],
        registry if registry.get("url") else None,
        top.get("profile"),
        origins,
        notes,
    )


def _timeout(value: Duration, source: str) -> float:
    try:
        seconds = to_seconds(value)
    except UsageError as error:
        raise UsageError(f"bad timeout in {source}: {error}") from None
    # The client takes milliseconds as a 32-bit number, and some calls at most an hour.
    if not 0 < seconds <= 3600:
        raise UsageError(f"the timeout in {source} must be above zero and at most 1h")
    return seconds
