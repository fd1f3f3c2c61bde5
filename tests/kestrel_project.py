"""A Kestrel project around a world's agents, and the shell command in it."""

import json
import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import tomli_w

from checkout import ROOT

_ENTRY = tomllib.loads((ROOT / "reference/pyproject.toml").read_text())["project"]["scripts"]
_MODULE, _FUNCTION = _ENTRY["talon-reference"].split(":")
_PROGRAM = f"import sys, {_MODULE} as it; sys.exit(it.{_FUNCTION}())"
BUILT_IN_CLAIM = {
    "mode": "claim",
    "repository_id": "acme:kite.git",
    "boundary_id": "local",
    "target_id": "local",
    "preset_id": "claude",
    "issue": 7,
}


class Project:
    def __init__(self, world, *others):
        self.world, self.directory = world, world.root / "kestrel"
        self.directory.mkdir()
        self.agents = (world.agent, *others)
        self.write_roster()
        (self.directory / ".env").write_text(f"GITHUB_TOKEN={world.github.token}\n")

    def write_roster(self, **host_feature):
        agents = {
            it.name: {"data_dir": os.path.relpath(it.directory, self.directory)}
            for it in self.agents
        }
        roster = {"agents": agents | {"Far": {"url": "https://far.invalid"}}}
        roster |= {"host": {"features": {"talon": host_feature}}} if host_feature else {}
        (self.directory / "multi_agent.toml").write_text(tomli_w.dumps(roster))

    def start(self, *words, cwd=None, **variables):
        """With as little in its environment as cron gives."""
        bare = {"PATH": os.defpath, "HOME": str(self.world.root), "PYTHONDONTWRITEBYTECODE": "1"}
        bare |= {key: self.world.environment()[key] for key in ("HTTPS_PROXY", "SSL_CERT_FILE")}
        return subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, words)],
            cwd=cwd or self.directory,
            env=bare | {"PYTHONPATH": str(ROOT / "reference")} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, *words, exits=0, **options):
        """What it printed, with its errors last."""
        process = self.start(*words, **options)
        with ThreadPoolExecutor(1) as reader:  # meanwhile, the world answers for GitHub
            output = reader.submit(process.communicate, timeout=120)
            while not output.done():
                self.world.scheduler.pump(0.01)
        said = "".join(output.result())
        assert "Traceback" not in said, said
        assert process.returncode == exits, said
        return said

    def json(self, *words, **options):
        return json.JSONDecoder().raw_decode(self.run(*words, "--json", **options))[0]


def boot_built_in(operator):
    """With no `claws.catalog`. The simulated host has no login of Sovereign's, so one is given."""
    console = operator.console
    console.working_directory = Project(operator.world).directory
    console.setup.catalog_version = None
    console.setup.injected = {"tenant": "local", "boundaries": ["local"]}
    return operator.boot(catalog="built-in")
