import numpy as np

from helpers.factories import make_grid_roads, make_simulated_trips
from trajleak.core.attacks.base import AuxiliaryDataset
from trajleak.core.defences.utility import compute_length_errors_m, compute_neighbour_recall


def test_neighbour_recall_counts_retained_neighbours():
    original = np.arange(40.0)[:, None] ** 1.01
    defended = original.copy()
    defended[1] += 1000
    assert compute_neighbour_recall(original, 3 * original).tolist() == [1] * 40
    assert compute_neighbour_recall(original, defended)[[0, 1, 39]].tolist() == [0.9, 0, 1]


def test_length_regression_is_fitted_on_real_trips_only():
    trips, routes = make_simulated_trips(make_grid_roads(6), 120)
    lengths_m = trips.lines.lengths_m
    is_real = np.arange(120) % 2 == 0
    embeddings = np.log(lengths_m)[:, None]
    # The simulated trips have the embeddings of other trips, which would degrade the fit.
    training_embeddings = np.where(is_real[:, None], embeddings, embeddings[::-1])
    pairs = AuxiliaryDataset(trips, routes, training_embeddings, is_real)
    errors_m = compute_length_errors_m(pairs, embeddings, lengths_m)
    assert np.median(errors_m / lengths_m) < 0.01
