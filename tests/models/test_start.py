import numpy as np
import pytest

from helpers.factories import START_TIME_S, make_grid_roads, make_trips
from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.nn.config import TrainingConfig
from trajleak.models.catalogue import family

ROADS = make_grid_roads(4, 200.0)
# The trip moves 100 m per sample, and enters new segments after 100 m and 300 m.
TRIP_XY = [(x, 0) for x in range(100, 600, 100)]


def tokenize_times_s(interval_s):
    trips = make_trips(TRIP_XY, TRIP_XY, interval_s=interval_s)
    corpus = EncoderTrainingData(ROADS, trips, trips)
    encoder, _ = family("start").fit(corpus, 8, TrainingConfig(step_multiplier=0))
    return encoder.tokenize(trips).take([1]).columns[1]


def test_entry_times_are_interpolated_from_timestamps():
    assert (tokenize_times_s(40.0) - START_TIME_S).tolist() == [0, 0, 40, 120]


def test_trip_without_timestamps_moves_at_free_flow_speed():
    times_s = tokenize_times_s(np.nan)
    expected_s = np.array([0, 0, 100, 300]) / ROADS.free_flow_mps[0]
    assert times_s - times_s[0] == pytest.approx(expected_s, abs=0.5)
