"""A record as the Kafka client gives it."""

from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Protocol

from kpctl.headers import Header, Origin


class Message(Protocol):
    """The client's own record. Its accessors decode on demand, which is why they are kept."""

    def key(self) -> bytes | None: ...
    def value(self) -> bytes | None: ...
    def headers(self) -> Sequence[Header] | None: ...
    def topic(self) -> str: ...
    def partition(self) -> int: ...
    def offset(self) -> int: ...
    def timestamp(self) -> tuple[int, int]: ...


class StoredMessage:
    """A `Message` that did not come straight from a consumer."""

    __slots__ = ("_headers", "_key", "_origin", "_value")

    def __init__(
        self, key: bytes | None, value: bytes | None, headers: Iterable[Header], origin: Origin
    ) -> None:
        self._key, self._value, self._headers, self._origin = key, value, list(headers), origin

    def key(self) -> bytes | None:
        return self._key

    def value(self) -> bytes | None:
        return self._value

    def headers(self) -> Sequence[Header]:
        return self._headers

    def topic(self) -> str:
        return self._origin.topic

    def partition(self) -> int:
        return self._origin.partition

    def offset(self) -> int:
        return self._origin.offset

    def timestamp(self) -> tuple[int, int]:
        return (1, self._origin.timestamp)


read_headers: Callable[[Message], Sequence[Header] | None] = methodcaller("headers")
"""Raises `SystemError` for a name that is not UTF-8. Do not ask that message again.

The client returns a broken list and sets an error too. A call site that the interpreter has
specialised misses the error and goes on to crash, which a call through C never does.
"""
