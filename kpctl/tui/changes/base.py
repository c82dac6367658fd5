"""What the dialog needs of any change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, NamedTuple, Protocol

from kpctl.tui.session import Session
from kpctl.tui.targets import Target

Values = Mapping[str, str]


class Field(NamedTuple):
    name: str
    """The command line's flag."""
    hint: str
    default: str = ""


class Plan(Protocol):
    @property
    def count(self) -> int: ...
    def lines(self) -> list[str]: ...


@dataclass
class Work:
    """What a plan or a run under way shares with the dialog that watches it."""

    give_way: Callable[[], None]
    stop: Event = field(default_factory=Event)
    stage: str = ""
    done: int = 0
    total: int = 0
    lines: Sequence[str] = ()
    problem: str | None = None
    warning: str | None = None
    """About a run that was carried out in full."""
    changed: bool = False
    """Set once the run has made its change and only watches what comes of it."""

    def progress(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        self.give_way()

    def announce(self, stage: str) -> None:
        self.stage = stage


REASON = Field("reason", "kept in the history")


class Change:
    """`plan` and `run` block, and raise `KpctlError`."""

    name: str
    fields: Sequence[Field] = (REASON,)
    must_type: str | None = None

    def __init__(self, session: Session, target: Target) -> None:
        self.session, self.queue, self.target = session, session.queue, target

    def plan(self, values: Values, work: Work) -> Plan:
        raise NotImplementedError

    def run(self, plan: Any, values: Values, work: Work) -> None:
        raise NotImplementedError

    def revise(self, plan: Any, values: Values) -> Plan | None:
        """The plan for other values, or None if it has to be made again. Does not block."""
        unchanged: Plan = plan
        return unchanged

    def diff(self) -> Sequence[str]:
        return ()

    def command(self, values: Values) -> str:
        flags = [word for name, text in values.items() if text for word in (f"--{name}", text)]
        return self.session.command(self.name, [*self._words(), *flags])

    def _words(self) -> list[str]:
        return self.target.words()
