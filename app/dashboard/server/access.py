"""Access control: classifying requests as local or remote, and rejecting disallowed ones."""

from collections.abc import Iterable
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1", "[::1]")
#: Prefixes of the headers that reverse proxies, CDNs and tunnels add, and browsers do not.
_PROXY_HEADER_PREFIXES = (
    "forwarded",
    "x-forwarded",
    "via",
    "x-real-ip",
    "x-original-",
    "x-client-ip",
    "x-cluster-client-ip",
    "true-client-ip",
    "cf-connecting-ip",
    "fastly-client-ip",
    "x-envoy-",
    "tailscale-",
)
_UPLOAD_PATH_PREFIX = "/_stcore/upload_file/"


@dataclass(frozen=True)
class AccessPolicy:
    """The address that the server listens on, and what remote visitors may do there."""

    host: str
    allow_remote_study: bool
    allow_remote_uploads: bool

    @property
    def is_loopback(self) -> bool:
        """Whether `host` is a loopback address."""
        return self.host in _LOOPBACK_HOSTS

    def is_remote(self, header_names: Iterable[str]) -> bool:
        """Return whether a request may come from another machine, directly or through a proxy."""
        is_forwarded = any(name.lower().startswith(_PROXY_HEADER_PREFIXES) for name in header_names)
        return is_forwarded or not self.is_loopback

    def allows_uploads(self, header_names: Iterable[str]) -> bool:
        """Return whether a request may upload files and run jobs."""
        return self.allow_remote_uploads or not self.is_remote(header_names)


class AccessMiddleware:
    """Applies an `AccessPolicy` and a same-origin rule to every HTTP and WebSocket request."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app = app
        self._policy = policy
        # A local request with any other Host header is DNS rebinding.
        self._local_app = TrustedHostMiddleware(app, allowed_hosts=_LOOPBACK_HOSTS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Reject the request with status 403, or pass it on."""
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = MutableHeaders(scope=scope)
        reason = self._find_rejection_reason(scope["path"], headers)
        # Streamlit's own Origin check would look up this machine's internal and public addresses.
        del headers["origin"]
        app: ASGIApp
        if reason is None:
            app = self._app if self._policy.is_remote(headers.keys()) else self._local_app
        elif scope["type"] == "websocket":
            app = WebSocketClose()
        else:
            app = PlainTextResponse(reason, status_code=403)
        await app(scope, receive, send)

    def _find_rejection_reason(self, path: str, headers: MutableHeaders) -> str | None:
        host = headers.get("host", "")
        if not set(headers.getlist("origin")) <= {f"http://{host}", f"https://{host}"}:
            return "The Origin header does not match the Host header."
        if self._policy.is_remote(headers.keys()) and not self._policy.allow_remote_study:
            return (
                "This study holds real trips, and the request came through a proxy. To show them "
                "to everyone who can reach the proxy, start trajleak with --allow-real-trips."
            )
        if path.startswith(_UPLOAD_PATH_PREFIX) and not self._policy.allows_uploads(headers.keys()):
            return "Uploads from other machines need --allow-uploads."
        return None
