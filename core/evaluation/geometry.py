"""Distances between true and reconstructed polylines, both treated as continuous curves."""

import numpy as np

from trajleak.core.evaluation.metrics import DENSIFY_SPACING_M, ROUTE_TOLERANCE_M
from trajleak.core.geometry.distances import compute_frechet
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.jit import compiled, map_chunks_in_threads
from trajleak.core.utils.typing import Floats, Ints

_METRIC_COLUMNS = ("hd_m", "fd_m", "pd_m", "route_recovered")
_CHUNK_SIZE = 500


def compute_polyline_metrics(truths: Polylines, predictions: Polylines) -> dict[str, Floats]:
    """Compare each line of `predictions` with the same row of `truths`. No line may be empty.

    Returns ``hd_m``, ``fd_m``, ``pd_m``, ``route_recovered``, ``start_error_m`` and
    ``end_error_m``, each of shape ``(line_count,)``; see `metrics.METRICS`.
    """

    def score_chunk(rows: Ints) -> Floats:
        chunk_truths = truths.take(rows)
        chunk_predictions = predictions.take(rows)
        return _compute_metric_table(
            _to_kernel_input(chunk_truths),
            _to_kernel_input(chunk_predictions),
            _to_kernel_input(chunk_truths.densify(DENSIFY_SPACING_M)),
            _to_kernel_input(chunk_predictions.densify(DENSIFY_SPACING_M)),
            ROUTE_TOLERANCE_M,
        )

    table = np.concatenate(list(map_chunks_in_threads(score_chunk, len(truths), _CHUNK_SIZE)))
    return dict(zip(_METRIC_COLUMNS, table.T, strict=True)) | {
        "start_error_m": np.hypot(*(truths.start_xy - predictions.start_xy).T),
        "end_error_m": np.hypot(*(truths.end_xy - predictions.end_xy).T),
    }


def _to_kernel_input(lines: Polylines) -> tuple[Floats, Ints]:
    return lines.xy, lines.offsets


@compiled
def compute_point_to_polyline_m(points_xy: Floats, line_xy: Floats) -> Floats:
    """Return the distance from each of `points_xy` to the polyline `line_xy`."""
    # Contiguous coordinates let the inner loop vectorise.
    points_x = points_xy[:, 0].copy()
    points_y = points_xy[:, 1].copy()
    squared_distances = np.full(len(points_xy), np.inf)
    last_index = len(line_xy) - 1
    # A line of one point has one edge of zero length.
    for edge_index in range(max(last_index, 1)):
        start_x, start_y = line_xy[edge_index]
        end_x, end_y = line_xy[min(edge_index + 1, last_index)]
        edge_x = end_x - start_x
        edge_y = end_y - start_y
        inverse_squared_length = 1 / max(edge_x * edge_x + edge_y * edge_y, 1e-12)
        for i in range(len(points_xy)):
            dx = points_x[i] - start_x
            dy = points_y[i] - start_y
            fraction = min(max((dx * edge_x + dy * edge_y) * inverse_squared_length, 0.0), 1.0)
            squared_distance = (dx - fraction * edge_x) ** 2 + (dy - fraction * edge_y) ** 2
            squared_distances[i] = min(squared_distances[i], squared_distance)
    return np.sqrt(squared_distances)


@compiled
def _compute_fraction_within(xy: Floats, distances_m: Floats, tolerance_m: float) -> float:
    """Return the fraction of the length of `xy` on which the distance is at most `tolerance_m`.

    `distances_m` has one value per point, and is interpolated linearly between points.
    """
    within_m = 0.0
    total_m = 0.0
    for i in range(1, len(xy)):
        step_m = np.hypot(xy[i, 0] - xy[i - 1, 0], xy[i, 1] - xy[i - 1, 1])
        min_m = min(distances_m[i - 1], distances_m[i])
        max_m = max(distances_m[i - 1], distances_m[i])
        total_m += step_m
        if max_m <= tolerance_m:
            within_m += step_m
        else:
            within_m += step_m * max(tolerance_m - min_m, 0.0) / max(max_m - min_m, 1e-12)
    if total_m == 0:
        return 1.0 if distances_m[0] <= tolerance_m else 0.0
    return within_m / total_m


@compiled
def _get_polyline(lines: tuple[Floats, Ints], index: int) -> Floats:
    xy, offsets = lines
    return xy[offsets[index] : offsets[index + 1]]


@compiled
def _compute_metric_table(
    truths: tuple[Floats, Ints],
    predictions: tuple[Floats, Ints],
    dense_truths: tuple[Floats, Ints],
    dense_predictions: tuple[Floats, Ints],
    tolerance_m: float,
) -> Floats:
    """Return one row per line, with the columns of `_METRIC_COLUMNS`."""
    _, offsets = truths
    table = np.empty((len(offsets) - 1, len(_METRIC_COLUMNS)))
    for row in range(len(table)):
        truth = _get_polyline(truths, row)
        prediction = _get_polyline(predictions, row)
        dense_truth = _get_polyline(dense_truths, row)
        dense_prediction = _get_polyline(dense_predictions, row)
        to_prediction_m = compute_point_to_polyline_m(dense_truth, prediction)
        to_truth_m = compute_point_to_polyline_m(dense_prediction, truth)
        table[row, 0] = max(to_prediction_m.max(), to_truth_m.max())
        table[row, 1] = compute_frechet(dense_truth, dense_prediction)
        table[row, 2] = compute_point_to_polyline_m(prediction, truth).mean()
        table[row, 3] = min(
            _compute_fraction_within(dense_truth, to_prediction_m, tolerance_m),
            _compute_fraction_within(dense_prediction, to_truth_m, tolerance_m),
        )
    return table
