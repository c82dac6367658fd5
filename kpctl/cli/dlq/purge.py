"""`kpctl dlq purge`."""

from typing import Annotated

import typer

from kpctl.cli.common import Common
from kpctl.cli.dlq.confirm import Consent, Report, stop_on_signal
from kpctl.cli.dlq.options import DialectName, Selectors, TopicName, open_queue
from kpctl.cli.progress import progress
from kpctl.errors import StoppedPartway, UsageError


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
            with stop_on_signal() as stop, progress("Planning") as advance:
                plan = plan_purge(queue, selection, progress=advance, stop=stop)
            if report.agreed(plan.lines(), plan.count, **plan.as_json()):
                with stop_on_signal() as stop:
                    result = run_purge(
                        queue,
                        plan,
                        reason=consent.reason,
                        transactional=not consent.no_transaction,
                        stop=stop,
                    )
                    report.conclude(result.lines(), result.as_json())
                    if result.problem:
                        raise StoppedPartway(result.problem)
