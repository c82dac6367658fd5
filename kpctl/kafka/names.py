"""Kafka's rules for topic names."""

import re

from kpctl.errors import UsageError

_LEGAL = re.compile(r"[A-Za-z0-9._-]{1,249}")


def is_topic_name(name: str) -> bool:
    return _LEGAL.fullmatch(name) is not None and name not in (".", "..")


def check_topic_name(name: str) -> None:
    if not is_topic_name(name):
        raise UsageError(
            f"{name!r} cannot be a topic's name: use up to 249 letters, digits, '.', '_' and '-'"
        )
