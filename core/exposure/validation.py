"""Validation of exposure caps and trips."""

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.trips.timestamps import impute_timestamps_s
from trajleak.core.utils.typing import Floats

MAX_POINTS = 5_000
"""The maximum number of points in a trip. Time is cubic in that number, and memory quadratic."""


def validate_max_rate(max_rate: float) -> None:
    """Raise `InputError` unless `max_rate` is from 0 to 1."""
    if not 0 <= max_rate <= 1:
        raise InputError(f"`max_rate` must be from 0 to 1, not {max_rate:g}. For 50%, use 0.5.")


def validate_point_count(point_count: int) -> None:
    """Raise `InputError` if `point_count` exceeds `MAX_POINTS`."""
    if point_count > MAX_POINTS:
        raise InputError(
            f"The trip has {point_count:,} points, but exposure can be measured on at most "
            f"{MAX_POINTS:,}. Downsample it, for example to one point every 15 seconds."
        )


def validate_trip(xy: Floats, times_s: Floats) -> tuple[Floats, Floats]:
    """Validate one trip. Return `xy` and `times_s` as float64, with missing times imputed."""
    xy = np.asarray(xy, dtype=np.float64)
    times_s = np.asarray(times_s, dtype=np.float64)
    if times_s.ndim != 1 or xy.shape != (len(times_s), 2):
        raise InputError(
            "`xy` and `times_s` must have shapes (n, 2) and (n,), "
            f"not {xy.shape} and {times_s.shape}."
        )
    validate_point_count(len(xy))
    if not np.isfinite(xy).all():
        raise InputError("`xy` contains NaN or infinite coordinates. Remove those points.")
    times_s = impute_timestamps_s(xy, times_s)
    if (np.diff(times_s) < 0).any():
        raise InputError("`times_s` is not in ascending order. Sort the points by time.")
    return xy, times_s
