"""Stop work on partitions that are being given up."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from kpctl.pipeline.crew import Crew
from kpctl.pipeline.partition import Partition
from kpctl.pipeline.retries import RetryHeap
from kpctl.pipeline.runner import CutShort
from kpctl.pipeline.settlement import Settlement
from kpctl.telemetry.logs import get_logger

_STEP = 0.005


@dataclass
class WindDown:
    crews: Sequence[Crew]
    retries: RetryHeap
    settlement: Settlement
    attention: threading.Event
    aborted: threading.Event
    timeout: float

    def __call__(
        self,
        partitions: Collection[Partition],
        wait: bool,
        idle: Callable[[float], None] = time.sleep,
    ) -> CutShort | None:
        """With `wait`, sees running calls and their forwards through, for a bounded time."""
        leaving = set(partitions)
        for partition in leaving:
            partition.live = False
        self.retries.drop_dead()
        self.settlement.forwarder.drop_dead()
        for crew in self.crews:
            crew.queue.drop_dead()
            crew.wake_all()

        deadline = time.monotonic() + self.timeout
        while wait:
            # In this order: a call that ends in between is then either running or collected.
            running = any(crew.queue.is_running(leaving) for crew in self.crews)
            self.settlement.collect()
            if not running and not any(partition.settling for partition in leaving):
                break
            if self.aborted.is_set() or time.monotonic() >= deadline:
                what = "handler calls" if running else "forwards or hooks"
                get_logger().warning(f"stopped waiting for {what}: their records will repeat")
                if running and not self.aborted.is_set():
                    return CutShort("handler calls outlasted --drain-timeout: their records repeat")
                break
            idle(_STEP)
        return None
