from dataclasses import replace

import numpy as np

from helpers.toy_city import KNOWLEDGE, CoordinateEncoder
from trajleak.core.attacks.augmentation import augment_with_simulated_trips
from trajleak.core.encoders.base import EncoderOracle


def test_simulated_trips_are_appended_embedded_and_flagged():
    oracle = EncoderOracle(CoordinateEncoder())
    pairs = augment_with_simulated_trips(replace(KNOWLEDGE, encoder=oracle), 100, seed=0).pairs
    assert pairs.real.tolist() == [True] * 96 + [False] * 4
    assert oracle.query_count == 4
    np.testing.assert_allclose(pairs.vectors, CoordinateEncoder().embed(pairs.trips), atol=1e-6)


def test_knowledge_without_an_encoder_is_unchanged():
    assert augment_with_simulated_trips(KNOWLEDGE, 100, seed=0) is KNOWLEDGE
