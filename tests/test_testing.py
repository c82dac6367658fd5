import pytest

from kpctl import BatchFailure, Fatal, Hooks, Omit, Options, Policy, Record, Route, testing


def charge(record):
    order = record.json()
    if order == "test":
        raise Omit
    if order == "stop":
        raise Fatal("no licence")
    if record.attempt <= order:
        raise TimeoutError("gateway")


@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_it_reports_each_outcome_without_waiting(mode):
    policy = Policy(backoff="1h", max_backoff="1d", jitter=0, retry_mode=mode)
    outcome = testing.run(charge, [0, 1, 9, '"test"', b"{"], policy=policy)
    assert [(record.offset, record.attempt) for record in outcome.handled] == [(0, 1), (1, 2)]
    assert [record.offset for record in outcome.omitted] == [3]
    assert {f.record.offset: type(f.error).__name__ for f in outcome.deadlettered} == {
        2: "TimeoutError",
        4: "DecodeError",
    }
    assert [round(f.delay / 3600) for f in outcome.retried if f.record.offset == 2] == [1, 2, 4]
    assert outcome.seconds >= 7 * 3600 - 1


def test_a_fatal_error_ends_the_run():
    outcome = testing.run(charge, [0, '"stop"', 0])
    assert (len(outcome.handled), str(outcome.fatal.error)) == (1, "no licence")


@pytest.mark.parametrize("mode", ["topic", "blocking"])
def test_endless_retries_fail_the_test_instead_of_hanging_it(mode):
    with pytest.raises(AssertionError, match="without end"):
        testing.run(charge, [10**9], policy=Policy(retries="forever", retry_mode=mode))


def test_it_runs_async_batches_and_hooks_on_given_records():
    heard = []

    async def store(records):
        raise BatchFailure({record: OSError() for record in records if record.key == b"bad"})

    route = Route("orders", store, batch_size=10, policy=Policy(retries=1))
    options = Options(hooks=Hooks(on_dead_letter=lambda record, error: heard.append(record.key)))
    outcome = testing.run(route, [Record(key=b"good"), Record(key=b"bad")], options=options)
    assert ([record.key for record in outcome.handled], heard) == ([b"good"], [b"bad"])


def test_a_routes_own_backoff_beats_the_shared_one_which_beats_the_built_in():
    def delay(own=None, shared=None):
        policy, options = Policy(jitter=0, backoff_fn=own), Options(backoff_fn=shared)
        return testing.run(charge, [1], policy=policy, options=options).retried[0].delay

    assert delay(own=lambda attempt: 7, shared=lambda attempt: "5s") == 7
    assert delay(shared=lambda attempt: "5s") == 5
    assert delay() == 1
