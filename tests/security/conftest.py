import pytest

from tests.support.secure import secure_kafka


@pytest.fixture(scope="session")
def secure():
    with secure_kafka(heap="512m") as kafka:
        yield kafka
