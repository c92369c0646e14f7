"""The usefulness of a release: the fraction of a trip's duration with a fresh released point."""

import numpy as np

from trajleak.core.utils.typing import Floats, Ints

MAX_FRESH_AGE_S = 30.0
"""The age up to which a released point is fresh.

It is the exposure paper's longest timeout for an advertised location, and about the time in which a
car in town moves 250 m, the error at which a prediction scores 0.
"""


def compute_fresh_durations_s(
    times_s: Floats, indices: Ints, max_age_s: float = MAX_FRESH_AGE_S
) -> Floats:
    """Return how long each point at `indices` is both fresh and the latest, within the trip."""
    return np.minimum(np.diff(np.concatenate([times_s[indices], times_s[-1:]])), max_age_s)


def compute_usefulness(times_s: Floats, indices: Ints, max_age_s: float = MAX_FRESH_AGE_S) -> float:
    """Return the fraction of a trip's duration in which the latest released point is fresh.

    A point is fresh for `max_age_s`. For a trip of zero duration, any released point gives 1.

    Examples
    --------
    >>> compute_usefulness(np.array([0.0, 15, 30, 45, 60, 75]), np.array([1, 2]))
    0.6
    """
    if len(indices) == 0:
        return 0.0
    duration_s = times_s[-1] - times_s[0]
    if duration_s == 0:
        return 1.0
    return float(compute_fresh_durations_s(times_s, indices, max_age_s).sum() / duration_s)
