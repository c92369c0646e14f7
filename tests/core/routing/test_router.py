"""Behaviour that several protocols share, on fixed topologies with hand-computed results."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from helpers.networks import get_packet_paths, make_line_positions, make_scenario
from trajleak.core.routing.radio import DATA_AIRTIME_S
from trajleak.core.routing.scenario import Flow, Settings
from trajleak.core.routing.simulation import PROTOCOLS, Simulation, simulate_protocol

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)

# An arch. Node 0 sends to node 5, but nodes 1 and 2 are both farther from it than node 0 is.
VOID = [(0, 0), (-100, 200), (0, 400), (230, 420), (430, 300), (500, 80)]


def build_link_graph(scenario):
    positions = dict(enumerate(scenario.mobility.xy[0]))
    return nx.random_geometric_graph(len(positions), scenario.range_m, pos=positions)


@each_protocol
def test_packets_traverse_a_line_hop_by_hop(protocol):
    result = simulate_protocol(make_scenario(make_line_positions(5), [(0, 4, 3)]), protocol)
    assert get_packet_paths(result) == [[0, 1, 2, 3, 4]] * 14
    assert result.compute_scores()["forwards_per_delivered"] == 4
    last = result.packets[-1]
    assert last.ended_s - last.sent_s == pytest.approx(4 * DATA_AIRTIME_S, abs=0.001)


@pytest.mark.parametrize(
    ("protocol", "control_counts"),
    [
        # Rings of 1, 3 and 5 hops are sent on by 1, 3 and 4 nodes.
        ("aodv", {"Request": 8, "Reply": 4}),
        ("sogr-hr", {"Request": 4, "Reply": 4}),
        ("morpte", {"Request": 4, "Reply": 4}),
    ],
)
def test_line_has_the_hand_computed_control_counts(protocol, control_counts):
    scenario = make_scenario(make_line_positions(5), [(0, 4, 3)])
    assert simulate_protocol(scenario, protocol).control_counts == control_counts


@pytest.mark.parametrize(
    ("protocol", "max_rate"), [("gpsr", 1), ("aodv", 1), ("morpte", 0), ("morpte", 0.5)]
)
def test_packets_are_routed_around_a_void(protocol, max_rate):
    result = simulate_protocol(make_scenario(VOID, [(0, 5, 3)], max_rate=max_rate), protocol)
    assert get_packet_paths(result) == [[0, 1, 2, 3, 4, 5]] * 14


@pytest.mark.parametrize("protocol", ["sogr-hr", "morpte"])
def test_sogr_recovers_from_a_void_of_two_hops_but_not_three(protocol):
    shallow = [(0, 0), (-20, 200), (180, 300), (400, 200), (500, 0)]
    shallow_result = simulate_protocol(make_scenario(shallow, [(0, 4, 3)]), protocol)
    deep_result = simulate_protocol(make_scenario(VOID, [(0, 5, 3)]), protocol)
    assert get_packet_paths(shallow_result) == [[0, 1, 2, 3, 4]] * 14
    assert deep_result.compute_scores()["n_no_route"] == 14


@each_protocol
def test_link_failure_reroutes_through_another_relay(protocol):
    # Relay 1 leaves just after the fix at 6 s, and node 3 has come to stand beside it by then.
    positions = [(0, 0), (200, 0), (400, 0), (0, 0)]
    waypoints = {1: [(6, 200, 0), (7, 200, 2000)], 3: [(4, 190, -900), (5, 190, -60)]}
    scenario = make_scenario(positions, [(0, 2, 3.3, 3.6)], duration_s=14, waypoints=waypoints)
    first, second, third = simulate_protocol(scenario, protocol).packets
    assert [first.path, second.path, third.path] == [[0, 1, 2], [0, 3, 2], [0, 3, 2]]
    # The source cannot know that the relay has gone until it has tried.
    assert [first.forward_count, second.forward_count, third.forward_count] == [2, 3, 2]


@pytest.mark.parametrize("protocol", ["sogr-hr", "morpte"])
def test_better_relay_that_overhears_data_sends_a_correction(protocol):
    positions = [(0, 0), (160, 0), (400, 0), (0, 0)]
    waypoints = {3: [(4, 230, 900), (5, 230, 20)]}
    result = simulate_protocol(
        make_scenario(positions, [(0, 2, 3.3, 1)], waypoints=waypoints), protocol
    )
    assert get_packet_paths(result) == [[0, 1, 2]] * 3 + [[0, 3, 2]] * 4
    assert result.control_counts["Correction"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_uncapped_morpte_takes_greedy_paths_in_a_static_network(seed):
    scenario = Settings(n_nodes=150, seconds=3, n_flows=8, max_speed_m_s=0, seed=seed).on_field()
    xy = scenario.mobility.xy[0]
    graph = build_link_graph(scenario)
    greedy_count = 0
    for packet in simulate_protocol(scenario, "morpte").packets:
        remaining_m = np.hypot(*(xy - xy[packet.destination]).T)
        path = [packet.source]
        while (best := min([path[-1], *graph[path[-1]]], key=remaining_m.__getitem__)) != path[-1]:
            path.append(best)
        if path[-1] == packet.destination:
            assert packet.path == path
            greedy_count += 1
    assert greedy_count >= 36


@pytest.mark.parametrize("protocol", ["gpsr", "aodv"])
@pytest.mark.parametrize(("seed", "range_m"), [(0, 250), (1, 200), (2, 170), (3, 160)])
def test_static_connected_network_delivers_every_packet(protocol, seed, range_m):
    # The shorter ranges leave many voids.
    scenario = Settings(
        n_nodes=120, seconds=2, max_speed_m_s=0, range_m=range_m, seed=seed
    ).on_field()
    connected = sorted(max(nx.connected_components(build_link_graph(scenario)), key=len))
    rng = np.random.default_rng(seed)
    flows = [Flow(*rng.choice(connected, 2, False).tolist(), 17 + rng.random()) for _ in range(30)]
    result = simulate_protocol(replace(scenario, flows=tuple(flows)), protocol)
    assert result.compute_scores()["delivery_ratio"] == 1


def test_advertisement_is_trusted_while_its_error_is_within_half_the_range():
    # Node 0 moves at 50 m/s and releases only its first fix.
    waypoints = {0: [(0, 0, 0), (12, 600, 0)]}
    scenario = make_scenario(make_line_positions(2), [], waypoints=waypoints)
    simulation = Simulation(scenario, "sogr-last")
    simulation.router.can_release_position = lambda _node: simulation.radio.current_second == 0
    is_trusted = []
    for second in range(5):
        simulation.radio.schedule_event(
            second + 0.5,
            lambda: is_trusted.append(simulation.router.advertise_position(0).is_trusted),
        )
    simulation.run()
    assert is_trusted == [True, True, True, False, False]
