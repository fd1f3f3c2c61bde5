"""Starts a trigger: its relay, under the same wrapper as a job's engine."""

import asyncio
import contextlib
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from talon_reference import child_environment, files
from talon_reference.config.model import Policy
from talon_reference.errors import Refusal
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.wrapper import Command, Wrappers
from talon_reference.text import timestamp
from talon_reference.triggers.bell import Bell
from talon_reference.triggers.record import Trigger
from talon_reference.triggers.report import report_of
from talon_reference.triggers.request import LANGUAGES, Request
from talon_reference.triggers.storage import remove_unused_files, verified_script

_MOST_RUNNING = 5
_START_TIMEOUT_S, _START_POLL_S = 10, 1
_RELAY = (sys.executable, "-IS", str(Path(__file__).with_name("relay.py")))
# A program that writes to a pipe keeps a firing line in its buffer. These, and what `stdbuf` sets
# for C programs, reach every descendant of the script.
_UNBUFFERED = {"PYTHONUNBUFFERED": "1", "PERL5OPT": "-M5;$|=1"}


@dataclass(frozen=True)
class Plan:
    request: Request
    session: str | None
    command: list[str]
    """The interpreter and its options."""
    environment: dict[str, str]

    @classmethod
    def of(cls, request: Request, session: str | None, policy: Policy) -> "Plan":
        if not policy.allow_triggers:
            raise Refusal(
                "triggers are off. The operator can set allow_triggers = true under [talon.policy]",
                state="talon_policy_rejected",
            )
        name = LANGUAGES[request.language].interpreter
        if not (interpreter := shutil.which(name)):
            raise Refusal(f"the interpreter {name} is not on the agent's PATH")
        environment = _UNBUFFERED | child_environment.for_triggers(policy.trigger_variables)
        return cls(request, session, [os.path.abspath(interpreter), *request.options], environment)


def start(plan: Plan, trigger_id: str, registry: Registry[Trigger], wrappers: Wrappers) -> Trigger:
    """Under the registry's lock, or two creations could both find the last place free."""
    _refuse_without_room(plan, registry)
    request, language = plan.request, LANGUAGES[plan.request.language]
    stem = registry.directory / trigger_id
    paths = {kind: stem.with_suffix(f".{kind}") for kind in ("log", "exit", "identity")}
    script = verified_script(registry.directory, request.script, language.suffix)

    def store(pgid: int) -> Trigger:
        return registry.store(
            trigger_id,
            **{f"{kind}_path": str(path) for kind, path in paths.items()},
            name=request.name,
            session=plan.session,
            language=request.language,
            script_file=script.name,
            persistent=request.persistent,
            resources=request.resources,
            status="running",
            pgid=pgid,
            started_at=timestamp(),
            deadline=timestamp(time.time() + request.timeout_s),
        )

    line_buffered = [stdbuf, "-oL"] if (stdbuf := shutil.which("stdbuf")) else []
    argv = [*line_buffered, *_RELAY, str(stem), *plan.command, *language.options, str(script)]
    try:
        os.mkfifo(stem.with_suffix(".bell"), files.PRIVATE)
        return wrappers.start(Command(argv, plan.environment, Path.home()), paths, store)
    except OSError:
        with contextlib.suppress(OSError):
            remove_unused_files(registry, of_deleted=trigger_id)
        raise


def _refuse_without_room(plan: Plan, registry: Registry[Trigger]) -> None:
    running = [it for it in registry.read().live.values() if it.session == plan.session]
    for trigger in running:
        if trigger.name == plan.request.name:
            raise Refusal(
                f"the name {trigger.name!r} is that of the running trigger {trigger.id}",
                state="trigger_name_taken",
            )
    if len(running) >= _MOST_RUNNING:
        names = ", ".join(f"{trigger.name} ({trigger.id})" for trigger in running)
        raise Refusal(
            f"a session may run {_MOST_RUNNING} triggers, and this one runs {names}",
            state="too_many_triggers",
        )


async def why_not_started(trigger: Trigger) -> str | None:
    """Waits for the relay's first report. None if the script has started."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + _START_TIMEOUT_S
    with Bell(trigger.file("bell")) as bell:
        while True:
            bell.clear()
            # Before the report, which a script that ends at once may write at any moment.
            has_ended = await asyncio.to_thread(liveness, trigger) == "ended"
            report = await asyncio.to_thread(report_of, trigger)
            if report.started or report.failure:
                return report.failure
            if has_ended or clock() >= deadline:
                break
            await bell.wait(_START_POLL_S)
    said = await asyncio.to_thread(trigger.log_tail, 1)
    return f"its start was never reported: {said[-500:] or 'is the disk full?'}"
