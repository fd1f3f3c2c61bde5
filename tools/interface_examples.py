"""The examples on the pages about the interfaces, taken from the reference in the simulator.

A page marks the place of one with `<!-- example: NAME -->` above a fenced block, and `make docs`
fills that block.
"""

import json
import re
import shlex
import textwrap

from checkout import ROOT
from talon_conformance.operating import CLAIM, Operator
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import ISSUE, REPO, Talon
from talon_simulator.engine import _arguments
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.events import ApprovalAsked, ProgramRan, Requested
from talon_simulator.github.http import Request
from talon_simulator.simulator import Simulator

FOLDER = ROOT / "docs" / "implementing"
PAGES = ["engine.md", "host.md", "jobs.md", "tools.md", "pipeline.md", "operator-api.md"]
SLOT = re.compile(r"(?P<top><!-- example: (?P<name>[\w-]+) -->\n```\w*\n)(?s:.*?)^```$", re.M)
WIDTH = 100
QUESTION = "Metres or feet?"
HEADERS = {"user-agent": "docs"}


def stored_spec(mode):
    return json.loads((ROOT / "fixtures" / "workflows" / f"v3-{mode}.json").read_bytes())


def filled(text, examples):
    return SLOT.sub(lambda slot: f"{slot['top']}{examples[slot['name']]}\n```", text)


def collect(simulator, installation):
    examples = {
        "help": _arguments.help_for(["--help"]).rstrip(),
        "signatures": _signatures(),
    }
    for story in (_blocked_claim, _other_tools, _pipeline, _operator):
        with simulator.world(installation) as world:
            world.git.provision(REPO)
            for name, value in story(world):
                examples[name] = _shown(value, world)
    return examples


def rewrite_pages():
    installation = resolve("reference").installation
    with Simulator("simulated") as simulator:
        simulator.warm_up(installation)
        examples = collect(simulator, installation)
    for path in (FOLDER / name for name in PAGES):
        path.write_text(filled(path.read_text(encoding="utf-8"), examples), encoding="utf-8")


def _blocked_claim(world):
    talon = Talon(world).boot()
    yield "settings", world.settings.path.read_text().rstrip()
    job = talon.claim()
    yield "claim", _command("kestrel-talon", job.engine.argv)
    job.engine.begin_work()
    yield "locator", json.loads(job.engine.locator.read_text()) | {"pid": 4102, "pgid": 4101}
    row = ("id", "status", "source", "repo", "issue")
    yield "status", _only(talon.status(), "running", "completed", jobs=row)
    job.engine.finish("blocked", QUESTION)
    yield "blocked", summary(Outcome(ISSUE, "blocked", QUESTION)).rstrip()
    keys = "job_id status disposition question kind handle outcome summary origin_session_id ref"
    yield "wake", _only(job.wake().payload, *keys.split())
    talon.claim(ISSUE + 1)
    runs = ("job_id", "repo", "issue", "disposition", "completed_at")
    unfinished = ("job_id", "repo", "issue", "status", "started_at")
    yield "history", _only(talon.history(), "complete", runs=runs, unfinished=unfinished)


def _other_tools(world):
    talon = Talon(world).boot()
    yield "readiness", talon.readiness("acme/string")
    yield "get-config", _only(talon.tool("talon_get_config").data, "policy", "preference")
    setting_up = talon.agent.start_tool("talon_setup_workspace", repo=REPO)
    talon.agent.decide(approve=False)
    talon.agent.result(setting_up)
    (asked,) = world.trace.of(ApprovalAsked)
    arguments = {"feature_name": asked.feature, "tool_name": asked.tool}
    yield "approval", arguments | {"tool_args": asked.arguments}
    filing = {"title": "Mend the kite", "body": "It sags.", "labels": "bug", "repo": REPO}
    job = talon.launch("talon_file_and_claim", **filing)
    yield "filing", _command("gh", world.trace.of(ProgramRan, program="gh")[0].argv)
    job.engine.begin_work().write("notes.txt")
    job.engine.exit(1)
    job.wake()
    yield "preserved", talon.try_claim(job.engine.subject).error


