"""Text to read and close."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import ModalScreen

from kpctl.tui.keys import keys
from kpctl.tui.widgets.tones import Line
from kpctl.tui.widgets.viewer import Viewer, wrap

if TYPE_CHECKING:
    from kpctl.tui.app import Browser


class Reading(ModalScreen[None]):
    app: "Browser"
    BINDINGS: ClassVar[list[BindingType]] = keys({"escape,enter,q,question_mark,h": "dismiss"})

    def __init__(self, title: str, lines: Sequence[Line], id: str | None = None) -> None:
        super().__init__(id=id)
        self._title, self._lines = title, lines
        self.viewer = Viewer()

    def compose(self) -> ComposeResult:
        with Container(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = self._title, "esc closes"
            yield self.viewer

    def on_resize(self) -> None:
        self.call_after_refresh(self._lay_out)

    async def _lay_out(self) -> None:
        room = self.viewer.room
        self.viewer.show(await self.app.threads.call(lambda: wrap(self._lines, room)))
