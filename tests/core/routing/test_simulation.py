"""Invariants of every protocol: packet accounting, the radio model, and exposure rates."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from helpers.networks import get_packet_paths, make_line_positions, make_scenario
from trajleak.core.errors import InputError
from trajleak.core.exposure.curve import exposure_curve
from trajleak.core.routing.packets import DROP_REASONS
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import PROTOCOLS, Simulation, compare, simulate_protocol

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
BUSY_SETTINGS = Settings(n_nodes=40, seconds=20, n_flows=6, max_speed_m_s=40, range_m=180)


def compute_reference_rate(result, node, start, stop):
    """Return the exposure rate of `node` from `start` to `stop`, using `exposure_curve`."""
    is_released = result.is_released[start:stop, node]
    xy = result.scenario.mobility.xy[start:stop, node]
    order = np.argsort(~is_released, kind="stable")
    kernel = result.scenario.mobility.kernel
    return exposure_curve(xy, np.arange(len(xy)), kernel, order=order).rates[is_released.sum()]


@each_protocol
@settings(max_examples=8)
@given(
    st.builds(
        Settings,
        n_nodes=st.integers(2, 30),
        seconds=st.just(4),
        n_flows=st.integers(1, 6),
        max_speed_m_s=st.sampled_from([50, 0.5, 0]),
        max_rate=st.sampled_from([0.7, 0, 1]),
        skip_probability=st.sampled_from([0.5, 0, 1]),
        range_m=st.sampled_from([140, 250]),
        seed=st.integers(0, 99),
    )
)
def test_every_packet_is_counted_and_used_only_existing_links(protocol, run_settings):
    result = simulate_protocol(run_settings.on_field(), protocol)
    scores = result.compute_scores()
    xy = result.scenario.mobility.xy
    status_total = sum(
        scores[f"n_{status}"] for status in ("delivered", *DROP_REASONS, "in_flight")
    )
    assert status_total == scores["n_sent"] == run_settings.n_flows * 8
    for packet in result.packets:
        assert (packet.path[-1] == packet.destination) == (packet.status == "delivered")
        assert packet.forward_count >= len(packet.path) - 1
        path_xy = xy[int(packet.sent_s) :, packet.path]
        hop_lengths_m = np.linalg.norm(np.diff(path_xy, axis=1), axis=2).min(axis=0)
        assert (hop_lengths_m <= run_settings.range_m + run_settings.max_speed_m_s).all()


@each_protocol
def test_result_is_deterministic_for_a_seed(protocol):
    run_settings = replace(BUSY_SETTINGS, seconds=5, max_rate=0.8, skip_probability=0.3)
    first, repeated, other = (
        simulate_protocol(replace(run_settings, seed=seed).on_field(), protocol)
        for seed in (1, 1, 2)
    )
    assert first.compute_scores() == repeated.compute_scores()
    assert get_packet_paths(first) == get_packet_paths(repeated)
    assert get_packet_paths(first) != get_packet_paths(other)


@each_protocol
def test_out_of_range_node_does_not_affect_delivery_times(protocol):
    positions = [*make_line_positions(4), (300, 900)]
    runs = [
        simulate_protocol(
            make_scenario(positions, [(0, 3, 3)], waypoints={4: [(0, 300, 900), (9, x, 400)]}),
            protocol,
        )
        for x in (0, 600)
    ]
    assert [packet.ended_s for packet in runs[0].packets] == [
        packet.ended_s for packet in runs[1].packets
    ]


@pytest.mark.parametrize("protocol", ["morpte", "sogr-hr", "gpsr"])
def test_every_transmitted_fix_is_marked_released_and_not_skipped(protocol):
    scenario = replace(BUSY_SETTINGS, max_rate=0.7, skip_probability=0.4).on_field()
    simulation = Simulation(scenario, protocol)
    sent = set()
    receive_frame = simulation.router.receive_frame

    def record_frame(frame, receivers):
        for second, position in frame.advertisement.fixes if frame.advertisement else ():
            assert position == complex(*scenario.mobility.xy[second, frame.sender])
            sent.add((second, frame.sender))
        receive_frame(frame, receivers)

    simulation.router.receive_frame = record_frame
    released = simulation.run().is_released
    assert len(sent) > 20
    assert sent <= set(zip(*np.nonzero(released), strict=True))
    assert not (released & scenario.sample_skip_mask()).any()


@pytest.mark.parametrize("max_duration_s", [300, 21])
def test_morpte_satisfies_the_cap_at_each_release_and_reports_exposure(max_duration_s):
    scenario = replace(
        replace(BUSY_SETTINGS, max_rate=0.6).on_field(), max_trip_duration_s=max_duration_s
    )
    result = simulate_protocol(scenario, "morpte")
    trip_s = scenario.trip_duration_s
    assert result.is_released.sum() > 20
    for second, node in np.argwhere(result.is_released):
        assert (
            compute_reference_rate(result, node, second - second % trip_s, second + 1) <= 0.6 + 1e-9
        )
    starts = range(0, scenario.n_seconds, trip_s)
    expected = [
        [compute_reference_rate(result, node, start, start + trip_s) for start in starts]
        for node in range(40)
    ]
    assert_allclose(result.exposure_rates, np.mean(expected, axis=1), atol=1e-6)


def test_lower_cap_keeps_delivery_and_increases_control_traffic():
    run_settings = Settings(n_nodes=60, seconds=20, n_flows=6, seed=1)
    zero_cap, half_cap, no_cap = (
        simulate_protocol(
            replace(run_settings, max_rate=max_rate).on_field(), "morpte"
        ).compute_scores()
        for max_rate in (0, 0.5, 1)
    )
    assert min(scores["delivery_ratio"] for scores in (zero_cap, half_cap, no_cap)) > 0.95
    assert (
        0
        == zero_cap["exposure_rate"]
        < half_cap["exposure_rate"]
        < min(0.5, no_cap["exposure_rate"])
    )
    assert zero_cap["control_per_delivered"] > 2 * no_cap["control_per_delivered"]


def test_unknown_protocol_is_rejected():
    with pytest.raises(InputError, match=r"'olsr'.*morpte"):
        compare(BUSY_SETTINGS.on_field(), ["gpsr", "olsr"])
