from types import SimpleNamespace

import numpy as np
import pytest

from helpers.factories import make_trips
from trajleak.core.evaluation.retrieval import (
    RetrievalEvaluator,
    compute_hit_rates,
    compute_self_retrieval_ranks,
)

ENDPOINT_ENCODER = SimpleNamespace(embed=lambda trips: trips.lines.end_xy)


def test_self_retrieval_ties_get_their_mean_rank():
    ranks = compute_self_retrieval_ranks(np.array([[0], [4], [20]]), np.array([[1], [9], [21]]))
    assert ranks.tolist() == [1, 2, 1]
    assert compute_self_retrieval_ranks(np.zeros((3, 1)), np.zeros((3, 1))).tolist() == [2, 2, 2]


def test_hit_rates_exclude_the_query():
    positions = np.array([0.0, 1, 3, 7])
    true_distances = np.abs(positions[:, None] - positions)
    hit_rates = compute_hit_rates(true_distances, np.array([[0], [1], [30], [7]]), k=2)
    assert hit_rates.tolist() == [0.5] * 4


def test_isometric_encoder_has_perfect_retrieval():
    trips = make_trips(*[[(x, 1.5**i) for x in range(6)] for i in range(5, 25)])
    metrics = RetrievalEvaluator(trips).evaluate_encoder(ENDPOINT_ENCODER)
    assert {name: values.mean() for name, values in metrics.items()} == pytest.approx(
        {"mean_rank": 1, "top_1": 1, "hr_10": 1}
    )


def test_self_retrieval_compares_odd_points_with_even_points():
    # The last odd point of each trip is nearest the last even point of the other trip.
    trips = make_trips([(0, 0), (1000, 0)], [(1000, 0), (0, 0)])
    metrics = RetrievalEvaluator(trips).evaluate_encoder(ENDPOINT_ENCODER)
    assert metrics["mean_rank"].tolist() == [2, 2]
    assert metrics["top_1"].tolist() == [0, 0]
