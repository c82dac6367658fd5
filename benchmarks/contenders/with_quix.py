"""Quix Streams, at-least-once. Given a broker's address, it uses none of Quix's own services."""

from msgspec.json import decode
from quixstreams import Application
from work import BOOTSTRAP, CONSUMER, GROUP, TOPIC, done

app = Application(
    BOOTSTRAP,
    consumer_group=GROUP,
    auto_offset_reset="earliest",
    commit_interval=1,
    consumer_extra_config={k: v for k, v in CONSUMER.items() if k != "bootstrap.servers"},
    consumer_poll_timeout=0.1,
    broker_availability_timeout=0,  # a check on every record
    loglevel="WARNING",
)
topic = app.topic(TOPIC, value_deserializer="bytes")
app.dataframe(topic).update(lambda value: done(decode(value)))
app.run()
