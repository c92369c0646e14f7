import math

import pytest
from numpy.testing import assert_array_equal

from helpers.networks import make_line_positions, make_scenario
from trajleak.core.errors import InputError
from trajleak.core.routing.scenario import Settings


def test_cap_and_skip_probability_change_neither_mobility_nor_flows():
    default = Settings().on_field()
    capped = Settings(max_rate=0.2, skip_probability=0.3).on_field()
    assert_array_equal(default.mobility.xy, capped.mobility.xy)
    assert default.flows == capped.flows
    assert not default.sample_skip_mask().any()
    assert capped.sample_skip_mask().mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_nodes": 1}, "`nodes`. must be from 2 to 10,000, not 1"),
        ({"seconds": 0}, "seconds"),
        ({"n_flows": 0}, "flows"),
        ({"max_speed_m_s": math.nan}, "speed"),
        ({"max_rate": 50}, "use 0.5"),
        ({"skip_probability": -0.1}, "`skip`"),
        ({"range_m": 0}, "range"),
        ({"range_m": 100_000, "n_nodes": 5000}, "neighbours"),
        ({"n_nodes": 10_000, "seconds": 3600}, "`nodes` times `seconds`"),
        ({"seed": -1}, "seed"),
    ],
)
def test_out_of_range_settings_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        Settings(**options).on_field()


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        ((0, 0), "two different nodes"),
        ((0, 2), "nodes from 0 to 1"),
        ((0, 1, 0, 0), "interval_s > 0"),
        ((0, 1, -1), "start_s >= 0"),
    ],
)
def test_invalid_flow_is_rejected(flow, message):
    with pytest.raises(InputError, match=message):
        make_scenario(make_line_positions(2), [flow])
