"""A shell command as a handler."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from kpctl.errors import UsageError
from kpctl.record import Record
from kpctl.shell import Shell


@dataclass(frozen=True)
class Command:
    """Runs `text` in `sh` for each record: the value on stdin, the rest in KPCTL_* variables."""

    text: str

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise UsageError("the command to run is empty")

    def __call__(self, record: Record) -> None:
        with self.running(None) as call:
            call(record)

    @contextmanager
    def running(self, timeout: float | None) -> Iterator[Callable[[Record], None]]:
        """A handler whose children are all killed when the block ends."""

        def call(record: Record) -> None:
            if said := shell.call(record):
                record.log.info("the command wrote to stderr", stderr=said)

        with closing(Shell(self.text, timeout)) as shell:
            yield call
