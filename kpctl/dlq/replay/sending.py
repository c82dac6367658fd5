"""Commit copies together with the ledger entries that say they were sent."""

from itertools import groupby

from kpctl.dlq.ledger.entries import Action, Entry
from kpctl.dlq.ledger.fingerprints import Fingerprints
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.dlq.replay.copies import Copy
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.result import ReplayResult
from kpctl.dlq.replay.routes import Route
from kpctl.dlq.replay.transforms import transform_name
from kpctl.kafka.client import KafkaError, KafkaException
from kpctl.kafka.failures import TOO_LARGE, cluster_error
from kpctl.kafka.sizes import USUAL_SIZE_LIMIT

_RECORDS_FAULT = TOO_LARGE | {KafkaError.INVALID_RECORD, KafkaError.INVALID_MSG}
_COLLATERAL = frozenset(
    {
        KafkaError._PURGE_QUEUE,
        KafkaError._PURGE_INFLIGHT,
        KafkaError._STATE,
        KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER,
    }
)


class _Abort(Exception):
    """Leaves a transaction in which some record was not written."""


class Sender:
    """`seen` holds the fingerprints of what must not be sent again."""

    def __init__(
        self, writer: LedgerWriter, plan: ReplayPlan, seen: Fingerprints, result: ReplayResult
    ) -> None:
        self._writer, self._seen, self._result = writer, seen, result
        self._transactional = plan.options.transactional
        self._note = transform_name(plan.options.transform) if plan.options.transform else None
        self._limits = {route: route.size_limit or USUAL_SIZE_LIMIT for route in plan.counts}
        for name in {route.destination.name for route in plan.counts}:
            writer.transactions.prepare(name)

    def send(self, copies: list[Copy]) -> None:
        """Returns when each is committed, or counted as failed or as a twin. Keeps their order."""
        # Consumers that read uncommitted records see aborted ones, so a likely reject goes alone.
        for is_suspect, alike in groupby(copies, self._is_suspect):
            for batch in ([copy] for copy in alike) if is_suspect else [list(alike)]:
                self._send_batch(batch)

    def _is_suspect(self, copy: Copy) -> bool:
        if copy.size > self._limits[copy.route] or (copy.key is None and copy.route.compacted):
            return True
        return copy.error is not None and copy.error.code() in _RECORDS_FAULT

    def _send_batch(self, batch: list[Copy], tries: int = 3) -> None:
        fresh, twins = self._split_twins(batch)
        unsent = self._commit(fresh, twins)
        if not unsent:
            return
        for copy in unsent.intersection(fresh):
            if copy.fingerprint:
                self._seen.remove(copy.fingerprint)
        errors = [(copy, copy.error) for copy in fresh if copy.error]
        rejects = any(error.code() in _RECORDS_FAULT for _, error in errors)
        rest = [copy for copy in batch if copy in unsent]
        copy, error = min(errors, key=lambda failure: failure[1].code() in _COLLATERAL)
        if error.code() in _COLLATERAL:
            error = self._writer.transactions.spoilt_by or error
        if rejects and len(batch) > 1:
            self.send(rest)
        elif rejects:
            self._reject(copy, error)
        elif error.code() in _COLLATERAL and tries > 1:
            # After a reject, the client may abort one more batch to put its sequence right.
            self._send_batch(rest, tries - 1)
        else:
            raise cluster_error(error, f"write to {copy.route.destination.name}")

    def _split_twins(self, batch: list[Copy]) -> tuple[list[Copy], list[Copy]]:
        fresh: list[Copy] = []
        twins: list[Copy] = []
        is_new = self._seen.add
        for copy in batch:
            (fresh if not copy.fingerprint or is_new(copy.fingerprint) else twins).append(copy)
        return fresh, twins

    def _commit(self, fresh: list[Copy], twins: list[Copy]) -> set[Copy]:
        """One transaction. Returns what is still unsent."""
        try:
            with self._writer.transaction():
                self._produce(fresh)
                sent = [copy for copy in fresh if copy.error is None]
                unsent = set() if len(sent) == len(fresh) else {*fresh, *twins}.difference(sent)
                if unsent and self._transactional:
                    raise _Abort
                entries = self._replay_entries(sent)
                marked = OffsetSet.of(copy.place for copy in twins if copy not in unsent)
                for entry, _ in entries.values():
                    self._writer.append(entry)
                if marked:
                    self._writer.append(Entry(Action.REPLAY, offsets=marked, note="twin"))
        except _Abort:
            return {*fresh, *twins}
        for route, (entry, landed) in entries.items():
            self._result.letters.add(entry.offsets)
            self._result.copies.setdefault(route, OffsetSet()).add(landed)
        self._result.skips.add_all("a twin of one that was sent, so it counts as replayed", marked)
        return unsent

    def _produce(self, copies: list[Copy]) -> None:
        produce = self._writer.transactions.producer.produce
        for index, copy in enumerate(copies):
            try:
                produce(
                    copy.route.destination.name,
                    copy.value,
                    copy.key,
                    copy.partition,
                    copy.acknowledge,
                    headers=copy.headers,  # type: ignore[arg-type]
                )
            except KafkaException as failure:
                copy.error = failure.args[0]
                for later in copies[index + 1 :]:
                    later.error = KafkaError(KafkaError._STATE)
                break
        self._writer.transactions.flush()

    def _replay_entries(self, sent: list[Copy]) -> dict[Route, tuple[Entry, OffsetSet]]:
        by_route: dict[Route, list[Copy]] = {}
        for copy in sent:
            by_route.setdefault(copy.route, []).append(copy)
        entries = {}
        for route, copies in by_route.items():
            landed = OffsetSet.of([copy.landed for copy in copies])
            entry = Entry(
                Action.REPLAY,
                destination=route.destination.name,
                group=route.group,
                note=self._note,
                offsets=OffsetSet.of([copy.place for copy in copies]),
                positions={partition: offsets.max() + 1 for partition, offsets in landed.items()},
                fingerprints=b"".join([copy.fingerprint for copy in copies]),
            )
            entries[route] = (entry, landed)
        return entries

    def _reject(self, copy: Copy, error: KafkaError) -> None:
        name = copy.route.destination.name
        if error.code() in TOO_LARGE:
            if copy.route.size_limit is None:
                self._limits[copy.route] = min(self._limits[copy.route], copy.size // 2)
            reason = f"it is too large for {name}: raise the topic's max.message.bytes"
        else:
            reason = f"{name} rejects it: {error.str()}"
        self._result.failures.add(reason, copy.id)
