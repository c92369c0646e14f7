from helpers.networks import get_packet_paths, make_scenario
from trajleak.core.routing.simulation import Simulation, simulate_protocol


def simulate_with_witness(positions, waypoints, protocol):
    """Node 0 sends to node 1. At 5.1 s node 3 requests node 1, and node 2 overhears the reply."""
    flows = [(0, 1, 4.3, 1), (3, 1, 5.1, 99)]
    result = simulate_protocol(
        make_scenario(positions, flows, duration_s=9, waypoints=waypoints), protocol
    )
    return [packet for packet in result.packets if packet.source == 0], result.control_counts


def test_witness_reports_a_destination_that_entered_range():
    # Figure 3. Node 1 has come from 400 m to 240 m, and only node 2 is told so, at 5.1 s.
    positions = [(0, 0), (0, 0), (150, 100), (200, 0)]
    waypoints = {1: [(4, 400, 0), (5, 240, 0), (6, 240, 0)]}
    simulation = Simulation(
        make_scenario(positions, [(0, 1, 4.3, 1)], duration_s=9, waypoints=waypoints), "morpte"
    )
    router = simulation.router
    simulation.radio.schedule_event(
        5.1, lambda: router.location_tables[2].update({1: router.advertise_position(1)})
    )
    result = simulation.run()
    assert get_packet_paths(result) == [[0, 3, 1], [0, 3, 1], [0, 1]]
    assert result.control_counts["WitnessCorrection"] == 1
    assert result.control_counts["Correction"] == 0


def test_witness_relays_to_a_destination_that_left_range():
    # Figure 4. By 5 s node 1 has moved from 200 m to 350 m, which node 0 cannot have predicted.
    positions = [(0, 0), (0, 0), (180, 80), (520, 0)]
    waypoints = {1: [(4, 200, 0), (5, 350, 0)]}
    packets, control_counts = simulate_with_witness(positions, waypoints, "morpte")
    assert [packet.path for packet in packets] == [[0, 1], [0, 2, 1], [0, 2, 1]]
    assert control_counts == {"Request": 2, "Reply": 2, "WitnessCorrection": 1}
    # SOGR has no witnesses, and must search.
    assert simulate_with_witness(positions, waypoints, "sogr-hr")[1]["Request"] > 2
