"""People who replay, discard, purge, export and import while their commands are being killed."""

import time
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

_LEASE = 5
_TRANSACTION_TIMEOUT = 10


class Operators:
    def __init__(self, lane, random):
        self.lane, self._random = lane, random
        self._file = self._importing = None

    def deck(self, rough):
        signals = (SIGKILL, SIGTERM, SIGSTOP) if rough else (SIGTERM,)
        commands = (self.replay, self.purge, self.restock)
        strikes = [partial(self.strike, start, number) for start in commands for number in signals]
        return [*strikes, *strikes[:2], self.race, self.ask]

    def replay(self, *, paced=True):
        # The pace stretches a replay over many transactions.
        pace = ["--rate", max(len(self.lane.letters) // 10, 300)] if paced else []
        return self._change("replay", "--header", "replayable=yes", *pace)

    def purge(self):
        return self._change("purge", *self._witnessed(), "--header", "fate=junk")

    def purge_settled(self):
        return self._change("purge", "--settled")

    def discard(self):
        return self._change("discard", *self._witnessed(), "--header", "fate=disputed")

    def restore(self):
        return self._change("restore", "--header", "fate=disputed")

    def restock(self):
        """Imports one export until that has succeeded, and then a new one."""
        lane = self.lane
        if not self._importing or self._importing.code == 0:
            export = lane.start("dlq", "export", lane.dlq, "--state", "any", "--out", "-")
            if export.wait():
                return None
            self._file = export.out
        self._importing = lane.start("dlq", "import", lane.archive, self._file, "--yes")
        return self._importing

    def ask(self):
        command, output = self._random.choice([("list", "jsonl"), ("stats", "json")])
        self.lane.start("dlq", command, self.lane.dlq, "--state", "any", "-o", output).wait()

    def strike(self, start, number, latest=0.4):
        """Signals a command at a random moment after its first write to the ledger."""
        if not (process := start()):
            return
        writes = self.lane.ledger_writes
        while self.lane.ledger_writes == writes and process.code is None:
            time.sleep(0.005)
        time.sleep(self._random.uniform(0, latest) * self._random.random())
        if process.send(number):
            what = "SIGSTOP, and a rival" if number == SIGSTOP else number.name
            self.lane.note(f"{process.arguments[1]}: {what}")
            if number == SIGSTOP:
                rival = self.lane.start(*process.arguments)
                time.sleep(self._random.uniform(_LEASE + 1, _TRANSACTION_TIMEOUT + 3))
                process.send(SIGCONT)
                rival.wait()
        process.wait()

    def race(self):
        self.discard().wait()
        commands = [self.replay, self.replay, self.restore, self.purge, self.purge_settled]
        racers = [start() for start in self._random.sample(commands, 3)]
        self.lane.note("operators race replay, restore and purge")
        for racer in racers:
            racer.wait()

    def finish_import(self):
        if self._importing and self._importing.code:
            self.restock().succeed()

    def _change(self, command, *arguments):
        return self.lane.start("dlq", command, self.lane.dlq, *arguments, "--yes", "-o", "json")

    def _witnessed(self):
        """Nothing may be thrown away before the checker knows that it was there."""
        return [f"{number}:0-{end - 1}" for number, end in dict(self.lane.witnessed).items()]
