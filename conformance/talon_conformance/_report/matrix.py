"""Matrix format 1: clause by target."""

from collections import Counter
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from talon_conformance import catalogue
from talon_conformance._report.model import ClauseResult, Report, Status
from talon_conformance._selection import clause_of
from talon_conformance.targets.identity import TargetIdentity


class Cell(BaseModel):
    status: Status | Literal["untested", "partial"]
    """`partial` if the cases that ran passed, but some did not run."""
    cases: int = 0
    not_run: int = 0
    failed: list[str] = []
    """Known failures count here too."""

    @property
    def text(self) -> str:
        if self.status in ("failed", "known-failure"):
            tally = f"{len(self.failed)}/{self.cases}"
            return f"{tally}, partial" if self.not_run else tally
        signs = {"passed": "✓", "not-applicable": "n/a", "untested": "·"}
        return signs.get(self.status, self.status)


class Row(BaseModel):
    id: str
    cells: list[Cell]


class Matrix(BaseModel):
    format: Literal[1] = 1
    targets: list[TargetIdentity]
    clauses: list[Row]

    @classmethod
    def of(cls, reports: list[Report], all_cases: Collection[str]) -> "Matrix":
        columns = [_column(report, all_cases) for report in reports]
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

    @property
    def legend(self) -> str:
        usual = "✓: every case passes. 2/5: two of five cases fail. n/a: not applicable."
        if any(cell.not_run for row in self.clauses for cell in row.cells):
            return f"{usual} partial: some of the clause's cases were not run."
        return usual

    def has_error(self) -> bool:
        return any(cell.status == "error" for row in self.clauses for cell in row.cells)


def _column(report: Report, all_cases: Collection[str]) -> dict[str, Cell]:
    not_run = Counter(clause_of(it) for it in all_cases if not report.selection.has_case(it))
    return {clause.id: _cell(clause, not_run[clause.id]) for clause in report.clauses}


def _cell(clause: ClauseResult, not_run: int) -> Cell:
    failed = [case.id for case in clause.cases if case.status in ("failed", "known-failure")]
    cell = Cell(status=clause.status, cases=len(clause.cases), not_run=not_run, failed=failed)
    if not_run and cell.status == "passed":
        cell.status = "partial"
    return cell
