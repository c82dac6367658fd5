"""Read a client properties file, kcat's or Java's, that an application may share with kpctl."""

from collections.abc import Collection
from pathlib import Path

import javaproperties

from kpctl.config import java
from kpctl.config.layers import IGNORED, Layer, Setting, read_text
from kpctl.config.registry import REGISTRY_KEYS
from kpctl.errors import UsageError
from kpctl.kafka.settings import why_unsafe
from kpctl.kafka.vocabulary import usual_name

_NEVER_IN_JAVA = {"sasl.password", "ssl.ca.location", "ssl.key.location"}


def read_properties(path: Path, elsewhere: Collection[str]) -> Layer:
    """`elsewhere` names the client settings that other sources give."""
    text = read_text(path)
    try:
        settings = java.translate(_parse(text), elsewhere)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    layer: Layer = {}
    for name, value in settings.items():
        if placed := _place(name, value):
            layer[placed[0]] = Setting(placed[1], str(path))
    return layer


def _parse(text: str) -> dict[str, str]:
    # kcat takes a backslash as it stands, in a password or a Windows path. Java unescapes it.
    literal = javaproperties.loads(text.replace("\\", "\\\\"))
    is_kcat = "sasl.jaas.config" not in literal and _NEVER_IN_JAVA & literal.keys()
    try:
        properties = literal if is_kcat else javaproperties.loads(text)
    except javaproperties.InvalidUEscapeError:
        raise UsageError("a backslash before 'u' starts an escape: write two") from None
    return {name: value.strip() for name, value in properties.items()}


def _place(name: str, value: str) -> tuple[tuple[str, str], object] | None:
    if name.startswith(("schema.registry.", "basic.auth.", "bearer.auth.")):
        key = name.removeprefix("schema.registry.")
        if key in REGISTRY_KEYS:
            return ("registry", key), value
        if key == "basic.auth.credentials.source" and value == "USER_INFO":
            return None
        return (IGNORED, name), "the registry client has no such setting"
    name = usual_name(name)
    if name == "auto.offset.reset" and value in ("latest", "largest", "end"):
        return ("consume", "from"), "latest"
    # These tune the application's own clients, and must not lock its on-call engineer out.
    if name != "group.id" and (reason := why_unsafe(name, value)):
        return (IGNORED, f"{name}={value}"), reason
    return ("client", name), value
