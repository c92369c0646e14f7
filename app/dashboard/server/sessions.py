"""The cookie that identifies a visitor, and the workspace that it maps to."""

import hashlib
import secrets
from collections.abc import Mapping

import platformdirs
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response

from trajleak.app.dashboard.server.workspace import Workspace

UPLOADS_DIRECTORY = platformdirs.user_cache_path("trajleak") / "uploads"
_COOKIE_NAME = "trajleak_visitor"
_TOKEN_BYTES = 32
_COOKIE_MAX_AGE_S = 365 * 86_400


async def set_visitor_cookie(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Add a visitor cookie to the response, if a page is requested without a valid one."""
    response = await call_next(request)
    if "text/html" in request.headers.get("accept", "") and get_workspace(request.cookies) is None:
        response.set_cookie(
            _COOKIE_NAME,
            secrets.token_hex(_TOKEN_BYTES),
            max_age=_COOKIE_MAX_AGE_S,
            secure=request.url.scheme == "https",
            httponly=True,
            samesite="lax",
        )
    return response


def get_workspace(cookies: Mapping[str, str]) -> Workspace | None:
    """Return the visitor's workspace, named by a hash of the token, or None without a token."""
    token = cookies.get(_COOKIE_NAME, "")
    if len(token) != 2 * _TOKEN_BYTES:
        return None
    return Workspace(UPLOADS_DIRECTORY / hashlib.sha256(token.encode()).hexdigest()[:24])
