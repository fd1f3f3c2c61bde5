"""Follows docs/deploying/deploy.md on Sovereign's real server, with its own login, in real time.

It is one test, since each part goes on from the one before, and a boot takes many seconds.
"""

import json
import re
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import sealed_machine
from panel_driver import Panel
from playwright.sync_api import expect
from real_server import Machine, eventually

from deployment_page import STEPS, block_in
from talon_conformance.targets.resolve import SOVEREIGN, resolve
from talon_conformance.vocabulary import REPO
from talon_simulator.engine.summary import Outcome, summary

pytestmark = pytest.mark.releases
AGENT = "agent_data/Kestrel"
ALERT = "Talon's work has stopped"


@pytest.fixture
def world(talon_simulator, talon_installation):
    """Not verified at its end: Sovereign asks its proxy for a tokenizer, which is refused."""
    with talon_simulator.world(talon_installation) as fresh:
        yield fresh


@pytest.fixture
def machine(world):
    """Step 1 is done: the environment has Sovereign and the reference."""
    installation = resolve("reference", "sovereign", sovereign=SOVEREIGN).installation
    world.git.publish(REPO)
    world.settings.path.unlink()
    # Not `tmp_path`, which is too long for a socket.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root,
        Machine(Path(root), installation.python, world).running() as running,
    ):
        yield running


def follow(machine, number):
    """Gives the last answer."""
    text = STEPS[number]
    block, kind = block_in(text, machine.world, machine.engine), re.search(r"```(\w+)", text)[1]
    if kind == "sh":
        return machine.shell(block)
    if kind == "text":
        return [machine.chat(line) for line in block.splitlines()][-1]
    name = re.search(r"`(\S*\.(?:toml|env|yaml))`", text)[1]
    return machine.append(machine.world.settings.path if name[0] == "/" else name, block)


def deploy(machine):
    assert list(STEPS) == list(range(1, 16))
    follow(machine, 2)
    machine.append(".env", "KESTREL_ALLOWED_EMAILS=ada@example.com,eve@example.com")
    for number in range(3, 8):
        follow(machine, number)
    machine.append("multi_agent.toml", 'operators = ["ada@example.com"]')
    for number in range(8, 13):
        follow(machine, number)
    # A console that opens later would show each request for approval since the boot again.
    machine.chat("!security-set TalonCoordinatorFeature talon_claim allow")
    follow(machine, 13)
    health = follow(machine, 14)
    assert "Talon is ready." in health
    assert "allowed" not in health


def ready_issue(machine):
    return machine.world.github.repository(REPO).open_issue("Mend", labels=["agent-ready"])


def jobs(machine):
    return json.loads(machine.shell("talon-reference jobs --json"))["jobs"]


def job_of(machine, issue):
    def found():
        return next((it for it in jobs(machine) if it["issue"] == issue), None)

    return eventually(found, f"a job for issue {issue}")


def printing(*outcome):
    return f"printf %s {shlex.quote(summary(Outcome(*outcome)))}\n"


def complete(machine, issue):
    """Gives the one check of its pull request, which is in progress."""
    repository = machine.world.github.repository(REPO)
    pull = repository.open_pull(f"issue-{issue.number}-fix")
    repository.branch("main").protection = {"test": None}
    issue.state = "closed"
    machine.order(issue.number, printing(issue.number, "completed", "", pull.url))
    return pull.head.check("test", "in_progress")


def told_once(machine, *words):
    eventually(lambda: machine.turns(*words), f"a wake with {words}")
    machine.told.append(words)


def first_run_is_green_across_a_restart_and_a_turn(machine):
    issue = ready_issue(machine)
    run_id = re.search(r"[0-9a-f]{8}-[0-9a-f-]{27}", follow(machine, 15))[0]
    job = job_of(machine, issue.number)
    machine.shell("kestrel restart")
    (machine.root / "thinking").touch()
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(machine.chat, sealed_machine.SLOW)
        eventually(lambda: machine.turns(sealed_machine.SLOW), "the person's turn")
        complete(machine, issue).conclude("success")
        try:
            # By then, the poll that also sends the wake has found the job's end.
            eventually(lambda: machine.asked_github("check-runs"), "the wait for CI")
            assert machine.turns(job["id"]) == []
        finally:
            (machine.root / "thinking").unlink()
        turn.result()
    told_once(machine, "has ended", job["id"])
    eventually(lambda: "completed" in machine.chat(f"!workflow-status {run_id}"), "a green run")
    assert job["id"] in machine.chat("!talon health")


def failed_and_stranded_runs_are_told(machine):
    first = ready_issue(machine)
    machine.chat("!dispatch")
    job_of(machine, first.number)
    first.labels.append("agent-claimed")
    second = ready_issue(machine)
    machine.chat("!dispatch")
    told_once(machine, ALERT, f"#{second.number}", "TALON_LANE_FULL")
    second.state, check = "closed", complete(machine, first)
    asked = machine.asked_github("check-runs")
    eventually(lambda: machine.asked_github("check-runs") > asked, "the wait for CI")
    machine.shell("kestrel terminate")
    check.conclude("success")
    machine.shell("kestrel start")
    told_once(machine, ALERT, f"#{first.number}", "is green")


