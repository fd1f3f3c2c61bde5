"""0.3.1's baseline, against builds of 0.3.1 that fail in the same ways and in others."""

import ast
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from checkout import baseline_of, release
from support import call, edit
from talon_conformance._report.text import explain
from talon_conformance._run import runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection, case_behind
from talon_conformance.targets.resolve import resolve

pytestmark = pytest.mark.releases
NO_TOKEN = "checks.unreadable/no_token"
PROSE = re.compile(r"[^$\\]*[a-z]+ [a-z]+ [a-z]+[^$\\]*")  # and no shell script
BASELINE = Baseline.read(baseline_of("0.3.1"))


@pytest.fixture
def package(tmp_path):
    """A copy of 0.3.1's package, which `judge` puts before the installed one."""
    where = "import importlib.util as u; print(u.find_spec('kestrel_feature_talon').origin)"
    source = Path(call(resolve(release("0.3.1")).installation.python, "-c", where).strip()).parent
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / source.name, ignore=ignored)


def judge(package, cases, seed=0):
    target = resolve(release("0.3.1"))
    target.installation = replace(target.installation, paths=(package.parent,))
    options = RunOptions(target=target, selection=Selection(cases=cases), seed=seed)
    report = runner.run(options, cases, workers=2)
    BASELINE.apply(report, runner.all_cases())
    return report


def reword(source):
    """Changes each sentence that is raised, logged given as a tool's result, or formatted."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        says = isinstance(node, ast.Call) and re.match(r"ToolResult|logger", ast.unparse(node.func))
        is_prose = isinstance(node, ast.JoinedStr) and PROSE.fullmatch(ast.unparse(node))
        for text in ast.walk(node) if says or is_prose or isinstance(node, ast.Raise) else ():
            if isinstance(text, ast.Constant) and isinstance(text.value, str):
                text.value = re.sub(r"(?<=[a-z]) (?=[a-zA-Z(])", ", um, ", text.value)
    return ast.unparse(tree)


def test_reworded_build_on_another_seed_passes_the_gate(package):
    for path in package.rglob("*.py"):
        path.write_text(reword(path.read_text()))
    report = judge(package, sorted(set(map(case_behind, BASELINE.reasons))), seed=7)
    assert [explain(case) for case in report.cases() if case.status == "failed"] == []
    known = {case.id for case in report.cases() if case.status == "known-failure"}
    assert known == set(BASELINE.reasons)
    assert ", um, " in next(case for case in report.cases() if case.id == NO_TOKEN).message


@pytest.mark.parametrize(
    ("old", "new", "now"),
    [
        (r'_fail\("pr_head_unresolved"', "_fail(None, ci_green=True", "saw completed"),
        (
            r"(async def initialize\(self\).*:\n)",
            r"\1        raise OSError('No.')\n",
            "raised boot",
        ),
    ],
    ids=["green-without-a-token", "cannot-boot"],
)
def test_build_that_fails_otherwise_breaks_the_gate(package, old, new, now):
    changed, count = re.subn(old, new, (package / "feature.py").read_text())
    assert count
    (package / "feature.py").write_text(changed)
    report = judge(package, [NO_TOKEN])
    said = explain(*report.cases())
    assert report.exit_code() == 1
    assert "records `saw failed pr_head_unresolved`" in said
    assert f"now it is `{now}" in said


def test_retry_that_takes_known_failures_to_a_later_check_is_progress(package):
    read = "self._github_pr_head(repo_resolved, target_pr)"
    edit(
        package / "feature.py",
        f"head = {read}",
        f"head = {read} or await asyncio.sleep(5) or {read}",
    )
    cases = [it for it in BASELINE.reasons if "delay_is_honoured[pull-" in it]
    report = judge(package, cases)
    assert (report.exit_code(), report.deciding_failures()) == (1, [])
    assert [why.partition(":")[0] for why in report.stale_baseline.values()] == [
        "now fails at a later check"
    ] * 6
