"""Replay one dead letter with a value that a person has edited."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from kpctl.codecs.editing import Editable, editable
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.options import ReplayOptions
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.planning import plan_replay
from kpctl.dlq.replay.sources import contents
from kpctl.dlq.replay.transforms import Edited
from kpctl.dlq.selection import Selection
from kpctl.errors import Refused

_DEFAULTS = ReplayOptions()


def open_for_edit(
    queue: DeadLetterQueue, letter: DeadLetter, options: ReplayOptions = _DEFAULTS
) -> Editable:
    """Raises `Refused` now, rather than after the editing, if the copy could not be sent."""
    plan = plan_edit(queue, letter, b"", options)
    if not plan.count:
        reasons = [*plan.failed.counts, *plan.skipped.counts, "its last edit was sent"]
        raise Refused(f"{letter.id} cannot be sent: {reasons[0]}")
    [original] = contents(queue.reader, [letter], options)
    if not original.sendable:
        raise Refused(f"{letter.id} cannot be sent: {original.loss}")
    return editable(queue.decoder, original.value, original.headers)


def run_editor(content: bytes, suffix: str) -> bytes:
    """Blocks while `$VISUAL` or `$EDITOR` has the terminal. Only this user can read the file."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # A folder, so that the editor's swap and backup files are private too, and go with it.
    with TemporaryDirectory(prefix="kpctl-") as folder:
        path = Path(folder, f"value{suffix}")
        path.touch(0o600)
        path.write_bytes(content)
        if status := subprocess.call(["sh", "-c", f'{editor} "$1"', "sh", path]):
            raise Refused(f"the editor ({editor}) ended with status {status}, so nothing was sent")
        if not path.is_file():
            raise Refused("the editor removed the file, so nothing was sent")
        return path.read_bytes()


def plan_edit(
    queue: DeadLetterQueue, letter: DeadLetter, value: bytes, options: ReplayOptions = _DEFAULTS
) -> ReplayPlan:
    """The key and the headers stay as they are. Carry it out with `run_replay`."""
    selection = Selection(ids=letter.id, state="any")
    return plan_replay(queue, selection, replace(options, transform=Edited(value)))
