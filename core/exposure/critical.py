"""Critical values: how poorly each point of a trip is predicted by its two neighbours."""

import numpy as np

from trajleak.core.trips.timestamps import impute_timestamps_s
from trajleak.core.utils.typing import Floats, Ints


def compute_critical_values_m(xy: Floats, times_s: Floats) -> Floats:
    """Return each point's distance from the time-weighted mean of its neighbours, shape ``(n,)``.

    The value is 0 in uniform linear motion, and large at a turn or a sudden stop. It is infinite
    for the first and last points.
    """
    times_s = impute_timestamps_s(xy, times_s)
    spans_s = times_s[2:] - times_s[:-2]
    fractions = np.divide(
        times_s[1:-1] - times_s[:-2], spans_s, out=np.full(len(spans_s), 0.5), where=spans_s > 0
    )
    expected_xy = xy[:-2] + fractions[:, None] * (xy[2:] - xy[:-2])
    values_m = np.full(len(xy), np.inf)
    values_m[1:-1] = np.hypot(*(xy[1:-1] - expected_xy).T)
    return values_m


def argsort_by_critical_value(xy: Floats, times_s: Floats) -> Ints:
    """Return the points' indices by ascending critical value, the earlier first in a tie."""
    # Rounding keeps floating-point error from ordering the zeros of uniform linear motion.
    return np.argsort(compute_critical_values_m(xy, times_s).round(6), kind="stable")
