"""Deletion sensitivity: the change in an embedding when a tenth of its trip is deleted."""

import numpy as np

from trajleak.core.encoders.base import Encoder
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import compute_indices_within_rows
from trajleak.core.utils.typing import Floats, Ints

DELETION_PART_COUNT = 10


def compute_part_indices(lines: Polylines) -> Ints:
    """Return the part index, from 0 to 9, of each point. A line starts in 0 and ends in 9."""
    step_counts = np.maximum(lines.counts - 1, 1)[lines.row_indices]
    point_indices = compute_indices_within_rows(lines.offsets)
    return np.minimum(point_indices * DELETION_PART_COUNT // step_counts, DELETION_PART_COUNT - 1)


def delete_part(trips: Trips, part_index: int) -> Trips:
    """Return `trips` without the points in part `part_index` of each."""
    return trips.filter_points(compute_part_indices(trips.lines) != part_index)


def compute_deletion_sensitivity(encoder: Encoder, trips: Trips) -> dict[str, Floats]:
    """Compare the embedding of each trip with its embedding after deleting each part.

    Returns the ``cosine`` similarities and ``euclidean`` distances, shape ``(trip_count, 10)``.
    """
    original = encoder.embed(trips)[:, None]
    perturbed = np.stack(
        [
            encoder.embed(delete_part(trips, part_index))
            for part_index in range(DELETION_PART_COUNT)
        ],
        axis=1,
    )
    dot_products = (original * perturbed).sum(axis=2, dtype=np.float64)
    norm_products = np.linalg.norm(original, axis=2) * np.linalg.norm(perturbed, axis=2)
    return {
        "cosine": dot_products / np.maximum(norm_products, 1e-30),
        "euclidean": np.linalg.norm(original - perturbed, axis=2),
    }


def min_max_scale(values: Floats) -> Floats:
    """Scale `values` to [0, 1] along the last axis. A constant row becomes 0."""
    ranges = np.ptp(values, axis=-1, keepdims=True)
    return (values - values.min(axis=-1, keepdims=True)) / np.where(ranges > 0, ranges, 1)
