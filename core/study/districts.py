"""The endpoint recovery rate of an attack, aggregated on a square grid."""

import numpy as np
import pandas as pd

from trajleak.core.evaluation.metrics import ENDPOINT_METRICS
from trajleak.core.evaluation.statistics import compute_clopper_pearson_ci
from trajleak.core.roads.network import Roads
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.study import Study
from trajleak.core.utils.typing import Floats

#: A cell with fewer endpoints is omitted, because its rate is too uncertain.
MIN_ENDPOINTS_PER_CELL = 8
_CELL_SIZES_M = (300, 400, 500, 600, 800, 1000, 1500, 2500, 5000)
#: The cell size is the smallest at which the retained cells hold this fraction of the endpoints.
_MIN_COVERED_FRACTION = 0.8


def end_risk(study: Study, encoder_key: Pair, attack_key: AttackKey) -> pd.DataFrame:
    """Return one row per grid cell, sorted by descending ``found_low``.

    The columns are:

    - ``x``, ``y``, ``side_m``: the centre and the size of the cell, in metres.
    - ``n``: the number of target starts and ends in the cell.
    - ``found``: the fraction of them that the attack locates within 200 m.
    - ``found_low``, ``found_high``: its 95% Clopper-Pearson interval.
    - ``street``: the named street nearest the centre, or ``""`` if no street has a name.
    """
    lines = study.targets.trips.lines
    endpoint_xy = np.vstack([lines.start_xy, lines.end_xy])
    endpoint_scores = study.scores(encoder_key, attack_key)[list(ENDPOINT_METRICS)]
    hits = pd.Series(endpoint_scores.to_numpy(np.float64).T.ravel())
    for cell_size_m in _CELL_SIZES_M:
        cells = _aggregate_by_cell(endpoint_xy, hits, cell_size_m)
        if cells["n"].sum() >= _MIN_COVERED_FRACTION * len(endpoint_xy):
            break
    hit_counts = (cells["n"] * cells["found"]).round()
    low, high = compute_clopper_pearson_ci(hit_counts, cells["n"])
    street_names = _find_nearest_street_names(study.roads, cells[["x", "y"]].to_numpy())
    cells = cells.assign(side_m=cell_size_m, found_low=low, found_high=high, street=street_names)
    return cells.sort_values("found_low", ascending=False, ignore_index=True)


def _aggregate_by_cell(xy: Floats, hits: pd.Series, cell_size_m: float) -> pd.DataFrame:
    """Return ``x``, ``y``, ``n`` and ``found`` for each cell that has enough endpoints."""
    centre_xy = (np.floor(xy / cell_size_m) + 0.5) * cell_size_m
    cells = hits.groupby(list(centre_xy.T)).agg(n="size", found="mean")
    return cells[cells["n"] >= MIN_ENDPOINTS_PER_CELL].reset_index(names=["x", "y"])


def _find_nearest_street_names(roads: Roads, points_xy: Floats) -> list[str]:
    is_named = roads.names != ""
    if not is_named.any():
        return [""] * len(points_xy)
    names = roads.names[is_named]
    midpoint_xy = roads.midpoint_xy[is_named]
    return [names[np.hypot(*(midpoint_xy - xy).T).argmin()] for xy in points_xy]
