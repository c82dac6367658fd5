"""The keys."""

from itertools import zip_longest

from kpctl.tui.dialogs.reading import Reading
from kpctl.tui.widgets.tones import Line

_LOOK = (
    ("↑ ↓ j k", "move"),
    ("g G", "first, last"),
    ("enter esc", "open, go back"),
    ("← → 1-7", "tabs of the detail pane"),
    ("tab z", "focus it, enlarge it"),
    ("/", "filter"),
    ("s", "next state"),
    ("f", "follow arrivals"),
    ("h", "history of the topic"),
    (": ctrl+p", "commands and themes"),
    ("q", "quit"),
)
_TAKE = (
    ("space", "mark one"),
    ("a", "mark all that match"),
    ("x", "export"),
    ("y", "copy the value"),
    ("c", "copy as a command"),
)
_CHANGE = (
    ("r", "replay"),
    ("e", "edit, diff and replay"),
    ("d", "discard"),
    ("u", "restore"),
    (": purge", "delete for good"),
)
_NOTES = (
    "An action takes what is marked, or else the row under the cursor.",
    "A filter is plain text, or selectors as on the command line:",
    "  --error Timeout --since 1h --where '.value.total > 100'",
)


def help_dialog(read_only: bool) -> Reading:
    acting = _TAKE if read_only else _TAKE + _CHANGE
    lines: list[Line] = [[("Look".ljust(37), "heading"), ("Act", "heading")]]
    for (look, sees), (act, does) in zip_longest(_LOOK, acting, fillvalue=("", "")):
        left: Line = [(f"{look:<11}", "accent"), (f"{sees:<26}", "plain")]
        lines.append([*left, (f"{act:<9}", "accent"), (does, "plain")])
    for note in ("", *_NOTES):
        lines.append([(note, "muted")])
    return Reading("Keys", lines, id="help")
