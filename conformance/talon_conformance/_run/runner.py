"""Runs the suite through pytest and gathers a report."""

import contextlib
import functools
import io
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from talon_conformance import __version__, catalogue
from talon_conformance._extending import folder
from talon_conformance._invariants.checker import RULES
from talon_conformance._report.model import CaseResult, ClauseResult, Report, Waiver
from talon_conformance._run import case_index, verdict
from talon_conformance._run.marks import Marks
from talon_conformance._run.options import RunOptions
from talon_conformance._run.stash import CASE_ID, OPTIONS, SIMULATOR
from talon_conformance._selection import Selection, clause_of, digest_of, is_projects
from talon_conformance.errors import ProjectFault
from talon_conformance.targets._uv import without_traceback
from talon_conformance.targets.resolve import REFERENCE, resolve
from talon_simulator._machine import scratch_directory
from talon_simulator.errors import MachineUnfit, SimulatorError, TargetUnusable
from talon_simulator.simulator import Simulator

OnResult = Callable[[CaseResult], None]
_SUITE, _PLUGIN = "talon_conformance.suite", "talon_conformance.plugin"
_OWN_CASES = "talon_conformance._own_cases"
# Each costs time at start-up or in every case; the last one collects garbage five times at the end.
_UNUSED_PLUGINS = (
    *("cacheprovider", "tmpdir", "legacypath", "doctest", "junitxml", "pastebin", "setuponly"),
    *("setupplan", "stepwise", "subtests", "unittest", "unraisableexception"),
)


class _Session:
    """A pytest plug-in that hands the options in, and the results out."""

    def __init__(
        self, options: RunOptions | None, on_result: OnResult = lambda result: None
    ) -> None:
        self.collected: dict[str, Marks] = {}
        self.modules: case_index.Index = {}
        self.results: dict[str, CaseResult] = {}
        self.violations: dict[str, list[CaseResult]] = {}
        """By the case in which they were found."""
        self.recorded: dict[str, str] = {}
        self.undecided: set[str] = set()
        self.stopped_by: SimulatorError | None = None
        self.interrupted = False
        self.uncollected: list[str] = []
        self.stops_at: Callable[[CaseResult], bool] = lambda result: False
        self.stopped_early = False
        self.simulator: Simulator | None = None
        self._options = options
        self._on_result = on_result
        self._seconds: dict[str, float] = defaultdict(float)
        self._open: dict[str, CaseResult] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if self._options:
            config.stash[OPTIONS] = self._options
        if self.simulator:
            config.stash[SIMULATOR] = self.simulator

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.config.option.collectonly:
            self.collected = {item.stash[CASE_ID]: Marks.of(item) for item in session.items}
            self.modules = {item.stash[CASE_ID]: _module_of(item) for item in session.items}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.splitlines()
            raised = [it[1:].strip() for it in lines if it.startswith("E ")]
            self.uncollected += [f"{report.nodeid}: {' '.join(raised)}"] if raised else lines

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.interrupted = excinfo.type is KeyboardInterrupt

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for key, kind in (("talon_unusable", TargetUnusable), ("talon_unfit", MachineUnfit)):
            if cause := getattr(report, key, None):
                self.stopped_by = kind(cause)
                pytest.exit(cause)
        self._seconds[report.nodeid] += report.duration
        if fields := getattr(report, "talon", None):
            self._open[report.nodeid] = CaseResult(**fields)
            found = getattr(report, "talon_violations", [])
            self.violations[fields["id"]] = [CaseResult(**it) for it in found]
            if recording := getattr(report, "talon_recording", None):
                self.recorded[fields["id"]] = recording
            if getattr(report, "talon_undecided", False):
                self.undecided.add(fields["id"])
        if report.when == "teardown" and (result := self._open.pop(report.nodeid, None)):
            result.seconds = round(self._seconds[report.nodeid], 3)
            self.results[result.id] = result
            for each in (result, *self.violations[result.id]):
                self._on_result(each)
                self.stopped_early |= self.stops_at(each)
            if self.stopped_early:
                pytest.exit("a case has failed", returncode=pytest.ExitCode.TESTS_FAILED)

    def run(self, *arguments: str, places: list[str] | None = None) -> None:
        # None of the user's own pytest settings or plug-ins may bear on a verdict.
        # The suite goes by its module name, which also holds on a worker of another machine.
        settings = [f"--config-file={os.devnull}", "--noconftest", "--capture=no", "--tb=line"]
        names = [_PLUGIN, f"{_SUITE}.conftest", "xdist.plugin"]
        unused = set(_UNUSED_PLUGINS)
        if folder.loaded():
            names.append(_OWN_CASES)
            settings.append(f"--rootdir={Path.cwd()}")
            unused.remove("tmpdir")
        names += [f"no:{it}" for it in sorted(unused)]
        plugins = [word for name in names for word in ("-p", name)]
        output, modules = io.StringIO(), places or _modules_of(self._options)
        with _own_pytest_environment(), contextlib.redirect_stdout(output):
            code = pytest.main(
                ["--pyargs", *modules, *settings, *plugins, *arguments], plugins=[self]
            )
        if self.stopped_by:
            raise self.stopped_by
        if self.interrupted:
            raise KeyboardInterrupt
        if places and code == pytest.ExitCode.USAGE_ERROR:
            self.uncollected.append(f"{places[0]}: pytest refused its cases")
        if places and self.uncollected:
            raise ProjectFault("\n".join(self.uncollected))
        if places and code == pytest.ExitCode.NO_TESTS_COLLECTED:
            return
        if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            said = without_traceback(output.getvalue().replace("INTERNALERROR> ", ""))
            raise SimulatorError(f"pytest ended with code {int(code)}:\n{said}")


