"""Running the Streamlit server with access control, and without external requests."""

import json
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from importlib import resources

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from threadpoolctl import threadpool_limits

from trajleak.app.dashboard import navigation
from trajleak.app.dashboard.components import display
from trajleak.app.dashboard.components.maps import (
    JUNCTIONS_URL,
    ROADS_URL,
    build_junction_layer_data,
    build_road_layer_data,
)
from trajleak.app.dashboard.server.access import AccessMiddleware, AccessPolicy
from trajleak.app.dashboard.server.downloads import authorize_download
from trajleak.app.dashboard.server.sessions import get_workspace, set_visitor_cookie
from trajleak.app.dashboard.streamlit_config import build_streamlit_options, ignore_user_config
from trajleak.core.errors import InputError
from trajleak.core.study.study import Study
lazy from trajleak.app.dashboard.pages import draw
lazy from trajleak.app.dashboard.pages.benchmark import page as benchmark
lazy from trajleak.app.dashboard.pages.routing import case_study

#: The layers that a browser fetches for itself, since they are large and never change.
_STATIC_LAYER_BUILDERS = {
    ROADS_URL: build_road_layer_data,
    JUNCTIONS_URL: build_junction_layer_data,
}
#: A later server may serve another study at the same URL.
_NO_STORE_HEADERS = {"Cache-Control": "no-store"}
_INJECTED_SCRIPTS = (
    # From a link to any page but the first, Streamlit would guess its server's address wrongly.
    "window.__streamlit = {BACKEND_BASE_URL: location.origin}",
    # Plotly pauses an animation by rejecting its promise with no reason, which is no error.
    "onunhandledrejection = event => { if (event.reason === undefined) event.preventDefault() }",
    display.VIEWPORT_COOKIE_SCRIPT,
)
#: Importing torch any sooner would delay the first map.
_WARM_UP_DELAY_S = 8.0
#: After each NumPy call, a page may wait this long for the GIL. Python's default is 5 ms.
_THREAD_SWITCH_INTERVAL_S = 0.001


@lru_cache(maxsize=8)
def _serialize_static_layer(study: Study, url: str) -> str:
    return json.dumps(_STATIC_LAYER_BUILDERS[url](study.roads), separators=(",", ":"))


def _serve_index_page(_request: Request) -> Response:
    """Return Streamlit's index page, with `_INJECTED_SCRIPTS` at the start of its head."""
    page = resources.files("streamlit").joinpath("static/index.html").read_text(encoding="utf-8")
    script = f"<script>{'; '.join(_INJECTED_SCRIPTS)}</script>"
    return HTMLResponse(page.replace("<head>", f"<head>{script}"), headers=_NO_STORE_HEADERS)


def _warm_caches(study: Study) -> None:
    draw.warm_caches(study)
    # Pages solve small systems, for which BLAS's threads only wait on each other.
    threadpool_limits(1, "blas")
    benchmark.get_study_report(study)
    case_study.warm_caches(study)


@asynccontextmanager
async def _announce_url(host: str, _app: st.App, *, open_browser: bool) -> AsyncIterator[None]:
    """Print the URL once the port is bound and, with `open_browser`, open it."""
    hostname = "localhost" if host in ("0.0.0.0", "::") else host
    if ":" in hostname:
        hostname = f"[{hostname}]"
    url = f"http://{hostname}:{st.get_option('server.port')}"
    print(f"The dashboard is at {url}. Press Ctrl+C to stop it.", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    yield


def run_server(
    study: Study,
    host: str,
    port: int | None,
    *,
    open_browser: bool,
    allow_uploads: bool = False,
    allow_real_trips: bool = False,
) -> None:
    """Serve a study until interrupted.

    Remote visitors, who are all visitors unless `host` is loopback and otherwise those behind a
    proxy, may upload only with `allow_uploads`, and may see a study of real trips only with
    `allow_real_trips`.
    """
    policy = AccessPolicy(
        host,
        allow_remote_study=study.is_simulated or allow_real_trips,
        allow_remote_uploads=allow_uploads,
    )
    if not (policy.is_loopback or policy.allow_remote_study):
        raise InputError(
            f"This study holds real trips, and with --host {host} everyone who can reach the port "
            "would see them, with no password. If that is what you want, add --allow-real-trips."
        )
    study_directory = study.store.directory.resolve()
    ignore_user_config()

    def serve_static_layer(url: str, request: Request) -> Response:
        allows_uploads = policy.allows_uploads(request.headers.keys())
        workspace = get_workspace(request.cookies) if allows_uploads else None
        active_study = navigation.get_active_study(workspace, study_directory)
        return Response(
            _serialize_static_layer(active_study, url),
            media_type="application/json",
            headers=_NO_STORE_HEADERS,
        )

    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_S)
    warm_up_timer = threading.Timer(
        _WARM_UP_DELAY_S, lambda: _warm_caches(navigation.get_active_study(None, study_directory))
    )
    warm_up_timer.daemon = True
    warm_up_timer.start()
    st.App(
        partial(navigation.render_app, study_directory, policy),
        lifespan=partial(_announce_url, host, open_browser=open_browser),
        routes=[
            *(Route(f"/{url}", partial(serve_static_layer, url)) for url in _STATIC_LAYER_BUILDERS),
            *(
                Route(f"/{path}", _serve_index_page)
                for path in ("", *navigation.PAGE_PATHS.values())
            ),
        ],
        middleware=[
            Middleware(AccessMiddleware, policy=policy),
            Middleware(BaseHTTPMiddleware, dispatch=set_visitor_cookie),
            Middleware(BaseHTTPMiddleware, dispatch=authorize_download),
        ],
    ).run(
        config=build_streamlit_options(
            host, port, allow_uploads=allow_uploads or policy.is_loopback
        )
    )
