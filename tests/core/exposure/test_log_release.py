import numpy as np
import pytest

from trajleak.core.exposure.attackers import AttackedTrip, Attackers
from trajleak.core.exposure.log_release import GpsLog, select_log_points
from trajleak.core.exposure.strategies import Policy, assess

ATTACKERS = Attackers(knows_path=False)


def select_along_x(x_m, times_s, policy, occupancy=None, *, is_linkable=False):
    lonlat = ATTACKERS.projection.to_degrees(np.column_stack([x_m, np.zeros(len(x_m))]))
    log = GpsLog(lonlat, times_s, occupancy)
    rng = np.random.default_rng(0)
    return select_log_points(log, policy, ATTACKERS, rng, is_linkable=is_linkable)


@pytest.mark.parametrize(("gap_h", "is_withheld"), [(23, True), (25, False)])
def test_zones_of_other_journeys_apply_for_one_day(gap_h, is_withheld):
    # The second journey passes the first one's start, at x = 0.
    x_m = np.concatenate([np.arange(0, 3000, 150.0), np.arange(-3000, 1500, 150.0)])
    times_s = 15.0 * np.arange(len(x_m))
    times_s[20:] += 3600 * gap_h
    _, second_journey = select_along_x(x_m, times_s, Policy(1.0))
    assert (0 not in x_m[second_journey.indices]) == is_withheld


def test_worst_rate_of_linkable_journeys_includes_interpolation_between_them():
    x_m = 600.0 * np.arange(60)
    times_s = 15.0 * np.arange(60)
    arguments = (x_m, times_s, Policy(0.5, "paper", endpoint_margin_m=0), np.arange(60) // 20)
    unlinked = select_along_x(*arguments)
    linked = select_along_x(*arguments, is_linkable=True)
    trip = AttackedTrip(np.column_stack([x_m, np.zeros(60)]), times_s, ATTACKERS)
    joint_rate = assess(trip, np.concatenate([journey.indices for journey in linked])).worst_rate
    assert max(journey.worst_rate for journey in unlinked) < joint_rate - 0.1
    assert [journey.worst_rate for journey in linked] == pytest.approx([joint_rate] * 3)
