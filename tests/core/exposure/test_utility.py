import numpy as np
import pytest

from trajleak.core.exposure.utility import compute_usefulness


@pytest.mark.parametrize(
    ("times_s", "indices", "expected"),
    [
        ([0, 10, 20, 100], [], 0),
        ([0, 10, 20, 100], [0], 0.3),
        ([0, 10, 20, 100], [0, 1, 2], 0.5),
        ([0, 10, 20, 100], [3], 0),
        ([0, 90, 90, 100], [1, 2], 0.1),
        ([5, 5], [0], 1),
    ],
)
def test_usefulness_counts_each_second_once(times_s, indices, expected):
    assert (
        compute_usefulness(np.array(times_s, dtype=float), np.array(indices, dtype=int)) == expected
    )
