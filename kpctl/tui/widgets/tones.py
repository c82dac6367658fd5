"""The few text styles of the line-drawn widgets. The stylesheet gives each its colour."""

from collections.abc import Sequence
from typing import Literal, get_args

from rich.style import Style
from textual.widget import Widget

Tone = Literal[
    "plain", "strong", "muted", "heading", "chosen", "accent", "name", "good", "warn", "bad"
]
TONES: tuple[Tone, ...] = get_args(Tone)

Toned = tuple[str, Tone]
"""Literal text, never markup, and how it looks."""
Line = Sequence[Toned]


def tone_style(widget: Widget, tone: Tone) -> Style:
    return widget.get_component_rich_style(tone)
