import numpy as np
import pytest

from helpers.toy_city import KNOWLEDGE, ROADS, TARGETS
from trajleak.core.attacks import ara2
from trajleak.core.geometry.distances import DISTANCE_METRICS, compute_distance_matrix
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import TrainingConfig


@pytest.fixture(autouse=True)
def _shorten_training(monkeypatch):
    monkeypatch.setattr(ara2, "_TRAINING_STEPS", 2)


def compute_segment_distances(metric, division_index):
    windows = ara2.extract_windows(KNOWLEDGE.pairs.trips.lines, division_index)
    distances = compute_distance_matrix(windows, metric=metric)
    landmarks = windows.take(ara2.sample_farthest_points(distances, 4))
    return compute_distance_matrix(ROADS.shapes, landmarks, metric=metric) / distances.max()


@pytest.mark.parametrize("metric", DISTANCE_METRICS)
def test_segment_distances_use_the_requested_metric(metric):
    attack = ara2.fit(KNOWLEDGE, TrainingConfig(), metric=metric)
    actual = attack.estimators.segment_distances[2].numpy()
    matching_metrics = [
        candidate
        for candidate in DISTANCE_METRICS
        if np.allclose(actual, compute_segment_distances(candidate, 2), atol=2e-3)
    ]
    assert matching_metrics == [metric]


def test_each_point_is_the_mean_midpoint_of_its_candidate_segments():
    reconstructions = ara2.fit(KNOWLEDGE, TrainingConfig()).reconstruct(TARGETS.vectors)
    candidates = reconstructions.details["candidates"]
    assert candidates.shape == (24, 5, 10)
    expected_xy = ROADS.midpoint_xy[candidates].mean(axis=2).reshape(-1, 2)
    np.testing.assert_array_equal(reconstructions.lines.xy, expected_xy)


@pytest.mark.parametrize(
    ("point_count", "division_index", "expected"),
    [
        (61, 0, [0, 1, 2, 3]),
        (61, 1, [12, 13, 14, 15, 16, 17, 18]),
        (61, 4, [57, 58, 59, 60]),
        (11, 1, [1, 2, 3, 4, 5]),
    ],
)
def test_window_surrounds_the_division_point(point_count, division_index, expected):
    line = Polylines.from_arrays([[(x, 0) for x in range(point_count)]])
    assert ara2.extract_windows(line, division_index)[0][:, 0].tolist() == expected


def test_farthest_point_sampling_maximises_the_minimum_distance():
    positions = np.array([0.0, 1, 2, 5, 11])
    distances = np.abs(positions[:, None] - positions)
    assert ara2.sample_farthest_points(distances, 3).tolist() == [4, 0, 3]
