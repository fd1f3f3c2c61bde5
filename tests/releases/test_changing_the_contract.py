"""Each change of "Changing the contract" is red on 0.3.1, and green once the feature has it."""

import re

import pytest

from bench import sdists
from checkout import ROOT
from support import cases_in, edit

pytestmark = pytest.mark.releases
PAGE = (ROOT / "docs/using/changing-the-contract.md").read_text()
TOOL = """\
    @tool(name="talon_latest_release", description="Its tag.", category=ToolCategory.UTILITY)
    async def talon_latest_release(self, repo: str) -> ToolResult:
        url = f"https://api.github.com/repos/{repo}/releases/latest"
        with await asyncio.to_thread(urllib.request.urlopen, url) as answer:
            return ToolResult.ok("Found it.", data={"tag": json.load(answer)["tag_name"]})

"""
RED = '                return verdict("checks_failed")\n    for item'
NEW_REASON = """\
                if conclusion == "cancelled":
                    return verdict("checks_cancelled")
"""
CHANGES = [
    (
        "runtime.py",
        "    if execution.skip_clarification:\n        argv",
        '    argv += ["--effort", "high"]\n',
    ),
    ("feature.py", RED, NEW_REASON),
    ("feature.py", "    async def _talon_job_log_impl(", TOOL),
]
CHOSEN = ("--profile", "project", "--case", "checks.failed/bad_conclusion_fails[*l*]")


def test_examples_fail_first_and_then_pass_the_gate(cli, tmp_path):
    for path in sdists.unpack("0.3.1", tmp_path).iterdir():
        path.rename(tmp_path / path.name)
    cli("init", "--clause", "history.empty")
    for name, text in re.findall(r"```\w+\n# (conformance/\S+)\n(.*?)```", PAGE, re.DOTALL):
        with (tmp_path / name).open("a") as file:
            file.write(text)

    assert "Needless waiver" in cli("run", *CHOSEN, "--json", "r.json", exits=1)
    failed = {
        it for it, case in cases_in(tmp_path / "r.json").items() if case["status"] != "passed"
    }
    assert {it.partition("/")[0] for it in failed} == {
        "claim.effort",
        "checks.cancelled",
        "release.latest",
    }

    for name, anchor, added in CHANGES:
        edit(tmp_path / "kestrel_feature_talon" / name, anchor, added + anchor)
    assert "amended: the project waives 1 case, and adds 3 clauses" in cli("run", *CHOSEN)
