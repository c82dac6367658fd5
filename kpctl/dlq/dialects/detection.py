"""Tell from a record's header names which dialect wrote it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import cache, lru_cache
from typing import Any, Self

from kpctl.dlq import letter as letter_module  # it imports this package in turn
from kpctl.dlq.dialects.custom import described
from kpctl.dlq.dialects.model import Dialect, Layout, lay_out
from kpctl.dlq.dialects.table import BUILT_IN, GO_KAFKA, NONE, TRENDYOL
from kpctl.errors import UsageError
from kpctl.message import Message
from kpctl.suggest import did_you_mean

_CACHED_LAYOUTS = 256


class Dialects:
    """Makes dead letters of records. `name` overrides detection; `table` adds the user's own."""

    def __init__(self, name: str | None = None, table: Mapping[str, Any] | None = None) -> None:
        # The user's come first, so that they win a tie.
        known = {own: described(own, entry) for own, entry in (table or {}).items()} | BUILT_IN
        if name is not None and name not in known:
            hint = did_you_mean(name, known) or f"; kpctl knows {', '.join(known)}"
            raise UsageError(f"unknown dialect {name!r}{hint}")
        self._known = list(known.values())
        self._named = None if name is None else known[name]
        self._bind("", tuple)

    def on_topic(self, topic: str, list_topics: Callable[[], Collection[str]]) -> Self:
        """For one dead-letter topic, whose name may give the origin where no header does."""
        bound = copy(self)
        bound._bind(topic, list_topics)
        return bound

    def letter(self, message: Message) -> "letter_module.DeadLetter":
        return letter_module.DeadLetter(message, self)

    def letters(self, messages: Iterable[Message]) -> list["letter_module.DeadLetter"]:
        return [letter_module.DeadLetter(message, self) for message in messages]

    def _bind(self, topic: str, list_topics: Callable[[], Collection[str]]) -> None:
        self.layout = lru_cache(_CACHED_LAYOUTS)(self._layout)
        self.origin_by_name = cache(lambda pattern: _split(topic, pattern, list_topics))

    def _layout(self, names: tuple[str, ...]) -> Layout:
        if dialect := self._named or _detect(self._known, names):
            return lay_out(dialect, names)
        if "x-error-message" in names:
            # All that Trendyol writes when it skips its retries, but anyone might use the name.
            return lay_out(TRENDYOL, names, guessed=True)
        return lay_out(GO_KAFKA if self.origin_by_name(GO_KAFKA.topic_pattern) else NONE, names)


def _detect(known: Iterable[Dialect], names: Sequence[str]) -> Dialect | None:
    """A record can carry an older failure in another dialect. The newest was written last."""
    last = {name: position for position, name in enumerate(names)}

    def recency(dialect: Dialect, mark: set[str]) -> int:
        if dialect.prepends:
            return -next(position for position, name in enumerate(names) if dialect.owns(name))
        return max(last[name] for name in mark)

    found = [
        (dialect, (not dialect.everyday_names, recency(dialect, mark)))
        for dialect in known
        for mark in dialect.marks
        if mark <= last.keys() and dialect.unless not in last
    ]
    return max(found, key=lambda one: one[1])[0] if found else None


def _split(topic: str, pattern: str, list_topics: Callable[[], Collection[str]]) -> str | None:
    """The origin in `<group>-<origin>`, when exactly one of the cluster's topics fits."""
    if not (found := re.fullmatch(pattern, topic)) or "-" not in found[1]:
        return None
    fitting = [name for name in list_topics() if found[1].endswith(f"-{name}")]
    return fitting[0] if len(fitting) == 1 else None
