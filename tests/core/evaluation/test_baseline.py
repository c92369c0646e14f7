import numpy as np
import pandas as pd
import pytest

from helpers.factories import make_grid_roads, make_simulated_trips
from trajleak.core.evaluation import baseline
from trajleak.core.evaluation.metrics import METRICS
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score

ROADS = make_grid_roads(5)


def test_baseline_routes_match_an_exhaustive_search():
    trips, routes = make_simulated_trips(ROADS, 80)
    auxiliary = GroundTruth(ROADS, trips.lines, routes)
    rows = np.arange(80)
    means = pd.DataFrame(
        score(
            auxiliary.take(rows[rows != row]),
            Reconstructions.from_routes(routes.take([row] * 79), ROADS),
        ).mean()
        for row in rows
    )
    for name, row in baseline.select_baseline_routes(auxiliary).items():
        best_mean = means[name].max() if METRICS[name].greater_is_riskier else means[name].min()
        assert means[name][row] == pytest.approx(best_mean, rel=0.03), name
