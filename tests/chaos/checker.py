"""Judge a lane by the handlers' log and by what a plain client reads. It uses nothing of kpctl."""

import json
from base64 import b64decode
from collections import Counter, defaultdict
from itertools import takewhile
from operator import attrgetter

from tests.chaos.calls import read_calls
from tests.chaos.ledger import Ledger
from tests.chaos.records import (
    DISCARDABLE,
    REPLAYABLE,
    RETRIES,
    Fate,
    checksum,
    content_of,
    fate_of,
    key_of,
    number_in,
)

_UNCOMMITTED_FOR = 10
"""Seconds before a crash in which a call may not have been committed yet."""
_RECOVERY = 15
"""Seconds after a fault in which a client may still be finding its way back."""


class Findings:
    def __init__(self):
        self.figures = Counter()
        self.violations = defaultdict(list)

    def require(self, holds, violation, example):
        if not holds:
            self.violations[violation].append(example)

    def lines(self):
        return [
            *(f"{count:>12,}  {name}" for name, count in self.figures.items()),
            *(
                f"VIOLATED {len(examples):,} times: {name}: {', '.join(map(str, examples[:5]))}"
                for name, examples in self.violations.items()
            ),
        ]


def check(lane, findings):
    _Check(lane, findings).run()
    return findings


