"""The widgets for a workspace's read options, preset and audit options.

The workspace is the source of truth. Each run copies its values into the widgets, and only a
widget's own callback writes back, so a second tab never overwrites or recreates the stored state.
"""

from dataclasses import replace
from typing import Any

import streamlit as st

from trajleak.app.api.read_options import READ_OPTION_FIELDS
from trajleak.app.dashboard.server.workspace import Workspace, WorkspaceState
from trajleak.app.flags import find_api_names, translate_to_labels

POPOVER_LABEL = "Columns and options"
#: The label of each setting's widget, by its API keyword.
_TEXT_INPUT_LABELS = {
    "id_column": "Trip id column",
    "lon_column": "Longitude or x column",
    "lat_column": "Latitude or y column",
    "person_column": "Person column",
    "time_column": "Time column",
    "time_format": "Time format",
    "geometry_column": "Geometry column",
    "layer": "Sheet or layer",
    "crs": "Coordinate system",
}
_SETTING_LABELS = _TEXT_INPUT_LABELS | {
    "swap_lon_lat": "Longitude and latitude are swapped",
    "preset": "Preset",
    "include_trips": "Put maps of real trips in the report",
    "defences": "Also try defences, which takes longer",
}
_UPLOAD_LABELS = {
    "trips": "Trips",
    "roads": "Streets",
    "embeddings": "Embeddings",
    "download_roads": "Download the streets",
}
_HELP_TEXTS = {
    "id_column": "A name, a number from 1, or none if no column holds ids.",
    "person_column": "Whose trip it is. An audit then measures the risk per person.",
    "time_format": "Such as `%d/%m/%Y %H:%M`.",
    "geometry_column": "One that holds WKT, or lists like Porto's POLYLINE.",
    "crs": "Such as EPSG:32629, if positions are not in degrees.",
    "preset": "Standard trains twice as long. Tiny only tries the set-up.",
}
_PRESETS = ("quick", "standard", "tiny")


def translate_message(message: str) -> str:
    """Replace the API keywords in a library message by the labels of this page's controls."""
    translated = translate_to_labels(message, _SETTING_LABELS | _UPLOAD_LABELS)
    if find_api_names(message).isdisjoint(_SETTING_LABELS):
        return translated
    return f"{translated} See “{POPOVER_LABEL}”."


def render_settings(workspace: Workspace) -> None:
    """Render the widgets with the values stored in `workspace`."""
    state = workspace.read_state()

    def bind_widget(keyword: str) -> dict[str, Any]:
        """Set the widget's value, and return the arguments that link it to `workspace`."""
        st.session_state[_get_widget_key(keyword)] = _get_setting(state, keyword)
        return {
            "label": _SETTING_LABELS[keyword],
            "key": _get_widget_key(keyword),
            "help": _HELP_TEXTS.get(keyword),
            "on_change": _save_setting,
            "args": (workspace, keyword),
        }

    columns = st.columns(3)
    for index, keyword in enumerate(_TEXT_INPUT_LABELS):
        placeholder = "None" if keyword == "person_column" else "Automatic"
        columns[index % 3].text_input(placeholder=placeholder, **bind_widget(keyword))
    st.checkbox(**bind_widget("swap_lon_lat"))
    left, right = st.columns(2, vertical_alignment="bottom")
    left.segmented_control(
        options=_PRESETS, format_func=str.title, required=True, **bind_widget("preset")
    )
    right.checkbox(**bind_widget("include_trips"))
    right.checkbox(**bind_widget("defences"))


def _get_widget_key(keyword: str) -> str:
    return f"yours-{keyword}"


def _get_setting(state: WorkspaceState, keyword: str) -> object:
    if keyword not in READ_OPTION_FIELDS:
        return getattr(state, keyword)
    value = getattr(state.options, READ_OPTION_FIELDS[keyword])
    return "" if value is None else value


def _save_setting(workspace: Workspace, keyword: str) -> None:
    value = st.session_state[_get_widget_key(keyword)]
    if keyword not in READ_OPTION_FIELDS:
        workspace.update_state(**{keyword: value})
        return
    if keyword in _TEXT_INPUT_LABELS:
        value = value.strip() or None
    options = replace(workspace.read_state().options, **{READ_OPTION_FIELDS[keyword]: value})
    workspace.update_state(options=options, command=None)
