"""The topics that a consumer reads and writes: their names, their checks and their creation."""

from collections.abc import Sequence
from dataclasses import dataclass

from kpctl.errors import MissingTopic, UsageError
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.names import check_topic_name
from kpctl.kafka.sizes import USUAL_SIZE_LIMIT
from kpctl.pipeline.policy import LONGEST_WAIT
from kpctl.pipeline.route import Route

HEADER_ROOM = 16_384


@dataclass(frozen=True, eq=False)
class Stream:
    """A main topic, and where its failures go."""

    topic: str
    retry_topic: str
    deadletter_topic: str
    route: Route


@dataclass(frozen=True)
class Topology:
    streams: dict[str, Stream]
    topics: dict[str, Topic]
    """Main, retry and dead-letter topics, as they were at the start."""
    consumed: list[str]
    """Main topics, then retry topics."""
    max_bytes: int
    """The smallest size limit among the topics that forwards go to."""


def name_streams(group: str, routes: Sequence[Route]) -> dict[str, Stream]:
    """Raises `UsageError` for a name that would send records round in a circle."""
    streams: dict[str, Stream] = {}
    for route in routes:
        for topic in route.topic_names:
            check_topic_name(topic)
            if topic in streams:
                raise UsageError(f"topic {topic} is given twice: a topic has one handler")
            retry = fill_name(route.retry_topic, group, topic, "--retry-topic")
            dead = fill_name(route.deadletter_topic, group, topic, "--deadletter-topic")
            streams[topic] = Stream(topic, retry, dead, route)
    retry_topics = {stream.retry_topic for stream in streams.values()}
    for stream in streams.values():
        retry, dead = stream.retry_topic, stream.deadletter_topic
        if retry in streams:
            raise UsageError(f"the retry topic {retry} collides with a consumed topic")
        if dead in streams:
            raise UsageError(f"the dead-letter topic {dead} collides with a consumed topic")
        if dead in retry_topics:
            raise UsageError(f"the dead-letter topic {dead} collides with a retry topic")
    return streams


def prepare_topics(admin: Admin, streams: dict[str, Stream], *, create: bool) -> Topology:
    """Checks everything before it creates anything."""
    topics = {name: admin.describe(name) for name in streams}
    served: dict[str, list[Stream]] = {}
    for stream in streams.values():
        served.setdefault(stream.retry_topic, []).append(stream)
        served.setdefault(stream.deadletter_topic, []).append(stream)

    missing, limits = [], []
    for name, sources in served.items():
        if topic := admin.find(name):
            topics[name] = topic
            limits.append(check_destination(admin, name))
        elif name == sources[0].deadletter_topic or any(map(_uses_retry_topic, sources)):
            missing.append(name)
    if missing and not create:
        raise MissingTopic(f"create {' and '.join(missing)}, or leave out --no-create-topics")

    for name in missing:
        sources = served[name]
        configs = [admin.config(source.topic) or {} for source in sources]
        config = config_like(configs, for_retries=name == sources[0].retry_topic)
        partitions = max(topics[source.topic].partitions for source in sources)
        topics[name] = admin.create(name, partitions, config)
        limits.append(int(config["max.message.bytes"]))
    # One that exists is read even if this policy never writes to it: an earlier one may have.
    retry_topics = dict.fromkeys(s.retry_topic for s in streams.values() if s.retry_topic in topics)
    return Topology(streams, topics, [*streams, *retry_topics], min(limits))


def check_destination(admin: Admin, topic: str) -> int:
    """Refuses a topic that would drop forwards, and returns its size limit."""
    config = admin.config(topic) or {}
    if "compact" in config.get("cleanup.policy", ""):
        raise UsageError(
            f"topic {topic} is compacted, so it would drop failed records that share a key: "
            "set its cleanup.policy to delete"
        )
    return int(config.get("max.message.bytes", USUAL_SIZE_LIMIT))


def _uses_retry_topic(stream: Stream) -> bool:
    return stream.route.policy.retry_mode == "topic"


def config_like(sources: list[dict[str, str]], *, for_retries: bool) -> dict[str, str]:
    largest = max(int(c.get("max.message.bytes", USUAL_SIZE_LIMIT)) for c in sources)
    retentions = [int(config.get("retention.ms", -1)) for config in sources]
    expires = for_retries and min(retentions) >= 0
    retention = min(max(retentions) + int(LONGEST_WAIT * 1000), 2**63 - 1) if expires else -1
    return {
        "cleanup.policy": "delete",
        "max.message.bytes": str(min(largest + HEADER_ROOM, 2**31 - 1)),
        "retention.bytes": "-1",
        "retention.ms": str(retention),
    }


def fill_name(template: str, group: str, topic: str, flag: str) -> str:
    name = template.replace("{group}", group).replace("{topic}", topic)
    try:
        check_topic_name(name)
    except UsageError as error:
        raise UsageError(f"{error}; {flag} sets it, from {{group}} and {{topic}}") from None
    return name
