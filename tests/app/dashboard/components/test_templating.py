"""Text that comes from a user's files is escaped in every fragment that shows it."""

from types import SimpleNamespace

import pandas as pd
import pytest

from helpers.dashboard import extract_text
from trajleak.app.dashboard.components import render
from trajleak.app.dashboard.components.palette import LegendStyle, format_legend_html
from trajleak.app.dashboard.components.scoreboard import format_scoreboard
from trajleak.app.dashboard.components.templating import fill_template, load_macros
from trajleak.app.dashboard.pages.benchmark import tables
from trajleak.app.dashboard.pages.city import format_ranking_table
from trajleak.core.study.keys import Pair

USER_TEXT = '<img src="x"> & Co'


def format_masthead():
    study = SimpleNamespace(
        metadata={"name": USER_TEXT, "credit": USER_TEXT},
        is_simulated=False,
        preset=SimpleNamespace(is_smoke_test=False),
    )
    return fill_template("masthead", study=study)


def format_city_ranking():
    cell = {"street": USER_TEXT, "n": 9, "found": 0.5, "found_low": 0.2, "found_high": 0.8}
    return format_ranking_table(pd.DataFrame([cell]))


def format_plugin_attack_table():
    rows = pd.DataFrame([{"model": "t2vec", "method": USER_TEXT}])
    return tables.format_model_table(rows, {"method": "Attack"}, {})


def format_findings():
    finding = {"finding": "A", "model": "t2vec", "supported": True, "evidence": USER_TEXT}
    return tables.format_findings_table(pd.DataFrame([finding]))


FRAGMENT_BUILDERS = {
    "masthead": format_masthead,
    "city": format_city_ranking,
    "plugin attack": format_plugin_attack_table,
    "findings": format_findings,
    "legend": lambda: format_legend_html([LegendStyle(USER_TEXT, "#000000")], USER_TEXT),
    "scoreboard": lambda: format_scoreboard({USER_TEXT: {}}),
    "command": lambda: load_macros("frontier").missing_frontier_notice(Pair(USER_TEXT, 8), False),
}


@pytest.mark.parametrize("name", FRAGMENT_BUILDERS)
def test_fragment_escapes_user_text_exactly_once(name):
    markup = FRAGMENT_BUILDERS[name]()
    assert "<img" not in markup
    assert USER_TEXT in extract_text(markup)


@pytest.mark.parametrize(
    "render_text", [render.render_headline, render.render_caption, render.render_error]
)
def test_render_functions_escape_plain_strings(render_text, monkeypatch):
    bodies = []
    monkeypatch.setattr(render.st, "html", bodies.append)
    render_text(USER_TEXT)
    assert [extract_text(body) for body in bodies] == [USER_TEXT]
