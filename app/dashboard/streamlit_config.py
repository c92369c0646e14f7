"""Streamlit's configuration, isolated from the user's own Streamlit files and variables."""

import os

from streamlit import config

from trajleak.app.colours import TEXT_COLOUR

#: An upload passes through memory. Larger files go through the command line.
MAX_UPLOAD_MB = 2000
#: pydeck and Streamlit would send these API keys to every visitor's browser.
_API_KEY_VARIABLES = ("CARTO_API_KEY", "MAPBOX_API_KEY")


def ignore_user_config() -> None:
    """Make this process read no `config.toml`, `secrets.toml` or `STREAMLIT_*` variable.

    Overriding options is not enough: Streamlit drops an override of None, so options such as
    `theme.font` and `server.sslCertFile` cannot be reset, and it refuses one of
    `server.cookieSecret`. It also copies `secrets.toml` into the environment.
    """
    config.get_config_files = lambda file_name: []  # noqa: ARG005
    for name in list(os.environ):
        if name.startswith("STREAMLIT_") or name in _API_KEY_VARIABLES:
            del os.environ[name]


def build_streamlit_options(
    host: str, port: int | None, *, allow_uploads: bool = False
) -> dict[str, object]:
    """Return the options for `st.App.run`. With `port` None, Streamlit takes the first free port.

    Security options are listed even where they equal Streamlit's defaults, which may change.
    """
    port_options = {} if port is None else {"server.port": port}
    return port_options | {
        "global.developmentMode": False,
        "global.e2eTest": False,
        "server.address": host,
        # AccessMiddleware checks the Host header, for HTTP as well as WebSocket requests.
        "server.allowedHosts": ["*"],
        "server.enableCORS": True,
        "server.corsAllowedOrigins": [],
        "server.enableXsrfProtection": True,
        "server.xsrfCookieSameSite": "lax",
        "server.enableAgentApi": False,
        "server.enableStaticServing": False,
        "server.scriptHealthCheckEnabled": False,
        # Otherwise Streamlit updates files in the home directory, and lets a page install more.
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": MAX_UPLOAD_MB if allow_uploads else 1,
        "browser.gatherUsageStats": False,
        "browser.serverAddress": host,
        # By default, pages on streamlit.app may embed the dashboard and send it commands.
        "client.allowedOrigins": [],
        "client.showErrorDetails": "none",
        "client.showErrorLinks": False,
        "client.toolbarMode": "minimal",
        "logger.hideWelcomeMessage": True,
        # It would collect all garbage after every click.
        "runner.postScriptGC": False,
        "theme.base": "light",
        "theme.primaryColor": TEXT_COLOUR,
        "theme.textColor": TEXT_COLOUR,
    }
