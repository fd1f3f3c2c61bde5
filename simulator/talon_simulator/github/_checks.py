"""The endpoints that a CI gate reads."""

from talon_simulator.github import _bodies
from talon_simulator.github._routing import Routes, page_of
from talon_simulator.github.http import Refused, Request, Response
from talon_simulator.github.model import Branch, Commit, Pull, Repository

routes = Routes()
_WORKFLOWS_REPOSITORY_ID = 999
_UPGRADE = "Upgrade to GitHub Pro or make this repository public to enable this feature."


def _commit(repo: Repository, ref: str, missing_status: int) -> Commit:
    heads = {pull.branch: pull.head for pull in repo.pulls.values()}
    heads = {name: head for name, head in heads.items() if name not in repo.deleted_branches}
    heads |= {name: branch.head for name, branch in repo.branches.items()}
    if commit := repo.commits.get(ref) or heads.get(ref.removeprefix("heads/")):
        return commit
    raise Refused(missing_status, f"No commit found for SHA: {ref}")


def _branch(repo: Repository, name: str) -> Branch:
    if name not in repo.branches:
        raise Refused(404, "Branch not found")
    return repo.branches[name]


def _pull(repo: Repository, number: str) -> Pull:
    if int(number) not in repo.pulls:
        raise Refused(404, "Not Found")
    return repo.pulls[int(number)]


def _require_paid_plan(repo: Repository) -> None:
    if repo.private and repo.free_plan:
        raise Refused(403, _UPGRADE)


@routes.add("GET", "", "metadata")
def get_repository(request: Request, repo: Repository) -> Response:
    switches = dict.fromkeys(("has_projects", "has_wiki", "has_discussions"), False)
    only_here = {**switches, "has_issues": True, "subscribers_count": 0, "network_count": 0}
    return Response.of(_bodies.repository(repo) | only_here)


@routes.add("GET", r"/pulls/(\d+)", "pull_requests")
def get_pull(request: Request, repo: Repository, number: str) -> Response:
    return Response.of(_bodies.pull(_pull(repo, number)))


@routes.add("GET", r"/pulls/(\d+)/reviews", "pull_requests")
def list_reviews(request: Request, repo: Repository, number: str) -> Response:
    pull = _pull(repo, number)
    rows, link = page_of(request, list(pull.reviews.items()), repo.id)
    return Response.of([_bodies.review(pull, *row) for row in rows], headers=link)


@routes.add("GET", r"/pulls/(\d+)/commits", "pull_requests")
def list_pull_commits(request: Request, repo: Repository, number: str) -> Response:
    rows, link = page_of(request, _pull(repo, number).commits, repo.id)
    return Response.of([_bodies.commit(row) for row in rows], headers=link)


@routes.add("GET", "/pulls", "pull_requests")
def list_pulls(request: Request, repo: Repository) -> Response:
    state, head = request.query.get("state", "open"), request.query.get("head")
    pulls = [
        pull
        for pull in reversed(repo.pulls.values())
        if state in ("all", pull.state) and (not head or head.split(":")[-1] == pull.branch)
    ]
    rows, link = page_of(request, pulls, repo.id)
    return Response.of([_bodies.pull(pull) for pull in rows], headers=link)


@routes.add("GET", "/commits/(.+)/check-runs", "checks")
def list_check_runs(request: Request, repo: Repository, ref: str) -> Response:
    commit, query = _commit(repo, ref, 422), request.query
    runs = commit.runs
    if query.get("filter", "latest") == "latest":
        # Only within one suite: the same name in two workflow runs stays twice.
        runs = list({(run.suite.id, run.name): run for run in runs}.values())
    runs = [
        run
        for run in sorted(runs, key=lambda run: -run.id)
        if query.get("check_name", run.name) == run.name
        and query.get("status", run.status) == run.status
        and query.get("app_id", str(run.suite.app_id)) == str(run.suite.app_id)
    ]
    rows, link = page_of(request, runs, repo.id)
    rendered = [_bodies.check_run(commit, run) for run in rows]
    return Response.of({"total_count": len(runs), "check_runs": rendered}, headers=link)


@routes.add("GET", "/commits/(.+)/check-suites", "checks")
def list_check_suites(request: Request, repo: Repository, ref: str) -> Response:
    commit = _commit(repo, ref, 422)
    rows, link = page_of(request, commit.suites, repo.id)
    rendered = [_bodies.check_suite(commit, suite) for suite in rows]
    return Response.of({"total_count": len(commit.suites), "check_suites": rendered}, headers=link)


