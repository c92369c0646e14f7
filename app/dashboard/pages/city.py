"""The City page: an attack's endpoint hit rate in each cell of a grid."""

import numpy as np
import pandas as pd
import streamlit as st
from markupsafe import Markup

from trajleak.app.dashboard.components import render, selectors
from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import RISK_COLOURS, LegendStyle, format_legend_html
from trajleak.app.dashboard.components.templating import fill_template
from trajleak.app.formatting import (
    format_count,
    format_distance,
    format_percent_range,
    format_whole_percent,
)
from trajleak.core.evaluation.metrics import ENDPOINT_METRICS, ENDPOINT_RADIUS_M
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.study.districts import MIN_ENDPOINTS_PER_CELL, end_risk
from trajleak.core.study.study import Study

#: A cell's ring, in units of its side. It is slightly inset, to leave a gap between cells.
_CELL_CORNER_OFFSETS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * 0.485
_RANKING_ROW_COUNT = 6


def render_page(study: Study) -> None:
    """Render the map of cells, and the table of those most and least at risk."""
    with render.create_control_row():
        encoder_key = selectors.select_encoder(study.encoder_keys)
        attack_key = selectors.select_attack(study, encoder_key, "attack")
    if attack_key is None:
        return
    hit_rate = _format_hit_rate(study.scores(encoder_key, attack_key))
    radius = format_distance(ENDPOINT_RADIUS_M)
    headline = f"The attacker places {hit_rate} of starts and ends within {radius}."
    subtitle = (
        f"Over {format_count(len(study.targets.trips))} {study.data_origin} trips. "
        f"A blind guess places {_format_hit_rate(study.blind_scores)}."
    )
    render.render_headline(headline, subtitle)
    cells = end_risk(study, encoder_key, attack_key)
    if cells.empty:
        st.info("Too few trips to map. Run `trajleak build` on more of them.")
        return
    left, right = st.columns([61, 39], gap="medium")
    with left:
        canvas = _build_risk_map(study, cells)
        render.render_map(render.create_map_container("city"), canvas, headline)
        st.html(_format_risk_legend())
    with right:
        render.render_table(format_ranking_table(cells))
        with render.create_footer_row():
            render.render_caption(
                f"Squares of {format_distance(cells['side_m'].iloc[0])}, with at least "
                f"{MIN_ENDPOINTS_PER_CELL} ends, ranked by their 95% intervals."
            )
            render.render_csv_download("city", lambda: _build_download(study, cells))


def _format_hit_rate(scores: pd.DataFrame) -> str:
    return format_whole_percent(scores[list(ENDPOINT_METRICS)].to_numpy().mean())


def _build_download(study: Study, cells: pd.DataFrame) -> pd.DataFrame:
    lon, lat = study.roads.projection.to_degrees(cells[["x", "y"]].to_numpy()).T
    rows = cells.drop(columns=["x", "y", "street"])
    return rows.assign(lon=lon, lat=lat, simulated=study.is_simulated)


def _build_risk_map(study: Study, cells: pd.DataFrame) -> Canvas:
    centres_xy = cells[["x", "y"]].to_numpy()
    side_m = cells["side_m"].iloc[0]
    rings = Polylines.from_arrays(centres_xy[:, None] + side_m * _CELL_CORNER_OFFSETS)
    tooltips = [
        f"Around {cell.street or 'here'}: {format_whole_percent(cell.found)} of "
        f"{format_count(cell.n)} starts and ends found"
        for cell in cells.itertuples()
    ]
    bin_colours = np.array(list(RISK_COLOURS.values()))
    colours = bin_colours[np.searchsorted(list(RISK_COLOURS), cells["found"])]
    canvas = Canvas.from_study(study, ["streets", "squares"])
    canvas.include_in_viewport(rings.xy)
    canvas.add_polygons("squares", rings, tooltips, colours)
    canvas.add_roads(translucent=True)
    return canvas


def _format_risk_legend() -> Markup:
    lower_bounds = [0, *RISK_COLOURS][:-1]
    styles = [
        LegendStyle(format_percent_range(low, high), colour)
        for low, (high, colour) in zip(lower_bounds, RISK_COLOURS.items(), strict=True)
    ]
    return format_legend_html(styles, "Starts and ends found")


def format_ranking_table(cells: pd.DataFrame) -> Markup:
    """Return the table of the riskiest and the safest `cells`, which are sorted riskiest first."""
    riskiest = cells.head(_RANKING_ROW_COUNT)
    safest = cells.drop(riskiest.index).nsmallest(_RANKING_ROW_COUNT, "found_high")
    return fill_template("city_ranking", groups={"Most at risk": riskiest, "Least at risk": safest})
