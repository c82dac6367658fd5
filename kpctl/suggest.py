"""Errors for names that are nearly right."""

import difflib
from collections.abc import Collection, Iterable

from kpctl.errors import UsageError


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause to end a message with, or nothing."""
    near = difflib.get_close_matches(name, list(known), n=1, cutoff=0.75)
    return f"; did you mean {near[0]}?" if near else ""


def check_keys(given: Iterable[str], known: Collection[str], where: str) -> None:
    for key in given:
        if key not in known:
            hint = did_you_mean(key, known) or f"; it takes {', '.join(sorted(known))}"
            raise UsageError(f"unknown key {key!r} in {where}{hint}")
