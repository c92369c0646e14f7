import numpy as np
import pytest

from trajleak.core.exposure.path_attacker import SPEEDS_MPS, compute_path_errors_m


def test_prediction_follows_a_corner_and_overshoot_adds_to_the_error():
    xy = np.array([(0.0, 0), (100, 0), (100, 100), (100, 200)])
    errors_m = compute_path_errors_m(xy, np.array([0.0, 10, 20, 30]), np.array([0, 2]))
    by_speed = dict(zip(SPEEDS_MPS, errors_m, strict=True))
    assert by_speed[10] == pytest.approx([0, 0, 0, 0])
    assert by_speed[4] == pytest.approx([0, 0, 0, 60])
    assert by_speed[13] == pytest.approx([0, 0, 0, 30])
