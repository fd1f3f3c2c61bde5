import json
import threading

import pytest
from playwright.sync_api import expect

from demo.server import ConsoleServer
from talon_conformance.operating import Operator

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def operator(talon):
    return Operator(talon.world)


@pytest.fixture
def server(operator):
    with ConsoleServer(operator.world) as serving:
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield serving
        serving.shutdown()


def launch(page, server, issue):
    """With the keyboard alone."""
    page.get_by_label("Issue").focus()
    page.keyboard.type(f"{issue}\n")
    expect(page.get_by_role("heading", level=3)).to_contain_text(f"Issue {issue}running")
    return server.world.engine.runs[-1]


def test_from_launch_to_cancel(operator, server, page):
    operator.boot()
    page.goto(server.url)
    expect(page.get_by_text("No runs yet.")).to_be_visible()
    page.get_by_label("Preset").select_option(label="Thorough")
    engine = launch(page, server, 7)
    assert (engine.options.issue, engine.options.model) == (7, "sonnet")
    with server.lock:
        engine.print("Reading the issue\n")
    expect(page.get_by_role("region", name="Log")).to_have_text("Reading the issue")
    page.get_by_role("button", name="Pause", exact=True).focus()
    for state in ("paused", "running"):
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=3)).to_contain_text(state)
        assert engine.stopped == (state == "paused")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=3)).to_contain_text("cancelled")
    assert not engine.alive


def test_pull_request_artifacts_and_markup(operator, server, page):
    operator.console.setup.catalog["repositories"][0]["display_name"] = MARKUP
    operator.boot()
    page.goto(server.url)
    expect(page.get_by_label("Repository")).to_have_text(MARKUP)
    engine = launch(page, server, 8)
    with server.lock:
        engine.finish(pull=(pull := engine.open_pull()))
        server.world.advance(10)
    expect(page.get_by_role("link", name="Pull request")).to_have_attribute("href", pull.url)
    with page.expect_download() as download:
        page.get_by_role("button", name="Talon result").click()
    assert json.loads(download.value.path().read_bytes())["disposition"] == "completed"
    engine = launch(page, server, 9)
    with server.lock:
        engine.finish("blocked", MARKUP)
        server.world.advance(10)
    expect(page.locator("blockquote")).to_contain_text(MARKUP)
    expect(page.get_by_role("region", name="Log")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_error_states(operator, server, page):
    operator.console.setup.catalog_version = None
    operator.boot()
    page.goto(server.url)
    expect(page.get_by_role("alert")).to_contain_text(
        ["catalog cannot be read", "cannot be listed"]
    )
    with server.lock:
        operator.console.setup.catalog_version = "1.3.0"
        operator.boot()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("button", name="Launch")).to_be_visible()
