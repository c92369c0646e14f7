"""The Your data page: upload files, check what was understood, and audit or build."""

import re
from collections.abc import Callable
from functools import partial

import streamlit as st

from trajleak.app.api.read_options import get_read_keywords
from trajleak.app.dashboard.components.palette import LAYER_STYLES, format_legend_html
from trajleak.app.dashboard.components.render import (
    create_map_container,
    render_caption,
    render_error,
    render_headline,
    render_map,
)
from trajleak.app.dashboard.components.templating import fill_template
from trajleak.app.dashboard.pages.your_data.preview import build_preview, describe_embeddings
from trajleak.app.dashboard.pages.your_data.settings import (
    POPOVER_LABEL,
    render_settings,
    translate_message,
)
from trajleak.app.dashboard.server.downloads import render_download_button
from trajleak.app.dashboard.server.job_runner import JobCommand, JobRequest
from trajleak.app.dashboard.server.jobs import JobStatus
from trajleak.app.dashboard.server.workspace import UploadRole, Workspace
from trajleak.app.input_help import EMBEDDINGS_HELP, ROADS_HELP, TRIPS_HELP
from trajleak.core.errors import InputError, TrajleakError
from trajleak.core.trips.options import ReadOptions

_UPLOAD_LABELS: dict[UploadRole, tuple[str, str]] = {
    "trips": ("Trips", TRIPS_HELP),
    "streets": ("Streets", ROADS_HELP),
    "embeddings": ("Embeddings, if you have them", EMBEDDINGS_HELP),
}
_OVERWRITE_WARNINGS: dict[JobCommand, str] = {
    "audit": "A new audit replaces your report. Download the report first if you need it.",
    "build": "Your study was built with other settings. Training again deletes it.",
}
_UPLOAD_COUNT_KEY = "yours-upload-count"


def render_page(workspace: Workspace | None, explore: st.Page, *, allow_uploads: bool) -> None:
    """Render the page. `explore` is the page that opens a finished study."""
    if not allow_uploads:
        st.info(
            "Uploads are off, since other machines can reach this server. Run trajleak on your own "
            "machine, or start this one with `trajleak serve --allow-uploads`."
        )
    elif workspace is None:
        st.info("Your files are kept apart from others' by a cookie. Allow cookies, and reload.")
    else:
        render_headline("May you share these? Find out what your own trips give away.")
        left, right = st.columns([32, 68], gap="medium")
        status = workspace.read_job_status()
        with left:
            _render_inputs(workspace, is_busy=status is not None and status.state == "running")
        with right:
            if workspace.read_state().viewing and st.button("Go back to the first study"):
                workspace.update_state(viewing=False)
                st.rerun()
            _render_outputs(workspace, status, explore)


@st.dialog("Delete an earlier result?")
def _confirm_deletion(warning: str, label: str, action: Callable[[], None]) -> None:
    """Show `warning` in a dialog, and call `action` if the button named `label` is pressed."""
    st.text(warning)
    with st.container(horizontal=True):
        if st.button("Keep it", type="primary"):
            st.rerun()
        is_confirmed = st.button(label)
    if is_confirmed:
        try:
            action()
        except TrajleakError as error:
            render_error(str(error))
        else:
            st.rerun()


def _render_inputs(workspace: Workspace, *, is_busy: bool) -> None:
    for role in _UPLOAD_LABELS:
        _render_upload(workspace, role, is_busy=is_busy)
    with st.popover(POPOVER_LABEL, disabled=is_busy, width="stretch"):
        render_settings(workspace)
    has_streets = workspace.find_upload("streets") or st.checkbox(
        "Download the streets. This sends OpenStreetMap the box around your trips.",
        disabled=is_busy,
        wrap=True,
    )
    has_inputs = workspace.find_upload("trips") and has_streets
    is_ready = has_inputs and not is_busy and _has_safe_crs(workspace.read_state().options)
    command: JobCommand = "audit" if workspace.find_upload("embeddings") else "build"
    with st.container(horizontal=True):
        is_start_pressed = st.button(
            "Audit the embeddings" if command == "audit" else "Train an encoder, and attack it",
            type="primary",
            disabled=not is_ready,
            help=None if is_ready or is_busy else "Add trips and streets first.",
        )
        is_delete_pressed = st.button("Delete my files", disabled=not workspace.directory.exists())
    render_caption(
        "Your files stay on the machine that runs trajleak, until you delete them. "
        "No other visitor can see them."
    )
    if is_delete_pressed:
        workspace.delete_all()
        st.rerun()
    # A button that another tab's change has just disabled can still report a click.
    if is_start_pressed and is_ready:
        _request_job(workspace, command)


def _has_safe_crs(options: ReadOptions) -> bool:
    """Return whether `options.crs` is unset or an EPSG code. Other forms can name a file."""
    return re.fullmatch(r"(?i)(epsg:\d+)?", options.crs or "") is not None


def _render_upload(workspace: Workspace, role: UploadRole, *, is_busy: bool) -> None:
    path = workspace.find_upload(role)
    if path is None:
        label, help_text = _UPLOAD_LABELS[role]
        upload_count = st.session_state.get(_UPLOAD_COUNT_KEY, 0)
        widget_key = f"yours-{role}-{upload_count}"
        file = st.file_uploader(label, help=help_text, key=widget_key, disabled=is_busy)
        if file is not None:
            # A new key empties the widget, which would otherwise hold the whole file in memory.
            st.session_state[_UPLOAD_COUNT_KEY] = upload_count + 1
            workspace.save_upload(role, file.name, file.getvalue())
            st.rerun()
        return
    name = workspace.read_state().upload_names.get(role, path.name)
    with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
        st.text(f"{role.title()}: {name}", width="stretch")
        is_remove_pressed = st.button("Remove", key=f"remove-{role}", disabled=is_busy)
    if not is_remove_pressed:
        return
    if result_names := workspace.list_dependent_results(role):
        results = " and the ".join(result_names)
        _confirm_deletion(
            f"Removing the {role} also deletes the {results} made from them.",
            "Delete and remove",
            partial(workspace.delete_upload, role),
        )
    else:
        workspace.delete_upload(role)
        st.rerun()


