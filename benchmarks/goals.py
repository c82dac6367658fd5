"""A job, its goals, and its row in the table.

A run gives figures by unit. A goal is a function of each contender's medians that gives its
words, and whether it was met, or None for a ratio that has no goal.
"""

import statistics
from dataclasses import dataclass

HEADING = "| Job | Measured | Ratio and goal |\n|---|---|---|"
_VERDICTS = {True: ": met", False: ": **missed**", None: ""}


@dataclass
class Job:
    title: str
    runs: dict
    goals: tuple | list = ()
    units: tuple = ("/s",)
    rounds: int = 1

    def measure(self, bench, rounds=None):
        """Contenders take turns, so that a slow spell falls on all of them."""
        results = {name: [] for name in self.runs}
        for _ in range(rounds or self.rounds):
            for name, run in self.runs.items():
                try:
                    results[name].append(run(bench))
                except Exception as error:
                    error.add_note(f"({name})")
                    raise
                finally:
                    bench.tidy()
        return {
            name: {unit: statistics.median(each[unit] for each in found) for unit in found[0]}
            for name, found in results.items()
        }

    def row(self, medians, units=()):
        units = (*self.units, *units)
        measured = (
            f"{name}: " + ", ".join(_figure(found[unit], unit) for unit in units if unit in found)
            for name, found in medians.items()
        )
        verdicts = (words + _VERDICTS[met] for words, met in (g(medians) for g in self.goals))
        return f"| {self.title} | {'<br>'.join(measured)} | {'<br>'.join(verdicts)} |"


def ratio(subject, *others, least=None, most=None, unit="/s"):
    """Against whichever of `others` has the highest figure."""

    def judge(medians):
        other = max(others, key=lambda name: medians[name][unit])
        times = medians[subject][unit] / medians[other][unit]
        what = {"/s": "rate", "ms": "time", "MB": "memory"}[unit]
        words = f"{subject}: {times:.2f}x the {what} of {other}"
        if least:
            return f"{words}, goal {least}x", times >= least
        return (f"{words}, limit {most}x", times <= most) if most else (words, None)

    return judge


def under(subject, limit, unit, beyond=None):
    """With `beyond`, the limit is on the difference from that contender."""

    def judge(medians):
        found = medians[subject][unit] - (medians[beyond][unit] if beyond else 0)
        more = f" more than {beyond}" if beyond else ""
        return f"{subject}: {_figure(found, unit)}{more}, limit {limit}", found < limit

    return judge


def near_ideal(subject, ideal, *peers):
    """70% of the ideal, and either 90% of it or twice the best peer."""

    def judge(medians):
        rate = medians[subject]["/s"]
        share, times = rate / ideal, rate / max(medians[peer]["/s"] for peer in peers)
        words = f"{subject}: {share:.0%} of the ideal and {times:.2f}x the best peer"
        return f"{words}, goal 90%, or 70% and 2x", share >= 0.9 or (share >= 0.7 and times >= 2)

    return judge


def _figure(value, unit):
    number = f"{value:,.0f}" if abs(value) >= 20 else f"{value:.2f}"
    return number + ("" if unit.startswith(("/", "%", "x ")) else " ") + unit
