"""Imputation of timestamps for trips that have none."""

import numpy as np

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.typing import Floats

ASSUMED_SPEED_MPS = 8.0


def impute_timestamps_s(xy: Floats, times_s: Floats) -> Floats:
    """Return `times_s` if all are finite, or else the times of travel at `ASSUMED_SPEED_MPS`.

    Times are derived from distance along `xy`, because a fixed interval between points would make
    the measured risk depend on the sampling density.
    """
    if np.isfinite(times_s).all():
        return times_s
    return Polylines.from_arrays([xy]).arc_lengths_m / ASSUMED_SPEED_MPS
