"""Turn what is marked, or under the cursor, into the core's `Selection`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kpctl.dlq.browsing.index import in_state
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.selection import Selection
from kpctl.errors import Refused
from kpctl.text import plural
from kpctl.tui.session import Session


@dataclass(frozen=True)
class Target:
    selection: Selection
    scope: str
    """In words, such as `3 marked records`."""
    hidden: int = 0
    """Marks that the filter or the state keeps off the screen. They are not in `selection`."""

    def for_looking(self) -> "Target":
        """Records that were picked one by one stay picked, whatever their state has become."""
        if self.selection.offsets is None:
            return self
        return replace(self, selection=replace(self.selection, state="any"))

    def words(self) -> list[str]:
        """As selectors. Slow for many scattered records."""
        return self.selection.arguments() or ["--all"]

    def notes(self) -> list[str]:
        hidden = f"Left alone: {plural(self.hidden, 'mark')} that the filter or the state hides."
        return [hidden] if self.hidden else []


def matching(session: Session, causes: Sequence[str], scope: str, hidden: int = 0) -> Target:
    """Everything in view, loaded or not. Naming causes narrows it to them."""
    loading, starts = session.loading, session.watch.starts
    if not session.filter.limit:
        cause = causes or session.filter.cause
        return Target(replace(loading.selection, cause=cause, state=_state(session)), scope, hidden)
    # Asked again, "the first N" are other records: of one cause, or after some were settled.
    if not loading.complete:
        raise Refused("With --limit, wait until the scan is complete.")
    found = OffsetSet()
    for name in causes or (None,):
        found.add(loading.index.offsets(starts, name))
    return exactly(session, in_state(found, session.watch.ledger, session.state), scope, hidden)


def exactly(session: Session, offsets: OffsetSet, scope: str, hidden: int = 0) -> Target:
    if not offsets:
        raise nothing_in_view(hidden)
    return Target(Selection(offsets=offsets, state=_state(session)), scope, hidden)


def nothing_in_view(hidden: int) -> Refused:
    if hidden:
        return Refused("Every mark is hidden. Change the filter or the state, or press a twice.")
    return Refused("There is nothing here to act on.")


def _state(session: Session) -> str | None:
    """Left out where it is the default, so that a plain command line resumes the same run."""
    return None if session.state == "open" else session.state
