"""One pass of `run` over a target that is ready: choose the cases, run them, and report."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from talon_conformance._changes.reach import Reach, Snapshot
from talon_conformance._changes.statements import CannotTell
from talon_conformance._diff import recorder
from talon_conformance._report import coverage_files, text
from talon_conformance._report.model import Report
from talon_conformance._report.outputs import Outputs
from talon_conformance._run import last_failed, runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.baseline_file import locked
from talon_conformance._run.options import RunOptions
from talon_conformance._run.standby import Standby
from talon_conformance._selection import Selection, case_behind
from talon_conformance.cli import common, reporting
from talon_conformance.cli.progress import progress

_MOST_PASSED_WORLDS = 30


@dataclass(frozen=True)
class Judging:
    outputs: Outputs
    workers: int | list[str] | None
    """A number of workers, or xdist's specs."""
    write_baseline: Path | None
    accepts_regressions: bool
    read_baseline: Callable[[], Baseline]
    shows_everything: bool
    coverage_dir: Path | None
    exit_first: bool
    keep_world: bool
    only_changed: bool
    standby: Standby | None = None

    def judge(self, options: RunOptions) -> int:
        """Gives the exit code."""
        known = self.read_baseline()
        all_cases = runner.all_cases()
        selected = options.selection.among(all_cases)
        snapshot = _snapshot(options) if self.only_changed or self.coverage_dir else None
        affected = _affected(options, snapshot, selected, known) if self.only_changed else None
        recorded: dict[str, str] | None = {} if "recording" in self.outputs.paths else None
        is_whole = affected is None and options.shard == (1, 1)
        with self._measuring(is_wanted=self.only_changed and is_whole) as measured:
            options = options.model_copy(update={"coverage": measured})
            report = self._run(options, selected if affected is None else affected, known, recorded)
            is_of_one_version = snapshot is not None and snapshot == _snapshot(options)
            if is_whole and snapshot and measured and is_of_one_version and not report.not_run:
                Reach.of(snapshot, options, report).write(options)
            if affected is not None:
                _mark_partial(report, left_out=len(selected) - len(affected))
            if self.write_baseline:
                known = self._rewrite(self.write_baseline, report, all_cases)
            if options.baseline:
                known.apply(report, all_cases)
            last_failed.update(options.target.spec, report)
            self.outputs.write_report(report)
            if recorded is not None:
                recording = recorder.recording_of(options, recorded)
                self.outputs.write("recording", recording.model_dump_json())
            if measured and self.coverage_dir and options.target.code:
                coverage_files.write(measured, options.target.code, self.coverage_dir)
                coverage_files.show(common.console(), options.target.code, self.coverage_dir)
        reporting.show(report, self.outputs, everything=self.shows_everything)
        return report.exit_code()

    def _rewrite(self, path: Path, report: Report, all_cases: list[str]) -> Baseline:
        # Read again, since a person or another run may have saved it while the cases ran.
        with locked(path):
            known = self.read_baseline()
            report.baseline_changes = known.update(
                report, all_cases, accepts_regressions=self.accepts_regressions
            )
            known.write(path)
        return known

    def _run(
        self,
        options: RunOptions,
        cases: list[str],
        known: Baseline,
        recorded: dict[str, str] | None,
    ) -> Report:
        options.debugs = len(cases) == 1 and not isinstance(self.workers, list)
        options.keeps_passed_worlds = len(cases) <= _MOST_PASSED_WORLDS
        if self.keep_world:
            options.kept_worlds = Path(tempfile.mkdtemp(prefix="kept-worlds-"))
        is_watched, strict = options.echoes or options.debugs, options.strict
        workers = self.workers or common.default_workers(len(cases), options.host)
        workers = 1 if is_watched else workers
        is_here = workers == 1 and bool(cases)
        with progress(
            len(options.share_of(cases)),
            is_shown=not is_watched,
            decides=lambda it: not self.write_baseline and known.is_broken_by(it, strict=strict),
        ) as on_result:
            return runner.run(
                options,
                cases,
                workers=workers,
                strict=strict,
                on_result=on_result,
                recorded=recorded,
                stops_at=lambda it: self.exit_first and known.is_broken_by(it, strict=strict),
                simulator=self.standby.take(options) if self.standby and is_here else None,
            )

    @contextlib.contextmanager
    def _measuring(self, *, is_wanted: bool) -> Iterator[Path | None]:
        """Gives a place for what the hosts measure. On disk, as it grows with every case."""
        if not (is_wanted or self.coverage_dir):
            yield None
            return
        with tempfile.TemporaryDirectory(prefix=".measuring-", dir=self.coverage_dir) as measured:
            yield Path(measured).absolute()


def _snapshot(options: RunOptions) -> Snapshot | None:
    """None for a target with a file that Python cannot read."""
    try:
        return Snapshot.of(options)
    except CannotTell:
        return None


def _affected(
    options: RunOptions, now: Snapshot | None, selected: list[str], known: Baseline
) -> list[str] | None:
    """The cases that `--changed` runs, or None if it cannot tell."""
    console = common.console(stderr=True)
    try:
        reach = Reach.read(options)
        seeing = reach.cases_that_see(now or Snapshot.of(options)).intersection(selected)
    except CannotTell as why:
        text.say(console, f"All {text.counted(len(selected), 'case')} run, since {why}.")
        return None
    failed = last_failed.read(options.target.spec, options.host)
    failed |= {case_behind(it.id) for it in reach.failed if not known.knows_failure(it)}
    # An entry for a case that passed is stale, which fails the run.
    failed |= set(map(case_behind, set(known.lists()) - {it.id for it in reach.failed}))
    failed |= {case_behind(it) for waiver in options.waivers for it in waiver.cases}
    others = failed.intersection(selected) - seeing
    counts = f"{len(seeing)} reach the changed code, and {len(others)} more failed before"
    text.say(console, f"Of {text.counted(len(selected), 'case')}, {counts}.")
    return sorted(seeing | others)


def _mark_partial(report: Report, *, left_out: int) -> None:
    if left_out:
        report.unaffected = left_out
        report.clauses = [clause for clause in report.clauses if clause.cases]
        report.selection = Selection(cases=sorted({case_behind(it.id) for it in report.cases()}))
