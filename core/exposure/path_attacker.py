"""The path attacker, which knows a trip's path but not its timing along that path.

It substitutes for the road attacker where there is no road network. It is a bound, not an attack:
it is computed from the true trip, and is used only to withhold points.
"""

import numpy as np

from trajleak.core.utils.typing import Floats, Ints

#: The constant speeds that it tries before the first released point and after the last.
SPEEDS_MPS = np.array([2.0, 4, 6, 8, 10, 13, 17, 22])


def compute_path_errors_m(xy: Floats, times_s: Floats, indices: Ints) -> Floats:
    """Return the ``(len(SPEEDS_MPS), n)`` prediction errors at each extrapolation speed.

    Between the released points at `indices`, which must not be empty, the prediction follows the
    path at constant speed. The attacker does not know where the path ends, so the distance by which
    a prediction overshoots an end is added to its error.
    """
    along_m = np.zeros(len(xy))
    along_m[1:] = np.hypot(*np.diff(xy, axis=0).T).cumsum()
    released_times_s = times_s[indices]
    extrapolated_s = times_s - times_s.clip(released_times_s[0], released_times_s[-1])
    predicted_along_m = np.interp(times_s, released_times_s, along_m[indices])
    predicted_along_m = predicted_along_m + SPEEDS_MPS[:, None] * extrapolated_s
    error_x_m = np.interp(predicted_along_m, along_m, xy[:, 0]) - xy[:, 0]
    error_y_m = np.interp(predicted_along_m, along_m, xy[:, 1]) - xy[:, 1]
    overshoot_m = np.abs(predicted_along_m - predicted_along_m.clip(0, along_m[-1]))
    errors_m = np.hypot(error_x_m, error_y_m) + overshoot_m
    errors_m[:, indices] = 0
    return errors_m
