"""Work out a replay without changing anything, and apply the guards."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from hashlib import sha256
from threading import Event

from kpctl.dlq.changes import check_changeable, require_complete
from kpctl.dlq.dialects.resend import resend
from kpctl.dlq.ledger.lease import status
from kpctl.dlq.ledger.offsets import OffsetSet
from kpctl.dlq.ledger.state import LedgerState, Run
from kpctl.dlq.letter import DeadLetter
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.options import ReplayOptions
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.routes import Route, Router, Source
from kpctl.dlq.replay.transforms import transform_name
from kpctl.dlq.scan import Progress
from kpctl.dlq.selection import Selection
from kpctl.errors import Refused
from kpctl.kafka.groups import committed_offsets, describe_group, readers_by_topic

_DEFAULTS = ReplayOptions()


def plan_replay(
    queue: DeadLetterQueue,
    selection: Selection,
    options: ReplayOptions = _DEFAULTS,
    *,
    progress: Progress | None = None,
    stop: Event | None = None,
) -> ReplayPlan:
    """Reads the selection once. When the same command was left unfinished, plans what it left.

    Raises `Refused` when a guard says no, and `ClusterError` rather than plan on part of a topic.
    """
    ledger = check_changeable(queue)
    router = Router(queue.admin, queue.topic.name, options)
    key = _run_key(selection, options)
    plan = ReplayPlan(
        queue.topic.name, options, key, ledger.position, _resumable(queue, ledger, key)
    )
    if plan.resumes:
        selection = Selection(offsets=plan.resumes.remaining, state="any")
    reopens = options.again and selection.state is None
    states = replace(ledger, replayed=OffsetSet()) if reopens else ledger
    sorter = _Sorter(plan, router)
    scan = queue.scan(selection, ledger=states, progress=progress, stop=stop)
    for letters in scan:
        sorter.sort(letters)
    require_complete(scan)
    plan.ends = scan.ends
    plan.groups = {
        route.group: describe_group(queue.admin, route.group)
        for route in plan.counts
        if route.group
    }
    plan.readers = readers_by_topic(queue.admin) if plan.count else None
    plan.notes = [
        *scan.notes(),
        *sorter.notes(queue.topic.partitions),
        *_ledger_notes(plan, ledger),
    ]
    _apply_guards(plan)
    if options.canary:
        # If the commits may not be read, that must show before the canary is sent.
        for route in plan.counts:
            committed_offsets(queue.admin, plan.handlers_of(route)[0], route.destination)
    return plan


class _Sorter:
    """Puts each selected dead letter into the plan: to be sent, skipped, or unsendable."""

    def __init__(self, plan: ReplayPlan, router: Router) -> None:
        self._plan, self._router = plan, router
        self._losses: Counter[str] = Counter()
        self._foreign = False

    def sort(self, letters: list[DeadLetter]) -> None:
        plan = self._plan
        by_source: defaultdict[Source, list[tuple[int, int]]] = defaultdict(list)
        for letter in filter(self._is_due, letters):
            source = (letter.origin_topic, letter.fact("group"))
            by_source[source].append((letter.message.partition(), letter.message.offset()))
            if letter.dialect != "kpctl":
                self._note_loss(letter)
        for source, alike in by_source.items():
            places = OffsetSet.of(alike)
            if isinstance(route := self._router.route(source), Route):
                plan.routes[source] = route
                plan.counts[route] += len(alike)
                plan.letters.add(places)
            else:
                plan.unrouted.add(places)
                plan.failed.add_all(route, places)

    def notes(self, partitions: int) -> list[str]:
        notes = [
            f"{count:,} will be read from their origin: {loss}"
            for loss, count in self._losses.items()
        ]
        # kpctl makes a dead-letter topic as wide as its source, so a difference hints at a change.
        if len(routes := list(self._plan.counts)) == 1 and not self._foreign:
            destination = routes[0].destination
            if routes[0].keeps_partition and destination.partitions != partitions:
                notes.append(
                    f"Warning: the partition count of {destination.name} ({destination.partitions})"
                    f" is not that of {self._plan.topic} ({partitions}). If it has changed, a key's"
                    " new records may be in another partition than its copies."
                )
        return notes

    def _is_due(self, letter: DeadLetter) -> bool:
        options = self._plan.options
        if letter.state == "replayed" and not options.again:
            self._plan.skipped.add("already replayed; --again sends it once more", letter.id)
        elif options.max_replays is not None and letter.replays >= options.max_replays:
            self._plan.skipped.add(f"it has reached --max-replays {options.max_replays}", letter.id)
        else:
            return True
        return False

    def _note_loss(self, letter: DeadLetter) -> None:
        self._foreign = True
        if letter.origin_offset is not None and (loss := resend(letter).loss):
            self._losses[loss] += 1


def _run_key(selection: Selection, options: ReplayOptions) -> str:
    """Leaves out pace and patience, which whoever resumes a run may well want to change."""
    what = [
        selection.arguments(),
        options.to,
        options.all_groups,
        options.again,
        options.max_replays,
        options.from_origin,
        options.transform and transform_name(options.transform),
    ]
    return sha256(json.dumps(what).encode()).hexdigest()[:16]


def _resumable(queue: DeadLetterQueue, ledger: LedgerState, key: str) -> Run | None:
    for run in ledger.unfinished.values():
        # One that died after its last batch is resumed too, or its rerun would be a second run.
        if run.key == key and (
            run.replayed == run.planned
            or run.remaining.at_or_above(queue.admin.offsets(queue.topic, "start"))
        ):
            return run
    return None


def _ledger_notes(plan: ReplayPlan, ledger: LedgerState) -> list[str]:
    notes = [
        f"Run {name} by {run.start.who} is {status(ledger, run)}: {run.remaining.count:,} to go."
        for name, run in ledger.unfinished.items()
        if run.remaining and run is not plan.resumes
    ]
    if not (plan.matched or plan.resumes):
        if ledger.replayed and not plan.options.again:
            notes.append("What was already replayed is sent only with --again.")
        if ledger.discarded:
            notes.append("What was discarded has to be restored first.")
    return notes


def _apply_guards(plan: ReplayPlan) -> None:
    options = plan.options
    if options.refuse_over is not None and plan.count > options.refuse_over:
        raise Refused(
            f"{plan.count:,} dead letters would be sent, which is more than --refuse-over "
            f"{options.refuse_over}"
        )
    for route in plan.counts:
        name, group = route.destination.name, plan.groups.get(route.group or "")
        if route.compacted and not options.force:
            raise Refused(
                f"{name} is compacted, so an old value would replace a newer one: "
                "use --to retry, or --force"
            )
        if route.for_group_only and group and not group.exists and not options.force:
            raise Refused(
                f"group {route.group} does not exist, so every kpctl group on {name} would skip "
                "the copies: use --all-groups, or --force"
            )
        if options.canary and not plan.handlers_of(route):
            raise Refused(f"no group is known to read {name}, so a canary would show nothing")
