"""How much goes into one transaction, and when it may start."""

_MOST_RECORDS = 10_000
_BYTES = range(1_000_000, 16_000_000)
_LONGEST_TRANSACTION = 0.4
_LONGEST_GATHERING = 1.0
_BATCHES_A_SECOND = 4


class Pacer:
    """An open transaction holds up the destination's consumers, so each is kept short.

    Times are seconds on any one clock.
    """

    def __init__(self, rate: float | None, now: float) -> None:
        self._rate = rate
        self._bytes = _BYTES.start
        self._last_commit = self.next_start = now
        steady = _MOST_RECORDS if rate is None else int(rate / _BATCHES_A_SECOND)
        self._records = min(max(steady, 1), _MOST_RECORDS)

    def is_full(self, records: int, size: int, now: float) -> bool:
        return (
            records >= self._records
            or size >= self._bytes
            or now - self._last_commit > _LONGEST_GATHERING
        )

    def committed(self, records: int, began: float, now: float) -> None:
        self._last_commit = now
        if self._rate:
            # Counted from this batch's start, so that time lost is never made up in a burst.
            self.next_start = max(began, self.next_start) + records / self._rate
        if now - began > _LONGEST_TRANSACTION:
            self._bytes = max(self._bytes // 2, _BYTES.start)
        elif now - began < _LONGEST_TRANSACTION / 2:
            self._bytes = min(self._bytes * 2, _BYTES.stop)
