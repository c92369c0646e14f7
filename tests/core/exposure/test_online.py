import numpy as np
import pytest

from helpers.factories import make_roads
from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.driving import RoadAttacker
from trajleak.core.exposure.online import select_points_online


@pytest.mark.parametrize("attacker_name", ["roads", "path"])
def test_each_release_satisfies_the_cap_against_an_attacker_that_knows_the_turns(attacker_name):
    # A staircase at constant speed, which the GP and linear interpolation predict poorly.
    corners = np.cumsum([(0, 0), *[(800, 0), (0, 800)] * 3], axis=0)
    roads = make_roads(corners, [(node, node + 1) for node in range(6)])
    attackers = Attackers(roads=RoadAttacker(roads) if attacker_name == "roads" else None)
    xy = np.concatenate(np.linspace(corners[:-1], corners[1:], 8, endpoint=False, axis=1))
    times_s = 15.0 * np.arange(len(xy))

    trip = AttackedTrip(xy, times_s, attackers)
    indices, _ = select_points_online(trip, np.ones(len(xy), dtype=bool), 0.5)

    assert len(indices) > 0
    for count, index in enumerate(indices, start=1):
        prefix = AttackedTrip(xy[: index + 1], times_s[: index + 1], attackers)
        assert prefix.compute_rate(attacker_name, indices[:count]) <= 0.5
