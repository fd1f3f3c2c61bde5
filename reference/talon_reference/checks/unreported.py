"""Where nothing is required, GitHub awaits no check. This finds CI that has yet to report."""

from pathlib import PurePosixPath
from typing import Protocol
from urllib.parse import quote

from talon_reference.checks.shapes import Head, Pull, Workflow, WorkflowRun
from talon_reference.checks.snapshot import Snapshot, read_branch_runs, read_reports
from talon_reference.checks.verdict import outside_results, whole_run
from talon_reference.github.client import GitHub, GitHubError
from talon_reference.text import one_line

_EARLIER_HEADS = 20


class WorkflowFiles(Protocol):
    repo: str

    async def workflows_due(self, pull: Pull) -> list[str]: ...

    async def workflows_renamed(self, pull: Pull, since: str) -> dict[str, str]: ...


async def unreported(github: GitHub, files: WorkflowFiles, snapshot: Snapshot) -> str | None:
    runs = await read_branch_runs(github, files.repo, snapshot.pull)
    return (
        await _workflow_left_red(files, snapshot.pull, runs or [])
        or await _workflow_due(github, files, snapshot, runs)
        or await _outside_ci_left_red(github, files.repo, snapshot, runs or [])
    )


async def _workflow_left_red(
    files: WorkflowFiles, pull: Pull, runs: list[WorkflowRun]
) -> str | None:
    ran = [run for run in sorted(runs, key=lambda run: run.id) if run.conclusion != "skipped"]
    for run in {run.workflow_id: run for run in ran}.values():
        last = whole_run(run.path, run.status, run.conclusion)
        if run.head_sha != pull.head.sha and last.state != "passed":
            new_path = (await files.workflows_renamed(pull, run.head_sha)).get(run.path)
            if not any(it.path == new_path and it.id > run.id for it in ran):
                return f"{last} at the earlier head {run.head_sha}, and it has not run since"
    return None


async def _workflow_due(
    github: GitHub, files: WorkflowFiles, snapshot: Snapshot, runs: list[WorkflowRun] | None
) -> str | None:
    due = await files.workflows_due(snapshot.pull)
    if runs is None:  # then only their number tells
        count = len(snapshot.head.suites_of_actions)
        return f"{len(due)} workflows are due, and {count} have run" if count < len(due) else None
    ran = {run.path for run in runs if run.head_sha == snapshot.head.sha}
    for path in due:
        if path not in ran and not await _is_disabled(github, files.repo, path):
            return f"{one_line(path, 100)} is for every pull request, and has not run"
    return None


async def _is_disabled(github: GitHub, repo: str, path: str) -> bool:
    name = quote(PurePosixPath(path).name)
    try:
        workflow = await github.get(f"/repos/{repo}/actions/workflows/{name}", Workflow)
    except GitHubError as error:
        if error.is_refusal:
            return False
        raise
    return workflow.state.startswith("disabled")


async def _outside_ci_left_red(
    github: GitHub, repo: str, snapshot: Snapshot, runs: list[WorkflowRun]
) -> str | None:
    pull = snapshot.pull
    # A head that was amended is no longer among the commits.
    heads = [run.head_sha for run in sorted(runs, key=lambda run: run.id)]
    if pull.commits > 1:
        commits = await github.get_all(f"/repos/{repo}/pulls/{pull.number}/commits", Head)
        heads += [commit.sha for commit in commits]
    earlier = [sha for sha in dict.fromkeys(reversed(heads)) if sha != pull.head.sha]
    heard = set(outside_results(snapshot, snapshot.head))
    if snapshot.test_merge:
        heard |= set(outside_results(snapshot, snapshot.test_merge))
    for sha in earlier[:_EARLIER_HEADS]:
        results = outside_results(snapshot, await read_reports(github, repo, sha))
        for reporter, checks in results.items():
            for check in checks if reporter not in heard else ():
                if check.state != "passed":
                    return f"{check} at the earlier head {sha}, and it has not reported since"
        heard |= set(results)
    return None