def status_for(machine, address):
    login = {"email": address, "password": machine.key}
    token = httpx.post(f"{machine.url}/auth/token", json=login, timeout=60).json()["access_token"]
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.get(f"{machine.url}/api/talon/runs", headers=headers, timeout=60).status_code


def issues_page_by_page(machine):
    found, query = [], {"limit": 1}
    while query.get("cursor", "") is not None:
        answer = machine.ask("GET", "/api/talon/runs", params=query)
        found += [run["issue"] for run in answer["runs"]]
        query["cursor"] = answer["next_cursor"]
    return found


def panel_and_shell_show_every_job(machine, page):
    url = machine.url
    assert httpx.get(f"{url}/api/talon/runs", timeout=60).status_code == 401
    assert [status_for(machine, f"{it}@example.com") for it in ("eve", "ada")] == [403, 200]
    machine.order(7, printing(7, "blocked", "Metres or feet?"))
    assert "is running" in machine.chat("!talon claim acme/kite 7")
    panel = Panel(page, SimpleNamespace(world=None), None)
    # The console names libraries on CDNs, which only its chat and charts need.
    page.route(lambda address: not address.startswith(url), lambda it: it.abort())
    page.goto(f"{url}/#key={machine.key}")
    page.locator("#advanced-toggle-btn").click()
    page.locator(".nav-tab", has_text="Talon").click()
    expect(panel.row(7)).to_contain_text("needs an answer")
    expect(panel.row(7)).to_contain_text("Kestrel, from chat")
    expect(panel.row(101)).to_contain_text("from a workflow")
    panel.launch(8)
    expect(panel.log).to_have_text("Working on 8 with [REDACTED]")
    panel.row(7).click()
    expect(panel.detail.get_by_role("link", name="Reply on issue 7")).to_be_visible()
    panel.launch(9)
    expect(panel.row(9)).to_contain_text("Every worker is busy.")
    assert issues_page_by_page(machine)[:3] == [9, 8, 7]
    page.goto("about:blank")
    machine.shell("kestrel terminate")
    running, asking, *_ = jobs(machine)
    assert (running["agent"], running["outcome"]) == ("(console)", "running")
    assert (asking["agent"], asking["outcome"]) == ("Kestrel", "blocked")
    assert "with [REDACTED]" in machine.shell(f"talon-reference log {asking['id'][:8]}")
    machine.shell(f"talon-reference cancel {running['id'][:12]}")
    assert jobs(machine)[0]["outcome"] == "cancelled"
    machine.order(9, "exit 1")
    machine.shell("kestrel start")


def days_pass_while_it_is_down(machine, troubles):
    """No test can wait two days, so it makes each trouble that the feature has noted older."""
    path = machine.project / AGENT / "talon_alerts/Kestrel.json"
    machine.shell("kestrel restart")

    def noted():
        troubles = json.loads(path.read_text())["troubles"] if path.exists() else {}
        return [it for it in troubles.values() if not it["is_told"]]

    eventually(lambda: len(noted()) >= troubles, "the first look for trouble")
    machine.shell("kestrel terminate")
    state = json.loads(path.read_text())
    for trouble in state["troubles"].values():
        trouble["since"] -= 2 * 24 * 60 * 60
    path.write_text(json.dumps(state))
    machine.shell("kestrel start")


def lasting_stops_are_told(machine):
    machine.order(10, "sleep 3600 &\n" + printing(10))
    machine.chat("!talon claim acme/kite 10")
    held, waiting = job_of(machine, 10), ready_issue(machine)
    days_pass_while_it_is_down(machine, troubles=2)
    told_once(machine, ALERT, held["id"], "kept running by sleep", "talon_cancel")
    told_once(machine, ALERT, "ready for two days", f"#{waiting.number}")
    github = machine.world.github
    github.tokens[github.token].expires_at = machine.world.clock.now
    health = machine.shell("talon-reference health || [ $? = 3 ]")
    assert health.startswith("Kestrel: Talon needs attention. GitHub cannot be asked")
    days_pass_while_it_is_down(machine, troubles=1)
    told_once(machine, ALERT, "401", "GITHUB_TOKEN")
    blocked = job_of(machine, 7)["id"]
    (log,) = (machine.project / AGENT / "talon_jobs").glob(f"{blocked}*.log")
    log.unlink()
    machine.shell("kestrel restart")
    told_once(machine, ALERT, "lost its log", log.name)


def test_from_setup_to_green_and_through_each_silent_stop(machine, page):
    deploy(machine)
    first_run_is_green_across_a_restart_and_a_turn(machine)
    failed_and_stranded_runs_are_told(machine)
    panel_and_shell_show_every_job(machine, page)
    lasting_stops_are_told(machine)
    assert [words for words in machine.told if len(machine.turns(*words)) != 1] == []
