import pytest

from helpers.networks import make_line_positions, make_scenario
from trajleak.core.routing.gpsr import (
    GpsrPacket,
    PerimeterHeader,
    _select_next_hop,
    apply_right_hand_rule,
)
from trajleak.core.routing.simulation import simulate_protocol


def test_gpsr_mean_beacon_interval_is_1_5_s():
    scenario = make_scenario(make_line_positions(20), [], duration_s=62)
    result = simulate_protocol(scenario, "gpsr")
    assert result.control_counts["Beacon"] == pytest.approx(20 * 60 / 1.5, rel=0.05)


def test_gpsr_drops_a_packet_after_one_traversal_of_the_face():
    triangle = [(0, 0), (-150, 100), (-150, -100), (900, 0)]
    packet = simulate_protocol(make_scenario(triangle, [(0, 3, 3)]), "gpsr").packets[0]
    assert (packet.path, packet.status) == ([0, 1, 2, 0], "no_route")


def test_right_hand_rule_turns_anticlockwise_over_gabriel_edges_only():
    assert apply_right_hand_rule(0j, 100, {1: 100, 2: 200j, 3: -100}) == 2
    # Node 4 lies inside the circle on the edge to node 2.
    assert apply_right_hand_rule(0j, 100, {1: 100, 2: 200j, 3: -100, 4: -30 + 100j}) == 4
    assert apply_right_hand_rule(0j, 100, {1: 100}) == 1


def test_perimeter_mode_changes_face_at_an_edge_that_crosses_the_line_to_the_destination():
    # The line runs from 0 to 1000. The first edge anticlockwise, to node 1, crosses it at x = 50.
    header = PerimeterHeader(entry_position=0j, face_entry_distance_m=1000, previous_position=-100)
    packet = GpsrPacket(source=0, destination=9, sent_s=0, perimeter=header)
    neighbours = {0: -100, 1: 100 - 100j, 2: 100 + 250j}
    assert _select_next_hop(3, 100j, neighbours, packet, 1000) == 2
    assert header.face_entry_distance_m == pytest.approx(950)
