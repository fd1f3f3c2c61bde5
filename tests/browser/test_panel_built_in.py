"""The panel with the built-in catalog, beside an agent that has jobs of its own."""

import pytest
from playwright.sync_api import expect

from kestrel_project import boot_built_in


@pytest.fixture
def panel(panel):
    boot_built_in(panel.operator)
    return panel


def test_workspace_is_launched_with_the_settings_preference(panel):
    panel.open()
    expect(panel.choice("Repository").locator("option")).to_contain_text(["acme/kite"])
    panel.choice("Repository").select_option(label="acme/kite")
    panel.launch(7)
    panel.let_worker_look()
    expect(panel.heading).to_have_text("Issue 7 in acme/kite running")


def test_agents_job_is_listed_read_and_cancelled(panel, talon):
    job = talon.claim(7)
    job.engine.print(f"Planning {panel.world.github.token}\n")
    panel.open()
    expect(panel.row(7)).to_contain_text("Kite, from chat")
    panel.choice("Repository").select_option(label="acme/kite")
    panel.submit(7)
    panel.page.get_by_role("link", name="Show that run").click()
    expect(panel.log).to_have_text("Planning [REDACTED]")
    expect(panel.button("Pause")).to_have_count(0)
    panel.button("Cancel").click()
    panel.button("Yes, cancel it").click()
    expect(panel.heading).to_contain_text("cancelled")
    with panel.acting():
        assert (job.engine.alive, talon.jobs()[job.id]["status"]) == (False, "cancelled")


def test_agents_question_is_settled_by_a_run_from_the_panel(panel, talon):
    job = talon.claim(7)
    job.engine.finish("blocked", "Metres or feet?")
    panel.world.advance(1)
    panel.open(job)
    expect(panel.detail.get_by_role("link", name="Reply on issue 7")).to_be_visible()
    panel.choice("Repository").select_option(label="acme/kite")
    panel.submit(7)
    expect(panel.rows.locator(".talon-badge")).to_have_text(["running", "launched again"])


def test_agents_damaged_registry_is_named_above_the_other_runs(panel, talon):
    talon.claim(7).engine.finish()
    talon.agent.crash()
    (talon.agent.directory / "talon_jobs" / "jobs.json").write_text("{")
    panel.open()
    panel.launch(8)
    expect(panel.list.get_by_role("alert")).to_contain_text("Kite")
    expect(panel.rows).to_have_count(1)
