"""The command palette.

Textual's searches in the background: Enter can run a match for the text of a moment ago, and keys
pressed while it opens or closes crash it.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from kpctl.tui.dialogs.prompt import Prompt
from kpctl.tui.keys import keys
from kpctl.tui.widgets.table import Column, Row, Table

_COLUMNS = (Column("COMMAND", 14, share=1), Column("", 26, share=3))


class Command(NamedTuple):
    title: str
    meaning: str
    run: Callable[[], object]


class Palette(Prompt[Command]):
    BINDINGS: ClassVar[list[BindingType]] = keys(
        {"down": "move(1)", "up": "move(-1)", "pagedown": "move(10)", "pageup": "move(-10)"}
    )

    def __init__(self, commands: Sequence[Command]) -> None:
        super().__init__()
        self.input.placeholder = "Type to search"
        self._commands = commands
        self._found: list[Command] = []
        self._table = Table(_COLUMNS, self._row_at, chosen=self._choose)
        self._table.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Commands", "esc closes"
            yield self.input
            yield self._table

    def on_mount(self) -> None:
        self._search("")

    def on_input_changed(self) -> None:
        self._search(self.input.value)

    async def action_submit(self) -> None:
        self._search(await self.typed())
        self._choose()

    async def action_move(self, rows: int) -> None:
        self._search(await self.typed())
        self._table.action_move(rows)

    def _search(self, text: str) -> None:
        start = f" {text.strip().lower()}"
        found = [command for command in self._commands if start in f" {command.title.lower()}"]
        if found != self._found:
            self._found = found
            self._table.show(len(found), 0, placeholder="No such command.")

    def _choose(self) -> None:
        if self._found and self.is_active:
            self.dismiss(self._found[self._table.cursor])

    def _row_at(self, index: int) -> Row:
        command = self._found[index]
        return Row([(command.title, "plain"), (command.meaning, "muted")])
