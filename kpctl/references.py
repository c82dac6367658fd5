"""Load the user's code from `module:name`."""

import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

from kpctl.errors import UsageError


def load_callable(reference: str, role: str) -> Callable[..., Any]:
    """Import `module:name`, from the current folder too. `role` names it in errors."""
    module_name, _, name = reference.partition(":")
    if not module_name or not name:
        raise UsageError(f"{role} {reference!r} must be written module:name, like billing:handle")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        found = reduce(getattr, name.split("."), import_module(module_name))
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"cannot load {role} {reference!r}: {type(error).__name__}: {error}"
        ) from error
    if not callable(found):
        raise UsageError(f"{role} {reference!r} is a {type(found).__name__}, not a function")
    return found


def is_async(function: object) -> bool:
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)
