"""Show how an edit or a transform changes a record."""

import difflib
from collections.abc import Iterator

from kpctl.codecs.display import Decoder
from kpctl.dlq.dialects.resend import Resend
from kpctl.dlq.queue import DeadLetterQueue
from kpctl.dlq.replay.plan import ReplayPlan
from kpctl.dlq.replay.sources import contents
from kpctl.dlq.replay.transforms import apply_transform
from kpctl.dlq.replay.values import TransformFailed
from kpctl.outcomes import Omit


def value_diff(before: str, after: str) -> list[str]:
    """A unified diff's lines, without its file names. They are not escaped for a terminal."""
    return list(difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm=""))[2:]


def record_diff(decoder: Decoder, before: Resend, after: Resend) -> list[str]:
    """Empty only when the bytes are the same."""
    lines = []
    if before.key != after.key:
        lines += [f"-key {before.key!r}", f"+key {after.key!r}"]
    if before.headers != after.headers:
        lines += [f"-headers {before.headers!r}", f"+headers {after.headers!r}"]
    if before.value != after.value:
        old, new = (decoder.value(copy.value, copy.headers) for copy in (before, after))
        lines += (
            value_diff(old.pretty, new.pretty)
            or value_diff(old.text, new.text)
            or [f"-{before.value!r}", f"+{after.value!r}"]
        )
    return lines


def preview(
    queue: DeadLetterQueue, plan: ReplayPlan
) -> Iterator[tuple[str, list[str], str | None]]:
    """For each planned dead letter: its id, its diff, and why it would not be sent, if so."""
    transform, registry = plan.options.transform, queue.decoder.registry
    for letters in queue.fetch(plan.letters):
        for letter, copy in zip(
            letters, contents(queue.reader, letters, plan.options), strict=True
        ):
            if not copy.sendable:
                yield letter.id, [], copy.loss
                continue
            try:
                changed = apply_transform(transform, letter, copy, registry) if transform else copy
            except Omit as reason:
                yield letter.id, [], f"the transform omits it: {reason}"
            except TransformFailed as error:
                yield letter.id, [], f"the transform fails: {error}"
            else:
                yield letter.id, record_diff(queue.decoder, copy, changed), None
