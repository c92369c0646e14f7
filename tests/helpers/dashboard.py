"""Rendering one dashboard page without a browser."""

import html
import re
from unittest import mock

from streamlit.testing.v1 import AppTest

from trajleak.app.dashboard.components import display


def _run_page(study, title):
    from trajleak.app.dashboard import navigation

    navigation._build_pages(study, None, allow_uploads=False)[title]._page()


def render_page(study, title, **query_params):
    """Run the page named `title` in a 1366×768 window, and fail on an exception."""
    app = AppTest.from_function(_run_page, args=(study, title), default_timeout=180)
    app.query_params.update(query_params)
    with mock.patch.object(display, "_get_viewport_size_px", return_value=(1366, 768)):
        app.run()
    assert not app.exception
    return app


def get_page_html(app):
    return "".join(element.proto.body for element in app.get("html"))


def extract_text(markup):
    """Return the text of an HTML fragment, with each run of whitespace as one space."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", str(markup))).split())


def extract_table_rows(markup):
    """Return the text of each cell of each table row in an HTML fragment."""
    rows = re.findall(r"<tr\b.*?</tr>", str(markup), re.DOTALL)
    return [
        [extract_text(cell) for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.DOTALL)]
        for row in rows
    ]


def to_map_path(study, xy):
    """Convert ``(n, 2)`` metres to the rounded degrees of a map layer."""
    return study.roads.projection.to_degrees(xy).round(5).tolist()
