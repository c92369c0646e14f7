"""Who the server answers. All requests go to loopback, and Streamlit's IP lookups are mocks."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from helpers.browser import run_server, wait_until
from trajleak.app.dashboard.server.access import AccessPolicy

FORWARDED = {"X-Forwarded-For": "192.0.2.1"}
USER_CONFIG = """
[server]
enableCORS = false
enableXsrfProtection = false
baseUrlPath = "elsewhere"
[theme]
font = "UserFont:https://fonts.test/font.css"
"""
USER_ENVIRONMENT = {
    "STREAMLIT_SERVER_ENABLE_AGENT_API": "true",
    "STREAMLIT_THEME_CODE_FONT": "UserFont:https://fonts.test/font.css",
    "STREAMLIT_CLIENT_ALLOWED_ORIGINS": "https://other.test",
}
MARK_TRIPS_AS_REAL = """
from trajleak.core.study.study import Study
Study.is_simulated = False
"""
MOCK_BROWSER = """
import pathlib, sys, webbrowser
sys.argv.remove("--no-browser")
webbrowser.open = pathlib.Path("opened-url.txt").write_text
"""


@pytest.fixture(scope="module")
def private_server(tmp_path_factory):
    """A server of real trips, started by a user whose own Streamlit settings are unsafe."""
    directory = tmp_path_factory.mktemp("private-server")
    (directory / ".streamlit").mkdir()
    (directory / ".streamlit" / "config.toml").write_text(USER_CONFIG, encoding="utf-8")
    prelude = f"import os; os.chdir({str(directory)!r}); os.environ.update({USER_ENVIRONMENT})\n"
    with run_server(directory, prelude=prelude + MARK_TRIPS_AS_REAL + MOCK_BROWSER) as server:
        yield server


def send_request(server, path, headers=None, method="GET"):
    """Return the response's status and body."""
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def open_websocket(server, headers=None, host=None):
    url = urlsplit(server.url)
    return connect(
        f"ws://{host or url.netloc}/_stcore/stream",
        sock=socket.create_connection((url.hostname, url.port)),
        additional_headers=headers,
        proxy=None,
    )


def read_page_messages(websocket, page_name):
    """Run a page, and return the server's messages as text."""
    request = BackMsg()
    request.rerun_script.page_name = page_name
    websocket.send(request.SerializeToString())
    messages = []
    while not messages or not messages[-1].HasField("script_finished"):
        messages.append(ForwardMsg.FromString(websocket.recv(timeout=60)))
    return "".join(map(str, messages))


def test_the_users_streamlit_settings_have_no_effect(private_server):
    _, host_config = send_request(private_server, "/_stcore/host-config")
    assert json.loads(host_config)["allowedOrigins"] == []
    status, body = send_request(private_server, "/_stcore/upload_file/a/b", method="PUT")
    assert (status, "XSRF" in body) == (403, True)
    with open_websocket(private_server, {"Origin": private_server.url}) as websocket:
        messages = read_page_messages(websocket, "glossary")
    assert "custom_theme" in messages
    assert "UserFont" not in messages


def test_the_server_opens_its_url_in_a_browser(private_server):
    assert send_request(private_server, "/")[0] == 200
    url_path = private_server.socket_log_path.with_name("opened-url.txt")
    wait_until(lambda: url_path.exists() and url_path.read_text() == private_server.url)


@pytest.mark.parametrize("origin", ["https://other.test", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_is_rejected_without_an_ip_lookup(server, origin):
    with pytest.raises(InvalidStatus, match="403"), open_websocket(server, {"Origin": origin}):
        pass
    assert "_ip" not in server.socket_log_path.read_text()
    assert send_request(server, "/streets.json", {"Origin": origin})[0] == 403


@pytest.mark.parametrize(
    "header_name", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via"]
)
def test_a_forwarded_request_gets_no_real_trips(private_server, header_name):
    headers = {header_name: "127.0.0.1"}
    for path in ("/", "/streets.json"):
        assert send_request(private_server, path)[0] == 200
        status, body = send_request(private_server, path, headers)
        assert (status, "--allow-real-trips" in body) == (403, True)
    with pytest.raises(InvalidStatus, match="403"), open_websocket(private_server, headers):
        pass


def test_a_forwarded_request_gets_a_simulated_study_but_no_uploads(server):
    headers = FORWARDED | {"Origin": "https://class.test", "Cookie": "trajleak_visitor=" + "a" * 64}
    with open_websocket(server, headers, host="class.test") as websocket:
        messages = read_page_messages(websocket, "your-data")
    assert "Uploads are off" in messages
    assert "file_uploader" not in messages
    status, body = send_request(server, "/_stcore/upload_file/a/b", FORWARDED, method="PUT")
    assert (status, "--allow-uploads" in body) == (403, True)


def test_the_flags_admit_forwarded_requests(tmp_path):
    flags = ["--allow-real-trips", "--allow-uploads"]
    headers = FORWARDED | {"Cookie": "trajleak_visitor=" + "a" * 64}
    with (
        run_server(tmp_path, *flags, prelude=MARK_TRIPS_AS_REAL) as server,
        open_websocket(server, headers) as websocket,
    ):
        assert "file_uploader" in read_page_messages(websocket, "your-data")


def test_every_request_to_a_public_host_is_remote():
    policy = AccessPolicy("0.0.0.0", allow_remote_study=True, allow_remote_uploads=False)
    assert not policy.allows_uploads(["host"])
