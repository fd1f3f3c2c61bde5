"""Matrix format 1: clause by target."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel, computed_field

from talon_conformance import catalogue
from talon_conformance._report.model import ClauseResult, Report, Status
from talon_conformance._selection import clause_of
from talon_conformance.targets.identity import TargetIdentity

_MOST_NAMED_COLUMNS = 3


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
            count = len(self.failed)
            tally = f"{count} of {self.cases} fail{'s' * (count == 1)}"
            return f"{tally}, partial" if self.not_run else tally
        signs = {"passed": "✓", "not-applicable": "n/a", "untested": "·"}
        return signs.get(self.status, self.status)


class Row(BaseModel):
    id: str
    cells: list[Cell]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def extension(self) -> str | None:
        """Its clause's profile, if that is an extension."""
        profile = catalogue.find(self.id).profile
        return profile if profile in catalogue.EXTENSIONS else None

    @property
    def differs(self) -> bool:
        """Whether two targets that were judged on it fail other cases."""
        return len({frozenset(cell.failed) for cell in self.cells if cell.cases}) > 1


class ScenarioRow(BaseModel):
    name: str
    title: str
    outcomes: list[Literal["shows", "does not show", "cannot be staged"]]
    details: list[str]
    """For each target: the first violation, or why it cannot be staged."""


class Matrix(BaseModel):
    format: Literal[1] = 1
    targets: list[TargetIdentity]
    sources: list[str] = []
    """Each target or saved report, as the command named it."""
    clauses: list[Row]
    scenarios: list[ScenarioRow] = []

    @classmethod
    def of(
        cls, reports: list[Report], all_cases: Collection[str], sources: Sequence[str] = ()
    ) -> "Matrix":
        columns = [_column(report, all_cases) for report in reports]
        rows = [
            Row(id=name, cells=[column.get(name, Cell(status="untested")) for column in columns])
            for name in catalogue.CLAUSES
            if any(name in column for column in columns)
        ]
        return cls(
            targets=[report.target for report in reports], sources=list(sources), clauses=rows
        )

    @property
    def versions(self) -> list[str]:
        """With its source, where two columns have one name and version."""
        alike = Counter((it.name, it.version) for it in self.targets)
        sources = self.sources or [it.digest for it in self.targets]
        return [
            f"{it.version} ({source})" if alike[it.name, it.version] > 1 else it.version
            for it, source in zip(self.targets, sources, strict=True)
        ]

    @property
    def titles(self) -> list[str]:
        """For text, in which a long name over each of many columns would not fit."""
        return [
            version if it.name == self._name_left_out else f"{it.name} {version}"
            for it, version in zip(self.targets, self.versions, strict=True)
        ]

    @property
    def _name_left_out(self) -> str | None:
        ((name, count),) = Counter(it.name for it in self.targets).most_common(1)
        return name if count > _MOST_NAMED_COLUMNS else None

    def parts(self) -> dict[str | None, "Matrix"]:
        """The contract's own clauses under None, and those of each extension under its name."""
        grouped: dict[str | None, list[Row]] = {}
        for row in self.clauses:
            grouped.setdefault(row.extension, []).append(row)
        return {name: self.model_copy(update={"clauses": it}) for name, it in grouped.items()}

    @property
    def totals(self) -> list[str]:
        """`passed` as text, out of the clauses that ran if some did not."""
        columns = zip(*(row.cells for row in self.clauses), strict=True)
        totals = []
        for column, passed in zip(columns, self.passed, strict=True):
            ran = [cell for cell in column if cell.status != "untested"]
            if all(cell.status == "not-applicable" for cell in ran):
                totals.append("n/a" if ran else "not run")
            else:
                totals.append(f"{passed} of {len(ran)}" + " run" * (len(ran) < len(column)))
        return totals

    @property
    def passed(self) -> list[int]:
        """How many clauses each target passes."""
        columns = zip(*(row.cells for row in self.clauses), strict=True)
        return [sum(cell.status == "passed" for cell in column) for column in columns]

    @property
    def legend(self) -> str:
        usual = "✓: every case passes. n/a: not applicable. A dot: not run. Numbers count cases."
        if any(cell.not_run for row in self.clauses for cell in row.cells):
            return f"{usual} partial: some of the clause's cases were not run."
        return usual

    @property
    def text_legend(self) -> str:
        name = self._name_left_out
        return f"A bare version is one of {name}. {self.legend}" if name else self.legend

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
