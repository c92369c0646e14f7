import numpy as np

from helpers.toy_city import KNOWLEDGE, ROADS
from trajleak.core.attacks.few_shot.candidates import CandidateRouteSet


def test_mask_requires_both_source_trips():
    rng = np.random.default_rng(0)
    candidates = CandidateRouteSet.from_simulation(ROADS, KNOWLEDGE.pairs, 50, rng)
    mask = candidates.mask_by_source_trips(np.arange(48))
    np.testing.assert_array_equal(mask, candidates.source_trip_indices.max(axis=0) < 48)
    assert 0 < mask.sum() < len(mask)
