"""Read the dead letters of kpctl and of other frameworks, and undo what each did to a record."""

from kpctl.dlq.dialects.detection import Dialects

__all__ = ["Dialects"]
