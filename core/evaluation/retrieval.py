"""Retrieval metrics: how well an encoder maps similar trips to nearby embeddings."""

import numpy as np
from scipy.spatial.distance import cdist

from trajleak.core.encoders.base import Encoder
from trajleak.core.geometry.distances import compute_distance_matrix
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import compute_indices_within_rows
from trajleak.core.utils.typing import Floats, Ints

MAX_RETRIEVAL_TRIPS = 2000
_HIT_RATE_K = 10


def compute_self_retrieval_ranks(queries: Floats, candidates: Floats) -> Floats:
    """Return the rank of ``candidates[i]`` among all candidates by distance from ``queries[i]``.

    Both have shape ``(trip_count, dim)``. Ranks start at 1, and ties get their mean rank.
    """
    distances = cdist(queries, candidates)
    match_distances = distances.diagonal()[:, None]
    nearer_counts = (distances < match_distances).sum(axis=1)
    tied_counts = (distances == match_distances).sum(axis=1)
    return nearer_counts + (tied_counts + 1) / 2


def compute_hit_rates(true_distances: Floats, embeddings: Floats, k: int = _HIT_RATE_K) -> Floats:
    """Return HR@k: the fraction of each trip's `k` true neighbours that `embeddings` retrieve.

    `true_distances` has shape ``(trip_count, trip_count)``. A trip is not its own neighbour.
    """
    retrieved = _find_neighbours(cdist(embeddings, embeddings), k)
    return compute_neighbour_overlap(retrieved, _find_neighbours(true_distances, k))


def compute_neighbour_overlap(neighbours: Ints, other_neighbours: Ints) -> Floats:
    """Return the fraction of indices shared by each row of two ``(trip_count, k)`` arrays."""
    return (neighbours[:, :, None] == other_neighbours[:, None]).any(axis=2).mean(axis=1)


def _find_neighbours(distances: Floats, k: int) -> Ints:
    self_penalty = np.diag(np.full(len(distances), np.inf))
    return np.argsort(distances + self_penalty, axis=1)[:, :k]


class RetrievalEvaluator:
    """Evaluates encoders on the first `MAX_RETRIEVAL_TRIPS` of `trips`."""

    def __init__(self, trips: Trips) -> None:
        self._trips = trips.take(np.arange(min(MAX_RETRIEVAL_TRIPS, len(trips))))
        self._frechet_distances_m = compute_distance_matrix(self._trips.lines, metric="frechet")

    def evaluate_encoder(self, encoder: Encoder) -> dict[str, Floats]:
        """Return the per-trip values of three metrics.

        ``mean_rank`` is the rank at which a trip's odd points retrieve its even points, ``top_1``
        is 1 where that rank is 1, and ``hr_10`` is HR@10 against the Fréchet distance.
        """
        is_odd = compute_indices_within_rows(self._trips.lines.offsets) % 2 == 1
        odd_embeddings = encoder.embed(self._trips.filter_points(is_odd))
        even_embeddings = encoder.embed(self._trips.filter_points(~is_odd))
        ranks = compute_self_retrieval_ranks(odd_embeddings, even_embeddings)
        k = min(_HIT_RATE_K, len(ranks) - 1)
        hit_rates = compute_hit_rates(self._frechet_distances_m, encoder.embed(self._trips), k)
        return {"mean_rank": ranks, "top_1": (ranks == 1).astype(np.float64), "hr_10": hit_rates}
