"""What a launch must know of the work that was there before it."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from talon_reference.errors import Refusal
from talon_reference.git.attempts import Place, Sought, Strays, places_of
from talon_reference.git.hooks import OperatorHooks
from talon_reference.git.preserved import Attempt, inspect
from talon_reference.git.run import GitError
from talon_reference.git.workspace import Workspace
from talon_reference.github.client import GitHub, GitHubError
from talon_reference.github.names import same_repo
from talon_reference.jobs import lane
from talon_reference.jobs.launch import Plan
from talon_reference.jobs.locator import checkout_of, worktrees_of
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import Registry
from talon_reference.jobs.site import Site


def sought_for(site: Site, jobs: Iterable[Job]) -> Sought:
    """The places of this site, with those that these jobs' records and locators name."""
    named, bases = {}, [site.clone.parent, *filter(None, [site.base])]
    in_clone, ran = [], []
    for job in jobs:
        ran.append(job.seconds)
        if checkout := checkout_of(job):
            named[Path(os.path.realpath(checkout.path))] = checkout.branch
        if job.site and job.site.base:
            bases.append(job.site.base)
        else:
            in_clone.append(frozenset(job.tips_at_launch))
    spared = frozenset.intersection(*in_clone) if in_clone else frozenset()
    return Sought(site.number, tuple(bases), named, bool(in_clone), spared, ran=tuple(ran))


def strays_of(job: Job, site: Site, running: list[Job]) -> Strays:
    in_use = worktrees_of(running)
    if replace(site, number=None, base=None).occupant():
        in_use.add(os.path.realpath(site.clone))
    known = frozenset((it.path, it.branch) for it in job.rescue.attempts if it.may_be_the_only_copy)
    was_looked_at = job.rescue_tries > 0 and not job.rescue.error
    return Strays(job.started_at.timestamp(), frozenset(in_use), known if was_looked_at else None)


async def cleared(plan: Plan, workspace: Workspace, registry: Registry[Job]) -> Plan:
    """Refuses a fresh launch while an earlier one holds work that exists nowhere else, since the
    engine would move that aside. Adds to the plan how things stand, for the job's end."""
    site = plan.site
    sought = await asyncio.to_thread(_sought_before_launch, site, registry)
    hooks = asyncio.ensure_future(_hooks_digest(workspace))
    try:
        places = await _places(workspace, sought, refuses=not plan.fields.get("resume"))
        if site.base is None:
            places += (await places_of(workspace, replace(sought, in_clone=True))).places
    except (GitError, OSError) as error:
        message = f"cannot tell whether an earlier attempt holds unpushed work: {error}"
        raise Refusal(message, state="preserved_work_present") from None
    finally:
        digest = await hooks
    tips = {commit for place in places for commit in (place.tip, place.head) if commit}
    noted = {"tips_at_launch": sorted(tips), "hooks_at_launch": digest}
    return replace(plan, fields=plan.fields | {key: it for key, it in noted.items() if it})


def _sought_before_launch(site: Site, registry: Registry[Job]) -> Sought:
    def may_share_a_checkout(job: Job) -> bool:
        if site.number and site.number in (job.issue, job.pr):
            return job.site is not None and (job.site.base is not None or job.has_left_work)
        return not site.base and job.has_left_work and not (job.site and job.site.base)

    contents = registry.read()
    jobs = [
        it
        for it in contents.jobs.values()
        if may_share_a_checkout(it) and same_repo(it.repo, site.repo)
    ]
    last = max(jobs, key=lambda job: job.started_at, default=None)
    strays = (
        strays_of(last, site, lane.occupants(contents)) if last and last.has_left_work else None
    )
    return replace(sought_for(site, jobs), strays=strays)


async def _hooks_digest(workspace: Workspace) -> str:
    try:
        return (await OperatorHooks.of(workspace.path)).digest
    except (GitError, OSError):
        return "unknown"  # which no later digest equals


async def _places(workspace: Workspace, sought: Sought, *, refuses: bool) -> list[Place]:
    found = await places_of(workspace, sought)
    if refuses:
        await _refuse_if_at_risk(workspace, sought, found.places)
        # A rename, a transfer or another spelling may have given the repository a second clone.
        for clone in sorted(found.other_clones | await asyncio.to_thread(workspace.namesakes)):
            other = await workspace.of_clone(clone)
            places = (await places_of(other, Sought(sought.number, sought.bases))).places
            if places and await _may_be_one_repository(workspace.repo, other.repo):
                await _refuse_if_at_risk(other, sought, places)
    return found.places


async def _may_be_one_repository(one: str, other: str) -> bool:
    if same_repo(one, other):
        return True
    try:
        async with GitHub() as github:
            return await github.is_same_repository(one, other)
    except GitHubError:
        return True


async def _refuse_if_at_risk(workspace: Workspace, sought: Sought, places: list[Place]) -> None:
    for attempt in await inspect(workspace, places):
        if attempt.may_be_the_only_copy:
            raise _refusal(workspace, sought.number, attempt)


def _refusal(workspace: Workspace, issue: int | None, attempt: Attempt) -> Refusal:
    step = "Push what it holds, or discard that"
    if attempt.error:
        step = "Copy out what you need, and then repair it or delete it"
    elif Path(attempt.path) != workspace.path:
        step = "Push it, or remove its worktree and its branch"
    data = {"next_step": step}
    if issue and attempt.branch:
        data["next_step"] = (
            f"talon_claim(repo={workspace.repo!r}, issue={issue}, resume=True, "
            f"resume_branch={attempt.branch!r})"
        )
        step += f". Or continue it with {data['next_step']}"
    return Refusal(
        f"an earlier attempt is in {attempt}. {step}.",
        state="preserved_work_present",
        preserved_attempt=attempt.model_dump(exclude={"pushed", "error", "held"}),
        **data,
    )
