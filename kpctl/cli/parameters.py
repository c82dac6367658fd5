"""Start quickly: Typer converts values with pydantic, which loads slower than most commands run.

A value that is plainly right is accepted here. Typer still gets every other, and words the errors.
"""

from collections.abc import Callable
from enum import EnumType
from functools import partial
from types import UnionType
from typing import Any, get_args


class PlainValues:
    """Goes in front of a Typer command or group, among a class's bases."""

    def parse_args(self: Any, ctx: Any, args: list[str]) -> Any:
        annotations = getattr(self.callback, "__annotations__", {})
        for parameter in self.get_params(ctx):
            convert = partial(type(parameter).process_value, parameter)
            annotation = annotations.get(parameter.name)
            parameter.process_value = partial(_process, parameter, annotation, convert)
        return super().parse_args(ctx, args)  # type: ignore[misc]


def _process(
    parameter: Any, annotation: Any, convert: Callable[[Any, Any], Any], ctx: Any, value: Any
) -> Any:
    if value is parameter.default and not parameter.required:
        return value
    plain = _plain(value, *parts) if len(parts := get_args(annotation)) == 2 else None
    return convert(ctx, value) if plain is None or parameter.callback else plain


def _plain(value: Any, kind: Any, option: Any) -> Any:
    """None for whatever Typer has to look at."""
    kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
    if isinstance(value, list | tuple):
        return list(value) if value and kind == list[str] else None
    if not isinstance(value, str):
        return None
    if isinstance(kind, EnumType):
        return next((member for member in kind if member == value), None)  # type: ignore[var-annotated]
    if kind is int and value.isascii() and value.isdigit() and len(value) < 10:
        return int(value) if (option.min or 0) <= int(value) and option.max is None else None
    return value if kind is str else None
