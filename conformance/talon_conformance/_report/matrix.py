"""Matrix format 1: clause by target."""

from typing import Literal

from pydantic import BaseModel

from talon_conformance import catalogue
from talon_conformance._report.model import ClauseResult, Report, Status
from talon_conformance.targets.identity import TargetIdentity


class Cell(BaseModel):
    status: Status | Literal["untested"]
    cases: int = 0
    failed: list[str] = []
    """Known failures count here too."""

    @property
    def text(self) -> str:
        if self.status in ("failed", "known-failure"):
            return f"{len(self.failed)}/{self.cases}"
        return {"passed": "✓", "error": "error", "not-applicable": "n/a"}.get(self.status, "·")


class Row(BaseModel):
    id: str
    cells: list[Cell]


class Matrix(BaseModel):
    format: Literal[1] = 1
    targets: list[TargetIdentity]
    clauses: list[Row]

    @classmethod
    def of(cls, reports: list[Report]) -> "Matrix":
        columns = [{clause.id: _cell(clause) for clause in it.clauses} for it in reports]
        rows = [
            Row(id=name, cells=[column.get(name, Cell(status="untested")) for column in columns])
            for name in catalogue.CLAUSES
            if any(name in column for column in columns)
        ]
        return cls(targets=[report.target for report in reports], clauses=rows)

    @property
    def titles(self) -> list[str]:
        """The version alone for the commonest name, to keep columns narrow."""
        names = [target.name for target in self.targets]
        usual = max(names, key=names.count)
        return [
            it.version if it.name == usual and names.count(usual) > 1 else f"{it.name} {it.version}"
            for it in self.targets
        ]

    @property
    def passed(self) -> list[int]:
        """How many clauses each target passes."""
        columns = zip(*(row.cells for row in self.clauses), strict=True)
        return [sum(cell.status == "passed" for cell in column) for column in columns]

    def has_error(self) -> bool:
        return any(cell.status == "error" for row in self.clauses for cell in row.cells)


def _cell(clause: ClauseResult) -> Cell:
    failed = [case.id for case in clause.cases if case.status in ("failed", "known-failure")]
    return Cell(status=clause.status, cases=len(clause.cases), failed=failed)
