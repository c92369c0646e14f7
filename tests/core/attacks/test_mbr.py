import numpy as np

from helpers.factories import make_grid_roads
from trajleak.core.attacks.mbr import (
    compute_expected_f1,
    compute_expected_hausdorff_m,
    fit_ranking_weights,
    rank_alternative_segments,
)
from trajleak.core.roads.paths import route_through_nodes

ROADS = make_grid_roads(4, 200.0)
# Two candidates for one trip, which share their first and last nodes.
ROUTES = route_through_nodes(ROADS, np.array([0, 1, 5, 0, 4, 5]), np.array([0, 3, 6]))
WEIGHTS = np.array([[0.75, 0.25]])


def test_expected_hausdorff_is_the_normalised_weighted_mean():
    lines_xy = np.array([[[[0, y], [100, y]] for y in (0.0, 30, 100)]])
    actual_m = compute_expected_hausdorff_m(lines_xy, lines_xy, np.array([[0.2, 0.1, 0.2]]))
    np.testing.assert_allclose(actual_m, [[46, 40, 54]])


def test_expected_f1_weights_the_shared_nodes():
    np.testing.assert_allclose(compute_expected_f1(ROUTES, ROADS, WEIGHTS), [[2.75 / 3, 2.25 / 3]])


def test_alternatives_exclude_the_selected_route():
    details = rank_alternative_segments(ROUTES, WEIGHTS, ROUTES.take([0]), ROADS)
    assert set(details["alternatives"][0, :2]) == set(ROUTES[1])
    assert details["alternative_percents"][0, :3].tolist() == [25, 25, 0]


def test_ranking_weights_select_the_feature_that_predicts_the_loss():
    features = np.random.default_rng(0).normal(size=(200, 8, 2))
    informative_weight, noise_weight = fit_ranking_weights(features, features[..., 0])
    assert informative_weight < -10 * abs(noise_weight)
