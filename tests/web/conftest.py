import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import SAMPLE

expect.set_options(timeout=60_000)
LOCAL_URL_PREFIXES = ("http://127.0.0.1", "blob:", "data:", "file:")
PHONE_VIEWPORT = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    microphone_flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    arguments = [*microphone_flags, f"--use-file-for-fake-audio-capture={SAMPLE}", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def open_page(browser):
    """On a phone's screen. A script error, a request to another host or a sideways scroll fails the test."""
    page, errors = browser.new_page(viewport=PHONE_VIEWPORT), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith(LOCAL_URL_PREFIXES) or errors.append(request))

    def open_page(client, path="/"):
        page.goto(str(client.base_url.join(path)))
        return page

    yield open_page
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    page.close()
    assert errors == []
