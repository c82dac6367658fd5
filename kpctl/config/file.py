"""Find and read kpctl.toml."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from kpctl.config.layers import TOP, Layer, Setting, read_text
from kpctl.errors import UsageError
from kpctl.suggest import check_keys, did_you_mean

CONNECTION_TABLES = ("client", "registry")
TABLES = ("consume", "telemetry", "dialects")
"""Each is checked by the code that reads it."""

_Shape = tuple[tuple[type, ...], str]
_TABLE: _Shape = ((dict,), "a table")
_PROFILE_KEYS: Mapping[str, _Shape] = {
    "bootstrap": ((str, list), 'text such as "kafka:9092"'),
    "properties": ((str,), "the name of a file"),
    "timeout": ((str, int, float), 'a duration such as "30s"'),
    "read_only": ((bool,), "true or false, without quotes"),
    **dict.fromkeys(CONNECTION_TABLES + TABLES, _TABLE),
}
_FILE_KEYS: Mapping[str, _Shape] = {
    **_PROFILE_KEYS,
    "profile": ((str,), "a name; profiles are written [profiles.NAME]"),
    "profiles": _TABLE,
}
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    content: dict[str, Any] = field(repr=False)
    found_here: bool = False
    """It lay in the current folder and nobody named it, so it may be a stranger's."""

    @property
    def profiles(self) -> dict[str, Any]:
        return dict(self.content.get("profiles", {}))

    def shared(self) -> Layer:
        return self._layer(self.content, str(self.path))

    def profile(self, name: str) -> Layer:
        if name not in self.profiles:
            known = ", ".join(self.profiles) or "none"
            hint = did_you_mean(name, self.profiles) or f"; it has {known}"
            if not self.path.exists():
                hint = f", which does not exist; nor does {_user_file()}"
            raise UsageError(f"no profile {name!r} in {self.path}{hint}")
        return self._layer(self.profiles[name], f"{self.path} [profiles.{name}]")

    def _layer(self, content: dict[str, Any], source: str) -> Layer:
        layer: Layer = {}
        for key, value in content.items():
            if key in CONNECTION_TABLES:
                for name, inner in _flatten(value):
                    layer[key, name] = Setting(inner, source, self.path.parent)
            elif key in TABLES:
                layer |= {(key, name): Setting(inner, source) for name, inner in value.items()}
            elif key != "profiles":
                layer[TOP, key] = Setting(value, source, self.path.parent)
        return layer


def open_config_file(given: Path | None) -> ConfigFile:
    """The file that was named, else the first that exists, else an empty one."""
    local = Path("kpctl.toml")
    named = given or os.environ.get("KPCTL_CONFIG")
    path = Path(named) if named else next(filter(os.path.exists, (local, _user_file())), None)
    if path is None:
        return ConfigFile(local, {})
    import tomllib

    try:
        file = ConfigFile(path, tomllib.loads(read_text(path)), found_here=path is local)
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None
    _check(file.content, _FILE_KEYS, str(path))
    _check(file.profiles, dict.fromkeys(file.profiles, _TABLE), f"[profiles] of {path}")
    for name, profile in file.profiles.items():
        _check(profile, _PROFILE_KEYS, f"[profiles.{name}] of {path}")
    return file


def resolved(name: str, setting: Setting) -> Any:
    """The value with `${NAME}` read from the environment, and a path made relative to its file."""

    def substitute(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        # CI systems give a secret that they do not have as an empty variable.
        if not (found := os.environ.get(match[2])):
            raise UsageError(f"{name} in {setting.source} needs {match[2]}, which is not set")
        return found

    value = setting.value
    if isinstance(value, list):
        value = ",".join(map(str, value))
    if setting.folder is None or not isinstance(value, str):
        return value
    if "\0" in value:
        raise UsageError(f"{name} in {setting.source} holds a NUL character")
    value = _VARIABLE.sub(substitute, value)
    is_path = name == "properties" or name.endswith((".location", ".file"))
    if is_path and value not in ("", "probe"):  # the client's words for the system's authorities
        return str(setting.folder / os.path.expanduser(value))  # noqa: PTH111 (Path's may raise)
    return value


def _user_file() -> Path:
    return user_config_path("kpctl") / "kpctl.toml"


def _check(table: dict[str, Any], shapes: Mapping[str, _Shape], where: str) -> None:
    for key, value in table.items():
        if key not in shapes and (key in ("sasl", "ssl", "security") or "." in key):
            raise UsageError(f"unknown key {key!r} in {where}; client settings go under [client]")
        check_keys([key], shapes, where)
        types, wanted = shapes[key]
        if type(value) not in types:
            raise UsageError(f"{key} in {where} must be {wanted}")


def _flatten(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `sasl.username` as a table within a table."""
    pending = list(table.items())
    for name, value in pending:
        if isinstance(value, dict):
            pending.extend((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value
