"""The utility of defended embeddings, for neighbour search and for regression."""

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trajleak.core.attacks.base import AuxiliaryDataset
from trajleak.core.evaluation.retrieval import compute_neighbour_overlap
from trajleak.core.utils.typing import Floats

NEIGHBOUR_COUNT = 10
_MAX_TRAINING_PAIRS = 10_000
_NYSTROEM_COMPONENT_COUNT = 500


def compute_neighbour_recall(original: Floats, defended: Floats) -> Floats:
    """Return the fraction of each row's `NEIGHBOUR_COUNT` nearest neighbours that a defence keeps.

    `original` and `defended` hold the embeddings of the same trips, in the same order.
    """
    search = NearestNeighbors(n_neighbors=min(NEIGHBOUR_COUNT, len(original) - 1))
    original_neighbours = search.fit(original).kneighbors(return_distance=False)
    defended_neighbours = search.fit(defended).kneighbors(return_distance=False)
    return compute_neighbour_overlap(original_neighbours, defended_neighbours)


def compute_length_errors_m(
    training_pairs: AuxiliaryDataset, embeddings: Floats, true_lengths_m: Floats
) -> Floats:
    """Return the absolute error of the trip length predicted from each of `embeddings`.

    The model is approximate kernel ridge regression of the log length, fitted on the first 10,000
    of `training_pairs` that are not simulated.
    """
    sample = training_pairs.take(np.flatnonzero(training_pairs.real)[:_MAX_TRAINING_PAIRS])
    features = Nystroem(
        gamma=0.3 / embeddings.shape[1],
        n_components=min(_NYSTROEM_COMPONENT_COUNT, len(sample)),
        random_state=0,
    )
    ridge = make_pipeline(StandardScaler(), features, RidgeCV(np.logspace(-4, 3, 8)))
    model = TransformedTargetRegressor(ridge, func=np.log, inverse_func=np.exp, check_inverse=False)
    model.fit(sample.vectors.astype(np.float64), sample.trips.lines.lengths_m)
    return np.abs(model.predict(embeddings.astype(np.float64)) - true_lengths_m)
