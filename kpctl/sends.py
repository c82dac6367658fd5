"""What a `Producer` tells the rest of the process about its sends."""

from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, Protocol


class Send(Protocol):
    def result(self) -> object: ...
    def __await__(self) -> Generator[Any, None, object]: ...


pending_sends: ContextVar[list[Send] | None] = ContextVar("pending_sends", default=None)
"""Set around handler calls. Each send adds its delivery here, and whoever set it must wait for
them: they resolve by themselves, and one that fails is the handler's failure."""

send_observers: list[Callable[[str, float, bool], None]] = []
"""Called with the topic, the seconds taken and success, on any thread."""
