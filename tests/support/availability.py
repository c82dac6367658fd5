"""What a test does when a program it drives is missing."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.broker import BrokerUnavailable, LocalKafka


def unavailable(reason):
    """Skips on a laptop. In CI a skip would hide that nothing was proved, so it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def own_kafka(*args, **options):
    """A `LocalKafka` for one fixture or test."""
    with ExitStack() as stack:
        try:
            kafka = stack.enter_context(LocalKafka(*args, **options))
        except BrokerUnavailable as error:
            unavailable(str(error))
        yield kafka
