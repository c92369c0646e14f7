from types import SimpleNamespace

import numpy as np
import pytest

from helpers.toy_city import KNOWLEDGE, ROADS, TARGETS, CoordinateEncoder
from trajleak.core.attacks.route_search.endpoint_candidates import EndpointCandidates
from trajleak.core.attacks.route_search.requery import RequeryMetric
from trajleak.core.attacks.route_search.route_decoder import RouteDecoder
from trajleak.core.attacks.route_search.scorer import SegmentProbabilities
from trajleak.core.encoders.base import EncoderOracle


def make_ambiguous_scorer(routes):
    """Return a scorer that ignores its input, and gives both `routes` a probability of 0.5."""
    candidates = EndpointCandidates.from_roads(ROADS)
    segment_probabilities = np.zeros(ROADS.n_segments, dtype=np.float32)
    segment_probabilities[routes.segments] = 0.5
    one_hot = np.eye(len(candidates), dtype=np.float32)
    endpoint_probabilities = one_hot[candidates.find_endpoint_indices(routes)].mean(axis=0)

    def predict_proba(embeddings):
        return SegmentProbabilities(
            np.tile(segment_probabilities, (len(embeddings), 1)),
            np.tile(endpoint_probabilities, (len(embeddings), 1, 1)),
        )

    return SimpleNamespace(endpoint_candidates=candidates, predict_proba=predict_proba)


@pytest.mark.parametrize(("is_online", "expected_correct_count"), [(True, 2), (False, 1)])
def test_encoder_queries_resolve_an_ambiguous_scorer(is_online, expected_correct_count):
    # The southernmost and the northernmost street.
    indices = np.array([0, 5])
    targets = TARGETS.take(indices)
    requery_metric = RequeryMetric(ROADS, 16)
    requery_metric.fit(KNOWLEDGE.pairs, CoordinateEncoder(), np.random.default_rng(0))
    oracle = EncoderOracle(CoordinateEncoder())
    scorer = make_ambiguous_scorer(targets.routes)
    decoder = RouteDecoder(scorer, requery_metric, oracle if is_online else None, np.empty(0))
    decoder = decoder.with_fitted_ranking(KNOWLEDGE.pairs.take(np.append(indices, indices + 12)))
    routes = decoder.predict_routes(targets.vectors).routes
    correct_count = sum(np.array_equal(routes[index], targets.routes[index]) for index in (0, 1))
    assert correct_count == expected_correct_count
    assert oracle.query_count == 6 * decoder.queries_per_target
