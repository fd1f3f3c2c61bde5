"""The panel inside the console files of a real Sovereign, over Workflows' own run store."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from panel_driver import served
from playwright.sync_api import expect
from sovereign_console import KEY, SovereignHandler, console_files

from checkout import ROOT
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO
from talon_simulator.simulator import Simulator

pytestmark = pytest.mark.releases


@pytest.fixture(scope="module")
def sovereign():
    installation = resolve("reference", "sovereign", sovereign="0.55.3").installation
    with Simulator("sovereign") as simulator:
        simulator.warm_up(installation)
        yield simulator, installation


@pytest.fixture
def console(sovereign, page):
    """Logged in, and on the Chat tab."""
    simulator, installation = sovereign
    files = console_files(installation)
    with simulator.world(installation) as world:
        world.git.provision(REPO)
        with served(world, page, files=files, handler=SovereignHandler) as panel:
            # The console names libraries on CDNs, which only its chat and charts need.
            page.route(lambda url: not url.startswith(panel.server.url), lambda it: it.abort())
            page.goto(f"{panel.server.url}#key={KEY}")
            expect_started(panel)
            yield panel
        world.verify()


def tab(console, name):
    return console.page.locator(".nav-tab", has_text=name)


def expect_started(console):
    """The console picks an agent last, after it has loaded the panels."""
    expect(console.page.locator("#nav-agent-name")).to_have_text("Wren")


def open_talon(console):
    console.page.locator("#advanced-toggle-btn").click()
    tab(console, "Talon").click()


def test_run_is_launched_controlled_and_read(console):
    open_talon(console)
    console.launch(7)
    console.let_worker_look()
    [engine] = console.world.engine.runs
    console.button("Pause").click()
    expect(console.heading).to_contain_text("paused")
    assert engine.stopped
    console.button("Resume").click()
    expect(console.heading).to_contain_text("running")
    with console.acting():
        engine.finish("blocked", "Metres or feet?")
    expect(console.row(7)).to_contain_text("needs an answer")
    expect(console.log).to_contain_text("Metres or feet?")
    with console.page.expect_download() as download:
        console.button("Talon result").click()
    assert json.loads(download.value.path().read_bytes())["disposition"] == "blocked"


def test_consoles_errors_keep_their_reason_and_their_run(console):
    with console.acting():
        console.operator.launch(issue=7)
    open_talon(console)
    console.submit(7)
    console.page.get_by_role("link", name="Show that run").click()
    expect(console.heading).to_contain_text("Issue 7 in Kite running")
    (console.world.root / "prd.json").write_text("{}")
    console.button("Run batch Spring").click()
    expect(console.messages).to_contain_text("was not launched: the batch's file has changed")
    assert console.run_count() == 1


def test_runs_address_opens_the_talon_tab(console):
    with console.acting():
        run = console.operator.launch(issue=7)
    console.open(run)
    expect(console.heading).to_be_in_viewport()
    console.page.reload()
    expect_started(console)
    expect(console.heading).to_be_in_viewport()
    expect(console.heading).to_contain_text("Issue 7 in Kite")


def test_other_tab_keeps_its_place_and_back_returns_to_the_run(console):
    open_talon(console)
    console.launch(7)
    address, chat = console.page.url, console.page.locator("#panel-chat")
    tab(console, "Chat").click()
    expect(console.page).to_have_url(console.server.url)
    tab(console, "Talon").click()
    expect(console.page).to_have_url(address)
    expect(console.heading).to_contain_text("Issue 7 in Kite")
    tab(console, "Chat").click()
    console.page.reload()
    expect_started(console)
    expect(chat).to_be_visible()
    console.page.go_back()
    expect(console.heading).to_contain_text("Issue 7 in Kite")
    expect(chat).to_be_hidden()


def test_panel_fits_the_console_and_has_no_violation(console, screen):
    with console.acting():
        run = console.operator.launch(issue=1)
        run.engine().print("Planning\n" * 100)
        for issue in range(2, 12):
            console.operator.accept(issue=issue)
    page = console.page
    if screen["width"] < 800:
        page.locator("#collapse-agents-btn").click()
    open_talon(console)
    console.row(1).click()
    expect(console.log).to_contain_text("Planning")
    expect(console.heading).to_be_in_viewport(ratio=1)
    expect(console.button("Cancel")).to_be_in_viewport(ratio=1)
    assert page.locator(".talon").evaluate("it => it.scrollWidth - it.clientWidth") == 0
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        name = f"sovereign-{screen['width']}-{scheme}.png"
        page.screenshot(path=ROOT / "build" / "screenshots" / name, animations="disabled")
        found = Axe().run(page, context=".talon")
        assert found.violations_count == 0, found.generate_report()
