"""Watch the cluster for what polling does not tell, off the polling thread."""

import threading
import time

from kpctl.errors import ClusterError, Denied, KpctlError, MissingTopic, StoppedPartway
from kpctl.kafka.admin import Admin, Topic
from kpctl.kafka.groups import read_commits
from kpctl.pipeline.note import is_from_predecessor
from kpctl.pipeline.topology import Topology

TOPIC_CHECK_INTERVAL = 5.0
_DRAIN_CHECK_INTERVAL = 0.25


class Lookout:
    """Notices a lost cluster, a deleted or recreated topic, and that the group has drained."""

    def __init__(self, admin: Admin, group: str, topology: Topology, until_drained: bool) -> None:
        self.drained = False
        self.problem: str | None = None
        self.stopper: KpctlError | None = None
        self._admin, self._group, self._topology = admin, group, topology
        self._topics = {name: topology.topics[name] for name in topology.consumed}
        self._targets = (
            {name: admin.offsets(self._topics[name], "end") for name in topology.streams}
            if until_drained
            else None
        )
        self._next_topic_check = time.monotonic() + TOPIC_CHECK_INTERVAL
        self._nudged = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="kpctl-lookout", daemon=True)
        self._thread.start()

    def saw_commit(self) -> None:
        if self._targets is not None:
            self._nudged.set()

    def check_topics_soon(self) -> None:
        self._next_topic_check = 0
        self._nudged.set()

    def close(self) -> None:
        self._closed = True
        self._nudged.set()
        self._thread.join(1)

    def _run(self) -> None:
        interval = TOPIC_CHECK_INTERVAL if self._targets is None else _DRAIN_CHECK_INTERVAL
        while not (self._closed or self.stopper):
            self._nudged.wait(interval)
            self._nudged.clear()
            try:
                if not self._closed and time.monotonic() >= self._next_topic_check:
                    self._next_topic_check = time.monotonic() + TOPIC_CHECK_INTERVAL
                    self._check_topics()
                    self.problem = None
                if not self._closed and self._targets is not None:
                    self.drained = self.drained or self._is_drained(self._targets)
            except Denied as error:
                self.stopper = error
            except Exception as error:
                # Besides the cluster's own faults, closing pulls the client from under a call.
                self.problem = str(error) if isinstance(error, ClusterError) else repr(error)
                self._next_topic_check = 0

    def _check_topics(self) -> None:
        for name, known in self._topics.items():
            found = self._admin.find(name) or self._find_patiently(name)
            if found is None:
                self.stopper = MissingTopic(f"topic {name} was deleted while it was consumed")
            elif found.id != known.id:
                self.stopper = StoppedPartway(
                    f"topic {name} was deleted and made again: start again to read the new one"
                )
            else:
                self._topics[name] = found

    def _find_patiently(self, name: str) -> Topic | None:
        """A broker that has just restarted may not know the topic yet."""
        deadline = time.monotonic() + self._admin.advisory_timeout
        while not (found := self._admin.find(name)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return found

    def _committed(self, topic: Topic) -> dict[int, int]:
        return {
            commit.partition: commit.offset
            for commit in read_commits(self._admin, self._group, topic)
            if not is_from_predecessor(commit.metadata, topic.identity, commit.offset)
        }

    def _is_drained(self, targets: dict[str, dict[int, int]]) -> bool:
        # A forward is acknowledged before its source is committed. So the retry topics' ends,
        # read after every commit, include all that those commits passed.
        commits = {name: self._committed(topic) for name, topic in self._topics.items()}
        for name, topic in self._topics.items():
            ends = targets.get(name) or self._admin.offsets(topic, "end")
            if behind := [p for p, end in ends.items() if commits[name].get(p, 0) < end]:
                starts = self._admin.offsets(topic, "start")
                if any(starts[p] < ends[p] for p in behind):
                    return False
        return True
