"""A scripted HTTP server on loopback."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote_plus


@dataclass
class Response:
    """A body that is not bytes is sent as JSON. `missing_byte_count` bytes are never sent."""

    body: object = b""
    status: int = 200
    missing_byte_count: int = 0


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(unquote_plus(f"{self.path} {body}"))
        self.server.user_agents.add(self.headers["User-Agent"])
        responses = self.server.responses
        response = responses.pop(0) if len(responses) > 1 else responses[0]
        content = response.body
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(response.status)
        self.send_header("Content-Length", str(len(content) + response.missing_byte_count))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def run_scripted_server():
    """Yield a server that sends its `responses` in order, and then repeats the last."""
    with HTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.responses = [Response(status=404)]
        server.requests = []
        server.user_agents = set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
