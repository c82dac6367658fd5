import random
import string
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpctl.dlq.causes import find_cause
from kpctl.dlq.frames import application_frame

PYTHON = b"""Traceback (most recent call last):
  File "/srv/kpctl/pipeline/worker.py", line 9, in call
    handler(record)
  File "/srv/app/billing.py", line 12, in handle
    charge(order)
  File "/srv/app/billing.py", line 40, in charge
    connection.execute(query)
  File "/srv/.venv/lib/python3.12/site-packages/psycopg/cursor.py", line 97, in execute
    raise error
  File "/usr/lib/python3.12/socket.py", line 1, in recv
TimeoutError: timed out
"""
JAVA = b"""org.springframework.kafka.listener.ListenerExecutionFailedException: failed
\tat com.acme.Outer.run(Outer.java:3)
Caused by: com.acme.PaymentException: no
\tat org.springframework.jdbc.Template.run(Template.java:1)
\tat app//com.acme.Shop$$SpringCGLIB$$0.lambda$pay$3(Shop.java:41)
\tat com.acme.Shop.on(Shop.java:12)
Caused by: java.net.SocketTimeoutException: Read timed out
\tat java.base/sun.nio.ch.NioSocketImpl.read(NioSocketImpl.java:288)
\t... 12 more
"""


def cause(message, kind="ValueError", trace=None):
    return find_cause(kind, message.encode(), trace)


def test_ids_never_change():
    assert [
        cause("order 17 timed out after 2.5s", "TimeoutError", PYTHON).id,
        cause("no", "com.acme.PaymentException", JAVA).id,
        find_cause(None, None, None).id,
    ] == ["18715f", "ad9b8b", "96a296"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("order 17 failed", "order 1,234,567 failed"),
        ("balance is -5.20.", "balance is 3."),
        ("no row ord-8f3a", "no row ord-beefcafe"),
        ("to 10.0.0.1:5432 refused", "to db.example.com refused"),
        ("host [::1] is down", "host [fe80::a:b] is down"),
        ("GET https://shop/orders/abc failed", "GET http://other/x?y=z failed"),
        ("no user ann@example.com", "no user bob@shop.de"),
        ("<Order object at 0x7f3a>", "<Order object at 0xffee00>"),
        ("at 2027-01-02 10:00:00+00:00", "at 2027-03-04T11:12:13.5Z"),
        ("ids [1, 2, 3] missing", "ids [4] missing"),
        ("id=5 is gone", "id=abc7 is gone"),
        ("cannot open /tmp/a81x/out", "cannot open /tmp/zz9/out"),
    ],
)
def test_messages_that_differ_by_ids_numbers_or_addresses_are_one_cause(one, other):
    assert cause(one) == cause(other)


def test_thousands_of_random_ids_are_one_cause():
    pick = random.Random(1)
    messages = (
        f"{uuid.UUID(int=pick.getrandbits(128))} of cus_{''.join(pick.choices(alphabet, k=14))}"
        f" in {pick.getrandbits(32):08x}"
        for alphabet in [string.ascii_letters + string.digits] * 3000
    )
    assert {cause(message).message for message in messages} == {"<*> of <*> in <*>"}


def test_other_words_types_or_frames_are_other_causes():
    causes = [
        cause("'currency'"),
        cause("'amount'"),
        cause("'amount'", "KeyError"),
        cause("'amount'", "KeyError", PYTHON),
        cause("missing customer_reference"),
        cause("missing shipping_instructions"),
        cause("class java.io.IOException"),
        cause("class java.net.SocketException"),
        cause('{"code":"declined","id":1}'),
        cause('{"code":"expired","id":1}'),
    ]
    assert len({found.id for found in causes}) == len(causes)


@pytest.mark.parametrize(
    ("trace", "frame"),
    [
        (PYTHON, "billing.py:charge"),
        (PYTHON.replace(b"/srv/app/", b"C:\\new\\").replace(b"40", b"7"), "billing.py:charge"),
        (PYTHON + b'\nDuring handling\n  File "a.py", line 1, in b\nE', "a.py:b"),
        (PYTHON[:90] + b"\n[trimmed]\n" + PYTHON[140:], "billing.py:charge"),
        (JAVA, "com.acme.Shop.lambda$pay$"),
        (JAVA.replace(b"\n", b"\r\n"), "com.acme.Shop.lambda$pay$"),
        (b"E\n\tat org.apache.A.b(A.java:1)\n\tat org.apache.C.d(C.java:1)", "org.apache.A.b"),
        (b"exit status 3", None),
    ],
)
def test_the_frame_is_the_applications_innermost(trace, frame):
    assert application_frame(trace) == frame


@given(st.binary(), st.integers(0, 400), st.binary(), st.sampled_from([PYTHON, JAVA]))
def test_any_bytes_have_a_cause(message, cut, junk, trace):
    assert len(find_cause(None, message, trace[:cut] + junk).id) == 6
