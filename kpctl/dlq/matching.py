"""Apply a selection's conditions on content to dead letters."""

from collections.abc import Callable, Iterator

from kpctl.codecs.display import Decoder
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.selection import Selection
from kpctl.dlq.shape import error_line, shape
from kpctl.dlq.where import Where
from kpctl.errors import ClusterError, UsageError

Condition = Callable[[DeadLetter], bool]


class Matcher:
    """Also keeps track of selectors that look mistaken: see `doubt`."""

    def __init__(self, selection: Selection, decoder: Decoder) -> None:
        self._decoder = decoder
        self._conditions = list(_conditions(selection))
        self._prefixes = {text.strip().lower() for text in selection.texts("cause")}
        self._causes: dict[str, str] = {}
        """The one cause that each prefix has turned out to mean."""
        self.wheres = [Where(expression) for expression in selection.texts("where")]

    def select(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        """The cheapest conditions go first, so that most records are never fully decoded."""
        for condition in self._conditions:
            letters = list(filter(condition, letters))
        if self._prefixes:
            letters = self._of_causes(letters)
        for where in self.wheres:
            letters = self._passing(where, letters)
        return letters

    def doubt(self) -> str | None:
        """What is wrong, if the records seen so far are all that the topic holds."""
        if unknown := sorted(self._prefixes - self._causes.keys()):
            return f"no dead letter has the cause {unknown[0]}: `kpctl dlq stats` lists the causes"
        for where in self.wheres:
            if where.failures and not where.worked:
                return f"--where {where.expression!r} fails on every record: {where.first_failure}"
        return None

    def look_for_proof(self, letters: list[DeadLetter]) -> None:
        """Records outside the selection can still show that a selector makes sense."""
        if unknown := self._prefixes - self._causes.keys():
            for cause in {letter.cause for letter in letters}:
                self._causes |= {prefix: cause for prefix in unknown if cause.startswith(prefix)}
        for where in self.wheres:
            if not where.worked:
                failures = where.failures
                self._passing(where, letters)
                where.failures = failures

    def _of_causes(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        for cause in {letter.cause for letter in letters}:
            for prefix in filter(cause.startswith, self._prefixes):
                if (other := self._causes.setdefault(prefix, cause)) != cause:
                    raise UsageError(f"--cause {prefix} could be {other} or {cause}: give one")
        wanted = set(self._causes.values())
        return [letter for letter in letters if letter.cause in wanted]

    def _passing(self, where: Where, letters: list[DeadLetter]) -> list[DeadLetter]:
        verdicts = where.verdicts([shape(letter, self._decoder) for letter in letters])
        if outage := self._decoder.outage:
            raise ClusterError(f"--where cannot see into the records: {outage}")
        return [letter for letter, passed in zip(letters, verdicts, strict=True) if passed]


def _conditions(selection: Selection) -> Iterator[Condition]:
    if (period := selection.period) is not None:
        yield lambda letter: letter.timestamp in period
    if keys := {_as_bytes(text) for text in selection.texts("key")}:
        yield lambda letter: letter.key in keys
    yield from map(_has_header, selection.texts("header"))
    if origins := set(selection.texts("origin")):
        yield lambda letter: letter.origin_topic in origins
    yield from map(_error_mentions, selection.texts("error"))
    yield from map(_mentions, selection.texts("grep"))


def _has_header(text: str) -> Condition:
    name, has_value, value = text.partition("=")
    if has_value:
        header = (name, _as_bytes(value))
        return lambda letter: header in letter.headers
    return lambda letter: any(found == name for found, _ in letter.headers)


def _error_mentions(text: str) -> Condition:
    folded = text.casefold()

    def condition(letter: DeadLetter) -> bool:
        line = error_line(letter.fact("error_type"), letter.fact("error_message"))
        return folded in line.casefold()

    return condition


def _mentions(text: str) -> Condition:
    folded = text.casefold()

    def condition(letter: DeadLetter) -> bool:
        parts = filter(None, (letter.key, letter.value, *[value for _, value in letter.headers]))
        return folded in b"\0".join(parts).decode(errors="surrogateescape").casefold()

    return condition


def _as_bytes(text: str) -> bytes:
    """An argument that is not UTF-8 comes back as the bytes that were typed."""
    return text.encode(errors="surrogateescape")
