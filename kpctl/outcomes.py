"""What a handler raises to say what should become of its record."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from kpctl.units import Duration, format_duration, to_seconds

if TYPE_CHECKING:
    from kpctl.record import Record

_LONGEST_CHAIN = 100


class Retry(Exception):
    """Try again after `after` instead of the policy's backoff. It counts as an attempt."""

    after: float | None = None

    def __init__(self, message: str = "", *, after: Duration | None = None) -> None:
        super().__init__(message)
        self.after = None if after is None else to_seconds(after)


class Unretriable(Exception):
    """Another attempt cannot help: dead-letter the record now."""

    is_unretriable = True


class DecodeError(Unretriable, ValueError):
    """The record's bytes are not what the handler asked to read them as."""


class HandlerTimeout(TimeoutError):
    """The handler ran past its timeout. Retriable."""

    def __init__(self, seconds: float, what: str = "the handler") -> None:
        super().__init__(f"{what} did not finish within {format_duration(seconds)}")


class Omit(Exception):
    """Skip the record: it is counted and committed, and nothing is produced."""

    is_omitted = True


class Fatal(Exception):
    """Stop the consumer. The record stays uncommitted and uses up no attempt."""


class BatchFailure(Exception):
    """From a batch handler: these records failed, each with its error, and the rest are handled."""

    def __init__(self, errors: Mapping["Record", BaseException]) -> None:
        super().__init__(f"{len(errors)} records of the batch failed")
        self.errors = dict(errors)
        if not all(isinstance(error, BaseException) for error in self.errors.values()):
            raise TypeError("BatchFailure takes an exception for each record, such as ValueError()")


def causes(error: BaseException) -> list[BaseException]:
    """`error`, and then what it was raised from."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and len(chain) < _LONGEST_CHAIN:
        chain.append(link)
        # A task group wraps what its one failing task raised.
        alone = isinstance(link, BaseExceptionGroup) and len(link.exceptions) == 1
        link = link.exceptions[0] if alone else link.__cause__  # type: ignore[attr-defined]
    return chain


def says(error: BaseException, attribute: str) -> bool:
    try:
        answer = getattr(error, attribute, False)
        return (answer() if callable(answer) else answer) is True
    except Exception:
        return False
