"""`kpctl dlq edit`."""

import sys
from typing import TYPE_CHECKING

from kpctl.cli.common import Common
from kpctl.cli.dlq.confirm import Consent, Report
from kpctl.cli.dlq.options import DialectName, LetterId, TopicName, open_queue
from kpctl.cli.dlq.replay import confirm_and_replay, show_diffs
from kpctl.cli.dlq.replay_options import Delivery
from kpctl.cli.output import note

if TYPE_CHECKING:
    from kpctl.codecs.editing import Editable

_MOST_ATTEMPTS = 20  # an editor that is a script could go on for ever


def edit(
    topic: TopicName,
    letter_id: LetterId,
    delivery: Delivery,
    consent: Consent,
    common: Common,
    dialect: DialectName = None,
) -> None:
    """Open a dead letter's value in $EDITOR, then replay the edited copy.

    Example: kpctl dlq edit billing-orders-deadletter 3:17 --reason 'EURO is EUR'
    """
    from kpctl.dlq.replay.editing import open_for_edit, plan_edit
    from kpctl.dlq.replay.result import ReplayResult

    with Report(common.output, consent, ReplayResult().as_json()) as report:
        options = delivery.options(consent)
        consent.check_someone_can_answer()
        with open_queue(common, topic, dialect) as queue:
            letter = queue.get(letter_id)
            value = _edit_until_valid(open_for_edit(queue, letter, options), consent)
            if value is None:
                unchanged = {"complete": True, "matched": 1, "skipped": 1}
                report.conclude(["Unchanged, so nothing was sent."], unchanged)
                return
            plan = plan_edit(queue, letter, value, options)
            show_diffs(queue, plan, common.output)
            confirm_and_replay(queue, plan, report)


def _edit_until_valid(editable: "Editable", consent: Consent) -> bytes | None:
    from kpctl.codecs.editing import InvalidEdit
    from kpctl.dlq.replay.editing import run_editor

    content, attempts = editable.content, 0
    while True:
        before, content = content, run_editor(content, editable.suffix)
        attempts += 1
        try:
            return editable.encode(content)
        except InvalidEdit as error:
            # Closing the editor again without a change is how one gives up.
            if (attempts > 1 and content == before) or attempts == _MOST_ATTEMPTS:
                raise
            note(str(error))
        if sys.stdin.isatty() and not consent.yes:
            note("Press Enter to correct it, or Ctrl-C to give up.")
            sys.stdin.readline()
