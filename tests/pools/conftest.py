import pytest

from tests.support.pubsub import own_pubsub


@pytest.fixture(autouse=True)
def pubsub(monkeypatch):
    """Every test has the emulator's address set, so no client ever looks for credentials."""
    with own_pubsub() as server:
        monkeypatch.setenv("PUBSUB_EMULATOR_HOST", server.address)
        yield server
