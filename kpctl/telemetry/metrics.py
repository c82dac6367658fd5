"""Prometheus metrics, worked out from a snapshot when someone asks for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from kpctl.telemetry.snapshot import Snapshot
from kpctl.telemetry.timings import BOUNDS, Histogram, Timings

_LABELS = ("group", "topic")
_EDGES = (*map(floatToGoString, BOUNDS), "+Inf")
_COUNTS = {
    "handled": "Records that the handler finished.",
    "failed": "Handler calls that failed.",
    "omitted": "Records that the handler omitted.",
    "retried": "Retries scheduled.",
    "deadlettered": "Records dead-lettered.",
}


@dataclass
class Metrics(Collector):
    snapshot: Callable[[], Snapshot]
    timings: Callable[[], Timings]
    others: Callable[[], Iterable[Metric]]
    """The process's own metrics, and any that the handler defines."""

    def collect(self) -> Iterator[Metric]:
        snapshot = self.snapshot()
        yield from _progress(snapshot)
        yield from _latencies(snapshot.group, self.timings())
        yield from self.others()


def _progress(snapshot: Snapshot) -> Iterator[Metric]:
    group, topics = snapshot.group, snapshot.topics.items()
    for name, help in _COUNTS.items():
        counts = {topic: getattr(state.counts, name) for topic, state in topics}
        yield _by_topic(CounterMetricFamily, f"records_{name}", help, group, counts)
    gauges: dict[tuple[str, str], Mapping[str, float | None]] = {
        ("lag_records", "Unfinished records in the assigned partitions."): {
            topic: state.lag for topic, state in topics
        },
        ("records_in_flight", "Records fetched and not yet finished."): {
            topic: state.in_flight for topic, state in topics
        },
        ("retries_waiting", "Retries held until they are due."): {
            topic: state.retries_waiting for topic, state in topics
        },
        ("record_timestamp_seconds", "Timestamp of the newest record fetched."): {
            topic: state.record_timestamp and state.record_timestamp / 1000
            for topic, state in topics
        },
    }
    for (name, help), values in gauges.items():
        yield _by_topic(GaugeMetricFamily, name, help, group, values)
    paused = GaugeMetricFamily(
        "kpctl_paused", "1 while a signal or the breaker holds the handlers.", labels=["group"]
    )
    paused.add_metric([group], snapshot.paused is not None)
    yield paused


def _latencies(group: str, timings: Timings) -> Iterator[Metric]:
    sends = {topic: sum(histogram.counts) for topic, histogram in timings.sends.items()}
    errors = {topic: timings.send_errors[topic] for topic in sends}
    yield _by_topic(CounterMetricFamily, "sends", "Sends, failed ones included.", group, sends)
    yield _by_topic(CounterMetricFamily, "send_errors", "Sends that failed.", group, errors)
    yield _histogram("send", "From a send to its delivery report.", group, timings.sends)
    yield _histogram("handler", "Time in a handler call.", group, timings.calls)


def _by_topic(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    help: str,
    group: str,
    values: Mapping[str, float | None],
) -> Metric:
    family = kind(f"kpctl_{name}", help, labels=_LABELS)
    for topic, value in values.items():
        if value is not None:
            family.add_metric([group, topic], value)
    return family


def _histogram(name: str, help: str, group: str, histograms: Mapping[str, Histogram]) -> Metric:
    family = HistogramMetricFamily(f"kpctl_{name}_duration_seconds", help, labels=_LABELS)
    for topic, histogram in histograms.items():
        buckets = list(zip(_EDGES, accumulate(histogram.counts), strict=True))
        family.add_metric([group, topic], buckets, histogram.seconds)
    return family
