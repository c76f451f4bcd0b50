"""Real Chromium. A script error or a breach of the content security policy fails the test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


@pytest.fixture(scope="module")
def browser():
    # Playwright runs an event loop in this thread, so it must not outlive the module that uses it.
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip("the console's browser tests need `chromium` on PATH")
    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-US")
    context.set_default_timeout(15_000)
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda note: note.type == "error" and faults.append(note.text))
    yield page
    context.close()
    # Chromium logs each refused request too, and the sign-in page itself is a 401.
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []


def sign_in(page, url, token, then=None):
    page.goto(f"{url}/#token={token}")
    expect(page.get_by_role("heading", name="Activity")).to_be_visible()
    if then:
        open_page(page, then)


def open_page(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def region(scope, name):
    return scope.get_by_role("region", name=name, exact=True)
