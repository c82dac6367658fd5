"""Dialogs that take one line of text."""

import asyncio
from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from kpctl.errors import UsageError
from kpctl.text import printable
from kpctl.tui.keys import keys

Parsed = TypeVar("Parsed")


class Prompt(ModalScreen[Parsed | None]):
    """Await its `push_screen`, so that what is typed ahead goes into it."""

    BINDINGS: ClassVar[list[BindingType]] = keys({"escape": "dismiss", "enter": "submit"})

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.input = Input(text, compact=True)

    def on_mount(self) -> None:
        self.set_focus(self.input)

    async def typed(self) -> str:
        """The text, once the keys that are still on their way to it have arrived."""
        arrived = asyncio.Event()
        if self.input.call_later(arrived.set):
            await arrived.wait()
        return self.input.value


class FilterPrompt(Prompt[Parsed]):
    """Stays open, with the reason, while `parse` raises `UsageError`."""

    def __init__(self, current: str, hint: str, parse: Callable[[str], Parsed]) -> None:
        super().__init__(current)
        self._parse = parse
        self._hint = Static(hint, markup=False, id="hint")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Filter", "an empty one shows everything"
            yield self.input
            yield self._hint

    async def action_submit(self) -> None:
        try:
            self.dismiss(self._parse(await self.typed()))
        except UsageError as error:
            self._hint.update(printable(str(error)))
            self._hint.add_class("problem")
