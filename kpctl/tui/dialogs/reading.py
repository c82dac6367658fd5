"""Text to read and close."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from kpctl.tui.widgets.tones import Line
from kpctl.tui.widgets.viewer import Viewer, wrap

if TYPE_CHECKING:
    from kpctl.tui.app import Browser


class Reading(ModalScreen[None]):
    app: "Browser"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,q,question_mark,h", "dismiss")]

    def __init__(self, title: str, lines: Sequence[Line], id: str | None = None) -> None:
        super().__init__(id=id)
        self._lines = lines
        self.viewer = Viewer(classes="dialog")
        self.viewer.border_title, self.viewer.border_subtitle = title, "esc closes"

    def compose(self) -> ComposeResult:
        yield self.viewer

    def on_resize(self) -> None:
        self.call_after_refresh(self._lay_out)

    async def _lay_out(self) -> None:
        room = self.viewer.room
        self.viewer.show(await self.app.threads.call(lambda: wrap(self._lines, room)))
