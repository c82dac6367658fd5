"""`--where`: jq decides which records are selected, and never rewrites one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from kpctl.dlq.shape import joined
from kpctl.errors import UsageError
from kpctl.suggest import did_you_mean

FIELDS = (
    *("id", "partition", "offset", "timestamp", "state", "dialect", "cause", "origin", "group"),
    *("attempts", "replays", "error", "key", "value", "headers"),
)
_FIRST_FIELD = re.compile(r"[\s(]*(?:select[\s(]+)?\.([A-Za-z_]\w*)")
# An expression made of only these can see nothing but the fields that it names.
_SEES_NAMED_FIELDS = re.compile(
    r"""(?: \.[A-Za-z_]\w*+ (?:\[\d*\]|\?)*+
          | \|\s*[a-z]\w*+                      # a function, given something narrower than `.`
          | "(?:[^"\\]|\\[^(])*+" | \d++(?:\.\d++)? | (?:and|or|true|false|null)\b
          | [=!<>]= | [\s<>|(),+*/%-]
    )++""",
    re.VERBOSE,
)


class Where:
    """A record is selected when the expression gives anything other than false or null.

    One that makes it fail, as text does under `.value.total`, is not selected.
    """

    def __init__(self, expression: str) -> None:
        import jq

        self.expression = expression
        try:
            # Alone first, so that the error speaks of the user's text and not of the wrapper.
            jq.compile(expression)
            self._program = jq.compile(f"try any(({expression}\n); .) catch tostring")
        except ValueError as error:
            reason = str(error).splitlines()[0].removeprefix("jq: error: ").rstrip(": ")
            raise UsageError(f"--where {expression!r} is not valid jq: {reason}") from None
        if (first := _FIRST_FIELD.match(expression)) and first[1] not in FIELDS:
            hint = did_you_mean(first[1], FIELDS) or f"; for the payload, write .value.{first[1]}"
            raise UsageError(f"--where: a dead letter has no field {first[1]}{hint}")
        # jq spends most of its time parsing, and most of a dead letter is its trace.
        narrow = _SEES_NAMED_FIELDS.fullmatch(expression)
        self._fields = [name for name in FIELDS if not narrow or f".{name}" in expression]
        self.worked = False
        self.failures = 0
        self.first_failure = ""

    def verdicts(self, shapes: Sequence[Mapping[str, Any]]) -> list[bool]:
        """One for each dead letter's `shape`."""
        documents = (orjson.dumps({name: one[name] for name in self._fields}) for one in shapes)
        try:
            results = self._program.input_text(joined(documents, b"\n").decode()).all()
        except ValueError as error:
            raise UsageError(f"--where {self.expression!r} failed: {error}") from None
        if len(results) != len(shapes):
            raise UsageError(f"--where {self.expression!r} must not halt or read other inputs")
        failures = [result for result in results if isinstance(result, str)]
        self.worked |= len(failures) < len(results)
        self.failures += len(failures)
        if failures and not self.first_failure:
            self.first_failure = failures[0][:200]
        return [result is True for result in results]
