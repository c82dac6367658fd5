import pytest

from kpctl import Selection
from kpctl.dlq.shape import shape
from kpctl.dlq.where import FIELDS
from kpctl.errors import UsageError
from kpctl.units import now_ms
from tests.support.letters import letter

HOUR = 3_600_000


def offsets(queue, **selectors):
    return [found.offset for found in queue.select(Selection(**selectors))]


def test_each_selector_picks_its_records(fill):
    now = now_ms()
    queue = fill(
        [
            letter(0, timestamp=now - 3 * HOUR, headers=[("tenant", "a"), ("tenant", "b=c")]),
            letter(1, kind="KeyError", message="no [b currency", origin="refunds"),
            letter(2, timestamp=now - 2 * HOUR, value="Straße", headers=[("tenant", None)]),
            letter(3, key=b"\xff", value='{"total":9007199254740993}'),
            {"value": None},
        ]
    )
    cause = queue.get("0:0").cause
    for selectors, expected in [
        ({"ids": ["0:1", "0:3-99"]}, [1, 3, 4]),
        ({"cause": cause[:4].upper()}, [0, 2, 3]),
        ({"cause": [cause, queue.get("0:1").cause]}, [0, 1, 2, 3]),
        ({"error": "keyerror"}, [1]),
        ({"error": "KeyError: no [b"}, [1]),
        ({"error": ["timeout", "order 2"]}, [2]),
        ({"key": ["o-1", "o-"]}, [1]),
        ({"key": "\udcff"}, [3]),
        ({"header": "tenant"}, [0, 2]),
        ({"header": "tenant=b=c"}, [0]),
        ({"header": "tenant="}, []),
        ({"grep": "STRAßE"}, [2]),
        ({"grep": "[b"}, [1]),
        ({"origin": "refunds"}, [1]),
        ({"since": "150m", "until": "1h"}, [2]),
        ({"since": now - 2 * HOUR}, [1, 2, 3, 4]),
        ({"until": now - 2 * HOUR}, [0]),
        ({"where": ".value.total == 9007199254740993"}, [3]),
        ({"where": ".value.total == 9007199254740992"}, []),
        ({"where": 'select(.headers[][1] == "a") # a comment'}, [0]),
        ({"where": ".attempts == 4", "cause": cause, "ids": "0:1-9", "limit": 1}, [2]),
    ]:
        assert offsets(queue, **selectors) == expected, selectors


def test_where_knows_every_field_that_list_prints(fill):
    queue = fill([letter()])
    assert tuple(shape(queue.get("0:0"), queue.decoder)) == FIELDS


def test_a_cause_is_unknown_only_if_no_record_in_any_state_has_it(fill, discard):
    queue = fill([letter(0), letter(1, kind="KeyError")])
    discard(queue, "0:1")
    assert offsets(queue, cause=queue.get("0:1").cause) == []
    with pytest.raises(UsageError, match="no dead letter has the cause 000000"):
        offsets(queue, cause=[queue.get("0:0").cause, "000000"])


def test_a_prefix_of_two_causes_is_refused(fill):
    queue = fill([letter(kind=f"Error{number}") for number in range(300)])
    prefixes = [found.cause[:3] for found in queue.select()]
    with pytest.raises(UsageError, match="could be"):
        offsets(queue, cause=max(prefixes, key=prefixes.count))


def test_where_is_a_mistake_only_if_it_fails_on_every_record(fill, discard):
    queue = fill([letter(5), letter(value="plain text")])
    scan = queue.scan(Selection(where=".value.total > 1"))
    assert [found.offset for batch in scan for found in batch] == [0]
    assert "left out 1 record" in scan.notes()[0]
    discard(queue, "0:0")
    assert offsets(queue, where=".value.total > 1") == []
    with pytest.raises(UsageError, match="fails on every record"):
        offsets(queue, where=".key.name")
    with pytest.raises(UsageError, match="halt"):
        offsets(queue, where="halt")


@pytest.mark.parametrize("id", ["0:2", "1:0"])
def test_an_id_past_the_end_is_a_mistake(fill, id):
    with pytest.raises(UsageError, match=f"no dead letter {id}"):
        offsets(fill([letter(), letter()]), ids=id)
