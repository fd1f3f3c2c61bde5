"""Starts a job so that a crash at any point leaves either no engine or a recorded one."""

import contextlib
import json
import secrets
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.github.names import same_repo
from talon_reference.held_secrets import remember_secrets
from talon_reference.jobs import lane
from talon_reference.jobs.identity import liveness
from talon_reference.jobs.record import LOCAL, Job
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.site import Site
from talon_reference.jobs.wrapper import Command, Wrappers
from talon_reference.text import timestamp


@dataclass(frozen=True)
class Plan:
    engine: Path
    arguments: list[str]
    environment: dict[str, str]
    project_parent: Path
    fields: dict[str, Any]
    """What the record says about the request."""

    @property
    def site(self) -> Site:
        return Site.of(self.fields, self.arguments)

    def has_subject_of(self, job: Job) -> bool:
        same = all(self.fields.get(key) == getattr(job, key) for key in ("issue", "pr", "prd"))
        return same and same_repo(self.fields["repo"], job.repo)

    def repeats(self, job: Job) -> bool:
        owners = ("workflow_run_id", "operator_run_id")
        same_owner = all(self.fields.get(key) == job.record.get(key) for key in owners)
        return same_owner and self.arguments == job.command_argv


class Launcher:
    def __init__(self, registry: Registry[Job]) -> None:
        self._registry = registry
        self.wrappers = Wrappers()

    def already_running(self, plan: Plan) -> Job | None:
        """The live job that this launch repeats. Any other in its way is a refusal."""
        for job in self._registry.read().live.values():
            if not plan.has_subject_of(job) or liveness(job) == "ended":
                continue
            if plan.repeats(job):
                return job
            raise Refusal(
                f"job {job.id} is still working on {job.label}; wait for it, or cancel it",
                state="job_already_running",
                running_job_id=job.id,
            )
        plan.site.refuse_if_occupied()
        return None

    def refuse_without_room(self, plan: Plan) -> None:
        """For a caller that would rather know before slower checks. `launch` looks again."""
        self.already_running(plan)
        lane.refuse_if_full(plan.project_parent, self._registry.read())

    async def launch(
        self, plan: Plan, job_id: str | None = None, *, check: Callable[[], None] = lambda: None
    ) -> Job:
        """`check` may refuse at the last moment, after any wait for the registry's lock."""

        def check_and_start() -> Job:
            contents = self._registry.read()
            if repeated := contents.jobs.get(job_id or "") or self.already_running(plan):
                return repeated
            check()
            lane.refuse_if_full(plan.project_parent, contents)
            remember_secrets(self._registry.directory)
            return self._start(plan, job_id or secrets.token_hex(16))

        # One lock over the checks and the start, or two agents could both find the lane free.
        return await self._registry.write(check_and_start)

    def _start(self, plan: Plan, job_id: str) -> Job:
        directory, nonce = self._registry.directory, secrets.token_hex(16)
        paths = {
            kind: directory / f"{job_id}.{nonce}.{kind}" for kind in ("log", "exit", "identity")
        }
        # `kestrel-feature-talon` adopts no job without these two, and a rollback must lose none.
        ownership = directory / f"{job_id}.dispatch.json"
        released = directory / f"{job_id}.{nonce}.dispatch-go"
        owned = {"version": 1, "job_id": job_id, "nonce": nonce, "state": "owned"}
        command = Command(
            [str(plan.engine), *plan.arguments], plan.environment, plan.project_parent
        )

        def store(pgid: int) -> Job:
            return self._registry.store(
                job_id,
                **plan.fields,
                **{f"{kind}_path": str(path) for kind, path in paths.items()},
                method=LOCAL,
                command=shlex.join(command.argv),
                command_argv=plan.arguments,
                status="running",
                pgid=pgid,
                started_at=timestamp(),
                dispatch_nonce=nonce,
            )

        # Until `pop_all`, an error removes the files.
        with plan.site.taken_for(paths["identity"]), contextlib.ExitStack() as undo:
            for path in (*paths.values(), ownership, released):
                undo.callback(path.unlink, missing_ok=True)
            with files.create_private(ownership) as file:
                file.write(json.dumps(owned | {"created_at": timestamp()}).encode())
            released.touch(files.PRIVATE)
            job = self.wrappers.start(command, paths, store)
            undo.pop_all()
        return job
