import asyncio
import inspect

import pytest

from tests.support.outage import Outage


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs this folder's `async def` tests."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    asyncio.run(
        test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
    )
    return True


@pytest.fixture(autouse=True)
def patient_advice(monkeypatch):
    """On a slow machine, a plan would otherwise say that it does not know who else reads."""
    monkeypatch.setattr("kpctl.kafka.admin.ADVISORY_TIMEOUT", 30.0)


@pytest.fixture
def outage(kafka):
    return Outage(kafka)
