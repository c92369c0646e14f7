import numpy as np
import pandas as pd
import pytest

from helpers.factories import make_grid_roads
from trajleak.core.evaluation.metrics import METRICS
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score, take_reconstructions
from trajleak.core.geometry.grid import encode_cell_ids
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.paths import route_through_nodes

ROADS = make_grid_roads(5)


def make_route(*nodes):
    return route_through_nodes(ROADS, np.array(nodes), np.array([0, len(nodes)]))


# 800 m along the southern edge of the grid, through nodes 0 to 4.
TRUTH = GroundTruth(ROADS, Polylines.from_arrays([[(0, 0), (800, 0)]]), make_route(0, 4))


def score_one(reconstructions, blind_scores=None):
    return score(TRUTH, reconstructions, blind_scores).iloc[0].to_dict()


def test_every_metric_of_a_half_correct_route():
    # Through nodes 0, 1, 2 and 7: it ends at (400, 200).
    assert score_one(Reconstructions.from_routes(make_route(0, 2, 7), ROADS)) == pytest.approx(
        {
            "precision": 3 / 4,
            "recall": 3 / 5,
            "f1": 2 / 3,
            "hd_m": 400,
            "nhd": 400 / 800,
            "fd_m": np.hypot(400, 200),
            "nfd": np.hypot(400, 200) / 800,
            "pd_m": 200 / 4,
            "npd": 50 / 800,
            "route_recovered": 450 / 800,
            "start_error_m": 0,
            "end_error_m": np.hypot(400, 200),
            "start_within_100m": 1,
            "start_within_200m": 1,
            "end_within_100m": 0,
            "end_within_200m": 0,
            "failed": False,
        }
    )


def test_only_frechet_and_endpoint_errors_detect_a_reversed_route():
    actual = score_one(Reconstructions.from_routes(make_route(4, 0), ROADS))
    expected = {"f1": 1, "route_recovered": 1, "hd_m": 0, "fd_m": 800, "end_error_m": 800}
    assert {name: actual[name] for name in expected} == expected


def test_route_recovered_penalises_a_superset_of_the_route():
    actual = score_one(Reconstructions.from_routes(make_route(0, 4, 24, 20), ROADS))
    assert actual["recall"] == 1
    assert actual["route_recovered"] == pytest.approx(850 / 2400)


def test_failed_reconstruction_gets_the_blind_scores():
    blind_scores = pd.DataFrame({name: [i + 0.5] for i, name in enumerate(METRICS)})
    actual = score_one(Reconstructions.from_routes(make_route(3, 3), ROADS), blind_scores)
    assert actual == blind_scores.iloc[0].to_dict() | {"failed": True}


def test_node_sets_ignore_duplicates_and_have_no_geometry_scores():
    actual = score_one(Reconstructions(None, (np.array([1, 1, 9]), np.array([0, 3]))))
    assert actual == pytest.approx(
        {"precision": 1 / 2, "recall": 1 / 5, "f1": 2 / 7, "failed": False}
    )


def test_cells_are_compared_with_those_of_the_gps_points():
    cells = encode_cell_ids(np.array([(0, 0), (1, 0), (2, 0), (3, 0)])), np.array([0, 4])
    actual = score_one(Reconstructions(Polylines.from_arrays([[(50, 50)]]), cells=cells))
    assert (actual["precision"], actual["recall"]) == (1 / 4, 1 / 2)


def test_failed_reconstruction_is_nan_without_blind_scores():
    actual = score_one(Reconstructions(Polylines.from_arrays([[]])))
    assert actual["failed"]
    assert np.isnan(actual["hd_m"])


def test_endpoint_hit_radii_are_inclusive():
    actual = score_one(Reconstructions(Polylines.from_arrays([[(0, 100), (800, 200)]])))
    assert (actual["start_within_100m"], actual["start_within_200m"]) == (1, 1)
    assert (actual["end_within_100m"], actual["end_within_200m"]) == (0, 1)


def test_shuffled_control_shifts_by_half_the_trip_count():
    assert TRUTH.take(np.zeros(6, dtype=int)).permuted_indices.tolist() == [3, 4, 5, 0, 1, 2]


def test_take_reconstructions_selects_lines_nodes_and_cells():
    sets = np.array([1, 2, 3]), np.array([0, 1, 3])
    lines = Polylines.from_arrays([[(0, 0)], [(5, 5)]])
    selected = take_reconstructions(Reconstructions(lines, sets, sets), np.array([1]))
    assert selected.lines.xy.tolist() == [[5, 5]]
    assert selected.nodes[0].tolist() == selected.cells[0].tolist() == [2, 3]
