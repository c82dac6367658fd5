"""kpctl with one safeguard taken out, to show that the checker notices: `sabotage NAME ARGS`."""

import sys
import time

from kpctl.cli.main import main
from kpctl.dlq.ledger.entries import Action
from kpctl.dlq.ledger.writer import LedgerWriter
from kpctl.pipeline.forwarding import Forwarder


def commit_before_the_acknowledgement():
    send = Forwarder.send

    def send_and_forget(self, forward):
        send(self, forward)
        done, self._on_done = vars(self).setdefault("_done", self._on_done), lambda *_: None
        done([forward], True)

    Forwarder.send = send_and_forget


def ledger_outside_the_transaction():
    append = LedgerWriter.append

    def append_afterwards(self, entry):
        if entry.action == Action.REPLAY:
            self.transactions.producer.commit_transaction()
            time.sleep(5)  # so that the kill is sure to fall between the two
            self.transactions.producer.begin_transaction()
        append(self, entry)

    LedgerWriter.append = append_afterwards


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
