import os

import pytest
from hypothesis import HealthCheck, settings

from kpctl import Cluster
from tests.support.availability import own_kafka
from tests.support.cli import Cli
from tests.support.plain import PlainKafka

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bootstrap():
    if address := os.environ.get("KPCTL_TEST_BOOTSTRAP"):
        yield address
    else:
        with own_kafka() as kafka:
            yield kafka.address()


@pytest.fixture(scope="session")
def kafka(bootstrap):
    return PlainKafka(bootstrap)


@pytest.fixture
def cluster(bootstrap):
    return Cluster(bootstrap, timeout=30)


@pytest.fixture
def cli(tmp_path, bootstrap):
    with Cli(tmp_path, bootstrap) as cli:
        yield cli


@pytest.fixture
def offline_cli(tmp_path):
    """The command with no cluster configured."""
    with Cli(tmp_path) as cli:
        yield cli
