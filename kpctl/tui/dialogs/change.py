"""Show a change's plan, ask, run it, and say what came of it."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Label, Static

from kpctl.errors import KpctlError
from kpctl.text import printable
from kpctl.tui.changes.base import Change, Plan, Values, Work
from kpctl.tui.widgets.bar import Bar, key_hints, progress_bar

if TYPE_CHECKING:
    from kpctl.tui.app import Browser

_TYPING_PAUSE = 0.3
_MOST_LINES = 300
_LONGEST_LINE = 1000
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-muted"}


class ChangeDialog(ModalScreen[bool]):
    """Dismissed with whether the change was carried out in full."""

    app: "Browser"
    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", priority=True),
        Binding("n", "cancel"),
        Binding("y", "confirm"),
        Binding("c", "copy_command"),
        Binding("down,right", "app.focus_next"),
        Binding("up,left", "app.focus_previous"),
    ]

    def __init__(self, change: Change) -> None:
        super().__init__()
        self.change = change
        self.plan: Plan | None = None
        """Only while it matches the fields."""
        self.work: Work | None = None
        """The run, once it is confirmed."""
        self.running = False
        self._made: Plan | None = None
        self._planning: Work | None = None
        self._inputs = {
            field.name: Input(field.default, field.hint, id=field.name, compact=True)
            for field in change.fields
        }
        self._typed = Input(placeholder="type the topic's name", id="topic", compact=True)
        self._text, self._status, self._hints = Static(id="text"), Bar(), Bar()
        self._cancel = Button("Cancel", id="cancel", compact=True)
        self._confirm = Button(
            change.name.capitalize(), "error", id="confirm", compact=True, disabled=True
        )

    def compose(self) -> ComposeResult:
        inputs = {**self._inputs, **({"topic": self._typed} if self.change.must_type else {})}
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Content(
                _brief(f"{self.change.name.capitalize()} {self.change.target.scope}")
            )
            dialog.border_subtitle = Content(printable(self.change.session.setup.config.label))
            yield VerticalScroll(self._text)
            with Vertical(id="fields"):
                for name, widget in inputs.items():
                    yield Horizontal(Label(name.capitalize()), widget, classes="field")
            yield self._status
            yield Horizontal(self._hints, self._cancel, self._confirm, id="buttons")

    def on_mount(self) -> None:
        self._hints.show(
            key_hints([("y", self.change.name), ("↑↓", "fields"), ("c", "copy command")])
        )
        self.set_interval(0.1, self._show_progress)
        self._start_planning(0)

    def on_unmount(self) -> None:
        for work in filter(None, (self._planning, self.work)):
            work.stop.set()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._typed:
            self._offer(self.plan)
        elif self._values != self._planned_for:
            self._start_planning(_TYPING_PAUSE)

    def on_input_submitted(self) -> None:
        (self._cancel if self._confirm.disabled else self._confirm).focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button is self._confirm:
            self.action_confirm()
        elif self.is_active:
            self.action_cancel()

    @property
    def is_changing(self) -> bool:
        return self.running and not (self.work and self.work.changed)

    def action_cancel(self) -> None:
        if not self.is_changing:
            self.dismiss(bool(self.work and not self.work.problem))
        elif self.work:
            self.work.stop.set()

    def action_confirm(self) -> None:
        if self.plan and not self._confirm.disabled and not self.work:
            self.work, self.running = Work(self.app.threads.give_way, stage="Working"), True
            self.run_worker(self._run(self.plan, self.work))

    async def action_copy_command(self) -> None:
        command = partial(self.change.command, self._values)
        self.app.copy_command(await self.change.session.call(command))

    @property
    def _values(self) -> Values:
        return {name: widget.value.strip() for name, widget in self._inputs.items()}

    def _start_planning(self, pause: float) -> None:
        self._offer(None)
        self._planned_for = self._values
        self.run_worker(self._plan(self._values, pause), group="plan", exclusive=True)

    async def _plan(self, values: Values, pause: float) -> None:
        change, work = self.change, Work(self.app.threads.give_way, stage="Planning")
        try:
            if not (plan := self._made and change.revise(self._made, values)):
                self._planning = work
                await asyncio.sleep(pause)
                plan = await change.session.call(partial(change.plan, values, work))
        except KpctlError as error:
            self._show([], str(error))
        else:
            self._made = plan
            self._show(plan.lines(), *change.target.notes())
            self._offer(plan)
        finally:
            work.stop.set()

    def _offer(self, plan: Plan | None) -> None:
        self.plan = plan
        named = self.change.must_type in (None, self._typed.value.strip())
        self._confirm.disabled = not (plan and plan.count and named)

    async def _run(self, plan: Plan, work: Work) -> None:
        session = self.change.session
        self._cancel.focus()
        self._confirm.display = self.query_one("#fields").display = False
        self._hints.show(key_hints([("c", "copy command")]))
        try:
            await session.call(partial(self.change.run, plan, self._values, work))
        except KpctlError as error:
            work.problem = str(error)
        work.changed = True
        self.running = False
        self._show_progress()

    def _show_progress(self) -> None:
        if work := self.work:
            label = "Stop" if self.is_changing else "Close"
            if self._cancel.label != label:
                self._cancel.label = label
                if not self.is_changing:
                    self.change.session.watch.hurry()
            if not self.is_changing:
                self._show(work.lines, work.problem or work.warning)
        busy = work if self.running else self._planning
        if busy and (self.running or not busy.stop.is_set()):
            stage = "Stopping" if busy.stop.is_set() else busy.stage
            count = f" {busy.done:,} of {busy.total:,} " if busy.total else ""
            bar = progress_bar(busy.done / busy.total) if busy.total else []
            self._status.show([(f"{stage.rstrip('.')}…", "warn")], [(count, "plain"), *bar])
        else:
            self._status.show([])

    def _show(self, lines: Sequence[str], warning: str | None = None) -> None:
        diff = () if self.work else self.change.diff()
        styled = [(line, "" if at else "bold") for at, line in enumerate(lines)]
        styled += [(warning[:1].upper() + warning[1:], "$text-error")] if warning else []
        styled += [(line, _DIFF_STYLES.get(line[:1], "")) for line in diff[:_MOST_LINES]]
        if more := len(diff[_MOST_LINES:]):
            styled.append((f"… and {more:,} more lines", "$text-warning"))
        content = Content("\n").join(Content.styled(_brief(text), style) for text, style in styled)
        if content != self._text.content:
            self._text.update(content)


def _brief(line: str) -> str:
    return printable(line[:_LONGEST_LINE]) + "…" * (len(line) > _LONGEST_LINE)
