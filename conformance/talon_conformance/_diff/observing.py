"""Turns a world whose case is over into a recording."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from talon_conformance._diff import leftovers
from talon_conformance._diff.masking import Masks
from talon_conformance._diff.recording import Call, CaseRecording, Seen
from talon_simulator import events
from talon_simulator.programs.puppet import Puppet
from talon_simulator.world import World

_NUMBER_OR_COMMIT = re.compile(r"(?<=/)(?:\d+|[0-9a-f]{40})(?=/|$)")
_SECRET_NAME = re.compile(r"(?:^|_)(?:TOKEN|KEY|SECRET|PASSWORD|PAT)(?:$|_)")
# The shell that stands in for a program sets these, or they follow from the body.
_NOT_THE_TARGETS = {"_", "SHLVL", "PWD", "OLDPWD", "content-length", "etag", "last-modified"}


def record(world: World, status: str, code: str) -> CaseRecording:
    masks, unmatched = Masks(world, code), list(world.programs.started)
    calls: list[Call] = []
    seen: list[Seen] = []
    for event in world.trace:
        if isinstance(event, events.Called):
            calls.append(Call(masks.text(f"{event.agent} {event.method}"), event.at))
        elif isinstance(event, events.Booted):
            calls.append(Call(f"{event.agent} boots", event.at))
        elif found := _doing(event, world, unmatched):
            kind, subject, value = found
            seen.append(Seen(kind, masks.text(subject), masks.value(value), len(calls), event.at))
    quoted = sorted(set(_quoted(world, masks.texts)))
    left = [
        Seen(kind, masks.text(subject), masks.value(value), len(calls) + 1, 0)
        for kind, subject, value in leftovers.of(world)
    ]
    hosts = [event.pid for event in world.trace.of(events.Booted)]
    programs = [pid for it in world.programs.started if _lasts(it) for pid in (it.pid, it.pgid)]
    return CaseRecording(
        status=status,
        calls=calls,
        seen=seen,
        # By the masked name, since ids decide the order on disk.
        left=sorted(left, key=lambda it: (it.subject, json.dumps(it.value))),
        ended_at=world.clock.seconds,
        pids=sorted({*hosts, *programs}),
        quoted=quoted,
        secrets=sorted(set(map(masks.text, _secrets(world)))),
    )


def _secrets(world: World) -> Iterator[str]:
    yield from world.github.tokens
    variables = world.agent.environment.items()
    yield from (str(value) for name, value in variables if value and _SECRET_NAME.search(name))


def _doing(
    event: events.Event, world: World, unmatched: list[Puppet]
) -> tuple[str, str, Any] | None:
    fields = {name: value for name, value in vars(event).items() if name != "at"}
    match event:
        case events.Returned():
            return "answer", event.method.partition("?")[0], _with_parsed_body(event.value)
        case events.EngineStarted():
            puppet = next(it for it in world.programs.started if it.pid == event.pid)
            return "launch", " ".join(["kestrel-talon", *event.argv[:1]]), _launch(puppet)
        case events.ProgramRan(program="pre-receive"):  # the remote's hook, which holds a push
            return "push", "to a remote that holds it", {}
        case events.ProgramRan():
            puppet = next(it for it in unmatched if _is_run_of(it, event))
            unmatched.remove(puppet)
            return "launch", event.program, _launch(puppet)
        case events.Signalled():
            return "signal", event.signal, _receiver(event, world)
        case events.Requested():
            path = _NUMBER_OR_COMMIT.sub("*", event.path.partition("?")[0])
            return "request", f"{event.method} {path}", fields
        case events.Woke():
            return "wake", event.source, fields
        case events.Published():
            return "event", event.source, fields
        case events.HostToolCalled():
            return "host call", event.tool, fields
        case events.Scheduled():
            return "host call", f"scheduler.{event.method}", fields
        case events.PrivateRead():
            return "host call", f"agent.{event.name}", fields
        case events.ApprovalAsked():
            return "approval request", event.tool, fields
        case events.Audited():
            return "audit row", event.tool, fields
        case events.StageLeft():
            return "stage", event.stage, fields
        case events.EgressRefused():
            return "connection", event.destination, {}
        case events.Misshapen():
            return "misshapen value", event.expected, fields
        case events.Logged():
            return "log record", event.level, {"message": event.text}
    return None


def _with_parsed_body(answer: Any) -> Any:
    if not isinstance(answer, dict) or answer.keys() != {"status", "headers", "text"}:
        return answer
    headers = {k: v for k, v in answer["headers"].items() if k not in _NOT_THE_TARGETS}
    with contextlib.suppress(ValueError, RecursionError):
        return {"status": answer["status"], "headers": headers, "body": json.loads(answer["text"])}
    return answer | {"headers": headers}


def _launch(puppet: Puppet) -> dict[str, Any]:
    flags: dict[str, list[str]] = {}
    values = flags.setdefault("words", [])
    for word in puppet.argv:
        if word.startswith("--"):
            flag, *value = word.split("=", 1)
            values = flags.setdefault(flag, [])
            values += value
        else:
            values.append(word)
    environment = sorted(it for it in puppet.environment.items() if it[0] not in _NOT_THE_TARGETS)
    return {
        "program": puppet.program,
        "argv": {flag: it[0] if len(it) == 1 else it or True for flag, it in sorted(flags.items())},
        "directory": puppet.cwd,
        "environment": dict(environment),
    }


def _is_run_of(puppet: Puppet, event: events.ProgramRan) -> bool:
    return puppet.program.endswith(f"/{event.program}") and puppet.argv == event.argv


def _lasts(puppet: Puppet) -> bool:
    return not puppet.program.endswith("/sleep")


def _receiver(event: events.Signalled, world: World) -> dict[str, str]:
    for number, run in enumerate(world.engine.runs, 1):
        if event.pid in (run.pid, run.pgid):
            part = "group" if event.group else "engine" if event.pid == run.pid else "wrapper"
            return {"to": part, "of": f"<launch {number}>"}
    return {"to": "group" if event.group else "process"}


def _quoted(world: World, texts: dict[str, str]) -> Iterator[str]:
    written = [text for puppet in world.programs.started for text in puppet.printed]
    written += [str(it) for call in world.trace.of(events.Called) for it in call.arguments.values()]
    outside = "\n".join(written)
    for text, masked in texts.items():
        if " " in (first_line := text.strip().partition("\n")[0]) and first_line in outside:
            yield masked
