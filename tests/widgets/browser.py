"""Headless Chromium, and the servers on loopback that it visits."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    # A page that needs the internet fails here as it would on a train.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_START_S = 90


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, width=1280, height=1100):
    """A page, and the list that gathers its errors."""
    page, errors = browser.new_page(viewport={"width": width, "height": height}), []
    page.set_default_timeout(30_000)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda m: m.type == "error" and errors.append(f"{m.text} {m.location['url']}"))
    return page, errors


@contextlib.contextmanager
def _server(folder, arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(folder / f".{name.lower()}") for name in homes}
    environment["BOKEH_ALLOW_WS_ORIGIN"] = f"127.0.0.1:{port}"
    with (folder / "server.log").open("w") as log:
        command = [sys.executable, "-m", *arguments, f"--port={port}"]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + _START_S
        while not _listens(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{(folder / 'server.log').read_text()}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def panel_serve(folder: Path, apps):
    """`apps` holds each script by the name that it is served under."""
    for name, code in apps.items():
        (folder / f"{name}.py").write_text(code, encoding="utf-8")
    scripts = [f"{name}.py" for name in apps]
    return _server(folder, ["panel", "serve", *scripts, "--address=127.0.0.1"])


@contextlib.contextmanager
def jupyter_lab(folder: Path, prefix="/"):
    """Gives a function that writes cells to a notebook, opens it in a page and waits for its kernel."""
    token = secrets.token_hex(16)
    settings = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"),
        *(f"--ServerApp.base_url={prefix}", f"--IdentityProvider.token={token}", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]

    def open_notebook(page, name, cells):
        blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        notebook = {
            "cells": [blank | {"id": f"cell-{n}", "source": code} for n, code in enumerate(cells)],
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        (folder / f"{name}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
        page.goto(f"{address}{prefix}doc/workspaces/{name}/tree/{name}.ipynb?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    with _server(folder, ["jupyterlab", *settings]) as address:
        yield open_notebook


def run_cell(page, number, is_alone=False):
    """Returns once the kernel has run it. If it `is_alone`, every other output is cleared."""
    if is_alone:
        page.evaluate("window.jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    page.evaluate(
        """async number => {
            window.jupyterapp.shell.currentWidget.content.activeCellIndex = number
            await window.jupyterapp.commands.execute("notebook:run-cell")
        }""",
        number,
    )
