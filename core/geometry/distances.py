"""Distances between point sequences: Hausdorff, Fréchet, DTW and EDR.

The sequences `a` and `b` are coordinates in metres, with shape ``(point_count, 2)``. The dynamic
programs keep one `row` of the cost matrix: at cell ``(i, j)``, `left`, `above` and `diagonal` are
the costs at ``(i, j - 1)``, ``(i - 1, j)`` and ``(i - 1, j - 1)``.
"""

from typing import Literal, get_args

import numpy as np

from trajleak.core.errors import InputError
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.jit import compiled, map_chunks_in_threads
from trajleak.core.utils.typing import Floats, Ints

DistanceMetric = Literal["hausdorff", "frechet", "dtw", "edr"]
DISTANCE_METRICS: tuple[DistanceMetric, ...] = get_args(DistanceMetric)
#: Two points within this distance count as equal in EDR.
EDR_TOLERANCE_M = 100.0
_CHUNK_SIZE = 64


@compiled
def _compute_squared_distance(a: Floats, i: int, b: Floats, j: int) -> float:
    return (a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2


@compiled
def compute_hausdorff(a: Floats, b: Floats) -> float:
    """Return the symmetric Hausdorff distance between the point sets `a` and `b`."""
    max_squared = 0.0
    for source, target in ((a, b), (b, a)):
        for i in range(len(source)):
            min_squared = np.inf
            for j in range(len(target)):
                min_squared = min(min_squared, _compute_squared_distance(source, i, target, j))
                if min_squared <= max_squared:
                    # This point can no longer raise the maximum.
                    break
            max_squared = max(max_squared, min_squared)
    return np.sqrt(max_squared)


@compiled
def compute_frechet(a: Floats, b: Floats) -> float:
    """Return the discrete Fréchet distance, or infinity if a sequence is empty.

    It is the minimum, over monotone alignments, of the largest distance between aligned points.
    """
    if len(b) == 0:
        return np.inf
    row = np.full(len(b), np.inf)
    for i in range(len(a)):
        diagonal = 0.0 if i == 0 else np.inf
        left = np.inf
        for j in range(len(b)):
            above = row[j]
            left = max(_compute_squared_distance(a, i, b, j), min(diagonal, above, left))
            row[j] = left
            diagonal = above
    return np.sqrt(row[-1])


@compiled
def compute_dtw(a: Floats, b: Floats) -> float:
    """Return the dynamic time warping distance, or infinity if a sequence is empty.

    It is the minimum, over monotone alignments, of the sum of distances between aligned points.
    """
    if len(b) == 0:
        return np.inf
    row = np.full(len(b), np.inf)
    for i in range(len(a)):
        diagonal = 0.0 if i == 0 else np.inf
        left = np.inf
        for j in range(len(b)):
            above = row[j]
            left = np.sqrt(_compute_squared_distance(a, i, b, j)) + min(diagonal, above, left)
            row[j] = left
            diagonal = above
    return row[-1]


@compiled
def compute_edr(a: Floats, b: Floats, tolerance_m: float) -> float:
    """Return the edit distance on real sequences, in which points within `tolerance_m` match."""
    if len(b) == 0:
        return float(len(a))
    row = np.arange(1.0, len(b) + 1)
    for i in range(len(a)):
        diagonal = float(i)
        left = i + 1.0
        for j in range(len(b)):
            above = row[j]
            is_mismatch = _compute_squared_distance(a, i, b, j) > tolerance_m**2
            substitution_cost = 1.0 if is_mismatch else 0.0
            left = min(diagonal + substitution_cost, above + 1, left + 1)
            row[j] = left
            diagonal = above
    return row[-1]


def compute_distance_matrix(
    lines: Polylines, other_lines: Polylines | None = None, *, metric: DistanceMetric = "hausdorff"
) -> Floats:
    """Return the pairwise distances, shape ``(len(lines), len(other_lines))``.

    Without `other_lines`, return the symmetric matrix of distances among `lines`.
    """
    if metric not in DISTANCE_METRICS:
        raise InputError(f"Unknown distance {metric!r}. Choose from {', '.join(DISTANCE_METRICS)}.")
    is_symmetric = other_lines is None
    column_lines = lines if other_lines is None else other_lines

    def compute_chunk(rows: Ints) -> Floats:
        return _compute_distance_rows(
            row_xy=lines.xy,
            row_offsets=lines.offsets,
            rows=rows,
            column_xy=column_lines.xy,
            column_offsets=column_lines.offsets,
            metric_index=DISTANCE_METRICS.index(metric),
            lower_triangle_only=is_symmetric,
        )

    matrix = np.concatenate(list(map_chunks_in_threads(compute_chunk, len(lines), _CHUNK_SIZE)))
    return matrix + matrix.T if is_symmetric else matrix


@compiled
def _compute_distance_rows(
    row_xy: Floats,
    row_offsets: Ints,
    rows: Ints,
    column_xy: Floats,
    column_offsets: Ints,
    metric_index: int,
    lower_triangle_only: bool,
) -> Floats:
    """Return `rows` of the distance matrix for ``DISTANCE_METRICS[metric_index]``."""
    column_count = len(column_offsets) - 1
    distances = np.zeros((len(rows), column_count))
    for output_row, row in enumerate(rows):
        a = row_xy[row_offsets[row] : row_offsets[row + 1]]
        for column in range(row if lower_triangle_only else column_count):
            b = column_xy[column_offsets[column] : column_offsets[column + 1]]
            if metric_index == 0:
                distances[output_row, column] = compute_hausdorff(a, b)
            elif metric_index == 1:
                distances[output_row, column] = compute_frechet(a, b)
            elif metric_index == 2:
                distances[output_row, column] = compute_dtw(a, b)
            else:
                distances[output_row, column] = compute_edr(a, b, EDR_TOLERANCE_M)
    return distances
