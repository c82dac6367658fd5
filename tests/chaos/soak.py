"""The soak, which `make soak` runs: consumers under failures and rebalances must not grow.

It reads /proc, so it needs Linux.
"""

import argparse
import signal
import time
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from tests.chaos.campaign import at_once, conclude, evidence, open_lanes, settle
from tests.chaos.checker import Findings, check
from tests.chaos.cluster import Brokers
from tests.chaos.members import Members
from tests.chaos.operators import Operators
from tests.chaos.traffic import feed

_ALLOWED_GROWTH = {"MB": 8, "threads": 0, "descriptors": 0}
_REBALANCE_GAP = 30


def measure(pid):
    folder = Path("/proc", str(pid))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        "MB": int(status["RssAnon"].split()[0]) / 1024,  # without the mapped log of calls
        "threads": int(status["Threads"]),
        "descriptors": len(list((folder / "fd").iterdir())),
    }


def watch(members, end, samples):
    """One member stays throughout, and is measured. Others come and go."""
    members.keep(1)
    [resident] = members.running
    while (now := time.monotonic()) < end:
        members.come_and_go(stay=(3, 8))
        while time.monotonic() < min(now + _REBALANCE_GAP, end):
            samples.append(measure(resident.pid))
            time.sleep(1)
    members.stop_all()


def judge_growth(style, samples, findings):
    """Compares the second tenth of the run, when it is warm, with the last."""
    tenth = len(samples) // 10
    for name, allowed in _ALLOWED_GROWTH.items():
        values = [sample[name] for sample in samples]
        early, late = median(values[tenth : 2 * tenth]), median(values[-tenth:])
        print(f"{style:12} {name:12} early {early:5.1f}  late {late:5.1f}  peak {max(values):5.1f}")
        findings.require(late <= early + allowed, "a consumer grew", f"{style} {name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--rate", type=int, default=300, help="records a second for each group")
    asked = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with evidence() as folder, Brokers(1) as brokers, open_lanes(brokers, folder) as lanes:
        end, samples = time.monotonic() + asked.seconds, {lane: [] for lane in lanes}
        chance = {lane: Random(f"{asked.seed} {lane.style}") for lane in lanes}
        at_once(
            partial(feed, lanes, int(asked.rate * asked.seconds), asked.seconds),
            *(partial(watch, Members(lane, chance[lane]), end, samples[lane]) for lane in lanes),
        )
        findings = Findings()
        for lane in lanes:
            judge_growth(lane.style, samples[lane], findings)
            settle(Operators(lane, chance[lane]))
            check(lane, findings)
        conclude(lanes, findings)


if __name__ == "__main__":
    main()
