import numpy as np
import pytest

from trajleak.core.exposure.attackers import AttackedTrip, Attackers


def test_cap_includes_the_safety_factor():
    trip = AttackedTrip(
        np.linspace((0, 0), (375, 0), 4), 15.0 * np.arange(4), Attackers(knows_path=False)
    )
    # A constant prediction scores 1, 1/2, 0, 0, and on a 350 m scale 1, 9/14, 4/14, 0.
    assert trip.compute_rate("lines", np.array([0])) == pytest.approx(0.375)
    assert not trip.satisfies_cap(np.array([0]), 0.48)
    assert trip.satisfies_cap(np.array([0]), 0.49)
