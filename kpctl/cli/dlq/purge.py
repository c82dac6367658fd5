"""`kpctl dlq purge`."""

from functools import partial
from typing import Annotated

import typer

from kpctl.cli.common import Common
from kpctl.cli.dlq.confirm import Consent, Report, planned
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.errors import UsageError


def purge(
    topic: TopicName,
    selectors: Selectors,
    consent: Consent,
    common: Common,
    settled: Annotated[
        bool, typer.Option("--settled", help="Discard nothing: delete what is settled already.")
    ] = False,
    dialect: DialectName = None,
) -> None:
    """Discard the selection, then delete settled records from the front of each partition.

    An open dead letter that was not selected is never deleted, nor is a replayed one whose group
    has not yet committed past the copy.

    Example: kpctl dlq purge billing-orders-deadletter --until 30d
    """
    from kpctl.dlq.purge import PurgeResult, plan_purge, run_purge

    with Report(common.output, consent, PurgeResult().as_json()) as report:
        if settled and selectors != Selectors():
            raise UsageError("--settled takes no selectors: it deletes all that can be deleted")
        selection = None if settled else selectors.selection(required=True)
        consent.check_someone_can_answer()
        with open_queue(common, topic, dialect) as queue:
            plan = planned(partial(plan_purge, queue, selection))
            if report.agreed(plan.lines(), plan.count, **plan.as_json()):
                report.carry_out(partial(run_purge, queue, plan))
