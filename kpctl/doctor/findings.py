"""What the doctor reports."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    UNKNOWN = "unknown"
    """The cluster would not say, as locked-down ones do not."""
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    status: Status
    check: str
    subject: str
    detail: str
    fix: str | None = None
