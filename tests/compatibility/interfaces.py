"""What is offered outside Python, as nested mappings that a later release may only add to."""

import base64
import json
import pkgutil
import re
import subprocess
import sys
import tomllib

import typer
from fastapi import FastAPI

from talon_conformance import _files, catalogue
from talon_conformance._report.model import ExitCode
from talon_conformance._scenario.steps import VERBS
from talon_conformance.cli import app
from talon_conformance.operating import API, OPERATOR, Operator
from talon_conformance.vocabulary import DISPATCH_SOURCE, REPO, Talon


def commands():
    """Each command's flags and arguments, with their defaults."""
    return {
        name: {
            flag: {"default": it.default, "required": it.required, "repeats": it.multiple}
            for it in command.params
            for flag in it.opts
        }
        for name, command in typer.main.get_command(app.build_app()).commands.items()
    }


def action():
    found = {}
    declared = (_files.FIXTURES.parent / "action.yml").read_text()
    for side, entries in re.findall(r"^(inputs|outputs):\n((?: .*\n)+)", declared, re.MULTILINE):
        for name, lines in re.findall(r"^  (\S+):\n((?:    .*\n)+)", entries, re.MULTILINE):
            keys = dict(re.findall(r'^    (\w+): "?(.*?)"?$', lines, re.MULTILINE))
            required = keys.get("required") == "true"
            found[f"{side} {name}"] = {"default": keys.get("default"), "required": required}
    return found


def verbs():
    return {
        f"{kind} {verb}": {
            name: {"required": it.is_required(), "default": repr(it.default)}
            for name, it in model.model_fields.items()
        }
        for kind, models in VERBS.items()
        for verb, model in models.items()
    }


def routes():
    project = tomllib.loads((_files.REFERENCE / "pyproject.toml").read_text())["project"]
    (feature,) = project["entry-points"]["kestrel_sovereign.host_features"].values()
    served = FastAPI()
    served.include_router(pkgutil.resolve_name(feature)().get_router())
    return {
        f"{method.upper()} {path}": {
            it["name"]: {"in": it["in"], "required": it["required"]}
            for it in operation.get("parameters", [])
        }
        for path, operations in served.openapi()["paths"].items()
        for method, operation in operations.items()
    }


def pytest_plugin(directory):
    """The options and fixtures that the kit's two plug-ins add to another project's pytest."""

    def listed(plugin):
        words = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", plugin]
        said = "".join(
            subprocess.run([*words, flag], cwd=directory, capture_output=True, text=True).stdout
            for flag in ("--help", "--fixtures")
        )
        return set(re.findall(r"^(?:  (?=--|\w+ \())?((?:--)?\w[\w-]*)[= ]", said, re.MULTILINE))

    added = listed("talon_conformance.plugin") - listed("no:talon_conformance")
    return {name: {} for name in sorted(added)}


def declared(directory):
    return {
        "commands": commands(),
        "exit codes": {code.name: code.value for code in ExitCode},
        "action": action(),
        "clauses": {clause: {} for clause in catalogue.CLAUSES},
        "profiles": {profile: {} for profile in catalogue.PROFILES},
        "contracts": {contract: {} for contract in catalogue.CONTRACTS},
        "incidents": {it.stem: {} for it in sorted((_files.FIXTURES / "incidents").iterdir())},
        "verbs": verbs(),
        "routes": routes(),
        "pytest": pytest_plugin(directory),
    }


def tools(world):
    return {
        name: {
            it["name"]: {key: it[key] for key in ("type", "required", "default")}
            for it in schema["parameters"]
        }
        for name, schema in Talon(world).boot().agent.call("contributions")["tools"].items()
    }


def agent_calls(world):
    """Makes each call that goes by a string, with all its keywords. Gives each answer's shape."""
    world.git.provision(REPO)
    agent = Talon(world).boot("autonomous").agent
    setup = {"project_dir": str(world.root / "tmp"), "secret": "s", "text": "t", "check": True}
    stage = {"name": DISPATCH_SOURCE, "arguments": {"repo": REPO, "issue": 7, "wait": False}}
    calls = {
        "tool": {"name": "talon_status", "arguments": {}, "session": "s"},
        "provider": {"name": "workspace_readiness", "arguments": {"repo": REPO}},
        "stage": {**stage, "run_id": "run-1"},
        "publish": {"source": "talon.job_settled", "payload": {"job_id": "1"}, "session": "s"},
        "configure": {"config": agent.config},
        "configuration": {},
        "plain_health": {},
        "distribution": {},
        "contributions": {},
        "setup_steps": setup,
        "observe": {"metadata": {"job_id": "1"}},
        "decide": {"approve": True},
        "fail_wakes": {"times": 1},
        "hold": {"stage": "verify_ci", "after_handler": False},
        "release": {},
    }
    return _answers(agent, calls)


def console_calls(world):
    world.git.provision(REPO)
    run = Operator(world).boot().launch()
    asked = {"run_id": run.id, "headers": OPERATOR.headers()}
    request = {"headers": OPERATOR.headers(), "body": base64.b64encode(b"").decode()}
    calls = {
        "surface": {},
        "http": {"name": f"GET {API}/catalog", "arguments": {}, **request},
        "projection": asked,
        "control": {**asked, "action": "pause", "stage_id": None, "key": "k"},
    }
    return _answers(world.console, calls)


def _answers(host, calls):
    last = {"arm": {"fault": "writes_fail", "limit": 1 << 20, "at": 1}, "disarm": {}}
    calls = {**calls, **last, "flush_coverage": {}, "shutdown": {}}
    answers = {name: _shape(host.call(name, **keywords)) for name, keywords in calls.items()}
    host.crash()
    host.spawn()
    return {**answers, "boot": _shape(host.call("boot", durable={}))}


def _shape(answer, depth=2):
    if isinstance(answer, dict) and depth:
        return {key: _shape(value, depth - 1) for key, value in answer.items()}
    return type(answer).__name__


ASKED_OF_A_WORLD = {"tools": tools, "agent calls": agent_calls, "console calls": console_calls}


def losses(promised, found, way=""):
    """What `found` lacks or has changed, and what it newly requires."""
    if not (isinstance(promised, dict) and isinstance(found, dict)):
        is_relaxed = way.endswith("/required") and not found
        if json.dumps(promised) != json.dumps(found) and not is_relaxed:
            yield f"{way} was {promised!r}, and is {found!r}"
        return
    for key, value in promised.items():
        if key in found:
            yield from losses(value, found[key], f"{way}/{key}")
        else:
            yield f"{way}/{key} is gone"
    for key in found.keys() - promised.keys():
        if isinstance(found[key], dict) and found[key].get("required") is True:
            yield f"{way}/{key} is new, and required"
