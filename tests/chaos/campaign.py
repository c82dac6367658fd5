"""The fault campaign. `make chaos` runs this module.

The seed fixes which faults come and in what order. Where they land is up to the scheduler.
"""

import argparse
import math
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from tests.chaos.checker import Findings, check
from tests.chaos.cluster import Brokers
from tests.chaos.lane import STYLES, Lane
from tests.chaos.members import Members
from tests.chaos.operators import Operators
from tests.chaos.outages import Outages
from tests.chaos.traffic import feed, witness


@contextmanager
def open_lanes(brokers, folder, styles=STYLES, **options):
    with ExitStack() as stack:
        lanes = [Lane(brokers, style, folder, **options) for style in styles]
        for lane in lanes:
            stack.enter_context(closing(lane))
        at_once(*(lane.prepare for lane in lanes))
        stack.enter_context(witness(lanes))
        yield lanes


def at_once(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()


def settle(operators):
    """With the faults over, one undisturbed run of each command must finish the work."""
    lane = operators.lane
    lane.consume("--until-drained").succeed()
    for _ in range(2):  # the first may only finish what an interrupted run had planned
        operators.replay(paced=False).succeed()
    lane.replayed_all = True
    lane.consume("--until-drained").succeed()
    operators.finish_import()
    operators.purge().succeed()


class Campaign:
    def __init__(self, brokers, lanes, seed, *, pause, brief=False):
        self._lanes, self._seed, self._pause, self._brief = lanes, seed, pause, brief
        self._members = [Members(lane, self._random(lane.style, "members")) for lane in lanes]
        self._operators = [Operators(lane, self._random(lane.style, "people")) for lane in lanes]
        self._outages = Outages(brokers, lanes, self._random("outages"))
        self._rounds = 0

    def run(self, records, seconds, faults):
        """Goes on, with more records, until it has seen that many faults and every outage."""
        self._play("clean", records * 0.2, seconds * 0.2)
        self._play("crashes", records * 0.3, seconds * 0.3)
        with ThreadPoolExecutor(1) as pool:
            outages = pool.submit(self._outages.play, self._brief)
            self._play("outages", records * 0.5, seconds * 0.5)
            while not outages.done() or sum(len(lane.faults) for lane in self._lanes) < faults:
                self._play("outages", records / 50, seconds / 15)
            outages.result()
        at_once(*(members.stop_all for members in self._members))
        at_once(*(partial(settle, operators) for operators in self._operators))
        findings = Findings()
        for lane in self._lanes:
            check(lane, findings)
        return findings

    def _play(self, act, records, seconds):
        """Each act adds its faults to those of the act before."""
        self._rounds += 1
        end = time.monotonic() + seconds
        jobs = [partial(feed, self._lanes, math.ceil(records / len(self._lanes)), seconds)]
        for members, operators in zip(self._members, self._operators, strict=True):
            style = members.lane.style
            jobs += [
                partial(self._deal, members.deck(act), (self._rounds, style, 1), end, members.keep),
                partial(self._deal, operators.deck(act != "clean"), (self._rounds, style, 2), end),
            ]
        at_once(*jobs)

    def _deal(self, deck, name, end, before=lambda: None):
        chance = self._random(*name)
        while True:
            for fault in chance.sample(deck, len(deck)):
                before()
                time.sleep(chance.uniform(0.3, 1.7) * self._pause)
                if time.monotonic() > end:
                    return
                fault()

    def _random(self, *name):
        return random.Random(repr((self._seed, *name)))


@contextmanager
def evidence():
    """A folder for logs, which is kept if the block fails."""
    folder = Path(tempfile.mkdtemp(prefix="kpctl-chaos-"))
    print(f"Logs are in {folder}", flush=True)
    yield folder
    shutil.rmtree(folder)


def conclude(lanes, findings):
    faults = Counter(fault for lane in lanes for fault in lane.faults)
    for name, count in [*sorted(faults.items()), ("faults in all", faults.total())]:
        print(f"{count:>12,}  {name}")
    print("", *findings.lines(), sep="\n")
    if findings.violations:
        raise SystemExit(1)
    print("No promise was broken.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--seconds", type=float, default=420, help="the least time for the faults")
    parser.add_argument("--faults", type=int, default=200, help="the fewest to inject")
    asked = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with evidence() as folder, Brokers() as brokers, open_lanes(brokers, folder) as lanes:
        campaign = Campaign(brokers, lanes, asked.seed, pause=3)
        conclude(lanes, campaign.run(asked.records, asked.seconds, asked.faults))


if __name__ == "__main__":
    main()
