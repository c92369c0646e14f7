from dataclasses import replace

import numpy as np
import pytest

from helpers.toy_city import KNOWLEDGE, ROADS, TARGETS, CoordinateEncoder
from trajleak.core.attacks.calibration import Calibration
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.attacks.route_search.route_decoder import RouteDecoder
from trajleak.core.attacks.route_search.scorer import SegmentScorer
from trajleak.core.encoders.base import EncoderOracle
from trajleak.core.nn.config import TrainingConfig

UNTRAINED = TrainingConfig(step_multiplier=0)


def test_limited_oracle_is_never_queried():
    oracle = EncoderOracle(CoordinateEncoder(), budget=100_000)
    attack = route_search.fit(replace(KNOWLEDGE, encoder=oracle), UNTRAINED)
    restored = route_search.load(ROADS, attack.export_weights(), oracle)
    assert not restored.reconstruct(TARGETS.vectors).details["queries"].any()
    assert oracle.query_count == 0


@pytest.mark.parametrize(
    ("validation_count", "expected_counts"), [(24, [96, 8, 16]), (0, [87, 3, 6])]
)
def test_training_tuning_and_calibration_trips_are_disjoint(
    monkeypatch, validation_count, expected_counts
):
    splits = []

    def record_lines(owner, name, get_lines):
        original = getattr(owner, name)

        def wrapper(*arguments):
            splits.append(get_lines(arguments))
            return original(*arguments)

        monkeypatch.setattr(owner, name, wrapper)

    record_lines(SegmentScorer, "fit", lambda arguments: arguments[1].trips.lines)
    record_lines(RouteDecoder, "with_fitted_ranking", lambda arguments: arguments[1].trips.lines)
    record_lines(Calibration, "fit", lambda arguments: arguments[2])
    validation = KNOWLEDGE.validation.take_first(validation_count)
    route_search.fit(replace(KNOWLEDGE, validation=validation), UNTRAINED)
    assert [len(lines) for lines in splits] == expected_counts
    # GPS noise makes each trip's first point unique.
    starts_xy = np.concatenate([lines.start_xy for lines in splits])
    assert len(np.unique(starts_xy, axis=0)) == sum(expected_counts)
