"""Report format 1, and the exit code that follows from it."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Literal

from pydantic import BaseModel, FiniteFloat, computed_field, field_serializer

from talon_conformance import catalogue
from talon_conformance._selection import Selection
from talon_conformance._timeline.moments import Moment
from talon_conformance.targets.identity import TargetIdentity

Status = Literal["error", "failed", "known-failure", "passed", "not-applicable"]
WORST_FIRST: tuple[Status, ...] = ("error", "failed", "known-failure", "passed", "not-applicable")
KNOWN_FAILURES = "Known failures"


class ExitCode(IntEnum):
    CONFORMS = 0
    DOES_NOT_CONFORM = 1
    BAD_INPUT = 2
    BROKEN = 3
    NOT_STAGED = 125
    INTERRUPTED = 130


class Signature(BaseModel):
    """How a case failed, in terms that no seed, machine or rewording changes."""

    fails: str
    """What was observed, less prose, ids, paths and times."""
    at: str
    """Names the check that observed it."""


class Failure(BaseModel):
    expected: str
    observed: str
    checking: str = ""
    """What the check that failed says must hold."""
    given: list[str] = []
    """The case's parameters, and the values of the names in that check, as `name = value`."""
    where: str = ""
    traceback: str = ""
    """The exception of the target's that `observed` quotes, or else its latest ones."""
    raised_at: str = ""
    """If `observed` quotes an exception: the target's line that raised it."""
    log: list[str] = []
    """The end of the target's log, from DEBUG up."""
    output: list[str] = []
    """The end of its standard output and standard error."""
    stacks: str = ""
    """For a hang: where each of the target's threads was, and which processes were there."""
    events: list[str] = []
    """The last events of the trace, as sentences."""
    timeline: list[Moment] = []
    rerun: str = ""
    signature: Signature | None = None


class CaseResult(BaseModel):
    id: str
    status: Status
    seconds: FiniteFloat = 0
    message: str | None = None
    failure: Failure | None = None
    stages: str | None = None
    """What the case sets up. Only for one that did not pass."""
    kept_world: str | None = None
    """Where `--keep-world` put its files."""
    guess: str | None = None
    """What the case assumes about the real engine. It then decides only under `--strict`."""
    opinion: str | None = None
    """Why the case asks for more than was promised. It then decides only under `--strict`."""
    promise: str | None = None
    """The id of the published promise that the case rests on."""
    known_because: str | None = None
    loosely_known: bool = False
    """The baseline's entry names no check that this kit has, so it may hide another failure."""
    fails_otherwise: str | None = None
    """Both failures, if the baseline lists the case with another one. That always decides."""
    new_to_baseline: bool = False
    """The baseline is older than the case, so a failure decides nothing."""
    story: list[str] = []
    """Launches, stage outcomes and wakes in their order: what two hosts must agree on."""
    trace_digest: str | None = None

    def decides(self, level: str, *, strict: bool) -> bool:
        """Whether it is a failure that breaks the gate, under a clause of this level."""
        is_promised = level == "must" and not (self.guess or self.opinion)
        counts = strict or is_promised or self.fails_otherwise is not None
        return self.status == "failed" and not self.new_to_baseline and counts


class ClauseResult(BaseModel):
    id: str
    profile: str
    level: Literal["must", "should"]
    cases: list[CaseResult]
    extension: str | None = None
    """Its profile, if that is an extension. Not computed, or the schema would require it."""

    def model_post_init(self, _: object, /) -> None:
        self.extension = self.profile if self.profile in catalogue.EXTENSIONS else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> Status | Literal["untested"]:
        found = {case.status for case in self.cases}
        return next((status for status in WORST_FIRST if status in found), "untested")


class Report(BaseModel):
    format: Literal[1] = 1
    kit: str
    target: TargetIdentity
    host: str
    seed: int
    contract: str
    strict: bool
    selection: Selection
    shard: tuple[int, int] = (1, 1)
    not_run: int = 0
    """How many cases `-x` left out. `selection` then names those that ran."""
    unaffected: int = 0
    """How many cases `--changed` left out. `selection` then names those that ran, if any did."""
    cases_digest: str = ""
    """Of the ids of all selected cases, those of other shards too."""
    baseline_digest: str = ""
    baseline_format: int | None = None
    new_failures: list[str] = []
    """The ids of the cases that break the gate."""
    stale_baseline: dict[str, str] = {}
    clauses: list[ClauseResult]

    @field_serializer("new_failures")
    def _list_new_failures(self, _: list[str]) -> list[str]:
        return [case.id for case in self.deciding_failures()]

    def cases(self) -> Iterator[CaseResult]:
        return (case for clause in self.clauses for case in clause.cases)

    def parts(self) -> dict[str | None, "Report"]:
        """The contract's own clauses under None, and those of each extension under its name."""
        grouped: dict[str | None, list[ClauseResult]] = {}
        for clause in self.clauses:
            grouped.setdefault(clause.extension, []).append(clause)
        return {name: self.model_copy(update={"clauses": it}) for name, it in grouped.items()}

    def deciding_failures(self) -> list[CaseResult]:
        return [
            case
            for clause in self.clauses
            for case in clause.cases
            if case.decides(clause.level, strict=self.strict)
        ]

    def sections(self) -> list[tuple[str, list[CaseResult]]]:
        """What did not pass, with what breaks the gate first."""
        deciding = self.deciding_failures()
        ids = {case.id for case in deciding}
        others = [case for case in self.cases() if case.id not in ids]
        failed = [case for case in others if case.status == "failed"]
        return [
            ("New failures" if self.baseline_digest else "Failures", deciding),
            ("Errors of the kit", [case for case in others if case.status == "error"]),
            ("Failures of cases new to the baseline", [it for it in failed if it.new_to_baseline]),
            (
                "Failures that decide only under --strict",
                [case for case in failed if not case.new_to_baseline],
            ),
            (KNOWN_FAILURES, [case for case in others if case.status == "known-failure"]),
        ]

    def exit_code(self) -> ExitCode:
        statuses = {case.status for case in self.cases()}
        if "error" in statuses:
            return ExitCode.BROKEN
        if self.deciding_failures() or self.stale_baseline:
            return ExitCode.DOES_NOT_CONFORM
        has_judged_nothing = statuses <= {"not-applicable"} and not self.unaffected
        return ExitCode.BAD_INPUT if has_judged_nothing else ExitCode.CONFORMS