@contextlib.contextmanager
def _own_pytest_environment() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        yield


def all_cases() -> list[str]:
    """The id of every case in the suite."""
    return list(modules_by_case())


def waivers() -> list[Waiver]:
    """Those of the project, each with the cases that it matches."""
    own = folder.loaded()
    return own.waivers(all_cases(), RULES.values()) if own else []


def marks_of_all_cases() -> dict[str, Marks]:
    return _collect().collected


def _collect() -> _Session:
    session = _Session(None)
    session.run("--collect-only", "-qq")
    return session


@functools.cache
def modules_by_case() -> case_index.Index:
    index = case_index.remembered(lambda: _collect().modules)
    if own := folder.loaded():
        own.conftests()  # outside pytest, which would call their errors its own
        index |= case_index.remembered(lambda: _collect_in(own.path), own.path, own.stamp)
    return index


def _collect_in(project: Path) -> case_index.Index:
    session = _Session(None)
    session.run("--collect-only", "-qq", places=[str(project)])
    return session.modules


def _module_of(item: pytest.Item) -> str:
    if folder.holds(item.path):
        return str(item.path)
    return f"{item.path.parent.name}.{item.path.stem}"


def _modules_of(options: RunOptions | None) -> list[str]:
    if not (options and options.only):
        return [_SUITE]
    index = modules_by_case()
    return sorted(
        {index[it] if is_projects(it) else f"{_SUITE}.{index[it]}" for it in options.only}
    )


def run(
    options: RunOptions,
    selected: list[str],
    *,
    workers: int | list[str] = 1,
    strict: bool = False,
    on_result: OnResult = lambda result: None,
    recorded: dict[str, str] | None = None,
    stops_at: Callable[[CaseResult], bool] = lambda result: False,
    simulator: Simulator | None = None,
) -> Report:
    """Run one shard of the `selected` cases. `workers` is a number, or xdist's `--tx` specs.

    `recorded` gets each case's recording as JSON, before `on_result` hears of the case. Cases
    that run in this process use `simulator`, and close it.
    """
    cases = options.share_of(selected)
    with scratch_directory() as scratch:
        if isinstance(workers, list):
            place: dict[str, object] = {"remote": True}
            xdist_flags = ["--dist=worksteal", *(f"--tx={spec}" for spec in workers)]
        else:
            place, count = {"scratch": scratch}, min(workers, len(cases))
            xdist_flags = ["--dist=worksteal", f"-n{count}"] if count > 1 else []
        chosen = {"strict": strict, "records": recorded is not None, "only": cases}
        session = _Session(options.model_copy(update=place | chosen), on_result)
        session.stops_at, session.simulator = stops_at, simulator
        session.recorded = {} if recorded is None else recorded
        if cases:
            session.run(*xdist_flags)
        if undecided := [session.results[it] for it in session.undecided & session.results.keys()]:
            _try_on_the_reference(undecided, options.seed, scratch)
    options.target.check_unchanged()
    not_run = len(cases) - len(session.results) if session.stopped_early else 0
    if not_run:  # the report must not pass for that of the whole selection
        cases = selected = sorted(session.results)
        options = options.model_copy(update={"selection": Selection(cases=cases), "shard": (1, 1)})
    by_clause: dict[str, list[CaseResult]] = defaultdict(list)
    for case_id in cases:
        lost = CaseResult(id=case_id, status="error", message="its worker ended without a result")
        by_clause[clause_of(case_id)].append(session.results.get(case_id, lost))
    for case_id in cases:
        for violation in session.violations.get(case_id, []):
            by_clause[clause_of(violation.id)].append(violation)
    return Report(
        kit=__version__,
        target=options.target.identity,
        host=options.host,
        seed=options.seed,
        contract=options.contract,
        strict=strict,
        selection=options.selection,
        shard=options.shard,
        not_run=not_run,
        cases_digest=digest_of(selected),
        project_clauses=[
            it for it in catalogue.CLAUSES.values() if it.profile == catalogue.PROJECT
        ],
        waivers=options.waivers,
        clauses=[
            ClauseResult(
                id=it.id,
                profile=it.profile,
                level=it.level,
                cases=sorted(by_clause[it.id], key=lambda case: case.id),
            )
            for it in catalogue.CLAUSES.values()
            if options.selection.has_clause(it) or it.id in by_clause
        ],
    )


def _try_on_the_reference(undecided: list[CaseResult], seed: int, scratch: Path) -> None:
    """Where only the target differs and the case passes, its failure was the target's."""
    selection = Selection(cases=[result.id for result in undecided])
    # On the simulated host, for which the reference needs no installing.
    options = RunOptions(target=resolve(REFERENCE), seed=seed, selection=selection, scratch=scratch)
    control = _Session(options.model_copy(update={"only": selection.cases}))
    control.run()
    passed = {result.id for result in control.results.values() if result.status == "passed"}
    for result in undecided:
        if result.id not in passed:
            verdict.blame_the_kit(result)
