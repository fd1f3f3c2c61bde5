"""The panel and the shell command on Sovereign's real server, with its own login."""

import json
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from panel_driver import Panel
from playwright.sync_api import expect
from real_server import Deployment

from checkout import ROOT
from talon_conformance.targets.resolve import SOVEREIGN, resolve

pytestmark = pytest.mark.releases
TOKEN = "a-token-of-no-known-form"
HOST_TABLE = re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs/deploying/panel.md").read_text())[1]


@pytest.fixture
def deployment():
    installation = resolve("reference", "sovereign", sovereign=SOVEREIGN).installation
    # Not `tmp_path`, which is too long for a socket.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        made = Deployment(Path(root), installation.python)
        people = "ada@example.com,eve@example.com"
        made.append(".env", f"GITHUB_TOKEN={TOKEN}\nKESTREL_ALLOWED_EMAILS={people}")
        config = f'[features.talon.config]\nconfig_path = "{made.settings}"'
        made.append("agent_data/Kestrel/kestrel.toml", config)
        table = HOST_TABLE.replace("/etc/kestrel/talon.toml", str(made.settings))
        made.append("multi_agent.toml", table)
        yield made
        made.end_engines()


def status_for(address, key, url):
    login = {"email": address, "password": key}
    token = httpx.post(f"{url}/auth/token", json=login, timeout=60).json()["access_token"]
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.get(f"{url}/api/talon/runs", headers=headers, timeout=60).status_code


def claim_in_chat(issue, key, url):
    address = f"{url}/api/agents/Kestrel/api"
    with httpx.Client(base_url=address, headers={"X-API-Key": key}, timeout=120) as agent:
        grant = {"feature": "TalonCoordinatorFeature", "tool": "talon_claim", "level": "allow"}
        agent.post("/security/permissions", json=grant).raise_for_status()
        for said in ("!skip-discovery", f"!talon claim acme/kite {issue}"):
            answer = agent.post("/agent/invoke", json={"input": said})
        assert "is running" in answer.text


def issues_page_by_page(key, url):
    found, query = [], {"limit": 1}
    while query.get("cursor", "") is not None:
        answer = httpx.get(
            f"{url}/api/talon/runs", params=query, headers={"X-API-Key": key}, timeout=60
        ).json()
        found += [run["issue"] for run in answer["runs"]]
        query["cursor"] = answer["next_cursor"]
    return found


def test_operator_needs_nothing_but_public_packages(deployment, page):
    key = deployment.key
    with deployment.serving() as url:
        assert httpx.get(f"{url}/api/talon/runs", timeout=60).status_code == 401
        assert status_for("eve@example.com", key, url) == 403
        assert status_for("ada@example.com", key, url) == 200
        claim_in_chat(7, key, url)
        panel = Panel(page, SimpleNamespace(world=None), None)
        # The console names libraries on CDNs, which only its chat and charts need.
        page.route(lambda address: not address.startswith(url), lambda it: it.abort())
        page.goto(f"{url}/#key={key}")
        page.locator("#advanced-toggle-btn").click()
        page.locator(".nav-tab", has_text="Talon").click()
        expect(panel.row(7)).to_contain_text("needs an answer")
        expect(panel.row(7)).to_contain_text("Kestrel, from chat")
        panel.launch(8)
        expect(panel.log).to_have_text("Working on 8 with [REDACTED]")
        panel.row(7).click()
        expect(panel.detail.get_by_role("link", name="Reply on issue 7")).to_be_visible()
        panel.launch(9)
        expect(panel.row(9)).to_contain_text("Every worker is busy.")
        assert issues_page_by_page(key, url) == [9, 8, 7]

    def jobs():
        return json.loads(deployment.shell("talon-reference", "jobs", "--json"))["jobs"]

    running, asking = jobs()
    assert (running["agent"], running["outcome"]) == ("(console)", "running")
    assert (asking["agent"], asking["outcome"]) == ("Kestrel", "blocked")
    assert "with [REDACTED]" in deployment.shell("talon-reference", "log", asking["id"][:8])
    deployment.shell("talon-reference", "cancel", running["id"][:12])
    assert jobs()[0]["outcome"] == "cancelled"
    assert deployment.health().startswith("Kestrel: Talon needs attention. GitHub cannot be asked")
