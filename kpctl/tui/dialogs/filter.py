"""The `/` prompt."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from kpctl.errors import UsageError
from kpctl.text import printable

Parsed = TypeVar("Parsed")


class FilterPrompt(ModalScreen[Parsed | None], Generic[Parsed]):
    """Stays open, with the reason, while `parse` raises `UsageError`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, current: str, hint: str, parse: Callable[[str], Parsed]) -> None:
        super().__init__()
        self._parse = parse
        self._input = Input(current, compact=True)
        self._hint = Static(hint, markup=False, id="hint")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Filter", "an empty one shows everything"
            yield self._input
            yield self._hint

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            if self.is_active:
                self.dismiss(self._parse(event.value))
        except UsageError as error:
            self._hint.update(printable(str(error)))
            self._hint.add_class("problem")
