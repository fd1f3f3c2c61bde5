"""Renders the model with every field that GitHub's OpenAPI description requires."""

import functools
import zlib
from datetime import datetime
from typing import Any

from talon_simulator.clock import EPOCH
from talon_simulator.github import _merging, model
from talon_simulator.github.http import API

Body = dict[str, Any]

_AVATARS = "https://avatars.githubusercontent.com"
_USER_LINKS = "followers following gists starred subscriptions organizations repos events"
_REPOSITORY_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags issue_comment issue_events
    issues keys labels languages merges milestones notifications pulls releases stargazers statuses
    subscribers subscription tags teams trees hooks git ssh clone svn
"""
_REPOSITORY_COUNTS = """
    forks forks_count stargazers_count watchers watchers_count size open_issues open_issues_count
"""


def _time(moment: datetime | None) -> str | None:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None


def _node(identifier: int, url: str, links: str = "") -> Body:
    named = {f"{name}_url": f"{url}/{name}" for name in links.split()}
    return {"id": identifier, "node_id": f"node{identifier}", "url": url, **named}


def _dated(moment: datetime = EPOCH) -> Body:
    return dict.fromkeys(("created_at", "updated_at"), _time(moment))


def _number_for(name: str) -> int:
    return zlib.crc32(name.encode())


def url_of(repository: model.Repository) -> str:
    return f"{API}/repos/{repository.name}"


@functools.cache
def user(login: str) -> Body:
    links = f"{_USER_LINKS} received_events html"
    node = _node(_number_for(login), f"{API}/users/{login}", links)
    return {
        **node,
        "login": login,
        "avatar_url": f"{_AVATARS}/u/{node['id']}?v=4",
        "gravatar_id": "",
        "type": "User",
        "site_admin": False,
    }


def _owner(repository: model.Repository) -> Body:
    return user(repository.name.split("/")[0])


def repository(it: model.Repository) -> Body:
    return {
        **_node(it.id, url_of(it), _REPOSITORY_LINKS),
        **_dated(),
        **dict.fromkeys(_REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(("description", "license", "mirror_url", "homepage", "language")),
        **dict.fromkeys(("fork", "has_pages", "disabled"), False),
        "name": it.name.split("/")[1],
        "full_name": it.name,
        "owner": _owner(it),
        "private": it.private,
        "archived": it.archived,
        "html_url": f"https://github.com/{it.name}",
        "default_branch": it.default_branch,
        "pushed_at": _time(EPOCH),
    }


def pull(it: model.Pull) -> Body:
    repo, owner = it.repository, _owner(it.repository)
    url = f"{url_of(repo)}/pulls/{it.number}"
    links = "comments commits statuses issue review_comments review_comment"
    rendered = repository(repo)
    merged, merge_commit = it.merge_commit is not None, it.merge_commit or it.test_merge

    def side(ref: str, sha: str) -> Body:
        label = f"{owner['login']}:{ref}"
        return {"ref": ref, "sha": sha, "label": label, "repo": rendered, "user": owner}

    return {
        **_node(repo.id + it.number, url, f"{links} diff patch"),
        **_dated(it.created_at),
        **_stack(it),
        **dict.fromkeys(("body", "milestone", "assignee", "auto_merge", "active_lock_reason")),
        **{key: [] for key in ("assignees", "requested_reviewers", "requested_teams")},
        **dict.fromkeys(("locked", "maintainer_can_modify"), False),
        **dict.fromkeys(("comments", "deletions"), 0),
        "review_comments": len(it.threads),
        "commits": len(it.commits),
        **dict.fromkeys(("additions", "changed_files"), int(not it.has_undone_its_changes)),
        "_links": {name: {"href": url} for name in f"{links} html self".split()},
        "html_url": it.url,
        "number": it.number,
        "state": it.state,
        "title": it.branch,
        "user": owner,
        "labels": [],
        "author_association": "OWNER",
        "head": side(it.branch, it.head.sha),
        "base": side(it.base, repo.tip_of(it.base).sha),
        "draft": it.draft,
        "closed_at": _time(it.closed_at or EPOCH) if it.state == "closed" else None,
        "merged": merged,
        "merged_at": _time(it.closed_at) if merged else None,
        "merged_by": owner if merged else None,
        "merge_commit_sha": merge_commit.sha if merge_commit else None,
        "mergeable": _merging.mergeable(it),
        "mergeable_state": _merging.mergeable_state(it),
    }


def _stack(it: model.Pull) -> Body:
    if not (it.below or any(other.below is it for other in it.repository.pulls.values())):
        return {}
    return {"stack": {"base": {"ref": it.trunk, "sha": it.repository.tip_of(it.trunk).sha}}}


def review(on: model.Pull, login: str, state: str) -> Body:
    url = f"{url_of(on.repository)}/pulls/{on.number}"
    return {
        **_node(_number_for(f"{url}/{login}"), url, "html pull_request"),
        "user": user(login),
        "body": "",
        "state": state,
        "commit_id": on.head.sha,
        "author_association": "MEMBER",
        "_links": {name: {"href": url} for name in ("html", "pull_request")},
    }


@functools.cache
def app(app_id: int) -> Body:
    slug = "github-actions" if app_id == model.ACTIONS_APP else f"app-{app_id}"
    node = _node(app_id, f"https://github.com/apps/{slug}", "external html")
    described = {"name": slug, "slug": slug, "description": "", "permissions": {}, "events": []}
    return {**node, **_dated(), **described, "owner": user("github")}


def check_run(commit: model.Commit, it: model.CheckRun) -> Body:
    url = f"{url_of(commit.repository)}/check-runs/{it.id}"
    output = {"annotations_count": 0, "annotations_url": f"{url}/annotations"}
    return {
        **_node(it.id, url, "html details"),
        "name": it.name,
        "head_sha": commit.sha,
        "external_id": "",
        "status": it.status,
        "conclusion": it.conclusion,
        "started_at": _time(it.started_at),
        "completed_at": _time(it.started_at) if it.conclusion else None,
        "output": output | {"title": None, "summary": None, "text": it.report},
        "check_suite": {"id": it.suite.id} if it.names_its_origin else None,
        "app": app(it.suite.app_id) if it.names_its_origin else None,
        "pull_requests": [],
    }


def _suite_fields(commit: model.Commit, it: model.Suite) -> Body:
    status, conclusion = _merging.progress_of(commit, it)
    person = {"name": "Talon", "email": "talon@example.invalid"}
    head = {"id": commit.sha, "tree_id": commit.sha, "message": "", "timestamp": _time(EPOCH)}
    return {
        **_dated(it.created_at),
        "status": status,
        "conclusion": conclusion,
        "head_sha": commit.sha,
        "head_branch": commit.branch,
        "head_commit": {**head, "author": person, "committer": person},
        "pull_requests": [],
        "repository": repository(commit.repository),
    }


def check_suite(commit: model.Commit, it: model.Suite) -> Body:
    return {
        **_node(it.id, f"{url_of(commit.repository)}/check-suites/{it.id}", "check_runs"),
        **_suite_fields(commit, it),
        "before": None,
        "after": commit.sha,
        "app": app(it.app_id),
        "latest_check_runs_count": len({run.name for run in commit.runs if run.suite is it}),
    }


def workflow_path(workflow: str) -> str:
    return f".github/workflows/{workflow}.yml"


def workflow(repo: model.Repository, name: str) -> Body:
    workflow_id = _number_for(f"workflows/{name}")
    return {
        **_node(workflow_id, f"{url_of(repo)}/actions/workflows/{workflow_id}", "html badge"),
        **_dated(),
        "name": name,
        "path": workflow_path(name),
        "state": "disabled_manually" if name in repo.disabled_workflows else "active",
    }


def workflow_run(commit: model.Commit, it: model.Suite) -> Body:
    links = "html jobs logs check_suite artifacts cancel rerun"
    kind = "required_workflows" if it.by_ruleset else "workflows"
    workflow_id = _number_for(f"{kind}/{it.workflow}")
    return {
        **_node(it.id, f"{url_of(commit.repository)}/actions/runs/{it.id}", links),
        **_suite_fields(commit, it),
        **dict.fromkeys(("name", "display_title"), it.workflow),
        "path": workflow_path(str(it.workflow)),
        "workflow_id": workflow_id,
        "workflow_url": f"{url_of(commit.repository)}/actions/{kind}/{workflow_id}",
        "check_suite_id": it.id,
        "run_number": commit.suites.index(it) + 1,
        "event": it.event,
        "head_repository": repository(commit.repository),
    }


def creator(it: model.Status) -> Body:
    if it.app_id is None:
        return user("ci-bot")
    logo = f"{_AVATARS}/in/{it.app_id}?v=4" if it.shows_its_app else user("github")["avatar_url"]
    return user(f"{app(it.app_id)['slug']}[bot]") | {"type": "Bot", "avatar_url": logo}


def status(commit: model.Commit, it: model.Status) -> Body:
    return {
        **_node(it.id, f"{url_of(commit.repository)}/statuses/{commit.sha}", "target"),
        **_dated(it.created_at),
        "avatar_url": creator(it)["avatar_url"],
        "context": it.context,
        "state": it.state,
        "description": None,
    }


def required_checks(required: model.Requirements) -> Body:
    checks = [{"context": context, "app_id": app} for context, app in required.items()]
    return {"contexts": list(required), "checks": checks}


def commit(it: model.Commit) -> Body:
    url, nobody = f"{url_of(it.repository)}/commits/{it.sha}", {"author": None, "committer": None}
    inner = {"url": url, "message": "", "comment_count": 0, "tree": {"sha": it.sha, "url": url}}
    node = _node(it.repository.id, url, "html comments")
    return {**node, **nobody, "sha": it.sha, "parents": [], "commit": inner | nobody}


def branch(repo: model.Repository, name: str, it: model.Branch) -> Body:
    url = f"{url_of(repo)}/branches/{name}"
    has_rulesets = it.ruleset is not None or bool(it.workflows or it.rules)
    level = "everyone" if it.protection else "off"
    return {
        "name": name,
        "commit": commit(it.head),
        "_links": {"self": url, "html": url},
        "protected": it.has_classic_protection or has_rulesets,
        "protection": {
            "enabled": it.has_classic_protection,
            "required_status_checks": {
                "enforcement_level": level,
                **required_checks(it.protection or {}),
            },
        },
        "protection_url": f"{url}/protection",
    }


def label(repo: model.Repository, name: str) -> Body:
    return {
        **_node(_number_for(name), f"{url_of(repo)}/labels/{name}"),
        **dict.fromkeys(("description", "archived_at", "archived_by")),
        "name": name,
        "color": "ededed",
        "default": False,
    }


def issue(repo: model.Repository, it: model.Issue) -> Body:
    return {
        **_node(
            repo.id + it.number, f"{url_of(repo)}/issues/{it.number}", "labels comments events"
        ),
        **_dated(it.created_at),
        **dict.fromkeys(("assignee", "milestone", "closed_at")),
        "repository_url": url_of(repo),
        "html_url": f"https://github.com/{repo.name}/issues/{it.number}",
        "number": it.number,
        "title": it.title,
        "body": it.body,
        "state": it.state,
        "state_reason": it.state_reason,
        "user": _owner(repo),
        "labels": [label(repo, name) for name in it.labels],
        "assignees": [],
        "locked": False,
        "comments": len(it.comments),
    }


def comment(repo: model.Repository, on: model.Issue, text: str) -> Body:
    identifier = repo.next_id()
    return {
        **_node(identifier, f"{url_of(repo)}/issues/comments/{identifier}", "html"),
        **_dated(repo.clock.now),
        "issue_url": f"{url_of(repo)}/issues/{on.number}",
        "user": _owner(repo),
        "body": text,
    }
