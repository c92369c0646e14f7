"""The layout around every page: navigation, style sheets and the header that names the study."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib import resources
from pathlib import Path

import streamlit as st

from trajleak.app.dashboard.components import display, glossary
from trajleak.app.dashboard.components.render import (
    create_control_row,
    render_error,
    render_segmented_control,
)
from trajleak.app.dashboard.components.templating import fill_template
from trajleak.app.dashboard.server.access import AccessPolicy
from trajleak.app.dashboard.server.downloads import store_download_key
from trajleak.app.dashboard.server.sessions import get_workspace
from trajleak.app.dashboard.server.workspace import Workspace
from trajleak.app.flags import translate_to_flags
from trajleak.core.errors import TrajleakError
from trajleak.core.study.storage.store import MANIFEST_FILE
from trajleak.core.study.study import Study
lazy from trajleak.app.dashboard.pages import city, compare, draw
lazy from trajleak.app.dashboard.pages.benchmark import page as benchmark
lazy from trajleak.app.dashboard.pages.explore import page as explore
lazy from trajleak.app.dashboard.pages.protect import embeddings, points
lazy from trajleak.app.dashboard.pages.routing import page as routing
lazy from trajleak.app.dashboard.pages.story import page as story
lazy from trajleak.app.dashboard.pages.your_data import page as your_data

#: Each page's title and URL path.
PAGE_PATHS = {
    "Story": "story",
    "Explore": "explore",
    "Draw": "draw",
    "Compare": "compare",
    "City": "city",
    "Protect": "protect",
    "Benchmark": "benchmark",
    "Routing": "routing",
    "Your data": "your-data",
    "Glossary": "glossary",
}
_STYLESHEET = "".join(
    resources.files(__package__).joinpath("static", f"{name}.css").read_text(encoding="utf-8")
    for name in ("style", "release", "story")
)


@lru_cache(maxsize=4)
def _open_cached_study(directory: Path, _manifest_mtime_ns: int | None) -> Study:
    """Open a study. The manifest's modification time invalidates the cache after a build."""
    return Study(directory)


def get_active_study(workspace: Workspace | None, server_study_directory: Path) -> Study:
    """Return the study in `workspace` if the visitor has opened it, and otherwise the server's."""
    directory = server_study_directory
    if workspace is not None and workspace.read_state().viewing:
        directory = workspace.study_directory
    manifest_path = directory / MANIFEST_FILE
    mtime_ns = manifest_path.stat().st_mtime_ns if manifest_path.exists() else None
    return _open_cached_study(directory, mtime_ns)


def render_app(study_directory: Path, policy: AccessPolicy) -> None:
    """Render the page that the URL names."""
    st.set_page_config(page_title="trajleak", page_icon="🗺️", layout="wide")
    display.apply_css(_STYLESHEET)
    workspace = get_workspace(st.context.cookies)
    store_download_key(workspace)
    allow_uploads = policy.allows_uploads(st.context.headers)
    if not allow_uploads:
        workspace = None
    try:
        study = get_active_study(workspace, study_directory)
        pages = _build_pages(study, workspace, allow_uploads=allow_uploads)
        page = st.navigation(list(pages.values()), position="top")
        st.html(_format_page_header(None if page is pages["Your data"] else study))
        display.render_display_menu(pages["Glossary"])
        page.run()
    except TrajleakError as error:
        render_error(translate_to_flags(str(error)))


def _build_pages(
    study: Study, workspace: Workspace | None, *, allow_uploads: bool
) -> dict[str, st.Page]:
    """Return the pages by title. The lambdas defer each lazy import until its page is opened."""
    pages: dict[str, st.Page] = {}

    def require_encoder(render: Callable[[], None]) -> Callable[[], None]:
        return partial(_render_if_encoder_exists, study, render)

    renderers: dict[str, Callable[[], None]] = {
        "Story": require_encoder(lambda: story.render_page(study, pages)),
        "Explore": require_encoder(lambda: explore.render_page(study)),
        "Draw": require_encoder(lambda: draw.render_page(study)),
        "Compare": require_encoder(lambda: compare.render_page(study)),
        "City": require_encoder(lambda: city.render_page(study)),
        "Protect": lambda: _render_protect_page(study),
        "Benchmark": require_encoder(lambda: benchmark.render_page(study, pages["Explore"])),
        "Routing": lambda: routing.render_page(study),
        "Your data": lambda: your_data.render_page(
            workspace, pages["Explore"], allow_uploads=allow_uploads
        ),
        "Glossary": glossary.render_page,
    }
    for title, render in renderers.items():
        pages[title] = st.Page(
            render,
            title=title,
            url_path=PAGE_PATHS[title],
            default=title == "Story",
            visibility="hidden" if title == "Glossary" else "visible",
        )
    return pages


def _render_if_encoder_exists(study: Study, render: Callable[[], None]) -> None:
    if study.encoder_keys:
        render()
    else:
        st.info("This study has no encoder yet. Run `trajleak build` again, and then reload.")


def _render_protect_page(study: Study) -> None:
    controls = create_control_row()
    with controls:
        release_kind = render_segmented_control("Release", ("Points", "Embeddings"), "Points")
    if release_kind == "Points":
        points.render_page(study)
    else:
        _render_if_encoder_exists(study, lambda: embeddings.render_page(study, controls))


def _format_page_header(study: Study | None) -> str:
    return fill_template("masthead", study=study)
