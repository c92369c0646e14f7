from types import SimpleNamespace

import numpy as np

from helpers.factories import make_trips
from trajleak.core.evaluation.deletion import (
    compute_deletion_sensitivity,
    delete_part,
    min_max_scale,
)

ENDPOINT_ENCODER = SimpleNamespace(embed=lambda trips: trips.lines.end_xy)
EASTWARD_TRIP = make_trips([(100 * i, 1900) for i in range(20)])


def test_delete_part_removes_one_tenth_of_the_points():
    assert delete_part(EASTWARD_TRIP, 1).lines[0][:4, 0].tolist() == [0, 100, 400, 500]
    assert {len(delete_part(EASTWARD_TRIP, part_index).times_s) for part_index in range(10)} == {18}


def test_endpoint_embedding_changes_only_when_the_last_part_is_deleted():
    sensitivity = compute_deletion_sensitivity(ENDPOINT_ENCODER, EASTWARD_TRIP)
    assert sensitivity["euclidean"].tolist() == [[0] * 9 + [200]]
    angle = np.arctan2(1900, 1700) - np.pi / 4
    np.testing.assert_allclose(sensitivity["cosine"], [[1] * 9 + [np.cos(angle)]])


def test_min_max_scale_is_per_row():
    assert min_max_scale(np.array([[2.0, 4, 10], [7, 7, 7]])).tolist() == [[0, 0.25, 1], [0, 0, 0]]
