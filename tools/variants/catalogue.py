"""Each variant: its edits to the reference, and the clauses that exercise its difference."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mutants.judge import PACKAGE
from variants import reworded

PARTS = Path(__file__).with_name("parts")
_IMPORT = "from talon_reference.parts import {} as part\n"


@dataclass(frozen=True)
class Variant:
    part: str
    """The module in `parts` that its edits call `part`."""
    edits: dict[str, dict[str, str]]
    exercised_by: tuple[str, ...]
    """How the ids of those cases begin."""
    finish: Callable[[str], str] = str

    def sources(self):
        found = {str(it.relative_to(PACKAGE)): it.read_text() for it in PACKAGE.rglob("*.py")}
        found |= {f"parts/{path.name}": path.read_text() for path in PARTS.glob("*.py")}
        for name, edits in self.edits.items():
            for old, new in edits.items():
                assert old in found[name], f"{name} no longer holds {old}"
                found[name] = found[name].replace(old, new)
            if any("part." in new for new in edits.values()):
                found[name] += _IMPORT.format(self.part)
        return {name: self.finish(source) for name, source in found.items()}


def _merged(*edits):
    merged = {}
    for each in edits:
        for name, changes in each.items():
            merged.setdefault(name, {}).update(changes)
    return merged


def _before(name, line, added):
    indent = line[: len(line) - len(line.lstrip())]
    return {name: {line: f"{indent}{added}\n{line}"}}


def _client(part):
    return {
        "github/client.py": {
            "import httpx": f"from talon_reference.parts import {part} as httpx",
            "verify=_tls(),": "",
        }
    }


AT_BOOT = {"feature.py": {'stop a boot."""': 'stop a boot."""\n        await part.at_boot(self)'}}
AT_SHUTDOWN = _before(
    "feature.py", "        await self.talon.jobs.tasks.cancel_all()", "await part.at_shutdown(self)"
)
BEFORE_TOOL = _before(
    "tools/declare.py",
    "                _refuse_unusable_text(named)",
    "await part.before_tool(positional[0])",
)
SLEEPS = {
    name: {"asyncio.sleep(": "part.sleep("}
    for name in ("jobs/stop.py", "checks/gate.py", "pipeline/stages.py")
}
WALKS = {
    name: {"asyncio.to_thread(newest_mtime": "part.to_thread(newest_mtime"}
    for name in ("jobs/wedged.py", "jobs/progress.py")
}
PAUSE_IN_SQLITE = {
    "jobs/pause.py": {
        "dispatch.paused": "switches.db",
        "os.path.lexists(self._marker)": "part.is_paused(self._marker)",
        """files.write_atomically(self._marker, b'{"paused":true,"version":1}')""": (
            "part.set_paused(self._marker, True)"
        ),
        "self._marker.unlink(missing_ok=True)": "part.set_paused(self._marker, False)",
    }
}
A_FOLDER_FOR_EACH_JOB = {
    "jobs/launch.py": {
        "        paths = {\n": "        files.make_private_directory(directory / job_id)\n"
        "        paths = {\n",
        '{job_id}.{nonce}.{kind}"': '{job_id}/{nonce}.{kind}"',
        "-> Job:\n            return self._registry.store(": "-> Job:\n"
        "            files.sync_directory(directory / job_id)\n"
        "            return self._registry.store(",
    },
    "jobs/registry.py": {
        "{os.path.basename(job.identity_path": '{job.id + "/" + os.path.basename(job.identity_path',
        'os.listdir(self.directory) if name.endswith(".identity")]': (
            'glob.glob("*/*.identity", root_dir=self.directory)]'
        ),
        'identity.partition(".")': 'identity.partition("/")',
        "import os\n": "import glob\nimport os\n",
    },
}
BLOCKING_RUNS = {
    name: {"programs.run(": "part.run("}
    for name in ("git/run.py", "tools/verify.py", "tools/health.py")
}
TRUSTING = {"parts/over_aiohttp.py": {"ENVIRONMENT = False": "ENVIRONMENT = True"}}
PYTHON_WRAPPER = {
    "jobs/wrapper.py": {
        "import subprocess\n": "import subprocess\nimport sys\n",
        '"/bin/sh", "-c", _WRAPPER,': 'sys.executable, "-IS", '
        'Path(__file__).parents[1] / "parts" / "polling_wrapper.py",',
    }
}
FORKED_WRAPPER = {"jobs/wrapper.py": {"return subprocess.Popen(": "return part.Popen("}}


def _signals(way):
    return {"jobs/identity.py": {"os.killpg(job.pgid, number)": f"part.{way}(job.pgid, number)"}}


TOOLS = ("cancel.whole-group", "dispatch.pause", "job.status")
TIMERS = ("cancel.escalation", "cancel.no-stale-signal", "checks.failed", "progress.last-activity")
SIGNALS = ("cancel.whole-group", "cancel.escalation", "cancel.no-", "cancel.unrecorded")
GITHUB = ("checks.failed", "ci.renamed", "tools.github-write")
LAUNCHES = ("job.status", "cancel.whole-group", "cancel.escalation", "supervision.adopts")
PROGRAMS = ("package.health", "progress.git-semantics", "preserved.refuses", "tools.verify")

VARIANTS = {
    "aiosqlite": Variant(
        "in_sqlite", _merged(AT_BOOT, AT_SHUTDOWN, BEFORE_TOOL, PAUSE_IN_SQLITE), TOOLS
    ),
    "anyio": Variant(
        "on_anyio", _merged(BEFORE_TOOL, SLEEPS, WALKS, A_FOLDER_FOR_EACH_JOB), TIMERS
    ),
    "threads": Variant("on_threads", _merged(AT_BOOT, BEFORE_TOOL, SLEEPS, WALKS), TIMERS),
    "second-loop": Variant("on_second_loop", _merged(BEFORE_TOOL, SLEEPS, WALKS), TIMERS),
    "process-pool": Variant(
        "in_process_pool", _merged(AT_BOOT, BEFORE_TOOL, WALKS), ("progress.last-activity", *TOOLS)
    ),
    "daemons": Variant("with_daemons", _merged(AT_BOOT, AT_SHUTDOWN, BEFORE_TOOL), TOOLS),
    "on-import": Variant("on_import", BEFORE_TOOL, TOOLS),
    "blocking-programs": Variant("blocking_programs", BLOCKING_RUNS, PROGRAMS),
    "python-wrapper": Variant("", PYTHON_WRAPPER, LAUNCHES),
    "forked-wrapper": Variant("forking", FORKED_WRAPPER, LAUNCHES),
    "shell-kill": Variant("signalling", _signals("through_the_shell"), SIGNALS),
    "pidfd": Variant("signalling", _signals("one_by_one"), SIGNALS),
    "aiohttp": Variant("", _client("over_aiohttp"), GITHUB),
    "aiohttp-trust-env": Variant("", _client("over_aiohttp") | TRUSTING, GITHUB),
    "requests": Variant("", _client("over_requests"), GITHUB),
    "reworded": Variant(
        "", _client("over_urllib") | reworded.EDITS, ("cancel.escalation", *GITHUB), reworded.reword
    ),
}
