"""A topic's dead letters, grouped by what went wrong."""

from collections.abc import Callable, Iterable

from kpctl.dlq.browsing.index import CauseSummary, in_state
from kpctl.dlq.ids import Place
from kpctl.dlq.selection import Selection
from kpctl.dlq.shape import error_line
from kpctl.dlq.stats import SPARKLINE_WIDTH
from kpctl.text import plural
from kpctl.tui.screens.records import RecordsScreen
from kpctl.tui.screens.status import age
from kpctl.tui.screens.topic import TopicScreen
from kpctl.tui.session import Session
from kpctl.tui.targets import Target, matching, nothing_in_view
from kpctl.tui.widgets.detail import Detail
from kpctl.tui.widgets.table import NARROW, WIDE, Column, Row
from kpctl.tui.widgets.tones import Toned

_COLUMNS = (
    Column("CAUSE", 6, shown_at=WIDE),
    Column("COUNT", 9, right=True),
    Column("ERROR", 20, share=1),
    Column("FIRST", 6, right=True),
    Column("LAST", 6, right=True),
    Column("ARRIVALS", SPARKLINE_WIDTH, shown_at=WIDE),
    Column("ARRIVALS", SPARKLINE_WIDTH // 2, shown_at=NARROW),
)
_LEAST_LINES = 8


class CausesScreen(TopicScreen):
    """Its last row stands for all the causes together."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, _COLUMNS, Detail(session, "Trace", "example "))
        self.causes: list[CauseSummary] = []
        self._total = 0
        self._marks: set[str] = set()
        self._sorted_at: int | None = None
        """`app.inputs` when the list was new, for as long as the scan may sort it again."""

    def gather(self, fresh: bool) -> Callable[[], None]:
        session = self.session
        index, starts, ledger = session.loading.index, session.watch.starts, session.watch.ledger
        summaries = index.causes(starts, ledger, session.state)
        total = in_state(index.offsets(starts), ledger, session.state).count

        def show() -> None:
            if fresh:
                self._sorted_at = self.app.inputs
            # From the user's first key on, rows keep their places and new causes go below.
            sorting = self._sorted_at == self.app.inputs
            kept = [] if sorting else [cause.id for cause in self.causes]
            by_id = {summary.id: summary for summary in summaries}
            order = dict.fromkeys(kept + [summary.id for summary in summaries if summary.count])
            was_on_all = self.causes and self._cause is None
            self.causes, self._total = [by_id[name] for name in order if name in by_id], total
            cursor = 0 if fresh else len(self.causes) if was_on_all else None
            self.table.show(len(self.causes) + bool(order), cursor, placeholder=self.placeholder)
            # The example gets the lines that a short list leaves.
            self.query_one("#list").styles.max_height = max(self.table.count + 3, _LEAST_LINES)
            if self.complete:
                self._sorted_at = None

        return show

    def row_at(self, index: int) -> Row:
        if index == len(self.causes):
            rest = self.session.loading.index.ungrouped
            text = "All records" + f", {rest:,} of them in causes too small to list" * bool(rest)
            blank: Toned = ("", "plain")
            return Row(
                [blank, (f"{self._total:,}", "muted"), (text, "muted"), *[blank] * 4],
                self.all_marked,
            )
        cause = self.causes[index]
        bars = cause.sparkline.replace("█", "▇")  # a full block would join the row above
        return Row(
            [
                (cause.id, "name"),
                (f"{cause.count:,}", "strong" if cause.count else "muted"),
                (error_line(cause.type, cause.message) or "(no error recorded)", "plain"),
                (age(cause.first), "muted"),
                (age(cause.last), "muted"),
                (bars, "faint"),
                (_halved(bars), "faint"),
            ],
            self.all_marked or cause.id in self._marks,
        )

    def hints(self) -> Iterable[tuple[str, str]]:
        return [("enter", "records"), *super().hints()]

    def describe(self) -> tuple[str, str]:
        marked = self.describe_marks(len(self._marks), len(self._visible_marks()))
        return f"Causes · {self.session.state}", marked

    def place(self) -> Place | None:
        return cause.example if (cause := self._cause) else None

    def target(self) -> Target:
        visible = self._visible_marks()
        hidden = len(self._marks) - len(visible)
        if visible:
            return matching(self.session, visible, plural(len(visible), "marked cause"), hidden)
        if hidden or not self.causes:
            raise nothing_in_view(hidden)
        if (cause := self._cause) and not self.all_marked:
            scope = f"cause {cause.id} {cause.type or ''}".rstrip()
            return matching(self.session, [cause.id], scope)
        return matching(self.session, [], "all that match")

    def clear_marks(self) -> None:
        self._marks.clear()
        super().clear_marks()

    def action_mark(self) -> None:
        if cause := self._cause:
            if self.all_marked:
                self._marks, self.all_marked = {cause.id for cause in self.causes}, False
            self._marks ^= {cause.id}
            self.table.action_move(1)

    def choose(self) -> None:
        self.app.push_screen(RecordsScreen(self.session, self._cause))

    def leave(self) -> None:
        if self.session.filter.narrows:
            self.apply_filter(Selection())
        else:
            self.app.show_topics()

    def on_unmount(self) -> None:
        self.session.close()

    @property
    def _cause(self) -> CauseSummary | None:
        return self.causes[self.table.cursor] if self.table.cursor < len(self.causes) else None

    def _visible_marks(self) -> list[str]:
        return [cause.id for cause in self.causes if cause.id in self._marks] if self._marks else []


def _halved(sparkline: str) -> str:
    """The taller bar of each pair."""
    return "".join(max(sparkline[at : at + 2]) for at in range(0, len(sparkline), 2))
