"""Could this user browse, replay and purge a dead-letter topic?"""

from collections.abc import Iterator

from kpctl.dlq.dialects import Dialects
from kpctl.dlq.ledger.reading import ledger_name, read_ledger
from kpctl.dlq.ledger.state import LedgerState
from kpctl.dlq.ledger.topic import check_durable
from kpctl.dlq.ledger.writer import transactional_id
from kpctl.dlq.replay.routes import is_internal
from kpctl.doctor.findings import Finding, Status
from kpctl.doctor.topics import TopicChecks
from kpctl.errors import ClusterError, Denied, Refused
from kpctl.kafka.access import try_transactions
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.names import is_topic_name
from kpctl.kafka.reading import Reader

_SAMPLE = 20
"""The newest records of each partition stand for where a replay would send."""
_MOST_ORIGINS = 20


def examine_queue(
    reader: Reader, name: str, dialects: Dialects, *, read_only: bool
) -> Iterator[Finding]:
    admin = reader.admin
    queue = TopicChecks(admin, name)
    yield from queue.exists()
    yield from queue.allows("Read", "browse")
    if (topic := queue.topic) is None:
        return
    yield from queue.shows_settings()
    yield from queue.is_not_compacted()
    yield from queue.keeps_dead_letters()
    yield from queue.has_no_hanging_transaction()
    ledger = TopicChecks(admin, ledger_name(name))
    state = read_ledger(reader, topic)
    yield from _ledger_is_sound(ledger, topic, state)
    origins = [TopicChecks(admin, origin) for origin in _origins(reader, topic, dialects)]
    for origin in origins:
        yield from queue.has_room_for(origin)
    if read_only:
        return
    yield from ledger.exists_or_can_be_made()
    yield from ledger.allows("Write", "replay or discard")
    for origin in origins:
        yield from origin.exists(Status.WARNING)
        yield from origin.allows("Write", "replay")
    yield from queue.allows("Delete", "purge", Status.WARNING)
    yield _transactions(admin, topic)


def _ledger_is_sound(ledger: TopicChecks, topic: Topic, state: LedgerState) -> Iterator[Finding]:
    readable = list(ledger.allows("Read", "know what is replayed"))
    yield from readable
    if state.problem and all(finding.status is not Status.PROBLEM for finding in readable):
        fix = "upgrade kpctl if a newer one wrote it, or else restore the ledger from a copy"
        yield ledger.finding(Status.PROBLEM, "ledger", state.problem, fix)
    yield from ledger.shows_settings()
    if ledger.config:
        try:
            check_durable(ledger.admin, topic)
            yield ledger.finding(Status.OK, "retention", "keeps every entry")
        except Refused as refusal:
            detail, _, fix = str(refusal).rpartition(": ")
            yield ledger.finding(Status.PROBLEM, "retention", detail, fix)


def _origins(reader: Reader, topic: Topic, dialects: Dialects) -> list[str]:
    admin = reader.admin
    dialects = dialects.on_topic(topic.name, admin.topics)
    starts, ends = admin.offsets(topic, "start"), admin.offsets(topic, "stable")
    newest = {number: range(starts[number], ends[number])[-_SAMPLE:] for number in starts}
    try:
        found = {
            letter.origin_topic or ""
            for messages in reader.read(topic, newest)
            for letter in dialects.letters(messages)
        }
    except Denied:  # already reported as a permission
        return []
    return sorted(n for n in found if is_topic_name(n) and not is_internal(n))[:_MOST_ORIGINS]


def _transactions(admin: Admin, topic: Topic) -> Finding:
    name = transactional_id(topic.name)

    def finding(verdict: Status, detail: str, fix: str | None = None) -> Finding:
        return Finding(verdict, "transactions", f"transactional id {name}", detail, fix)

    try:
        # Trying the id itself could fence a replay. No topic's name holds a colon, so no run has
        # this one, and any grant by prefix covers both.
        try_transactions(admin.cluster, f"{name}:doctor")
    except Denied:
        detail = "cannot replay or discard, unless a grant names exactly this id"
        fix = f"grant Write on transactional id {name} if none does, or use --no-transaction"
        return finding(Status.WARNING, detail, fix)
    except ClusterError as error:
        fix = (
            "check that transaction.state.log.replication.factor is at most the number of brokers,"
            " or use --no-transaction"
        )
        return finding(Status.PROBLEM, str(error), fix)
    return finding(Status.OK, "transactions can start")
