"""The application: themes, the command palette, and the way between screens."""

import os
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import App
from textual.binding import BindingType
from textual.notifications import SeverityLevel
from textual.screen import Screen

from kpctl.dlq.selection import Selection
from kpctl.text import printable
from kpctl.tui.background import AFTER_KEY, Background
from kpctl.tui.keys import keys
from kpctl.tui.screens.causes import CausesScreen
from kpctl.tui.screens.topic import TopicScreen
from kpctl.tui.session import Session, Setup
from kpctl.tui.themes import DARK, LIGHT, UNUSABLE, first_theme

_LONGEST_NOTICE = 400
_DELIBERATE = (events.Key, events.MouseDown, events.MouseScrollDown, events.MouseScrollUp)
_LOOKING = (
    ("Export", "Write the marked dead letters to a file", "export"),
    ("Copy value", "Copy the value of the dead letter in view", "copy_value"),
    ("Copy command", "Copy the command that lists what is marked", "copy_command"),
    ("History", "Who did what to this topic, when and why", "history"),
)
_CHANGING = (
    ("Replay", "Send the marked dead letters again", "replay"),
    ("Edit", "Change one value in $EDITOR, and replay it", "edit"),
    ("Discard", "Set the marked dead letters aside", "discard"),
    ("Restore", "Bring discarded dead letters back", "restore"),
    ("Purge", "Discard the marked, and delete all that is settled", "purge"),
    ("Purge settled", "Delete what is already replayed or discarded", "purge_settled"),
)


class Browser(App[None]):
    TITLE = "kpctl"
    CSS_PATH = "browse.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = keys({"ctrl+c": "quit"})

    def __init__(self, setup: Setup, threads: Background, start: Session | Selection) -> None:
        """`start` is an open topic or, for the picker, the filter to open topics with."""
        super().__init__()
        self.setup, self.threads, self._start = setup, threads, start
        self._has_started = False
        self.inputs = 0
        """How many keys, clicks and turns of the wheel there have been."""
        self.animation_level = "none"
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        # Assigning it would have the stylesheet parsed and applied twice before the first rows.
        self.set_reactive(App.theme, first_theme())
        self.stylesheet.set_variables(self.get_css_variables())
        for name in UNUSABLE:
            self.unregister_theme(name)

    def on_mount(self) -> None:
        if not self.is_headless:
            self.set_interval(1, self._check_terminal)
        if isinstance(self._start, Session):
            self.push_screen(CausesScreen(self._start))
        else:
            self.push_screen(self._picker(self._start))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not self.is_running:
            return  # on the way out, Textual would look for a screen that it has closed
        if isinstance(event, _DELIBERATE) and not event.is_forwarded:
            self.inputs += 1
            self.threads.hold(AFTER_KEY)
        await super().on_event(event)

    def started(self) -> None:
        """The first rows are drawn, so the scan that was held back for them may go on."""
        if not self._has_started:
            self._has_started = True
            self.threads.hold(0)

    def show_topics(self) -> None:
        if len(self.screen_stack) > 2:
            self.screen.dismiss()
        else:
            self.tell("q quits. The command palette (:) can open another topic.")

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        brief = message[:_LONGEST_NOTICE] + "…" * (len(message) > _LONGEST_NOTICE)
        self.notify(printable(brief), severity=severity, markup=False)

    def copy_command(self, command: str) -> None:
        self.copy_to_clipboard(command)
        self.tell(f"Copied: {command}")

    def action_help(self) -> None:
        from kpctl.tui.dialogs.help import help_dialog

        self.push_screen(help_dialog(self.setup.config.read_only))

    async def action_quit(self) -> None:
        if any(getattr(screen, "is_changing", False) for screen in self.screen_stack):
            await self.screen.run_action("cancel")
            self.tell("A change is under way. Quit again when it has stopped.", "warning")
        else:
            self.exit()

    async def action_palette(self) -> None:
        from kpctl.tui.dialogs.palette import Command, Palette

        commands = [Command(*command) for command in self._commands()]
        await self.push_screen(Palette(commands), lambda command: command and command.run())

    def _commands(self) -> Iterator[tuple[str, str, Callable[[], object]]]:
        if isinstance(screen := self.screen, TopicScreen):
            offered = _LOOKING if self.setup.config.read_only else _CHANGING + _LOOKING
            for title, meaning, name in offered:
                yield title, meaning, partial(screen.action_act, name)
            yield "Topics", "Open another dead-letter topic", self._pick_again
        yield "Keys", "What each key does", self.action_help
        yield "Quit", "Leave kpctl", self.exit
        yield "Light or dark", "Switch between the two", self._switch_theme
        for name, theme in sorted(self.available_themes.items()):
            choose = partial(setattr, self, "theme", name)
            yield f"Theme {name}", "Dark" if theme.dark else "Light", choose

    def _check_terminal(self) -> None:
        # Where no SIGHUP arrives, as under nohup, Textual would read the closed terminal for ever.
        if not os.isatty(0):
            self.exit()

    def _switch_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def _pick_again(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(self._picker(Selection()))

    def _picker(self, selection: Selection) -> Screen[None]:
        from kpctl.tui.screens.topics import TopicsScreen

        return TopicsScreen(self.setup, selection)

    def _fatal_error(self) -> None:
        # Textual would print each frame's local variables, which can hold a password.
        error = getattr(self._exception, "error", self._exception)
        self.panic(Text(printable("".join(traceback.format_exception(error)), multiline=True)))
