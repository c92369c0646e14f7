"""Streamlit calls that render text, tables, charts and maps consistently on every page.

Text parameters are escaped unless they are `Markup` from a template.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trajleak.app.dashboard.components import charts, display
from trajleak.app.dashboard.components.glossary import add_glossary_tooltips
from trajleak.app.dashboard.components.maps import DEFAULT_MAP_SIZE_PX, Canvas
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.server.downloads import render_download_button

_OnSelect = Literal["ignore", "rerun"] | Callable[[], None]
_MACROS = load_macros("common")


def render_headline(headline: str, subtitle: str = "") -> None:
    """Render a page's headline and subtitle, with glossary tooltips."""
    st.html(add_glossary_tooltips(_MACROS.headline(headline, subtitle)))


def render_caption(text: str) -> None:
    """Render a line of small print, with glossary tooltips."""
    st.html(add_glossary_tooltips(_MACROS.caption(text)))


def render_table(table_html: str) -> None:
    """Render a table with glossary tooltips. It scrolls horizontally in a narrow window."""
    st.html(add_glossary_tooltips(_MACROS.scroll_container(table_html)))


def render_error(message: str) -> None:
    """Render an error message, which may contain user input."""
    st.html(_MACROS.error(message))


def create_control_row(
    gap: Literal["xsmall", "small", "medium"] = "medium",
    width: Literal["stretch", "content"] = "stretch",
) -> DeltaGenerator:
    """Create a horizontal container that aligns labelled widgets by their bottom edges."""
    return st.container(horizontal=True, vertical_alignment="bottom", gap=gap, width=width)


def create_footer_row() -> DeltaGenerator:
    """Create a horizontal container for a caption and its download buttons."""
    return st.container(horizontal=True, wrap=False, vertical_alignment="center")


def render_segmented_control[T](
    label: str,
    options: Sequence[T],
    default: T,
    format_option: Callable[[T], str] = str,
    query_key: str = "",
) -> T:
    """Render a required choice, bound to the query parameter `query_key` or the lowercase label."""
    selection = st.segmented_control(
        label,
        options,
        default=default,
        format_func=format_option,
        required=True,
        label_visibility="collapsed",
        key=query_key or label.lower(),
        bind="query-params",
    )
    return selection or default


def render_active_tab[T](sections: Mapping[str, Callable[[T], None]], key: str, subject: T) -> None:
    """Render a tab for each of `sections`, and call only the open one's function on `subject`."""
    tabs = st.tabs(list(sections), key=key, on_change="rerun", bind="query-params")
    for tab, render_section in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab:
                render_section(subject)


def render_csv_download(name: str, get_rows: Callable[[], pd.DataFrame], label: str = "") -> None:
    """Render a button that downloads ``<name>.csv``. `get_rows` is called on a click."""
    file_name = f"{name}.csv"
    render_download_button(
        label or file_name,
        lambda: get_rows().to_csv(index=False),
        file_name=file_name,
        media_type="text/csv",
        key=f"download-{name}",
    )


def render_chart(
    figure: go.Figure,
    alt: str,
    height_px: int,
    key: str | None = None,
    on_select: _OnSelect = "rerun",
) -> Any:  # noqa: ANN401
    """Render a chart. With a `key`, points are selectable and the selection state is returned."""
    figure.layout.font.size *= display.get_font_scale()
    scale = max(display.get_viewport_scale(), 1)
    return st.plotly_chart(
        figure,
        height=round(height_px * scale),
        theme=None,
        config=charts.PLOTLY_CONFIG,
        alt=alt,
        key=key,
        on_select=on_select if key else "ignore",
        selection_mode=("points", "box"),
    )


def render_panel_chart(figure: go.Figure, alt: str, height_px: int) -> None:
    """Render a multi-panel chart as a row or, on a phone, as a column."""
    if display.is_phone():
        height_px = charts.stack_panels(figure)
    render_chart(figure, alt, height_px)


def create_map_container(name: str) -> DeltaGenerator:
    """Create a container for a map. The style sheets set its height by `name`."""
    return st.container(key=f"figure-map-{name}")


def render_map(
    container: DeltaGenerator,
    canvas: Canvas,
    alt: str,
    *,
    size_px: tuple[int, int] = DEFAULT_MAP_SIZE_PX,
    key: str | None = None,
    on_select: _OnSelect = "ignore",
) -> None:
    """Render a map in `container`, with a button that downloads its layers as GeoJSON.

    `size_px` is the area to which the camera is fitted in a 1366×768 window.
    """
    deck = canvas.build_deck(
        display.scale_map_size(size_px), display.get_font_scale(), basemap=display.has_basemap()
    )
    container.pydeck_chart(
        deck, height="stretch", alt=f"A map. {alt}", key=key, on_select=on_select
    )
    with container:
        render_download_button(
            "↓ GeoJSON",
            partial(_serialize_geojson, canvas),
            file_name="map.geojson",
            media_type="application/geo+json",
            key=f"download-{canvas.name}",
        )


def _serialize_geojson(canvas: Canvas) -> str:
    features = list(canvas.iter_geojson_features())
    return json.dumps({"type": "FeatureCollection", "features": features})
