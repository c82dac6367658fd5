"""`kpctl dlq browse` on a terminal: `with_tui.py WHAT TOPIC`."""

import json
import statistics
import sys
import time
from pathlib import Path

from terminal import LINES, Terminal

STARTS = 5
KEYS = [b"j"] * 4 + [b"\x1b[6~"]
"""Down four times, then Page Down, which redraws the whole table."""
KEY_INTERVAL = 0.1
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    BINDINGS = [("q", "quit")]

    def compose(self):
        yield Static("ready")

Empty().run()
"""
POSITION = rb"([\d,]+) of [\d,]+"
LONGEST_CHANGE = 120


def browser(topic, *flags):
    return [Path(sys.executable).with_name("kpctl"), "dlq", "browse", topic, *flags]


def seconds_to_draw(command, pattern):
    terminal = Terminal(*command)
    assert terminal.wait_for(pattern), f"{command} drew no {pattern}"
    seconds = time.perf_counter() - terminal.began
    terminal.quit()
    return seconds


def number(found):
    return int(found[1].replace(b",", b""))


def browse_during_scan(command):
    terminal = Terminal(*command)
    assert terminal.wait_for(POSITION)
    terminal.press(b"G")
    assert terminal.wait_for(rb"(\d+) of \1\b")
    terminal.press(b"\r")
    assert terminal.wait_for(b"Records")
    terminal.press(b"g")
    latencies = []
    position = 1
    while not terminal.scan_ended:
        # Rows that load above the cursor change its number too, so those are taken in first.
        while found := terminal.wait_for(
            POSITION, lambda f, at=position: number(f) > at, KEY_INTERVAL
        ):
            position = number(found)
        began = time.perf_counter()
        terminal.press(KEYS[len(latencies) % len(KEYS)])
        found = terminal.wait_for(POSITION, lambda f, at=position: number(f) > at)
        assert found, "a key got no answer"
        if number(found) - position < LINES and not terminal.scan_ended:
            latencies.append((time.perf_counter() - began) * 1000)
        position = number(found)
    return latencies, terminal.quit()


def browse(topic):
    """First rows, key latency during the scan, and memory, as one JSON object."""
    command, empty, first = browser(topic, "--read-only"), [], []
    for _ in range(STARTS):
        empty.append(seconds_to_draw([sys.executable, "-c", EMPTY_APP], b"ready"))
        first.append(seconds_to_draw(command, POSITION))
    latencies, memory = browse_during_scan(command)
    if len(latencies) < 10:
        sys.exit("The scan ended before ten keys were timed: use a larger topic.")
    figures = {
        "x an empty app's start": statistics.median(first) / statistics.median(empty),
        "ms a key (p95)": statistics.quantiles(latencies, n=20, method="inclusive")[-1],
        "MB": memory,
    }
    print(json.dumps(figures))


def scan(topic, *selectors):
    """Until every record is loaded. Prints how many are open."""
    terminal = Terminal(*browser(topic, *selectors))
    assert terminal.wait_for("✓ complete".encode(), timeout=LONGEST_CHANGE)
    terminal.redraw()
    print(number(terminal.wait_for(rb"([\d,]+) open ")))
    terminal.quit()


def change(topic, key, planned, done):
    """Marks everything as soon as there are rows, and confirms the plan. Prints the count."""
    terminal = Terminal(*browser(topic))
    assert terminal.wait_for(POSITION)
    terminal.press(b"a" + key)
    assert terminal.wait_for(planned, timeout=LONGEST_CHANGE)
    terminal.press(b"y")
    print(number(terminal.wait_for(done, timeout=LONGEST_CHANGE)))
    terminal.press(b"n")
    terminal.quit()


def replay(topic):
    change(topic, b"r", rb"dead letters from", rb"Sent ([\d,]+) of")


def export(topic):
    change(topic, b"x", rb"Write them to", rb"Exported ([\d,]+) ")


def discard(topic):
    change(topic, b"d", rb"dead letters in", rb"Discarded ([\d,]+) ")


globals()[sys.argv[1]](*sys.argv[2:])
