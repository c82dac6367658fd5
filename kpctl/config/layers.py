"""What each source of settings gives, before they are merged."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kpctl.errors import UsageError

_LARGEST_FILE = 1 << 20


@dataclass(frozen=True)
class Setting:
    value: Any = field(repr=False)
    source: str
    folder: Path | None = None
    """Set for a value of kpctl.toml, whose `${NAME}` and relative paths are still to resolve."""


Layer = dict[tuple[str, str], Setting]
"""By table and key, as kpctl.toml would hold them. The top level's table is `TOP`."""

TOP = ""
BOOTSTRAP = (TOP, "bootstrap")
IGNORED = "ignored"
"""The table of settings that were set aside. Each one's value is the reason."""


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if len(text) > _LARGEST_FILE:
        raise UsageError(f"{path} is over 1 MB, too large to be a settings file")
    return text
