"""The pytest plug-in that makes the suite a suite: targets, worlds, clause ids and verdicts."""

import hashlib
import random
import shlex
from collections.abc import Callable, Generator
from typing import Any

import pytest

from talon_conformance import _files, catalogue
from talon_conformance._diff import observing
from talon_conformance._extending import folder
from talon_conformance._invariants import checker
from talon_conformance._report.model import CaseResult
from talon_conformance._report.text import explain
from talon_conformance._run import (
    blame,
    given,
    marks,
    project_results,
    story,
    targets_side,
    verdict,
)
from talon_conformance._run.options import RunOptions
from talon_conformance._run.stash import CASE_ID, COMPARISON, OPTIONS, WORLD
from talon_conformance._run.workers import die_with_parent
from talon_conformance._selection import Selection, is_projects
from talon_conformance.errors import BadInput, ProjectFault, TargetLacks
from talon_conformance.targets.resolve import resolve
from talon_simulator.errors import MachineUnfit, NotApplicable, SimulatorError, TargetUnusable
from talon_simulator.simulator import DEFAULT_WATCHDOG_S

__all__: list[str] = []


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("talon-conformance")
    group.addoption("--target", default="reference", help="the Talon feature to judge")
    group.addoption("--host", default="simulated", choices=["simulated", "sovereign"])
    group.addoption("--seed", type=int, default=0)
    group.addoption("--contract", default=catalogue.LATEST_CONTRACT, choices=catalogue.CONTRACTS)
    for name in ("profile", "clause", "case"):
        group.addoption(f"--{name}", action="append", default=[], help=f"select a {name}")


def pytest_configure(config: pytest.Config) -> None:
    for line in marks.HELP:
        config.addinivalue_line("markers", line)
    if sent := getattr(config, "workerinput", {}).get("talon"):
        config.stash[OPTIONS] = RunOptions.model_validate_json(sent)
        die_with_parent()
        folder.load(config.stash[OPTIONS].project)
    elif OPTIONS not in config.stash and not config.option.collectonly:
        config.stash[OPTIONS] = _options_from(config.option)


def _selection_from(option: Any) -> Selection:
    return _usable(lambda: Selection.of(option.profile, option.clause, option.case))


def _usable(select: Callable[[], Selection]) -> Selection:
    try:
        return select()
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None


def _options_from(option: Any) -> RunOptions:
    selection = _selection_from(option)
    try:
        target = resolve(option.target, option.host)
    except (BadInput, SimulatorError) as error:
        raise pytest.UsageError(str(error)) from None
    chosen = {name: getattr(option, name) for name in ("host", "seed", "contract")}
    remote = bool(getattr(option, "tx", None)) and not getattr(option, "numprocesses", None)
    return RunOptions(target=target, selection=selection, remote=remote, **chosen)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["talon"] = node.config.stash[OPTIONS].model_dump_json()


def pytest_itemcollected(item: pytest.Item) -> None:
    if marker := item.get_closest_marker("clause"):
        name = item.name.removeprefix("test_")
        if folder.holds(item.path):
            classes = [it.name for it in item.listchain() if isinstance(it, pytest.Class)]
            name = ".".join([catalogue.PROJECT, *classes, name])
        item.stash[CASE_ID] = f"{marker.args[0]}/{name}"


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, Any, Any]:
    made = yield
    for item in made if isinstance(made, list) else []:
        marker = item.get_closest_marker("clause")
        if marker is None and item.path.is_relative_to(_files.SUITE):
            raise collector.CollectError(f"{item.name} names no clause")
        try:
            if marker and not folder.holds(item.path):
                marks.Marks.of(item)  # which refuses a name that it does not know
        except BadInput as error:
            raise collector.CollectError(f"{item.name}: {error}") from None
    return made


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    options = config.stash.get(OPTIONS, None)
    selection = options.selection if options else _selection_from(config.option)
    cases = {item.stash[CASE_ID]: item for item in items if CASE_ID in item.stash}
    for item in items:
        if CASE_ID in item.stash and cases[item.stash[CASE_ID]] is not item:
            raise pytest.UsageError(f"two cases have the id {item.stash[CASE_ID]}")
    if selection.cases and not (options and options.only):
        selection = _usable(lambda: selection.resolved(cases))
    chosen = [case_id for case_id in cases if selection.has_case(case_id)]
    if options:
        chosen = options.share_of(chosen) if options.only is None else sorted(options.only)
        # This spreads the slow cases over the workers, and each seed tries another order.
        random.Random(options.seed).shuffle(chosen)
    kept = [cases.pop(case_id) for case_id in chosen]
    config.hook.pytest_deselected(items=list(cases.values()))
    items[:] = kept + [item for item in items if CASE_ID not in item.stash]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    item.config.stash[COMPARISON] = None
    if marker := item.get_closest_marker("clause"):
        clause, contract = catalogue.find(marker.args[0]), item.config.stash[OPTIONS].contract
        if not clause.is_in(contract):
            raise NotApplicable(
                f"in the contract from {clause.since}, and --contract is {contract}"
            )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if CASE_ID in item.stash and WORLD in item.stash:
        item.stash[WORLD].verify()


