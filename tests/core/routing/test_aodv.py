from helpers.networks import get_packet_paths, make_line_positions, make_scenario
from trajleak.core.routing.simulation import simulate_protocol


def test_aodv_repairs_locally_or_sends_a_route_error():
    positions = [*make_line_positions(5), (600, -900)]
    waypoints = {3: [(6, 600, 0), (7, 600, 2000)], 5: [(4, 600, -900), (5, 600, -60)]}
    repaired = simulate_protocol(
        make_scenario(positions, [(0, 4, 3.3)], waypoints=waypoints), "aodv"
    )
    assert get_packet_paths(repaired)[-1] == [0, 1, 2, 5, 4]
    assert (repaired.compute_scores()["delivery_ratio"], repaired.control_counts["Error"]) == (1, 0)

    partitioned = simulate_protocol(
        make_scenario(positions, [(0, 4, 3.3, 1)], waypoints={3: waypoints[3]}), "aodv"
    )
    # Nodes 2 and 1 each tell the one before, and the source then keeps its packets.
    assert partitioned.control_counts["Error"] == 2
    assert (get_packet_paths(partitioned)[-1], partitioned.packets[-1].status) == ([0], None)


def test_aodv_relay_replies_only_with_a_fresh_route():
    # Node 4 hangs off node 1, which already has a route to node 3.
    positions = [*make_line_positions(4), (200, 200)]
    two_flows = simulate_protocol(
        make_scenario(positions, [(0, 3, 1), (4, 3, 6)], warm_up_s=5), "aodv"
    )
    assert two_flows.control_counts == {"Request": 1, "Reply": 1}
    # Node 2 loses node 3 and asks again. Node 1's route is older, and leads back through node 2.
    after_departure = simulate_protocol(
        make_scenario(positions, [(0, 3, 1)], waypoints={3: [(4, 600, 0), (5, 2000, 0)]}), "aodv"
    )
    assert max(map(len, get_packet_paths(after_departure))) == 4
    assert after_departure.control_counts["Reply"] == 3
