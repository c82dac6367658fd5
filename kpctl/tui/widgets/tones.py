"""The few text styles of the line-drawn widgets.

They are not in the stylesheet: as component classes, they took half the time of opening a screen.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from rich.style import Style as RichStyle
from textual.color import Color
from textual.style import Style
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


class _Look(NamedTuple):
    colour: str
    """A variable of the theme."""
    opacity: float = 1
    bold: bool = False
    reverse: bool = False


_LOOKS: Mapping[Tone, _Look] = {
    "plain": _Look("foreground"),
    "strong": _Look("foreground", bold=True),
    "muted": _Look("foreground", 0.65),
    "heading": _Look("foreground", 0.65, bold=True),
    "chosen": _Look("primary", bold=True, reverse=True),
    "accent": _Look("accent", bold=True),
    "name": _Look("text-primary"),
    "faint": _Look("primary", 0.75),
    "good": _Look("text-success"),
    "warn": _Look("text-warning"),
    "bad": _Look("text-error"),
}


class TonedWidget(Widget):
    _tones: dict[Tone, RichStyle] | None = None

    def tone(self, name: Tone) -> RichStyle:
        if self._tones is None:
            self._tones = {}
        if name not in self._tones:
            variable, opacity, bold, reverse = _LOOKS[name]
            colour = self.colour(variable, opacity)
            style = Style(self.background_colors[1], colour, bold=bold or None, reverse=reverse)
            self._tones[name] = style.rich_style
        return self._tones[name]

    def colour(self, variable: str, opacity: float) -> Color:
        return Color.parse(self.app.theme_variables[variable]).multiply_alpha(opacity)

    def notify_style_update(self) -> None:
        self._tones = None
        super().notify_style_update()
