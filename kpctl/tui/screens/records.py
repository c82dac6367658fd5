"""The dead letters of one cause, or of all."""

from collections.abc import Callable, Iterable

from kpctl.dlq.browsing.index import CauseSummary, in_state
from kpctl.dlq.browsing.labels import KEY_BYTES
from kpctl.dlq.browsing.rows import Rows
from kpctl.dlq.ids import Place
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.text import plural
from kpctl.tui.screens.status import STATE_TONES, age
from kpctl.tui.screens.topic import TopicScreen
from kpctl.tui.session import Session
from kpctl.tui.targets import Target, exactly, matching
from kpctl.tui.widgets.detail import Detail
from kpctl.tui.widgets.table import Column, Row
from kpctl.tui.widgets.tones import Toned


class RecordsScreen(TopicScreen):
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (150, "wide")]  # noqa: RUF012

    def __init__(self, session: Session, cause: CauseSummary | None) -> None:
        ends = session.loading.ends or {0: 0}
        id_width = len(f"{max(ends)}:{max(ends.values())}") + 1
        columns = (
            Column("ID", id_width),
            Column("AGE", 6, right=True),
            Column("KEY", 8, share=1),
            Column("STATE", 9),
            Column("ERROR", 14, share=4),
        )
        super().__init__(session, columns, Detail(session, "Value"))
        self._cause = cause.id if cause else None
        self._type = (cause.type if cause else None) or ""
        self.rows = Rows(OffsetSet(), {})
        self._labels = session.loading.index.labels
        self._listed_by = session.watch.ledger
        """Decides which rows there are, so that a record stays in place when its state changes."""
        self._marks = OffsetSet()

    def gather(self, fresh: bool) -> Callable[[], None]:
        session, loading = self.session, self.session.loading
        ledger = session.watch.ledger if fresh or self._listed_by.problem else self._listed_by
        found = loading.index.offsets(session.watch.starts, self._cause)
        rows = Rows(in_state(found, ledger, session.state), loading.first_ends)

        def show() -> None:
            place = self.place()
            cursor = rows.row_of(*place) if place else 0
            if fresh and place and not rows.offsets.has(*place):
                cursor = 0
            # Only someone who is looking at the end wants it kept in view.
            grew_in_view = self.table.count < len(rows) and self.table.shows_end
            follows = loading.following and grew_in_view and not fresh
            self.rows, self._labels, self._listed_by = rows, loading.index.labels, ledger
            self.table.show(len(rows), cursor, placeholder=self.placeholder)
            if follows:
                self.table.reveal_end()

        return show

    def row_at(self, index: int) -> Row:
        partition, offset = self.rows.at(index)
        label = self._labels.get(partition, offset)
        state = self.session.watch.ledger.state_of(partition, offset)
        return Row(
            [
                (f"{partition}:{offset}", "name"),
                (age(label.timestamp), "muted"),
                _key(label.key),
                (state or "unknown", STATE_TONES[state]),
                (label.error.removeprefix(f"{self._type}: "), "plain"),
            ],
            self.all_marked or self._marks.has(partition, offset),
        )

    def hints(self) -> Iterable[tuple[str, str]]:
        return [("esc", "back"), *super().hints()]

    def describe(self) -> tuple[str, str]:
        title = f"Records · {self.session.state}" + f" · {self._cause} {self._type}" * bool(
            self._cause
        )
        visible = self._marks.within(self.rows.offsets)
        return title, self.describe_marks(self._marks.count, visible.count)

    def place(self) -> Place | None:
        return self.rows.at(self.table.cursor) if len(self.rows) else None

    def target(self) -> Target:
        if self.all_marked:
            return matching(self.session, [self._cause] if self._cause else [], "all that match")
        if not self._marks and (place := self.place()):
            return exactly(self.session, OffsetSet.of([place]), f"{place[0]}:{place[1]}")
        visible = self._marks.within(self.rows.offsets)
        scope = plural(visible.count, "marked record")
        return exactly(self.session, visible, scope, self._marks.count - visible.count)

    def clear_marks(self) -> None:
        self._marks = OffsetSet()
        super().clear_marks()

    def action_mark(self) -> None:
        if self.all_marked and not self.complete:
            self.app.tell("One can be left out of all only when the scan is complete.", "warning")
        elif place := self.place():
            if self.all_marked:
                self._marks, self.all_marked = self.rows.offsets.without(), False
            toggle = self._marks.remove if self._marks.has(*place) else self._marks.add
            toggle(OffsetSet.of([place]))
            self.table.action_move(1)

    def choose(self) -> None:
        self.action_zoom()

    def leave(self) -> None:
        self.app.pop_screen()


def _key(key: bytes | None) -> Toned:
    if not key:
        return ("(null)" if key is None else "(empty)"), "muted"
    return key.decode(errors="backslashreplace") + "…" * (len(key) == KEY_BYTES), "plain"
