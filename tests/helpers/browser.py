"""Serving the dashboard, and driving it in real Chromium."""

import json
import math
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import expect, sync_playwright

from helpers.cli import CLI_COMMAND

CHROMIUM_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Makes the server log each address that it listens on, looks up or connects to.
SOCKET_AUDIT_SCRIPT = """
import sys
def log_event(event, args):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        print(event, args[1][0], file=open({log_path!r}, "a"), flush=True)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        print(event, args[0], file=open({log_path!r}, "a"), flush=True)
sys.addaudithook(log_event)
"""
# Replaces Streamlit's IP address lookups, which contact outside hosts, with recording mocks.
MOCK_IP_LOOKUPS_SCRIPT = """
from streamlit import net_util
for name in ("get_internal_ip", "get_external_ip"):
    setattr(net_util, name, lambda name=name: log_event("socket.getaddrinfo", [name]))
"""
REDIRECT_UPLOADS_SCRIPT = """
import pathlib, trajleak.app.dashboard.server.sessions as sessions
sessions.UPLOADS_DIRECTORY = pathlib.Path({directory!r})
"""
expect.set_options(timeout=60_000)


class RunningServer(NamedTuple):
    url: str
    socket_log_path: Path


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


@contextmanager
def run_server(directory, *arguments, prelude=""):
    """Run `prelude`, then a server that keeps its uploads and socket log in `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as unused_socket:
        host, port = unused_socket.getsockname()
    log_path = directory / "sockets.log"
    *interpreter, cli_script = CLI_COMMAND
    script = "\n".join(
        [
            SOCKET_AUDIT_SCRIPT.format(log_path=str(log_path)),
            prelude,
            MOCK_IP_LOOKUPS_SCRIPT,
            REDIRECT_UPLOADS_SCRIPT.format(directory=str(directory / "uploads")),
            cli_script,
        ]
    )
    command = [*interpreter, script, *arguments, "--port", str(port), "--no-browser"]
    with subprocess.Popen(command) as process:
        try:
            while not _is_listening((host, port)):
                assert process.poll() is None
                time.sleep(0.2)
            yield RunningServer(f"http://{host}:{port}", log_path)
        finally:
            process.kill()


@contextmanager
def launch_chromium():
    executables = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(executables, None), args=CHROMIUM_OFFLINE_FLAGS
        )


@contextmanager
def open_page(browser, server):
    """Yield a new visitor's page. Fail on any console error, exception or external request."""
    errors = []

    def check_console_message(message):
        if message.type == "error":
            errors.append(message.text)

    def check_request(request):
        if not request.url.startswith((server.url, "blob:", "data:")):
            errors.append(request.url)

    def watch_websocket(websocket):
        websocket.on("framereceived", lambda frame: record_map_frame(page, frame))

    page = browser.new_page(base_url=server.url, viewport={"width": 1366, "height": 768})
    page.set_default_timeout(60_000)
    page.maps = []
    page.on("console", check_console_message)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", check_request)
    page.on("websocket", watch_websocket)
    yield page
    expect(page.get_by_test_id("stException")).to_have_count(0)
    page.close()
    assert errors == [], errors
    socket_events = server.socket_log_path.read_text().splitlines()
    assert {line.split()[1] for line in socket_events} <= {"127.0.0.1", "::1"}


def record_map_frame(page, frame):
    """If a WebSocket frame holds a map, set `page.view` and append its layers to `page.maps`."""
    offset = frame.find(b'{"controller"')
    if offset >= 0:
        deck, _ = json.JSONDecoder().raw_decode(frame[offset:].decode(errors="replace"))
        page.view = deck["initialViewState"]
        page.maps.append({layer["id"].rsplit("-", 1)[0]: layer["data"] for layer in deck["layers"]})


def wait_for_layer(page, name, *, present=True):
    """Wait until the latest map has, or lacks, a layer, and return its data."""
    for _ in range(600):
        if page.maps and (name in page.maps[-1]) == present:
            return page.maps[-1].get(name)
        page.wait_for_timeout(100)
    raise AssertionError(f"Expected {name} with present={present}; layers: {list(page.maps[-1])}")


def wait_until_idle(page):
    page.wait_for_timeout(700)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def click_control(page, text):
    controls = page.locator("button, [role=tab], label")
    controls.get_by_text(text, exact=True).filter(visible=True).first.click()
    wait_until_idle(page)


def click_map_marker(page, marker):
    """Click the Web Mercator position of `marker`, once hovering there shows its tooltip."""
    view = page.view
    box = page.get_by_test_id("stDeckGlJsonChart").bounding_box()
    lon, lat = marker["at"]
    px_per_lon_degree = 512 * 2 ** view["zoom"] / 360
    px_per_lat_degree = px_per_lon_degree / math.cos(math.radians(view["latitude"]))
    x = box["x"] + box["width"] / 2 + (lon - view["longitude"]) * px_per_lon_degree
    y = box["y"] + box["height"] / 2 - (lat - view["latitude"]) * px_per_lat_degree
    for attempt in range(200):
        page.mouse.move(x + attempt % 2, y)
        page.wait_for_timeout(200)
        if page.get_by_text(marker["tip"], exact=True).is_visible():
            break
    page.wait_for_timeout(1500)
    # deck.gl ignores a press that lasts over 250 ms by Date.now(), and software rendering on a
    # busy machine can block the page for longer between the two mouse events.
    page.evaluate("now => { window.realNow = Date.now; Date.now = () => now }", time.time() * 1000)
    page.mouse.click(x, y)
    page.evaluate("() => { Date.now = window.realNow }")
