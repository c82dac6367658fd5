"""The options of `replay`, some of which `edit` has too."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from kpctl.cli.dlq.confirm import Consent
from kpctl.cli.panels import Panel
from kpctl.errors import UsageError
from kpctl.headers import DEFAULT_RETRY_TOPIC

if TYPE_CHECKING:
    from kpctl.dlq.replay.options import ReplayOptions
    from kpctl.dlq.replay.transforms import Transform
    from kpctl.record import Record


_option = Panel("Replay")


@dataclass
class Delivery:
    to: Annotated[
        str | None,
        _option("--to", "retry|TOPIC", "retry reaches only the failed group. Default: the origin."),
    ] = None
    retry_topic: Annotated[
        str, _option("--retry-topic", "NAME", "The group's retry topic, as given to consume.")
    ] = DEFAULT_RETRY_TOPIC
    all_groups: Annotated[
        bool, _option("--all-groups", None, "Let every kpctl group on the origin handle it.")
    ] = False
    again: Annotated[bool, _option("--again", None, "Also send what was already replayed.")] = False
    force: Annotated[
        bool, _option("--force", None, "Allow a compacted topic, or a group that is gone.")
    ] = False
    from_origin: Annotated[
        bool, _option("--from-origin", None, "Send the source record, where it still exists.")
    ] = False
    wait: Annotated[
        str | None, _option("--wait", "DURATION", "Report what was handled and what failed again.")
    ] = None

    def options(self, consent: Consent, **more: Any) -> "ReplayOptions":
        from kpctl.dlq.replay.options import ReplayOptions

        return ReplayOptions(
            **asdict(self), **more, reason=consent.reason, transactional=not consent.no_transaction
        )


@dataclass
class Limits:
    rate: Annotated[float | None, _option("--rate", "N", "At most N records a second.")] = None
    canary: Annotated[
        int | None, _option("--canary", "N", "Send N, and go on only when they are handled.")
    ] = None
    max_replays: Annotated[
        int | None, _option("--max-replays", "N", "Leave open what was replayed N times already.")
    ] = None
    refuse_over: Annotated[
        int | None, _option("--refuse-over", "N", "Send nothing if more than N would go.")
    ] = None


@dataclass
class Transforming:
    function: Annotated[
        str | None,
        _option("--transform", "MOD:FN", "Gets each Record, and returns its new value."),
    ] = None
    command: Annotated[
        str | None,
        _option(
            "--transform-exec", "COMMAND", "Reads each value on stdin, and prints the new one."
        ),
    ] = None
    diff: Annotated[bool, _option("--diff", None, "Show what the transform changes first.")] = False

    def load(self) -> "Transform | None":
        from kpctl.dlq.replay.transforms import ShellTransform

        if self.function is not None and self.command is not None:
            raise UsageError("give --transform or --transform-exec, not both")
        if self.function is not None:
            return _load_function(self.function)
        if self.command is not None:
            return ShellTransform(self.command)
        if self.diff:
            raise UsageError("--diff needs --transform or --transform-exec")
        return None


def _load_function(reference: str) -> "Transform":
    """What it prints goes to stderr, since stdout is the answer."""
    from kpctl.references import load_callable

    with redirect_stdout(sys.stderr):
        function = load_callable(reference, "transform")

    @wraps(function)
    def transform(record: "Record") -> object:
        with redirect_stdout(sys.stderr):
            return function(record)

    return transform
