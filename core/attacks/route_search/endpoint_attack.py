"""The `end-finder` attack: maximise the probability of predicting each endpoint within 200 m.

Under uncertainty, the minimum-risk route is short and central, and misses both endpoints. The mode
of each endpoint's distribution has a higher hit rate.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from trajleak.core.attacks.route_search.scorer import SegmentScorer
from trajleak.core.evaluation.metrics import ENDPOINT_RADIUS_M
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.grid import compute_cell_coordinates
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.config import Weights
from trajleak.core.utils.ragged import split_index_batches
from trajleak.core.utils.typing import Floats

_CELL_SIZE_M = 60.0
_BATCH_SIZE = 256
#: Relative loss of weight at the radius, which breaks ties in favour of the most central cell.
_DISTANCE_PENALTY = 0.05


class DensityPeakFinder:
    """Finds the grid cell centre with the most probability mass within `ENDPOINT_RADIUS_M`.

    `xy` holds the ``(point_count, 2)`` support of the distributions, in metres.
    """

    def __init__(self, xy: Floats) -> None:
        cell_coordinates, cell_indices = np.unique(
            compute_cell_coordinates(xy, _CELL_SIZE_M), axis=0, return_inverse=True
        )
        self._cell_centres = (cell_coordinates + 0.5) * _CELL_SIZE_M
        ones = np.ones(len(xy), dtype=np.float32)
        self._pooling_matrix = csr_array((ones, (cell_indices, np.arange(len(xy)))))
        tree = KDTree(self._cell_centres)
        cell_pairs = tree.sparse_distance_matrix(
            tree, ENDPOINT_RADIUS_M + _CELL_SIZE_M / 2, output_type="ndarray"
        )
        distances_m = cell_pairs["v"]
        inside_fractions = ((ENDPOINT_RADIUS_M - distances_m) / _CELL_SIZE_M + 0.5).clip(0, 1)
        weights = inside_fractions * (1 - _DISTANCE_PENALTY * distances_m / ENDPOINT_RADIUS_M)
        self._neighbourhood_matrix = csr_array(
            (weights.astype(np.float32), (cell_pairs["i"], cell_pairs["j"]))
        )

    def find_peaks(self, probabilities: Floats) -> Floats:
        """Return the ``(n, 2)`` peaks, in metres, of ``(n, point_count)`` `probabilities`."""
        cell_masses = self._pooling_matrix @ probabilities.T
        neighbourhood_masses = self._neighbourhood_matrix @ cell_masses
        return self._cell_centres[neighbourhood_masses.argmax(axis=0)]


class EndpointAttack:
    """Predicts the density peaks of the endpoint distributions of a trained `SegmentScorer`."""

    def __init__(self, scorer: SegmentScorer) -> None:
        self._scorer = scorer
        self._peak_finder = DensityPeakFinder(scorer.endpoint_candidates.xy)

    def reconstruct(self, embeddings: Floats, _progress: object = None) -> Reconstructions:
        """Predict a two-point polyline, from start to end, for each embedding."""
        peaks_xy = []
        for indices in split_index_batches(len(embeddings), _BATCH_SIZE):
            probabilities = self._scorer.predict_proba(embeddings[indices]).endpoint_probabilities
            probabilities = probabilities.reshape(2 * len(indices), -1)
            peaks_xy.append(self._peak_finder.find_peaks(probabilities))
        offsets = 2 * np.arange(len(embeddings) + 1)
        return Reconstructions(Polylines(np.concatenate(peaks_xy), offsets))

    def export_weights(self) -> Weights:
        """Return no weights: `route-search` stores the scorer."""
        return {}
