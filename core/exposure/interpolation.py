"""The linear attacker, which interpolates between the released points at constant speed."""

import numpy as np

from trajleak.core.utils.typing import Bools, Floats


def interpolate_positions(xy: Floats, times_s: Floats, is_released: Bools) -> Floats:
    """Predict a trip's ``(n, 2)`` points from each of ``m`` subsets of released points.

    Each row of the ``(m, n)`` mask `is_released` must mark at least one point. The result has shape
    ``(m, n, 2)``, and is constant before the first released point and after the last.
    """
    point_count = len(xy)
    indices = np.arange(point_count)
    # The nearest released point on each side or, if one side has none, that on the other side.
    previous = np.maximum.accumulate(np.where(is_released, indices, -1), axis=1)
    reversed_indices = np.where(is_released, indices, point_count)[:, ::-1]
    following = np.minimum.accumulate(reversed_indices, axis=1)[:, ::-1]
    previous = np.where(previous < 0, following, previous)
    following = np.where(following == point_count, previous, following)
    spans_s = times_s[following] - times_s[previous]
    fractions = np.divide(
        times_s - times_s[previous], spans_s, out=np.full(is_released.shape, 0.5), where=spans_s > 0
    )
    return xy[previous] + fractions[..., None] * (xy[following] - xy[previous])
