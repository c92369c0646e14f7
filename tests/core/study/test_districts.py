import numpy as np
import pytest
from scipy import stats

from trajleak.core.study.districts import end_risk
from trajleak.core.study.keys import Pair
from trajleak.core.study.strongest import ROUTE_SEARCH
from trajleak.core.study.study import Study, demo_folder

ENCODER_KEY = Pair("t2vec", 128)


@pytest.fixture(scope="module")
def demo():
    return Study(demo_folder())


def test_cell_statistics_match_the_endpoints_inside_it(demo):
    cell = end_risk(demo, ENCODER_KEY, ROUTE_SEARCH).iloc[-1]
    lines = demo.targets.trips.lines
    scores = demo.scores(ENCODER_KEY, ROUTE_SEARCH)
    hits = []
    for name, xy in (("start", lines.start_xy), ("end", lines.end_xy)):
        is_inside = np.abs(xy - [cell["x"], cell["y"]]).max(axis=1) < cell["side_m"] / 2
        hits += (scores[f"{name}_error_m"][is_inside] <= 200).tolist()
    interval = stats.binomtest(sum(hits), len(hits)).proportion_ci()
    assert cell[["n", "found", "found_low", "found_high"]].tolist() == pytest.approx(
        [len(hits), np.mean(hits), *interval]
    )


def test_cells_are_sorted_by_lower_bound_and_name_the_nearest_street(demo):
    cells = end_risk(demo, ENCODER_KEY, ROUTE_SEARCH)
    assert cells["found_low"].is_monotonic_decreasing
    assert cells["n"].min() >= 8
    assert cells["n"].sum() >= 0.8 * 2 * len(demo.targets.trips)
    cell = cells.iloc[0]
    distances_m = np.hypot(*(demo.roads.midpoint_xy - [cell["x"], cell["y"]]).T)
    distances_m[demo.roads.names == ""] = np.inf
    assert cell["street"] == demo.roads.names[distances_m.argmin()]
