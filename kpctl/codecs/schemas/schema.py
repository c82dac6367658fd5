"""Which schema to encode with."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from kpctl.errors import UsageError

Kind = Literal["AVRO", "PROTOBUF", "JSON"]
_KINDS: dict[str, Kind] = {".avsc": "AVRO", ".proto": "PROTOBUF", ".json": "JSON"}


@dataclass(frozen=True)
class Schema:
    """A `text` is registered under `<topic>-value`. Without one, that subject's latest is used."""

    text: str | None = None
    kind: Kind = "AVRO"
    message: str | None = None
    """Which of a Protobuf schema's messages to write. The default is its first."""

    @classmethod
    def load(cls, path: str | PathLike[str], *, message: str | None = None) -> Self:
        """Reads an `.avsc`, `.proto` or `.json` file. Raises `UsageError`."""
        file = Path(path)
        if file.suffix not in _KINDS:
            raise UsageError(f"the schema {file} must be an .avsc, .proto or .json file")
        try:
            return cls(file.read_text("utf-8-sig"), _KINDS[file.suffix], message)
        except OSError as error:
            raise UsageError(f"cannot read the schema {file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UsageError(f"cannot read the schema {file}: save it as UTF-8") from None
