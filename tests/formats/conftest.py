import pytest

from tests.support.registry import LocalRegistry


@pytest.fixture
def registry():
    with LocalRegistry() as registry:
        yield registry
