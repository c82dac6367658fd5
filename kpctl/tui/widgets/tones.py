"""The few text styles of the line-drawn widgets. The stylesheet gives each its colour."""

from collections.abc import Sequence
from typing import ClassVar, Literal, get_args

from rich.style import Style
from textual.widget import Widget

Tone = Literal[
    "plain",
    "strong",
    "muted",
    "heading",
    "chosen",
    "accent",
    "name",
    "faint",
    "good",
    "warn",
    "bad",
]

Toned = tuple[str, Tone]
"""Literal text, never markup, and how it looks."""
Line = Sequence[Toned]


class Toning(Widget):
    """Keeps its styles between redraws, where Textual works them out again each time."""

    COMPONENT_CLASSES: ClassVar[set[str]] = set(get_args(Tone))
    _tones: dict[str, Style] | None = None

    def tone(self, name: str) -> Style:
        if self._tones is None:
            self._tones = {}
        if name not in self._tones:
            self._tones[name] = self.get_component_rich_style(name)
        return self._tones[name]

    def notify_style_update(self) -> None:
        self._tones = None
        super().notify_style_update()