class _Check:
    def __init__(self, lane, findings):
        self._lane, self._figures, self._findings = lane, findings.figures, findings
        self._handled = bytearray(lane.sent)
        self._shaken = set()
        """Failing records that met a crash or an outage, and so may have been forwarded twice."""
        self._places = defaultdict(list)
        self._ledger = Ledger(lane.kafka.read(lane.ledger), self._require)

    def run(self):
        self._check_calls()
        self._check_dead_letters()
        self._check_replays()
        self._check_purges()
        self._check_imports()
        for process in self._lane.processes:
            self._check_ending(process)
            if process.code == 0 and process.arguments[1] in ("list", "export", "stats"):
                self._check_answer(process)

    def _require(self, holds, violation, example):
        if not holds:
            self._findings.require(holds, violation, f"{self._lane.style} {example}")

    def _check_calls(self):
        lane, require = self._lane, self._require
        calls, at_risk = [], set()
        for process in lane.processes:
            made = list(read_calls(process.calls))
            calls += made
            for spell in (*process.spells, *lane.spells):
                start, end = (spell.start - _UNCOMMITTED_FOR) * 1e6, (spell.end + _RECOVERY) * 1e6
                at_risk.update(call.number for call in made if start <= call.at <= end)
        calls.sort(key=attrgetter("at"))
        rewound = self._read_main_topic(calls)
        # Even an idempotent producer can write a batch twice when the whole cluster dies.
        fed_twice = {number for number, count in enumerate(self._originals) if count > 1}
        self._figures["records that were fed twice"] += len(fed_twice)
        self._shaken = at_risk = at_risk | rewound | fed_twice
        attempts = bytearray(lane.sent)
        newest, settled = {}, bytearray(lane.sent)
        for number, partition, attempt, is_copy, succeeded, seen, _ in calls:
            require(seen == checksum(*content_of(number)), "a handler got other bytes", number)
            if not attempts[number] and (key := key_of(number)) is not None:
                before = newest.get((partition, key))
                in_order = before is None or (
                    before < number and (settled[before] or not lane.blocking)
                )
                require(in_order, "a key's records ran out of order", number)
                newest[partition, key] = number
            bit = 1 << (attempt + 4 * is_copy - 1)
            if attempts[number] & bit:
                where = " in what an operator rewound" * (number in rewound)
                self._figures[f"handler calls repeated{where}"] += 1
            attempts[number] |= bit
            if succeeded:
                is_excused = not self._handled[number] or number in at_risk
                require(is_excused, "handled twice with no crash or outage", number)
                self._handled[number] = True
            if (
                succeeded
                or attempt > RETRIES
                or fate_of(number) not in (Fate.FLAKY, Fate.EXHAUSTED)
            ):
                settled[number] = True
        self._figures["records"] += lane.sent
        self._figures["records that no crash or outage came near"] += lane.sent - len(at_risk)
        self._figures["handler calls"] += len(calls)

    def _read_main_topic(self, calls):
        """Keeps the replayed copies, and returns the records that an operator rewound."""
        lane, rewound = self._lane, set()
        called_by = {
            time: {call.number for call in takewhile(lambda c, t=time: c.at < t * 1e6, calls)}
            for time, _ in lane.resets
        }
        self._copies, self._originals = [], bytearray(lane.sent)
        for message in lane.kafka.read(lane.topic):
            headers = message.headers()
            number = number_in(headers)
            if headers[-1][0].startswith("kp-"):
                self._copies.append((self._number_of(message, headers), dict(headers)))
            else:
                self._originals[number] += 1
            for time, offsets in lane.resets:
                is_behind = message.offset() >= offsets.get(message.partition(), 0)
                if is_behind and number in called_by[time]:
                    rewound.add(number)
        self._require(all(self._originals), "never reached the main topic", lane.topic)
        return rewound

    def _check_dead_letters(self):
        lane = self._lane
        for message in lane.kafka.read(lane.dlq):
            lane.letters[message.partition(), message.offset()] = message
        for place, message in lane.letters.items():
            self._places[self._number_of(message, message.headers())].append(place)
        for number, places in self._places.items():
            is_excused = len(places) == 1 or number in self._shaken
            self._require(is_excused, "dead-lettered twice with no crash or outage", number)
            is_due = fate_of(number) not in (Fate.FINE, Fate.FLAKY)
            self._require(is_due, "dead-lettered without cause", number)
        for number, handled in enumerate(self._handled):
            self._require(handled or number in self._places, "lost", number)
        self._figures["dead letters"] += len(lane.letters)
        self._figures["dead letters that are twins"] += len(lane.letters) - len(self._places)

    def _check_replays(self):
        copies = Counter(number for number, _ in self._copies)
        parents = Counter(headers["kp-replay-of"] for _, headers in self._copies)
        for number, headers in self._copies:
            place = tuple(map(int, headers["kp-replay-of"].split(b":")[1:]))
            is_once = parents[headers["kp-replay-of"]] == 1
            is_once = is_once and copies[number] <= self._originals[number]
            self._require(is_once, "replayed twice", number)
            self._require(place in self._ledger.replayed, "sent, but not marked replayed", number)
            self._require(self._handled[number], "replayed, but never handled", number)
        for number, places in self._places.items():
            if any(place in self._ledger.replayed for place in places):
                self._require(copies[number], "marked replayed, but not sent", number)
            if self._lane.replayed_all and fate_of(number) in REPLAYABLE:
                left = [place for place in places if not self._ledger.is_settled(place)]
                self._require(not left, "left open by a replay that said it was complete", number)
            if any(place in self._ledger.ever_discarded for place in places):
                self._require(fate_of(number) in DISCARDABLE, "discarded unasked", number)
        self._figures["dead letters replayed"] += len(self._copies)

    def _check_purges(self):
        for partition, start in self._lane.log_starts().items():
            for offset in range(start):
                place = (partition, offset)
                self._require(self._ledger.is_settled(place), "purged while open", place)
            self._figures["dead letters purged"] += start

    def _check_imports(self):
        lane = self._lane
        files = {p.arguments[3] for p in lane.processes if p.arguments[1] == "import"}
        exports = [process.out for process in lane.processes if str(process.out) in files]
        wanted = {(row["partition"], row["offset"]): row for out in exports for row in _rows(out)}
        expected = Counter(checksum(*_exported_content(row)) for row in wanted.values())
        found = Counter(checksum(*_content(message)) for message in lane.kafka.read(lane.archive))
        self._require(not expected - found, "missing after an import", (expected - found).total())
        self._require(not found - expected, "imported twice", (found - expected).total())
        self._figures["dead letters imported"] += found.total()

    def _check_answer(self, process):
        cuts = self._ledger.cuts_by(process.ended)
        due = {(p, at) for p, end in process.witnessed.items() for at in range(cuts.get(p, 0), end)}
        if process.arguments[1] == "stats":
            stats = json.loads(process.out.read_text())
            is_whole = stats["open"] + stats["replayed"] + stats["discarded"] >= len(due)
        else:
            rows = list(_rows(process.out))
            found = {(row["partition"], row["offset"]): row for row in rows}
            is_whole = due <= found.keys() and len(found) == len(rows)
            for place in due & found.keys() & self._lane.letters.keys():
                if "value_b64" in (row := found[place]):
                    is_same = _exported_content(row) == _content(self._lane.letters[place])
                    self._require(is_same, "an export changed bytes", place)
        self._require(is_whole, "an answer called complete was not", process)
        self._figures["complete answers checked"] += 1

    def _check_ending(self, process):
        self._require(not process.hung, "hung", process)
        if process.code < 0:
            is_expected = -process.code in process.signals
        elif process.arguments[0] == "consume":
            spells = (*process.spells, *self._lane.spells)
            met_trouble = any(
                s.start <= process.ended and process.began <= s.end + _RECOVERY for s in spells
            )
            is_expected = process.code == 0 or (process.code in (4, 5) and met_trouble)
        else:
            is_expected = process.code in (0, 4, 5, 6, 143)
        self._require(is_expected, "an unexpected exit status", f"{process.code} from {process}")

    def _number_of(self, message, headers):
        own = [header for header in headers if not header[0].startswith("kp-")]
        number = number_in(own)
        is_same = (message.key(), message.value(), own) == content_of(number)
        self._require(is_same, "a copy has other bytes", number)
        return number


def _rows(path):
    with path.open() as lines:
        yield from map(json.loads, lines)


def _content(message):
    return message.key(), message.value(), message.headers()


def _exported_content(row):
    def decode(text):
        return None if text is None else b64decode(text)

    headers = [(name, decode(value)) for name, value in row["headers_b64"]]
    return decode(row["key_b64"]), decode(row["value_b64"]), headers
