"""Several processes' readings as one."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import astuple
from typing import TYPE_CHECKING

from kpctl.telemetry.snapshot import Counts, TopicSnapshot

if TYPE_CHECKING:
    from prometheus_client import Metric


def merge_topics(parts: Sequence[TopicSnapshot]) -> TopicSnapshot:
    lags = [part.lag for part in parts if part.lag is not None]
    return TopicSnapshot(
        Counts(*map(sum, zip(*(astuple(part.counts) for part in parts), strict=True))),
        lag=sum(lags) if lags else None,
        in_flight=sum(part.in_flight for part in parts),
        retries_waiting=sum(part.retries_waiting for part in parts),
        record_timestamp=max(filter(None, (p.record_timestamp for p in parts)), default=None),
    )


def side_by_side(members: Mapping[int, Iterable["Metric"]]) -> list["Metric"]:
    """Each sample gains a `member` label: kpctl cannot know how others' gauges add up."""
    families: dict[str, Metric] = {}
    for number, metrics in members.items():
        for metric in metrics:
            if metric.name not in families:
                families[metric.name] = copy(metric)
                families[metric.name].samples = []
            families[metric.name].samples += [
                sample._replace(labels={**sample.labels, "member": str(number)})
                for sample in metric.samples
            ]
    return list(families.values())