def pytest_assertrepr_compare(config: pytest.Config, op: str, left: object, right: object) -> None:
    config.stash[COMPARISON] = (op, left, right)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    error = call.excinfo.value if call.excinfo else None
    if CASE_ID not in item.stash or (error is None and call.when != "call"):
        return report
    if isinstance(error, pytest.skip.Exception):  # so that a baseline notices a new skip
        error = TargetLacks(f"it is skipped: {error.msg}")
    result = _result(item, error)
    try:
        violations = _violations(item, result) if result.status in ("passed", "failed") else []
    except ProjectFault as fault:  # in an invariant of its own
        project_results.blame_the_project(result, str(fault))
        violations, report.outcome, report.longrepr = [], "failed", result.message
    options, world = item.config.stash[OPTIONS], item.stash.get(WORLD, None)
    if (
        world
        and options.kept_worlds
        and (result.failure or violations or options.keeps_passed_worlds)
    ):
        kept = targets_side.keep(world, result.id, options.kept_worlds)
        for each in (result, *violations):
            each.kept_world = str(kept)
    for each in (result, *violations):
        project_results.waive(each, options.waivers)
    # Plain attributes of a report reach the controller from an xdist worker.
    report.__dict__["talon"] = result.model_dump()
    report.__dict__["talon_violations"] = [it.model_dump() for it in violations]
    if options.records and world and result.status in ("passed", "failed"):
        recording = observing.record(world, result.status, str(options.target.code or ""))
        report.__dict__["talon_recording"] = recording.model_dump_json()
    if isinstance(error, TargetUnusable):
        report.__dict__["talon_unusable"] = str(error)
    if isinstance(error, MachineUnfit):
        report.__dict__["talon_unfit"] = str(error)
    if result.status == "not-applicable":
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, str(error))
    elif error and not is_projects(result.id) and blame.party_of(error, None) == "undecided":
        # The runner decides. Under plain pytest the traceback stands, which blames nobody.
        report.__dict__["talon_undecided"] = result.status == "failed"
    elif result.status == "failed":
        report.longrepr = explain(result)
    elif violations:
        report.outcome, report.longrepr = "failed", "\n\n".join(map(explain, violations))
    return report


def _result(item: pytest.Item, error: BaseException | None) -> CaseResult:
    declared, world = marks.Marks.of(item), item.stash.get(WORLD, None)
    trace = world.trace if world else None
    result = CaseResult(
        id=item.stash[CASE_ID],
        status="passed",
        promise=declared.promise,
        guess=declared.guess,
        opinion=declared.opinion,
    )
    if world:
        result.story = story.tell(world.trace)
        lines = "\n".join(world.trace.normalised()).encode(errors="backslashreplace")
        result.trace_digest = hashlib.sha256(lines).hexdigest()[:16]
    if error:
        result.status, result.message = verdict.status_of(error, trace), str(error)
        result.target_lacks = isinstance(error, TargetLacks)
        result.harm = declared.harm if result.target_lacks else None
    if error and result.status != "not-applicable":
        comparison = item.config.stash[COMPARISON]
        now = world.clock.seconds if world else 0
        result.failure = failure = verdict.describe(error, comparison, trace, now)
        failure.rerun = _rerun_command(item.config.stash[OPTIONS], result.id)
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        failure.given = given.values(parameters, error, failure.expected + failure.observed)
        result.stages, result.message = declared.stages, verdict.message_of(failure)
        result.harm = verdict.harm_of(declared.harm, failure)
        if world:
            targets_side.add_to(failure, world)
    if fault := project_results.fault_behind(error, result.id, trace):
        project_results.blame_the_project(result, fault)
    return result


def _violations(item: pytest.Item, case: CaseResult) -> list[CaseResult]:
    """A result of its own for each invariant that the case's trace breaks."""
    if (world := item.stash.get(WORLD, None)) is None:
        return []
    options, results = item.config.stash[OPTIONS], []
    declared = marks.Marks.of(item)
    for violation in checker.first_violations(world, declared.breaks):
        clause = catalogue.find(violation.clause)
        if not (options.selection.heeds_invariant(clause.id) and clause.is_in(options.contract)):
            continue
        violated = f"{clause.id}/{violation.invariant}"
        case_id, harm = f"{violated}[{case.id}]", verdict.harm_of_violation(violated)
        failure = verdict.describe_violation(violation, world.trace)
        failure.rerun = _rerun_command(options, case_id)
        targets_side.add_to(failure, world)
        result = CaseResult(id=case_id, status="failed", failure=failure, harm=harm)
        result.message, result.stages = verdict.message_of(failure), declared.stages
        verdict.limit_to_its_case(result, case)
        results.append(result)
    return results


def _rerun_command(options: RunOptions, case_id: str) -> str:
    flags = {"--target": options.target.spec, "--host": options.host, "--seed": str(options.seed)}
    if options.target.sovereign:
        flags["--sovereign"] = options.target.sovereign
    if options.contract != catalogue.LATEST_CONTRACT:
        flags["--contract"] = options.contract
    if options.baseline:
        flags["--baseline"] = str(options.baseline)
    if options.watchdog_s != DEFAULT_WATCHDOG_S:
        flags["--watchdog"] = f"{options.watchdog_s:g}"
    words = [word for pair in flags.items() for word in pair] + ["--strict"] * options.strict
    return shlex.join(["talon-conformance", "run", *words, "--case", case_id])
