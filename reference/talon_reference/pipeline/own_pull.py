"""Proof that a pull request is a job's own, and holds all its work."""

import asyncio
import contextlib
import os
from dataclasses import replace
from pathlib import Path

from talon_reference.checks.shapes import Pull
from talon_reference.errors import Refusal
from talon_reference.git import lfs, workflow_files
from talon_reference.git.attempts import issue_of, places_of
from talon_reference.git.only_copy import RemoteHoldings, adds_nothing, has_edits
from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import fetch, stand_in
from talon_reference.git.workspace import Workspace
from talon_reference.github.client import GitHub, GitHubError
from talon_reference.jobs.earlier_work import sought_for, strays_of
from talon_reference.jobs.locator import checkout_of
from talon_reference.jobs.record import Job


class OwnPull:
    def __init__(self, job: Job, passed: tuple[str, ...]) -> None:
        """Refuses a job that names no pull request."""
        summary = job.summary
        named = (job.repo, job.pr or summary.pull) if job.pr or summary.pull else None
        self._named_in, number = named or summary.pull_elsewhere or (None, None)
        if not (job.repo and number):
            raise Refusal(f"the summary of job {job.id} names no pull request", reason_code="no_pr")
        self.repo, self.number = job.repo, number
        self._job, self._passed = job, passed
        self._proven_head: str | None = None
        self._due: dict[tuple[str, str], list[str]] = {}

    async def refuse_another_repository(self, github: GitHub) -> None:
        """After a rename or a transfer, the summary's address has another name than the job."""
        named = self._named_in or self.repo
        if named != self.repo and not await github.is_same_repository(self.repo, named):
            raise self._not_its_own(f"is in {named}")
        self._named_in = self.repo

    async def refuse_a_strangers(self, pull: Pull) -> None:
        job = self._job
        # GitHub's times are in whole seconds.
        began = job.started_at.replace(microsecond=0)
        if pull.merged and pull.closed_at and pull.closed_at < began:
            raise self._not_its_own("was merged before the job began")
        checkout, issue = await asyncio.to_thread(checkout_of, job), issue_of(pull.head.ref)
        if job.pr or issue == job.issue or (checkout and checkout.branch == pull.head.ref):
            return
        if issue or not (pull.created_at and pull.created_at >= began):
            raise self._not_its_own(f"is on the branch {pull.head.ref}, which is not the job's")

    def _not_its_own(self, why: str) -> Refusal:
        said = f"job {self._job.id} names pull request #{self.number}, which {why}"
        return Refusal(said, reason_code="no_pr")

    async def missing_work(self, pull: Pull) -> str | None:
        """What its head lacks."""
        if pull.changed_files == 0:
            return "changes no file"
        if not (site := self._job.site) or pull.head.sha == self._proven_head:
            return None
        workspace = Workspace(site.repo, site.clone, self._passed)
        try:
            commits, checkouts = await self._work(workspace)
            # An untracked file is mostly a scratch file. The wake names it, and the run goes on.
            for checkout in checkouts if self._job.has_left_work else ():
                if await has_edits(checkout, untracked=False):
                    return f"lacks edits, or a submodule's commits, that are only in {checkout}"
        except (GitError, OSError) as error:
            return f"may lack commits of the job, whose checkout cannot be read: {error}"
        try:
            others = commits - {pull.head.sha}
            if others and (lacked := await self._lacked(workspace, pull, others)):
                return f"lacks the job's commit {lacked}"
            if commits and self._job.has_left_work and await _lacks_content(workspace, commits):
                return "has LFS files whose content GitHub lacks"
        except (GitError, OSError) as error:
            raise GitHubError(f"its commits cannot be fetched: {error}", wait_s=0) from None
        self._proven_head = pull.head.sha
        return None

    async def workflows_due(self, pull: Pull) -> list[str]:
        key, site = (pull.head.sha, pull.trunk), self._job.site
        # The clone lacks a head that a person pushed.
        for commit in (pull.head.sha, f"refs/remotes/origin/{pull.trunk}"):
            if site and key not in self._due:
                with contextlib.suppress(GitError, OSError):
                    self._due[key] = await workflow_files.due(Git(site.clone), commit, pull.trunk)
        return self._due.get(key, [])

    async def workflows_renamed(self, pull: Pull, since: str) -> dict[str, str]:
        if site := self._job.site:
            with contextlib.suppress(GitError, OSError):
                return await workflow_files.new_paths(Git(site.clone), since, pull.head.sha)
        return {}

    async def _work(self, workspace: Workspace) -> tuple[set[str], list[Path]]:
        """The tips that the job has moved or named, and the checkouts that have them."""
        job, commits, checkouts = self._job, set(), []
        assert job.site is not None
        sought = await asyncio.to_thread(sought_for, job.site, [job])
        if job.has_left_work:
            sought = replace(sought, strays=await asyncio.to_thread(strays_of, job, job.site, []))
        left = (sought.strays and sought.strays.known) or frozenset()
        for place in (await places_of(workspace, sought)).places:
            is_named = place.branch in sought.named.values() or bool(
                place.checkout and os.path.realpath(place.checkout) in map(str, sought.named)
            )
            # Work that the job did elsewhere counts too, if it exists only there.
            counts = (
                not place.is_aside or (str(place.checkout or workspace.path), place.branch) in left
            )
            tips = {tip for tip in (place.tip, place.head) if tip and counts}
            if place.damage and (is_named or not sought.named):
                raise GitError(place.damage)
            own = tips if is_named else tips - set(job.tips_at_launch)
            # A reset may be meant, but nobody means to leave a commit on a detached head.
            commits |= own | {it.commit for it in place.left_behind if it.was_detached}
            if own and place.checkout:
                checkouts.append(place.checkout)
        # An engine that has cleaned up leaves only the clone's memory of its push.
        for branch in filter(None, () if commits else sought.named.values()):
            pushed = ("--format=%(objectname)", f"refs/remotes/origin/{branch}")
            commits |= set((await Git(workspace.path)("for-each-ref", *pushed)).split())
        return commits, checkouts

    async def _lacked(self, workspace: Workspace, pull: Pull, commits: set[str]) -> str | None:
        async with stand_in(workspace.path, workspace.origin) as git:
            await fetch(git, "--no-tags", f"refs/pull/{self.number}/head")
            head, base = pull.head.sha, f"^refs/remotes/origin/{pull.base.ref}"
            await git("cat-file", "-e", head)
            for commit in sorted(commits):
                await git("cat-file", "-e", commit)
                is_ahead = await git("rev-list", "-1", "--ignore-missing", commit, f"^{head}", base)
                # A rebase on GitHub gives the same work other ids.
                if is_ahead and not await adds_nothing(git, commit, head):
                    return commit
        return None


async def _lacks_content(workspace: Workspace, commits: set[str]) -> bool:
    if not await lfs.is_used_in(workspace.path):
        return False
    async with stand_in(workspace.path, workspace.origin) as git:
        remote = await RemoteHoldings.ask(git)
        if remote.failure:
            raise remote.failure
        return any([await lfs.is_only_here(remote, workspace.path, it) for it in sorted(commits)])
