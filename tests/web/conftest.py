"""Starts the app from the folder that build_space.py writes, and opens it in real Chromium."""

import os
import shutil
import subprocess
import sys
import time
import urllib.request
from importlib.util import find_spec

import pytest
from app_page import ANSWER, SPACE_ID, shows
from support import ROOT, free_port

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="session")
def chromium():
    if not (find_spec("gradio") and find_spec("playwright")):
        pytest.skip("needs gradio and playwright")
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs chromium on PATH")


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as driver:
        expect.set_options(timeout=45_000)
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="session")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    subprocess.run([sys.executable, ROOT / "scripts/build_space.py", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def upload_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def address(chromium, space, upload_folder):
    port = free_port()
    variables = {"GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": str(upload_folder), "SPACE_ID": SPACE_ID}
    with subprocess.Popen([sys.executable, "app.py"], cwd=space, env=os.environ | variables) as server:
        try:
            for _ in range(240):
                assert server.poll() is None
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}").close()
                    break
                except OSError:
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def visit(browser, address):
    """Opens the app as a new visitor. The test fails if the page requests another site or a script throws."""
    contexts, problems = [], []

    def refuse(route):
        problems.append(route.request.url)
        route.abort()

    def open_page(**settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.route(lambda url: not url.startswith(address), refuse)
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        shows(page, ANSWER, "The strict F1 is")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
