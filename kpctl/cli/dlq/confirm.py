"""What the commands that change a topic share: show the plan, ask, and report."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Annotated, Any, Protocol, TypeVar

import typer

from kpctl.cli.common import Output
from kpctl.cli.output import note, print_json
from kpctl.cli.progress import progress
from kpctl.errors import KpctlError, Refused, StoppedPartway
from kpctl.text import printable

Plan = TypeVar("Plan")


def _option(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Making the change", **options)


@dataclass
class Consent:
    yes: Annotated[bool, _option("--yes", "-y", help="Do not ask.")] = False
    dry_run: Annotated[bool, _option("--dry-run", help="Show the plan and change nothing.")] = False
    reason: Annotated[
        str | None, _option("--reason", metavar="TEXT", help="Why, for the history.")
    ] = None
    no_transaction: Annotated[
        bool,
        _option(
            "--no-transaction", help="For clusters that deny them. A crash can then repeat a batch."
        ),
    ] = False

    def check_someone_can_answer(self) -> None:
        """Before the scan, which may take minutes."""
        if not (self.yes or self.dry_run or sys.stdin.isatty()):
            raise Refused(
                "there is no terminal to confirm on: add --yes, or --dry-run for the plan"
            )

    def ask(self, question: str = "Go ahead?") -> None:
        """Raises `Refused` unless the answer is yes."""
        if self.yes:
            return
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused("not confirmed, so nothing changed")


class Result(Protocol):
    problem: str | None

    def lines(self) -> list[str]: ...

    def as_json(self) -> dict[str, Any]: ...


def planned(make_plan: Callable[..., Plan]) -> Plan:
    """Calls one of the core's `plan_` functions, with a progress bar and until a signal."""
    with stop_on_signal() as stop, progress("Planning") as advance:
        return make_plan(progress=advance, stop=stop)


class Report:
    """A context manager that prints one JSON document at its end, whatever happened."""

    def __init__(self, output: Output, consent: Consent, blank: Mapping[str, Any]) -> None:
        self._as_text, self._output, self._consent = output is Output.TABLE, output, consent
        self.document = {**blank, "complete": False, "matched": None, "dry_run": consent.dry_run}

    def __enter__(self) -> "Report":
        return self

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        if not self._as_text:
            error = failure and printable(str(failure) or "interrupted")
            print_json({**self.document, "error": error}, self._output)

    def agreed(self, lines: Iterable[str], count: int, **facts: Any) -> bool:
        """Shows the plan and asks about it. False for a dry run, whose answer is the plan."""
        dry_run = self._consent.dry_run
        self.document |= {"matched": count, "complete": dry_run, **facts}
        for line in lines:
            self.say(line) if dry_run else note(line)
        if count and not dry_run:
            self._consent.ask()
        return not dry_run

    def carry_out(self, run: Callable[..., Result]) -> None:
        """Calls one of the core's `run_` functions as the flags say, until a signal."""
        consent = self._consent
        with stop_on_signal() as stop:
            result = run(reason=consent.reason, transactional=not consent.no_transaction, stop=stop)
            self.conclude(result.lines(), result.as_json())
            if result.problem:
                raise StoppedPartway(result.problem)

    def conclude(self, lines: Iterable[str], document: Mapping[str, Any]) -> None:
        self.document |= document
        for line in lines:
            self.say(line)

    def say(self, line: str) -> None:
        print(printable(line), file=sys.stdout if self._as_text else sys.stderr)


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    """Ctrl-C or SIGTERM sets the event, and exits with 130 or 143 once the block is done.

    A second signal ends the process at once, which the ledger survives too.
    """
    stop, received = Event(), []

    def handle(number: int, _: object) -> None:
        received.append(number)
        for each in previous:
            signal.signal(each, signal.SIG_DFL)
        stop.set()

    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in previous:
        signal.signal(number, handle)
    try:
        yield stop
    except KpctlError as error:
        if received:
            error.exit_code = 128 + received[0]
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise typer.Exit(128 + received[0])
