import numpy as np
import pytest

from trajleak.core.errors import InputError
from trajleak.core.study.keys import Pair
from trajleak.core.study.live import LiveAttacker
from trajleak.core.study.study import Study, demo_folder
from trajleak.models.catalogue import family

ENCODER_KEY = Pair("t2vec", 128)


@pytest.fixture(scope="module")
def demo():
    return Study(demo_folder())


def test_simulated_trip_visits_its_stops_and_is_recovered(demo):
    attacker = LiveAttacker(demo, ENCODER_KEY, family("t2vec"))
    roads = demo.roads
    routes = demo.validation.routes
    recovered_fractions = []
    for row in range(9):
        stops = roads.tails[routes[row][[0, len(routes[row]) // 2, -1]]]
        result = attacker.play(stops)
        np.testing.assert_allclose(result.xy[[0, -1]], roads.node_xy[stops[[0, -1]]], atol=20)
        assert np.hypot(*(result.xy - roads.node_xy[stops[1]]).T).min() < 250
        recovered_fractions.append(result.scores["route_recovered"])
    assert np.median(recovered_fractions) > 0.7
    with pytest.raises(InputError, match="No street leads"):
        attacker.play([stops[0], stops[0]])
