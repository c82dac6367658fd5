"""What the action keys do. It is loaded at the first of them, which keeps start-up short."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from functools import partial

from textual.screen import Screen

from kpctl.codecs.editing import Editable, InvalidEdit
from kpctl.dlq.history import topic_history
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.replay.editing import open_for_edit, run_editor
from kpctl.dlq.selection import Selection
from kpctl.errors import KpctlError, Refused
from kpctl.text import plural
from kpctl.tui.changes.base import Change
from kpctl.tui.changes.export import Export
from kpctl.tui.changes.replay import Edit, Replay
from kpctl.tui.changes.settle import Discard, Purge, PurgeSettled, Restore
from kpctl.tui.dialogs.change import ChangeDialog
from kpctl.tui.dialogs.question import Question
from kpctl.tui.dialogs.reading import Reading
from kpctl.tui.pages import event_line
from kpctl.tui.screens.records import RecordsScreen
from kpctl.tui.screens.topic import TopicScreen
from kpctl.tui.targets import Target
from kpctl.tui.widgets.tones import Line

Action = Callable[[TopicScreen], Awaitable[None]]


async def perform(screen: TopicScreen, name: str) -> None:
    try:
        if name in _CHANGING and screen.setup.config.read_only:
            raise Refused("This session is read-only.")
        await {**_LOOKING, **_CHANGING}[name](screen)
    except KpctlError as error:
        screen.app.tell(str(error), "warning")


async def _change(kind: type[Change], screen: TopicScreen) -> None:
    if await _confirm(screen, kind(screen.session, screen.target())):
        screen.clear_marks()


async def _confirm(screen: TopicScreen, change: Change) -> bool:
    return await _ask(screen, ChangeDialog(change))


async def _ask(screen: TopicScreen, dialog: Screen[bool]) -> bool:
    # `push_screen_wait` first takes over the closing of other screens, and is cancelled with it.
    return screen.is_active and await asyncio.shield(
        screen.app.push_screen(dialog, wait_for_dismiss=True)
    )


async def _purge_settled(screen: TopicScreen) -> None:
    target = Target(Selection(), "what is settled, whatever the filter")
    await _confirm(screen, PurgeSettled(screen.session, target))


async def _edit(screen: TopicScreen) -> None:
    if not isinstance(screen, RecordsScreen):
        raise Refused("Press Enter for the records, then e on the one to edit.")
    session, letter = screen.session, await _current_letter(screen)
    editable = await session.call(lambda: open_for_edit(session.queue, letter))
    content = editable.content
    while True:
        content = _run_editor(screen, editable, content)
        try:
            value = await session.call(partial(editable.encode, content))
            break
        except InvalidEdit as error:
            if not await _ask(screen, Question(str(error), "Correct it", "Give up")):
                return
    if value is None:
        screen.app.tell("Unchanged, so nothing was sent.")
    else:
        await _confirm(
            screen, Edit(session, Target(Selection(ids=letter.id), letter.id), letter, value)
        )


def _run_editor(screen: TopicScreen, editable: Editable, content: bytes) -> bytes:
    # An exception that left `suspend` would leave the screen suspended.
    with nullcontext() if screen.app.is_headless else screen.app.suspend():
        try:
            return run_editor(content, editable.suffix)
        except KpctlError as error:
            failure = error
    raise failure


async def _current_letter(screen: TopicScreen) -> DeadLetter:
    if (place := screen.place()) is None:
        raise Refused("No dead letter is in view.")
    return await screen.session.call(partial(screen.detail.fetch, place))


async def _copy_value(screen: TopicScreen) -> None:
    letter, decoder = await _current_letter(screen), screen.session.queue.decoder
    decoded = await screen.session.call(lambda: decoder.value(letter.payload, letter.headers))
    if not decoded.text:
        raise Refused(
            f"The value of {letter.id} is {'empty' if letter.payload == b'' else 'null'}."
        )
    screen.app.copy_to_clipboard(decoded.text)
    size = plural(len(decoded.text), "character")
    screen.app.tell(f"Copied the value of {letter.id}: {decoded.kind}, {size}.")


async def _copy_command(screen: TopicScreen) -> None:
    session, selection = screen.session, screen.target().for_looking().selection
    screen.app.copy_command(session.command("list", await session.call(selection.arguments)))


async def _history(screen: TopicScreen) -> None:
    def lines() -> list[Line]:
        events = reversed(topic_history(screen.session.queue))
        return [*map(event_line, events)] or [[("Nothing has been done here yet.", "muted")]]

    found = await screen.session.call(lines)
    if screen.is_active:
        screen.app.push_screen(Reading("History, newest first", found))


_LOOKING: Mapping[str, Action] = {
    "export": partial(_change, Export),
    "copy_value": _copy_value,
    "copy_command": _copy_command,
    "history": _history,
}
_CHANGING: Mapping[str, Action] = {
    "replay": partial(_change, Replay),
    "edit": _edit,
    "discard": partial(_change, Discard),
    "restore": partial(_change, Restore),
    "purge": partial(_change, Purge),
    "purge_settled": _purge_settled,
}
