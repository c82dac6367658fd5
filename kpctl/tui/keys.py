"""Key bindings that act in the order in which they were typed."""

from collections.abc import Mapping

from textual.binding import Binding, BindingType


def keys(actions: Mapping[str, str]) -> list[BindingType]:
    """Without priority, a key goes through the queue of every widget, and the next overtakes it."""
    return [Binding(key, action, priority=True) for key, action in actions.items()]
