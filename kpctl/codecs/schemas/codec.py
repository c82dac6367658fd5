"""What each schema format provides."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from kpctl.outcomes import DecodeError


class Source(NamedTuple):
    """A schema as the registry gave it."""

    label: str
    text: str
    references: dict[str, str]
    """The text of each schema that it refers to, by name, with dependencies first."""
    has_rules: bool
    """Rules may encrypt fields. kpctl does not run them, so it must not write such data."""


class Codec(ABC):
    """One schema. A `body` is a record's data less the schema's id.

    The public methods raise `DecodeError` for data that does not fit the schema.
    """

    kind: ClassVar[str]

    def __init__(self, source: Source) -> None:
        self.label = source.label
        self.has_rules = source.has_rules

    def decode(self, body: bytes) -> Any:
        try:
            return self._decode(body)
        except Exception as error:
            raise self._misfit(error) from None

    def as_json(self, body: bytes) -> bytes:
        try:
            return self._as_json(body)
        except Exception as error:
            raise self._misfit(error) from None

    def encode(self, value: Any, start: bytes) -> bytes:
        """`start` is from `start_of` or `start_for`."""
        try:
            return start + self._encode(value, start)
        except Exception as error:
            raise self._misfit(error) from None

    def from_json(self, text: bytes, start: bytes) -> bytes:
        try:
            return start + self._from_json(text, start)
        except Exception as error:
            raise self._misfit(error) from None

    def start_of(self, body: bytes) -> bytes:
        """How `body` says which of the schema's types it is."""
        return b""

    def start_for(self, message: str | None) -> bytes:
        """How a body of the named type begins."""
        return b""

    def survives_json(self, body: bytes) -> bool:
        """Whether its JSON says all that `body` does."""
        return self.from_json(self.as_json(body), self.start_of(body)) == body

    @abstractmethod
    def _decode(self, body: bytes) -> Any: ...

    @abstractmethod
    def _as_json(self, body: bytes) -> bytes: ...

    @abstractmethod
    def _encode(self, value: Any, start: bytes) -> bytes: ...

    @abstractmethod
    def _from_json(self, text: bytes, start: bytes) -> bytes: ...

    def _misfit(self, error: Exception) -> DecodeError:
        """The formats' libraries raise errors of every class at bad data, and do no I/O."""
        if isinstance(error, DecodeError):
            return error
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        return DecodeError(f"the data does not fit {self.label}: {reason}")
