"""Downloads that need the visitor's cookie, and that expire when the visitor deletes data.

Streamlit serves a download under `/media/` to anyone who has its URL. So each download is tagged
with a key, as a parameter of its media type, and `authorize_download` passes a response on only if
its key is the requester's current key. Untagged media are never served.
"""

import secrets
from collections.abc import Callable

import streamlit as st
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from trajleak.app.dashboard.server.sessions import get_workspace
from trajleak.app.dashboard.server.workspace import Workspace

_STATE_KEY = "download_key"
_KEY_PARAMETER = "; download-key="


def _compute_download_key(workspace: Workspace | None) -> str:
    if workspace is None:
        return "no-cookie"
    return f"{workspace.directory.name}-{workspace.read_state().revision}"


def store_download_key(workspace: Workspace | None) -> None:
    """Set the key for this script run's downloads. Call it before reading the visitor's data."""
    st.session_state[_STATE_KEY] = _compute_download_key(workspace)


def render_download_button(
    label: str,
    read_content: Callable[[], str | bytes],
    *,
    file_name: str,
    media_type: str,
    key: str,
) -> None:
    """Render a button that calls `read_content` on a click, and saves the result."""
    download_key = st.session_state.get(_STATE_KEY, "")
    tagged_media_type = f"{media_type}{_KEY_PARAMETER}{download_key}"
    st.download_button(
        label, read_content, file_name, tagged_media_type, key=key, on_click="ignore"
    )


async def authorize_download(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Replace a `/media/` response with status 404, unless it has the requester's download key."""
    response = await call_next(request)
    if not request.scope["path"].startswith("/media/"):
        return response
    media_type, _, parameters = response.headers.get("content-type", "").partition(_KEY_PARAMETER)
    download_key, separator, charset = parameters.partition(";")
    expected_key = _compute_download_key(get_workspace(request.cookies))
    if not secrets.compare_digest(download_key, expected_key):
        return PlainTextResponse("File not found", status_code=404)
    response.headers["content-type"] = media_type + separator + charset
    response.headers["cache-control"] = "no-store"
    return response
