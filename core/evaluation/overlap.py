"""Precision, recall and F1 between sets of road nodes or of grid cells."""

import numpy as np

from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.core.utils.typing import Floats, Ints


def compute_overlap_metrics(
    truths: tuple[Ints, Ints], predictions: tuple[Ints, Ints]
) -> dict[str, Floats]:
    """Compare two ragged arrays, each ``(values, offsets)``, row by row as sets.

    Returns ``precision``, ``recall`` and ``f1``, shape ``(row_count,)``. An empty set scores 0.
    """
    true_values, true_offsets = truths
    predicted_values, predicted_offsets = predictions
    row_count = len(true_offsets) - 1
    # Encode each (row, value) pair as one integer, so that set operations cover all rows at once.
    all_values = np.concatenate([true_values, predicted_values])
    unique_values, codes = np.unique(all_values, return_inverse=True)
    true_codes, predicted_codes = np.split(codes, [len(true_values)])
    stride = max(len(unique_values), 1)
    true_keys = np.unique(offsets_to_row_indices(true_offsets) * stride + true_codes)
    predicted_keys = np.unique(offsets_to_row_indices(predicted_offsets) * stride + predicted_codes)
    shared_keys = np.intersect1d(true_keys, predicted_keys, assume_unique=True)

    true_counts = np.bincount(true_keys // stride, minlength=row_count)
    predicted_counts = np.bincount(predicted_keys // stride, minlength=row_count)
    shared_counts = np.bincount(shared_keys // stride, minlength=row_count)
    return {
        "precision": shared_counts / np.maximum(predicted_counts, 1),
        "recall": shared_counts / np.maximum(true_counts, 1),
        "f1": 2 * shared_counts / np.maximum(true_counts + predicted_counts, 1),
    }
