"""Headless Chromium, from the system."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright
from support import require

# It can look up no name, so neither it nor a page reaches anything but loopback.
FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def opened(url, **device):
    """A page, which must log no error and ask for nothing from anywhere else."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium is not installed")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=FLAGS).new_page(**device)
        page.errors, asked = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        yield page
        assert page.errors == []
        assert [each for each in asked if not each.startswith((url, "data:"))] == []
