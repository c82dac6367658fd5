"""The checker's own reading of a ledger, from the documented format."""

import json
from base64 import b64decode

from pyroaring import BitMap64


class Ledger:
    def __init__(self, messages, require):
        self.replayed, self.ever_discarded, self._discarded = set(), set(), set()
        self._cuts = []
        for message in messages:
            entry = json.loads(message.value())
            places = {
                (int(partition), offset)
                for partition, packed in entry.get("offsets", {}).items()
                for offset in BitMap64.deserialize(b64decode(packed))
            }
            match entry["action"]:
                case "replay":
                    require(not places & self._discarded, "replayed while discarded", entry["run"])
                    self.replayed |= places
                case "discard":
                    self._discarded |= places
                    self.ever_discarded |= places
                case "restore":
                    self._discarded -= places
                case "cut":
                    self._cuts.append(entry)

    def is_settled(self, place):
        return place in self.replayed or place in self._discarded

    def cuts_by(self, time):
        """What purges may have deleted by then lies below these offsets."""
        highest = {}
        for entry in self._cuts:
            if entry["at"] <= time * 1000:
                for partition, cut in entry["positions"].items():
                    highest[int(partition)] = max(cut, highest.get(int(partition), 0))
        return highest
