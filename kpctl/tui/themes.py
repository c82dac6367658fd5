"""A dark and a light theme."""

import os

from textual.theme import BUILTIN_THEMES, Theme

DARK = Theme(
    name="kpctl-dark",
    primary="#5aa7f0",
    secondary="#3d6fa5",
    accent="#f0a35a",
    warning="#e5b454",
    error="#f0616d",
    success="#62c587",
    foreground="#d8dee9",
    background="#12161d",
    surface="#1a202a",
    panel="#252d3a",
)
LIGHT = Theme(
    name="kpctl-light",
    primary="#0b62c4",
    secondary="#4a7fb8",
    accent="#c25400",
    warning="#b07500",
    error="#cf222e",
    success="#1a8a3f",
    foreground="#1f2630",
    background="#fbfbfc",
    surface="#f0f2f5",
    panel="#dfe4ea",
    dark=False,
)


UNUSABLE = ("ansi-dark", "ansi-light")
"""Their colours cannot be blended, so the cursor would hide its row."""


def first_theme() -> str:
    """`TEXTUAL_THEME` may name one of these or one of Textual's."""
    wanted = os.environ.get("TEXTUAL_THEME", "")
    is_known = wanted in (*BUILTIN_THEMES, LIGHT.name) and wanted not in UNUSABLE
    return wanted if is_known else DARK.name
