"""Export, which changes only a file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kpctl.dlq.archive.exporting import export_letters
from kpctl.errors import UsageError
from kpctl.tui.changes.base import Change, Field, Plan, Values, Work
from kpctl.tui.session import Session
from kpctl.tui.targets import Target


@dataclass(frozen=True)
class _ExportPlan:
    path: Path
    count = 1

    def lines(self) -> list[str]:
        replaces = ["That file exists, and will be replaced."] if self.path.is_file() else []
        return [f"Write them to {self.path}, byte for byte.", *replaces]


class Export(Change):
    name = "export"

    def __init__(self, session: Session, target: Target) -> None:
        super().__init__(session, target.for_looking())
        self.fields = [Field("out", "a file; .gz compresses it", f"{session.topic}.jsonl")]

    def plan(self, values: Values, work: Work) -> Plan:
        if not values["out"]:
            raise UsageError("give a file to write to")
        return _ExportPlan(Path(os.path.expanduser(values["out"])).absolute())  # noqa: PTH111

    def revise(self, plan: Any, values: Values) -> None:
        return None

    def run(self, plan: _ExportPlan, values: Values, work: Work) -> None:
        exported = export_letters(
            self.queue, self.target.selection, plan.path, progress=work.progress, stop=work.stop
        )
        work.lines, work.problem = exported.lines() + exported.notes, exported.problem
