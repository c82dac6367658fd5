"""Structured logs, over the standard logger `kpctl`. Only the command line configures handlers."""

import logging
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import structlog
from structlog.stdlib import BoundLogger, ProcessorFormatter
from structlog.typing import EventDict, Processor

from kpctl.errors import UsageError
from kpctl.text import printable

if TYPE_CHECKING:
    from kpctl.record import Record

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("auto", "text", "json")
_LONGEST_KEY = 200
_LONGEST_MESSAGE = 2000


@cache
def get_logger() -> BoundLogger:
    return BoundLogger(
        logging.getLogger("kpctl"), [structlog.stdlib.filter_by_level, _to_standard_logger], {}
    )


def record_logger(record: "Record") -> BoundLogger:
    """A logger whose every line has the `kafka` group of fields."""
    return get_logger().bind(
        kafka={
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "key": key_text(record),
            "consumer_group": record.group,
        },
        attempt=record.attempt,
    )


def key_text(record: "Record") -> str | None:
    key = record.key
    return None if key is None else key[:_LONGEST_KEY].decode(errors="backslashreplace")


class _Fields(dict[str, Any]):
    """A line's fields: structlog's formatter takes them apart, and any other prints them."""

    def __str__(self) -> str:
        apart = ("event", "exc_info")
        rest = (f"{name}={value!r}" for name, value in self.items() if name not in apart)
        return printable(" ".join([str(self.get("event", "")), *rest]))


def _to_standard_logger(logger: logging.Logger, method: str, fields: EventDict) -> Any:
    if arguments := fields.pop("positional_args", None):
        # The standard record fills in `%s` as its users expect, and a mismatch must not raise
        # inside a handler, where it would fail the record.
        line = logging.LogRecord("", 0, "", 0, fields["event"], arguments, None)
        try:
            fields["event"] = line.getMessage()
        except (TypeError, ValueError, KeyError):
            fields["arguments"] = arguments
    arguments, options = ProcessorFormatter.wrap_for_formatter(logger, method, _Fields(fields))
    return arguments, {**options, "exc_info": fields.get("exc_info")}


class _Formatter(ProcessorFormatter):
    def __init__(self, *render: Processor, prefix: str = "") -> None:
        first = [_add_standard_fields, self.remove_processors_meta]
        super().__init__(processors=[*first, *render], fmt=f"{prefix}%(message)s")


def _add_standard_fields(_logger: object, _method: str, fields: EventDict) -> EventDict:
    line: logging.LogRecord = fields["_record"]
    fields["level"] = line.levelname.lower()
    if line.name != "kpctl":
        fields["logger"] = line.name
    return structlog.processors.format_exc_info(None, "", fields)


def _for_terminal(_logger: object, _method: str, fields: EventDict) -> EventDict:
    if isinstance(fields.get("kafka"), dict):
        fields = {**fields.pop("kafka"), **fields}
    return {
        printable(name): printable(
            value if isinstance(value, str) else repr(value), multiline=name == "exception"
        )
        for name, value in fields.items()
    }


def configure_logging(level: str = "info", format: str = "auto") -> None:
    """Send the whole process's logs to stderr: as text on a terminal, as JSON elsewhere."""
    for name, value, known in (("level", level, LEVELS), ("format", format, FORMATS)):
        if value not in known:
            raise UsageError(f"the log {name} {value!r} is not one of {', '.join(known)}")
    terminal = sys.stderr.isatty()
    handler = logging.StreamHandler()
    if format == "json" or (format == "auto" and not terminal):
        stamp = structlog.processors.TimeStamper("iso")
        handler.setFormatter(_Formatter(stamp, structlog.processors.JSONRenderer()))
    else:
        stamp = structlog.processors.TimeStamper("%H:%M:%S", utc=False)
        text = structlog.dev.ConsoleRenderer(
            colors=terminal, sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        )
        # The status line may be under the cursor, drawn by this process or by its supervisor.
        erase = "\r\x1b[K" if terminal else ""
        handler.setFormatter(_Formatter(stamp, _for_terminal, text, prefix=erase))
    number = logging.getLevelNamesMapping()[level.upper()]
    # Other libraries' debug lines can hold credentials.
    logging.basicConfig(handlers=[handler], level=max(number, logging.INFO), force=True)
    logging.getLogger("kpctl").setLevel(number)
    logging.captureWarnings(True)


class FailureLog:
    """Logs the first few failures of each kind in an interval, and a count of the rest.

    One thread calls it. A kind is an error type with an outcome.
    """

    _MOST_KINDS = 20

    def __init__(
        self, first: int = 3, interval: float = 10.0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._first, self._interval, self._clock = first, interval, clock
        self._seen: dict[tuple[str, str], int] = {}
        self._ends = clock() + interval

    def report(
        self, record: "Record", error_type: str, message: str, trace: str | None, outcome: str
    ) -> None:
        if self.count(error_type, outcome):
            self.write(record, error_type, message, trace, outcome)

    def count(self, error_type: str, outcome: str, failures: int = 1) -> int:
        """How many of them to `write`, for a caller with their traces still to format."""
        if self._clock() >= self._ends:
            self.flush()
        kind = (error_type, outcome)
        if kind not in self._seen and len(self._seen) >= self._MOST_KINDS:
            kind = ("other", outcome)
        before = self._seen.get(kind, 0)
        self._seen[kind] = before + failures
        return max(min(self._first - before, failures), 0)

    def write(
        self, record: "Record", error_type: str, message: str, trace: str | None, outcome: str
    ) -> None:
        record_logger(record).warning(
            "record failed",
            outcome=outcome,
            error_type=error_type,
            error=message[:_LONGEST_MESSAGE],
            **({"exception": trace} if trace else {}),
        )

    def tick(self) -> None:
        """Call often, so that a flood's last count is logged when the failures have stopped."""
        if self._clock() >= self._ends:
            self.flush()

    def flush(self) -> None:
        """Log the counts now and begin a new interval."""
        for (error_type, outcome), count in self._seen.items():
            if count > self._first:
                get_logger().warning(
                    "more records failed",
                    count=count - self._first,
                    outcome=outcome,
                    error_type=error_type,
                )
        self._seen.clear()
        self._ends = self._clock() + self._interval


class ProblemLog:
    """Logs a fault that holds work up when it begins, changes or ends."""

    def __init__(self) -> None:
        self._last: str | None = None

    def see(self, problem: str | None) -> None:
        if problem and problem != self._last:
            get_logger().error("held up, and trying again", problem=problem)
        elif self._last and not problem:
            get_logger().info("no longer held up")
        self._last = problem