@routes.add("GET", "/actions/runs", "actions")
def list_workflow_runs(request: Request, repo: Repository) -> Response:
    found = [
        (commit, suite)
        for commit in repo.commits.values()
        for suite in reversed(commit.suites)
        if suite.workflow and request.query.get("head_sha", commit.sha) == commit.sha
        if request.query.get("branch", commit.branch) == commit.branch
    ]
    rows, link = page_of(request, found, repo.id)
    rendered = [_bodies.workflow_run(*row) for row in rows]
    return Response.of({"total_count": len(found), "workflow_runs": rendered}, headers=link)


@routes.add("GET", r"/actions/workflows/([^/]+)\.yml", "actions")
def get_workflow(request: Request, repo: Repository, name: str) -> Response:
    return Response.of(_bodies.workflow(repo, name))


@routes.add("GET", "/commits/(.+)/status", "statuses")
def get_combined_status(request: Request, repo: Repository, ref: str) -> Response:
    commit = _commit(repo, ref, 404)
    newest = list({status.context.lower(): status for status in commit.statuses}.values())
    states = {status.state for status in newest}
    combined = "success" if states == {"success"} else "pending"
    rows, link = page_of(request, newest, repo.id)
    url = f"{_bodies.url_of(repo)}/commits/{commit.sha}"
    body = {
        "state": "failure" if states & {"failure", "error"} else combined,
        "sha": commit.sha,
        "total_count": len(newest),
        "statuses": [_bodies.status(commit, status) for status in rows],
        "repository": _bodies.repository(repo),
        "commit_url": url,
        "url": f"{url}/status",
    }
    return Response.of(body, headers=link)


@routes.add("GET", "/commits/(.+)/statuses", "statuses")
def list_statuses(request: Request, repo: Repository, ref: str) -> Response:
    commit = _commit(repo, ref, 404)
    rows, link = page_of(request, commit.statuses[::-1], repo.id)
    rendered = [_bodies.status(commit, it) | {"creator": _bodies.creator(it)} for it in rows]
    return Response.of(rendered, headers=link)


@routes.add("GET", "/branches/(.+)/protection(/required_status_checks|)", "administration")
def get_protection(request: Request, repo: Repository, name: str, part: str) -> Response:
    _require_paid_plan(repo)
    branch = _branch(repo, name)
    if not branch.has_classic_protection:
        raise Refused(404, "Branch not protected")
    required = branch.protection or {}
    url = f"{_bodies.url_of(repo)}/branches/{name}/protection/required_status_checks"
    links = {"url": url, "contexts_url": f"{url}/contexts"}
    policy = {**links, "strict": branch.strict, **_bodies.required_checks(required)}
    if not part:
        body: _bodies.Body = {"required_status_checks": policy} if required else {}
        if branch.required_reviews:
            body["required_pull_request_reviews"] = {
                "required_approving_review_count": branch.required_reviews,
                **dict.fromkeys(("dismiss_stale_reviews", "require_code_owner_reviews"), False),
            }
        return Response.of(body)
    if not required:
        raise Refused(404, "Required status checks not enabled")
    return Response.of(policy)


@routes.add("GET", "/branches/(.+)", "contents")
def get_branch(request: Request, repo: Repository, name: str) -> Response:
    return Response.of(_bodies.branch(repo, name, _branch(repo, name)))


@routes.add("GET", "/rules/branches/(.+)", "metadata")
def list_rules(request: Request, repo: Repository, name: str) -> Response:
    _require_paid_plan(repo)
    rules = _rules_of(repo.branches[name]) if name in repo.branches else []
    source = {"ruleset_source_type": "Organization", "ruleset_source": repo.name.split("/")[0]}
    numbered = [rule | source | {"ruleset_id": number} for number, rule in enumerate(rules, 1)]
    rows, link = page_of(request, numbered, repo.id)
    return Response.of(rows, headers=link)


def _rules_of(branch: Branch) -> list[_bodies.Body]:
    # Each requirement comes from a ruleset of its own, after one rule that is not about checks.
    rules: list[_bodies.Body] = [] if branch.ruleset is None else [{"type": "deletion"}]
    for context, app in (branch.ruleset or {}).items():
        checks = [{"context": context, **({"integration_id": app} if app else {})}]
        parameters = {
            "required_status_checks": checks,
            "strict_required_status_checks_policy": branch.strict,
        }
        rules.append({"type": "required_status_checks", "parameters": parameters})
    for workflow in branch.workflows:
        file = {"path": _bodies.workflow_path(workflow), "repository_id": _WORKFLOWS_REPOSITORY_ID}
        rules.append({"type": "workflows", "parameters": {"workflows": [file]}})
    for kind, values in branch.rules.items():
        rules.append({"type": kind, **({"parameters": values} if values else {})})
    return rules
