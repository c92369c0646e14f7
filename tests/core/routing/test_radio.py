import pytest

from helpers.networks import make_line_positions, make_scenario
from trajleak.core.routing.radio import MAX_QUEUED_FRAMES
from trajleak.core.routing.simulation import simulate_protocol


def test_rate_above_the_link_capacity_overflows_the_queue():
    # A thousand packets are offered in the last second, and each takes 2.304 ms.
    scenario = make_scenario(make_line_positions(2), [(0, 1, 3.0005, 0.001)], duration_s=6)
    scores = simulate_protocol(scenario, "gpsr").compute_scores()
    assert scores["n_delivered"] == pytest.approx(1 / 0.002304 + MAX_QUEUED_FRAMES, abs=2)
    assert scores["n_delivered"] + scores["n_queue_full"] == 1000
