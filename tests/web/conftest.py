import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.viewer import Viewer

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright's event loop would get in the way of other tests."""
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH: run `make setup`"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def page(browser):
    """A script error, a dialog or anything that the page's policy blocks fails the test."""
    trouble = []
    with browser.new_context() as context:
        context.on("weberror", lambda error: trouble.append(str(error.error)))
        context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page = context.new_page()
        page.on("console", lambda said: "Policy" in said.text and trouble.append(said.text))
        yield page
    assert not trouble


@pytest.fixture
def viewer(fairtrial):
    return Viewer(fairtrial)