def _build_job_request(workspace: Workspace, command: JobCommand) -> JobRequest:
    state = workspace.read_state()
    roads_path = workspace.find_upload("streets")
    keywords = {
        "trips": str(workspace.find_upload("trips")),
        "roads": None if roads_path is None else str(roads_path),
        "download_roads": roads_path is None,
        "preset": state.preset,
        **get_read_keywords(state.options),
    }
    if command == "build":
        return JobRequest(command, keywords | {"models": "t2vec", "name": "Your trips"})
    audit_keywords = {
        "embeddings": str(workspace.find_upload("embeddings")),
        "include_trips": state.include_trips,
        "defences": state.defences,
    }
    return JobRequest(command, keywords | audit_keywords)


def _request_job(workspace: Workspace, command: JobCommand) -> None:
    """Start `command`, after a confirmation if it would replace a result."""
    request = _build_job_request(workspace, command)
    if workspace.would_overwrite(request):
        start_job = partial(workspace.start_job, request, overwrite=True)
        _confirm_deletion(_OVERWRITE_WARNINGS[command], "Replace it", start_job)
    else:
        workspace.start_job(request)
        st.rerun()


def _render_library_error(workspace: Workspace, message: str) -> None:
    render_error(translate_message(workspace.strip_paths(message)))


def _render_outputs(workspace: Workspace, status: JobStatus | None, explore: st.Page) -> None:
    job_state = status.state if status else None
    finished_command = workspace.read_state().command if job_state == "done" else None
    if job_state == "running":
        _render_progress(workspace)
    elif status and job_state == "failed":
        _render_library_error(workspace, status.error_message or "The work ended early.")
    elif job_state == "stopped":
        st.info("Stopped. Start it again to go on.")
    if job_state != "running" and workspace.has_study():
        _render_study_link(workspace, explore, is_current=finished_command == "build")
    if job_state != "running" and workspace.report_path.exists():
        _render_report(workspace, is_current=finished_command == "audit")
    if finished_command != "audit":
        # A job reads the same files, so its error already covers that of the preview.
        has_job_error = status is not None and status.error_message is not None
        _render_preview(workspace, shows_errors=not has_job_error)


def _render_preview(workspace: Workspace, *, shows_errors: bool) -> None:
    options = workspace.read_state().options
    trips_path = workspace.find_upload("trips")
    embeddings_path = workspace.find_upload("embeddings")
    if trips_path is None:
        st.html(fill_template("your_data"))
        return
    try:
        if not _has_safe_crs(options):
            raise InputError("Give the coordinate system as an EPSG code, such as EPSG:32629.")
        with st.spinner("Reading your files"):
            preview = build_preview(trips_path, workspace.find_upload("streets"), options)
            lines = [
                f"{preview.summary} {preview.trip_columns}",
                *map(translate_message, preview.repairs),
            ]
            if preview.road_summary is not None:
                lines.append(preview.road_summary)
            if embeddings_path is not None:
                lines.append(describe_embeddings(embeddings_path, options.id))
    except TrajleakError as error:
        if shows_errors:
            _render_library_error(workspace, str(error))
        return
    if preview.error_message and shows_errors:
        _render_library_error(workspace, preview.error_message)
    st.text("\n".join(lines))
    render_map(create_map_container("preview"), preview.canvas, preview.summary)
    st.html(
        format_legend_html(
            [LAYER_STYLES["trip"]._replace(label="Your trips"), LAYER_STYLES["streets"]]
        )
    )


@st.fragment(run_every=1)
def _render_progress(workspace: Workspace) -> None:
    status = workspace.read_job_status()
    if status is None or status.state != "running":
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        panel = st.status("This takes a few minutes. You can leave, and come back.", expanded=True)
        panel.text(f"Now: {status.progress.step}")
        panel.progress(status.progress.fraction)
        if st.button("Cancel"):
            workspace.cancel_job()
            st.rerun()


def _render_report(workspace: Workspace, *, is_current: bool) -> None:
    """Render the report's download buttons and, if it `is_current`, the report itself."""
    html_path = workspace.report_path
    media_types = {html_path: "text/html", html_path.with_suffix(".json"): "application/json"}
    with st.container(horizontal=True, vertical_alignment="center"):
        for path, media_type in media_types.items():
            render_download_button(
                f"Download {path.name}",
                path.read_bytes,
                file_name=path.name,
                media_type=media_type,
                key=f"download-{path.name}",
            )
        render_caption(
            "Scroll inside the report to read on." if is_current else "From an earlier audit."
        )
    if is_current:
        # The report runs no script, so it cannot send its height to the iframe.
        st.container(key="report").iframe(html_path.read_text(encoding="utf-8"), height="stretch")


def _render_study_link(workspace: Workspace, explore: st.Page, *, is_current: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text("Your study is built." if is_current else "You have a study from an earlier run.")
        if st.button("Open it", type="primary"):
            workspace.update_state(viewing=True)
            st.switch_page(explore)
