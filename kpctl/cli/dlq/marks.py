"""`kpctl dlq discard` and `kpctl dlq restore`."""

from functools import partial

from kpctl.cli.common import Common
from kpctl.cli.dlq.confirm import Consent, Report, planned
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue


def discard(
    topic: TopicName,
    selectors: Selectors,
    consent: Consent,
    common: Common,
    dialect: DialectName = None,
) -> None:
    """Mark dead letters as not to be replayed. The bytes remain, and restore undoes it.

    Example: kpctl dlq discard billing-orders-deadletter 3:17 --reason 'test order'
    """
    _mark("discard", topic, selectors, consent, common, dialect)


def restore(
    topic: TopicName,
    selectors: Selectors,
    consent: Consent,
    common: Common,
    dialect: DialectName = None,
) -> None:
    """Undo a discard, unless the dead letters have been purged.

    Example: kpctl dlq restore billing-orders-deadletter 3:17
    """
    _mark("restore", topic, selectors, consent, common, dialect)


def _mark(
    verb: str,
    topic: str,
    selectors: Selectors,
    consent: Consent,
    common: Common,
    dialect: str | None,
) -> None:
    from kpctl.dlq.ledger.entries import Action
    from kpctl.dlq.marks import MarkResult, plan_discard, plan_restore, run_marks

    make_plan = plan_discard if verb == Action.DISCARD else plan_restore
    with Report(common.output, consent, MarkResult(Action(verb)).as_json()) as report:
        selection = selectors.selection(required=True)
        consent.check_someone_can_answer()
        with open_queue(common, topic, dialect) as queue:
            plan = planned(partial(make_plan, queue, selection))
            if report.agreed(plan.lines(), plan.count):
                report.carry_out(partial(run_marks, queue, plan))
