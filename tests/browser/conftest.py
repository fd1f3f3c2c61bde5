import os
import shutil

import pytest
from panel_driver import served
from playwright.sync_api import expect, sync_playwright

from checkout import ROOT

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 760}}


# Not for the whole session: Playwright keeps an event loop running, and other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if "TALON_NEEDS_BROWSER" in os.environ else pytest.skip)("no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as it, it.chromium.launch(executable_path=path, args=_QUIET) as launched:
        yield launched


@pytest.fixture
def page(browser, request):
    """Fails on any script error. A screenshot of its last state goes to build/screenshots."""
    with browser.new_page(viewport=_SIZES["desktop"]) as opened:
        errors = []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        yield opened
        opened.screenshot(path=ROOT / "build" / "screenshots" / f"{request.node.name}.png")
    assert errors == []


@pytest.fixture(params=_SIZES)
def screen(request, page):
    """Runs the test at each size of screen."""
    page.set_viewport_size(_SIZES[request.param])
    return _SIZES[request.param]


@pytest.fixture
def panel(talon, page):
    """The panel in the demo's console."""
    with served(talon.world, page) as opened:
        yield opened
