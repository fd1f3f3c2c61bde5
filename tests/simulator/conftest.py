import textwrap

import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance.vocabulary import REPO

# Appended to the feature's class.
_RUNS_CODE = '''
    @talon_tool("code")
    async def run_code(self, code: str) -> ToolResult:
        """Run the body of an async function."""
        scope = {"feature": self}
        exec(compile(code, "<the test's code>", "exec"), scope)
        return ToolResult.ok("Done.", data={"value": await scope["body"]()})
'''
_IMPORTS = """from kestrel_sdk.tools.result import ToolResult
from talon_reference.tools.declare import talon_tool
"""
_MODULES = "asyncio, concurrent.futures, multiprocessing, os, queue, select, signal, socket"


@pytest.fixture(scope="session")
def installation_that_runs_code():
    source = (PACKAGE / "feature.py").read_text()
    with edited_copy({"feature.py": _IMPORTS + source + _RUNS_CODE}) as target:
        yield target.installation


@pytest.fixture
def world(talon_simulator, installation_that_runs_code):
    with talon_simulator.world(installation_that_runs_code) as world:
        world.git.provision(REPO)
        world.agent.boot()
        yield world
        world.verify()


@pytest.fixture
def run(world):
    """Runs code inside a tool of the feature, and gives what it returns."""

    def run(code, agent=world.agent):
        body = textwrap.indent(textwrap.dedent(code), "    ")
        source = f"import {_MODULES}, subprocess, sys, threading, time\nasync def body():\n{body}"
        result = agent.tool("run_code", code=source)
        assert result.status == "ok", result.error
        return result.data["value"]

    return run
