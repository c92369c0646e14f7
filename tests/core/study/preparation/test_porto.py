"""Every download here is from a server that the test starts on loopback."""

import hashlib

import platformdirs
import pytest

from helpers.http import Response, run_scripted_server
from trajleak.core.errors import InputError
from trajleak.core.roads.downloads import USER_AGENT
from trajleak.core.study.preparation import porto

CONTENT = b"the archive"
TRUNCATED = Response(CONTENT[:4], missing_byte_count=7)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with run_scripted_server() as server:
        monkeypatch.setattr(porto, "DATASET_URL", f"{server.url}/default.zip")
        monkeypatch.setenv("TRAJLEAK_PORTO_URL", f"{server.url}/mirror.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(porto, "DATASET_SHA256", hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setattr(porto, "RETRY_DELAYS_S", (0, 0))
        monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
        yield server


def test_a_truncated_download_is_retried_and_then_cached(server):
    server.responses = [TRUNCATED, Response(CONTENT)]
    messages = []
    for _ in range(2):
        assert porto.fetch_porto(messages.append).read_bytes() == CONTENT
    assert server.requests == ["/mirror.zip "] * 2
    assert server.user_agents == {USER_AGENT}
    assert "cut short. Trying again" in messages[1]


@pytest.mark.parametrize(
    ("response", "message", "request_count"),
    [
        (TRUNCATED, "cut short 3 times", 3),
        (Response(status=403), r"\(403", 1),
        (Response(b"another archive"), "expected checksum", 1),
    ],
)
def test_a_failed_download_leaves_no_file(server, tmp_path, response, message, request_count):
    server.responses = [response]
    with pytest.raises(InputError, match=message):
        porto.fetch_porto(lambda _: None)
    assert len(server.requests) == request_count
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
