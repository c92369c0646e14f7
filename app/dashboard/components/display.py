"""A visitor's viewport size and display settings: theme, font scale and basemap."""

import re

import streamlit as st

from trajleak.app.dashboard.components.templating import load_macros

#: Inverting lightness and rotating hues back preserves every colour's meaning on maps and charts.
_DARK_THEME_CSS = (
    "html { filter: invert(0.93) hue-rotate(180deg) saturate(1.35); background: white; }"
)
_THEME_CSS = {
    "System": f"@media screen and (prefers-color-scheme: dark) {{ {_DARK_THEME_CSS} }}",
    "Light": "",
    "Dark": f"@media screen {{ {_DARK_THEME_CSS} }}",
}
_PRESENTER_CSS = "html { font-size: clamp(17.5px, 1.17vw, 32px) !important; }"
_PRESENTER_FONT_SCALE = 1.25
_PRESENTER_MAP_SCALE = 0.85
_VIEWPORT_COOKIE_NAME = "trajleak_screen"
_DEFAULT_VIEWPORT_PX = (1366, 768)
_MAX_PHONE_WIDTH_PX = 768
#: Streamlit does not report the window size, which the server needs to fit a map's camera.
VIEWPORT_COOKIE_SCRIPT = (
    f"document.cookie = `{_VIEWPORT_COOKIE_NAME}=${{innerWidth}}x${{innerHeight}}; SameSite=Lax`"
)


def apply_css(css: str) -> None:
    """Add a style sheet to the page. `css` is not escaped, so it must hold no user input."""
    st.html(load_macros("common").stylesheet(css))


def render_display_menu(glossary_page: st.Page) -> None:
    """Render the header's Display menu, and apply the selected settings."""
    with st.container(key="display", width="content"), st.popover("Display"):
        theme = st.segmented_control(
            "Theme",
            list(_THEME_CSS),
            default="System",
            required=True,
            key="theme",
            bind="query-params",
            persist_state="session",
        )
        is_presenting = st.toggle(
            "Presenter mode: large type",
            key="presenter",
            bind="query-params",
            persist_state="session",
        )
        # Not bound to the URL, so that a link cannot make a browser contact another host.
        st.toggle("Basemap", key="basemap")
        st.caption(
            "With it, your browser contacts CARTO (cartocdn.com), which sees where you look.  \n"
            "Basemap © CARTO and OpenStreetMap contributors."
        )
        st.page_link(glossary_page)
    presenter_css = _PRESENTER_CSS if is_presenting else ""
    apply_css(f"{_THEME_CSS[theme or 'System']} {presenter_css}")


def get_font_scale() -> float:
    """Return the factor on the font size of maps and charts."""
    return _PRESENTER_FONT_SCALE if st.session_state.get("presenter") else 1.0


def _get_viewport_size_px() -> tuple[int, int]:
    """Return the browser window's width and height at page load."""
    cookie = st.context.cookies.get(_VIEWPORT_COOKIE_NAME, "")
    match = re.fullmatch(r"([1-9][0-9]{2,3})x([1-9][0-9]{2,3})", cookie)
    return (int(match[1]), int(match[2])) if match else _DEFAULT_VIEWPORT_PX


def is_phone() -> bool:
    """Return whether the window is too narrow for side-by-side columns."""
    width_px, _ = _get_viewport_size_px()
    return width_px <= _MAX_PHONE_WIDTH_PX


def get_viewport_scale() -> float:
    """Return the window's size relative to 1366×768, along its more constrained axis."""
    width_px, height_px = _get_viewport_size_px()
    default_width_px, default_height_px = _DEFAULT_VIEWPORT_PX
    return min(width_px / default_width_px, height_px / default_height_px)


def scale_map_size(size_px: tuple[int, int]) -> tuple[int, int]:
    """Convert a map's width and height in a 1366×768 window to the visitor's window."""
    if is_phone():
        viewport_width_px, _ = _get_viewport_size_px()
        return max(viewport_width_px - 100, 100), 290
    scale = get_viewport_scale()
    if get_font_scale() > 1:
        scale *= _PRESENTER_MAP_SCALE
    width_px, height_px = size_px
    return round(width_px * scale), round(height_px * scale)


def has_basemap() -> bool:
    """Return whether the visitor has enabled the basemap."""
    return bool(st.session_state.get("basemap"))