def _pipeline(world):
    talon = Talon(world).boot("autonomous")
    listed = talon.tool("workflow_list_definitions")
    yield "definitions", {"status": listed.status, "data": listed.data}
    run, pull = talon.run_to_pull()
    yield "completed", summary(Outcome(ISSUE, pr_url=pull.url)).rstrip()
    pull.head.repository.branch("main").protection = {"test": None}
    pull.head.check("test", "failure")
    pull.head.status("ci/docs")
    run.end()
    (event,) = run.job().settled_events
    addressed = {"source": event.source, "target_agent": event.target, "session_id": event.session}
    yield "settled", addressed | {"payload": event.payload, "source_event_id": event.event_id}
    yield "verdict", run.reason

    def get(path):
        sent = Request("GET", f"https://api.github.com/repos/{REPO}{path}", HEADERS, b"")
        assert any(it.path.startswith(sent.path) for it in world.trace.of(Requested))
        return json.loads(world.github.handle(sent).body)

    head, run_keys = f"/commits/{pull.head.sha}", ("id", "name", "status", "conclusion")
    fields = {
        f"/pulls/{pull.number}": {"head": ("sha",), "base": ("ref",)},
        f"{head}/check-runs": {"total_count": (), "check_runs": run_keys},
        f"{head}/status": {"total_count": (), "statuses": ("context", "state")},
        "/branches/main": {"protected": (), "protection": ("required_status_checks",)},
    }
    answers = [
        f"GET /repos/{REPO}{path}\n{_json(_only(get(path), **keys))}"
        for path, keys in fields.items()
    ]
    yield "github", "\n\n".join(answers)
    talon.stage(mode="iterate", pr=pull.number)
    iterate, batch = talon.await_engine(1), talon.batch().engine
    yield "others", "\n".join(_command("kestrel-talon", it.argv) for it in (iterate, batch))


def _operator(world):
    operator = Operator(world).boot()
    accepted = operator.post("/runs", CLAIM)
    answer = _json(_only(accepted.json, "run_id", "state"))
    yield "launch", f"POST /api/talon/runs\n{_json(CLAIM)}\n\n{accepted.status}\n{answer}"


def _signatures():
    schemas = json.loads((ROOT / "fixtures" / "tool-schemas.json").read_bytes())
    schemas["talon_scan_stale_work"] = schemas.pop("scan_stale_work")
    lines = []
    for name, schema in sorted(schemas.items()):
        parameters = [_parameter(*it) for it in schema["parameters"].items()]
        # Each parameter stays on one line.
        words = " ".join(f"{it},".replace(" ", "\0") for it in parameters).rstrip(",")
        wrapped = textwrap.fill(f"{name}({words})", WIDTH, subsequent_indent="    ")
        lines += [f"# {schema['command_prefix']}", wrapped.replace("\0", " ")]
    return "\n".join(lines)


def _parameter(name, schema):
    kind = {"string": "str", "integer": "int", "boolean": "bool"}[schema["type"]]
    if schema["required"]:
        return f"{name}: {kind}"
    optional = " | None" if schema["default"] is None else ""
    return f"{name}: {kind}{optional} = {schema['default']!r}"


def _only(value, /, *keys, **nested):
    """The reference answers with more than the contract asks for. The pages leave that out."""
    if isinstance(value, list):
        return [_only(item, *keys) for item in value]
    if not (keys or nested):
        return value
    inner = {key: _only(value[key], *below) for key, below in nested.items()}
    return {key: value[key] for key in keys} | inner


def _command(program, argv):
    return "$ " + shlex.join([program, *argv])


def _shown(value, world):
    text = value if isinstance(value, str) else json.dumps(value)
    text = text.replace(str(world.root), "/srv")
    text = re.sub(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "RUN_ID", text)
    for length, name in ((32, "ID"), (40, "SHA"), (64, "HASH")):
        text = re.sub(rf"\b[0-9a-f]{{{length}}}\b", name, text)
    if not isinstance(value, str):
        return _json(json.loads(text))
    return "\n".join(map(_wrapped, text.splitlines()))


def _wrapped(line):
    if line.startswith("$ "):
        flags = re.sub(r" (?!-)", "\0", line[2:])
        lines = textwrap.wrap(flags, WIDTH - 4, break_on_hyphens=False)
        return " \\\n  ".join(lines).replace("\0", " ")
    return textwrap.fill(line, WIDTH, break_on_hyphens=False) if len(line) > WIDTH else line


def _json(value, indent="", taken=0):
    """On one line where that fits."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent) + taken + len(flat) < WIDTH or not isinstance(value, dict | list):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        items, ends = [_json(item, inner) for item in value], "[]"
    else:
        items = [f'"{key}": {_json(item, inner, len(key) + 4)}' for key, item in value.items()]
        ends = "{}"
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{ends[1]}"
