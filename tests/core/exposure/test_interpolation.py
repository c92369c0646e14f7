import numpy as np

from trajleak.core.exposure.interpolation import interpolate_positions

XY = np.array([(0.0, 0), (10, 0), (99, 99), (50, 80), (70, 70)])


def test_positions_are_linear_in_time_and_constant_beyond_the_released_points():
    is_released = np.array([[0, 1, 0, 1, 0], [0, 0, 1, 0, 0]], dtype=bool)
    assert interpolate_positions(XY, np.array([0.0, 10, 20, 50, 60]), is_released).tolist() == [
        [[10, 0], [10, 0], [20, 20], [50, 80], [50, 80]],
        [[99, 99]] * 5,
    ]


def test_released_points_with_equal_times_keep_their_positions():
    predicted_xy = interpolate_positions(XY, np.zeros(5), np.array([[1, 1, 0, 1, 1]], dtype=bool))
    assert predicted_xy.tolist() == [[[0, 0], [10, 0], [30, 40], [50, 80], [70, 70]]]
