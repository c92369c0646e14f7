import numpy as np
import pytest

from trajleak.core.attacks.base import sample_batch_indices


@pytest.mark.parametrize(("real_count", "expected"), [(0, 0), (50, 0.25), (600, 0.6)])
def test_rare_real_trips_are_oversampled_to_a_quarter(real_count, expected):
    is_real = np.arange(1000) < real_count
    indices = sample_batch_indices(is_real, 20_000, np.random.default_rng(0))
    assert is_real[indices].mean() == pytest.approx(expected, abs=0.01)
