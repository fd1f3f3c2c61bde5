"""A small kit on which to try the gate."""

import os
import shutil
import tomllib

from checkout import ROOT
from support import edit
from talon_conformance._invariants.checker import RULES

CASE = "dispatch.pause/added"
HEAD = "from talon_conformance.suite.staging import clause\n"
ADDED = """
@clause("dispatch.pause")
def test_added(talon):
    result = talon.tool("talon_pause")
    assert result.data["first"] == "completed"
    assert result.data["second"] == "completed", "the second part is not green"
"""
LATER = '\n@clause("dispatch.pause")\ndef test_later(talon):\n    assert not talon.agent.running\n'
KNOWN = "failed: no CI for job 4f2a (checks_timeout)"


def answering(first="completed", second=KNOWN, third="completed"):
    data = {"first": first, "second": second, "third": third}
    return f"return ToolResult.ok('Paused.', data={data})"


class Kit:
    """A copy of the kit with a suite of one case, which fails on its copy of the reference."""

    def __init__(self, cli, place):
        self._cli, self.baseline = cli, place / "known.toml"
        for name in ("conformance", "reference"):
            # With the byte code, or every run would compile the whole kit.
            ignored = shutil.ignore_patterns("test_*.py*")
            shutil.copytree(ROOT / name, place / name, ignore=ignored)
        shutil.copytree(ROOT / "fixtures", place / "fixtures")
        self._editions = place / "fixtures" / "cases"
        self.cases = place / "conformance/talon_conformance/suite/dispatch/test_added.py"
        self.cases.write_text(HEAD + ADDED)
        self.reference = place / "reference" / "talon_reference"
        self._pausing = "await self.talon.pause_dispatch()"
        self.pausing_does(answering())
        own = {"PYTHONPATH": str(place / "conformance"), "PYTHONDONTWRITEBYTECODE": "1"}
        self._environment = os.environ | own

    def pausing_does(self, code):
        edit(self.reference / "tools" / "jobs.py", self._pausing, code)
        self._pausing = code

    def release(self, *case_ids):
        """Ends the current edition with these cases, so that any others are of a later one."""
        number = len(list(self._editions.iterdir())) + 1
        (self._editions / f"{number}-test.txt").write_text("\n".join([*case_ids, *RULES.values()]))

    def run(self, *words, exits=0):
        return self._cli("run", *words, exits=exits, env=self._environment)

    def gate(self, *words, exits=0):
        return self.run("--baseline", self.baseline, *words, exits=exits)

    def record(self, *words):
        self.run("--write-baseline", self.baseline, *words)
        return self.stored()

    def stored(self):
        return tomllib.loads(self.baseline.read_text())
