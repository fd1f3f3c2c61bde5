import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page(request):
    """Fails on any script error. A screenshot of its last state goes to build/screenshots."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if "TALON_NEEDS_BROWSER" in os.environ else pytest.skip)("no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        opened, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        yield opened
        opened.screenshot(path=ROOT / "build" / "screenshots" / f"{request.node.name}.png")
        browser.close()
    assert errors == []
