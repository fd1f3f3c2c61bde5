"""Report format 1, and the exit code that follows from it."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Literal

from pydantic import BaseModel, FiniteFloat, computed_field, field_serializer

from talon_conformance import catalogue
from talon_conformance._selection import Selection, case_behind, clause_of, is_projects
from talon_conformance._timeline.moments import Moment
from talon_conformance.targets.identity import TargetIdentity

Status = Literal["error", "failed", "known-failure", "passed", "not-applicable"]
WORST_FIRST: tuple[Status, ...] = ("error", "failed", "known-failure", "passed", "not-applicable")
_JUDGED = ("passed", "failed", "known-failure")
Ground = Literal["promise", "regression", "strict", "unsafe"]
"""Why a failure makes the run exit 1."""
Standing = Literal["regression", "deciding", "error", "new", "strict-only", "known"]
"""The section of a report that lists a bug, in their order."""
Change = Literal["dropped", "further", "added", "accepted", "refused"]
"""What `--write-baseline` did about a case."""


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
    codes: str | None = None
    """The reason codes that the target gave, sorted. None in files from before they were kept."""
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
    hints: list[str] = []
    """What the target asked of the simulator that it does not model."""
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
    harm: catalogue.Harm | None = None
    """What its failure costs a user. Only for one that did not pass."""
    target_lacks: bool = False
    """It is not applicable because of the target, and not because of the machine or an option."""
    waived: bool = False
    """It is not applicable because it failed, and the project has waived it."""
    project_broke: bool = False
    """Its error was raised by the project's own code, and not by the kit."""
    stages: str | None = None
    """What the case sets up. Only for one that did not pass."""
    kept_world: str | None = None
    """Where `--keep-world` put its files."""
    guess: str | None = None
    """What the case assumes about the real engine. It then breaks no promise."""
    opinion: str | None = None
    """Why the case asks for more than was promised. It then breaks no promise."""
    promise: str | None = None
    """The id of the published promise that the case rests on."""
    known_because: str | None = None
    loosely_known: bool = False
    """The baseline's entry is incomplete for this kit, so it may hide another failure."""
    fails_otherwise: str | None = None
    """Both failures, if the baseline lists the case with another one. That always decides."""
    regression: str | None = None
    """Why this failure, or this case's not applying, is worse than the baseline. That decides."""
    gets_further: str | None = None
    """Both failures, if a known one now fails at a later check. Its entry is then stale."""
    never_run: bool = False
    """The baseline never ran the case, so it is judged as if there were none."""
    new_to_baseline: bool = False
    """The baseline is older than the case, so a failure decides nothing."""
    story: list[str] = []
    """Launches, stage outcomes and wakes in their order: what two hosts must agree on."""
    trace_digest: str | None = None

    @property
    def is_worse(self) -> bool:
        """Than the baseline."""
        return bool(self.regression or self.fails_otherwise)

    def grounds(self, level: str, *, strict: bool) -> list[Ground]:
        """Why it makes the run fail, under a clause of this level. Empty if it does not."""
        found: list[Ground] = ["regression"] if self.is_worse else []
        if self.status != "failed" or self.new_to_baseline:
            return found
        if not (self.guess or self.opinion):
            found += ["promise"] if level == "must" else []
            found += ["unsafe"] if self.harm in catalogue.UNSAFE else []
        return found or (["strict"] if strict else [])

    def decides(self, level: str, *, strict: bool) -> bool:
        return bool(self.grounds(level, strict=strict))


class Bug(BaseModel):
    """Failed cases that seem to have one cause, or to which the baseline gives one reason."""

    id: str
    """For `run --bug`."""
    title: str
    harm: catalogue.Harm
    standing: Standing
    grounds: list[Ground]
    cases: list[str]
    """Their ids. The first is the one that `title` and `harm` are of."""


class Waiver(BaseModel):
    """A case or a clause of the kit that the project has declared not to hold."""

    case: str | None = None
    clause: str | None = None
    reason: str
    replaced_by: str | None = None
    harm: catalogue.Harm | None = None
    """The one unsafe harm that it accepts."""
    cases: list[str]
    """The ids that it matches."""

    def covers(self, case_id: str) -> bool:
        """A waived clause also covers the kit's invariants that count against it."""
        is_of_clause = clause_of(case_id) == self.clause and not is_projects(case_id)
        return is_of_clause or case_id in self.cases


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
    bugs: list[Bug] = []
    """The worst first. Worked out from the cases whenever the report is written."""
    new_failures: list[str] = []
    """The ids of the cases that break the gate."""
    stale_baseline: dict[str, str] = {}
    baseline_changes: dict[str, Change] = {}
    """By case, after `--write-baseline`."""
    project_clauses: list[catalogue.Clause] = []
    """Those that the project adds, so that the report can be read without its folder."""
    waivers: list[Waiver] = []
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

    def needless_waivers(self) -> list[str]:
        """A sentence for each waiver of what passes."""
        results = {case.id: case for case in self.cases()} if self.waivers else {}
        failing = {it.id for it in results.values() if it.waived or it.failure}
        found = []
        for waiver in self.waivers:
            # An invariant that holds in a case has no result of its own.
            seen = {it: results.get(it) or results.get(case_behind(it)) for it in waiver.cases}
            passed = [
                name
                for name, it in seen.items()
                if it and name not in failing and (it.waived or it.status in _JUDGED)
            ]
            if waiver.case:
                found += [f"{it} passes; delete or narrow its waiver." for it in passed]
            elif passed and all(seen.values()) and not any(map(waiver.covers, failing)):
                found.append(f"every case of {waiver.clause} passes; delete its waiver.")
        return found

    def exit_code(self) -> ExitCode:
        statuses = {case.status for case in self.cases()}
        if errors := [case for case in self.cases() if case.status == "error"]:
            return ExitCode.BAD_INPUT if all(it.project_broke for it in errors) else ExitCode.BROKEN
        if self.deciding_failures() or self.stale_baseline or self.needless_waivers():
            return ExitCode.DOES_NOT_CONFORM
        has_judged_nothing = statuses <= {"not-applicable"} and not self.unaffected
        return ExitCode.BAD_INPUT if has_judged_nothing else ExitCode.CONFORMS
