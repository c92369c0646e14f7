"""The `blind` baseline: for each metric, the auxiliary route with the best mean score.

Scoring every route on every trip would take hours. Inexpensive proxy costs therefore rank the
routes, and only the top few of each ranking are scored exactly.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from trajleak.core.evaluation.metrics import HIT_RADII_M, METRICS
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.geometry.distances import compute_distance_matrix
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.utils.ragged import offsets_to_row_indices
from trajleak.core.utils.typing import Floats

_MAX_CANDIDATE_COUNT = 20_000
#: The number of trips over which a candidate's score is averaged.
_REFERENCE_TRIP_COUNT = 1000
#: The curve-distance proxies use fewer reference trips, resampled to few points.
_COARSE_REFERENCE_TRIP_COUNT = 300
_COARSE_POINT_COUNT = 12
#: The number of candidates per proxy cost that are scored exactly.
_SHORTLIST_SIZE = 3


def select_baseline_routes(auxiliary: GroundTruth) -> dict[str, int]:
    """Return the index in `auxiliary` of the best route for each metric.

    `auxiliary` must be in random order, since its leading rows are used as a sample.
    """
    candidate_count = min(len(auxiliary.lines), _MAX_CANDIDATE_COUNT)
    candidates = auxiliary.take(np.arange(candidate_count))
    reference_indices = np.arange(min(candidate_count, _REFERENCE_TRIP_COUNT))
    proxy_costs = _compute_proxy_costs(candidates, candidates.take(reference_indices))
    shortlist = np.unique(
        [np.argsort(costs, kind="stable")[:_SHORTLIST_SIZE] for costs in proxy_costs]
    )
    rows = []
    for route_index in shortlist:
        other_trips = candidates.take(reference_indices[reference_indices != route_index])
        rows.append(_score_route(other_trips, auxiliary, route_index).mean())
    means = pd.DataFrame(rows, index=shortlist)
    return {
        name: int(means[name].idxmax() if metric.greater_is_riskier else means[name].idxmin())
        for name, metric in METRICS.items()
    }


def score_baseline_routes(
    targets: GroundTruth, auxiliary: GroundTruth, route_indices: dict[str, int]
) -> pd.DataFrame:
    """Return one row per target, in which each metric scores its route in `route_indices`."""
    unique_indices = set(route_indices.values())
    tables = {index: _score_route(targets, auxiliary, index) for index in unique_indices}
    return pd.DataFrame({name: tables[index][name] for name, index in route_indices.items()})


def _score_route(trips: GroundTruth, auxiliary: GroundTruth, route_index: int) -> pd.DataFrame:
    routes = auxiliary.routes.take(np.full(len(trips.lines), route_index))
    return score(trips, Reconstructions.from_routes(routes, trips.roads))


def _compute_proxy_costs(candidates: GroundTruth, references: GroundTruth) -> list[Floats]:
    """Return one ``(candidate_count,)`` array per proxy, in which lower is better."""
    route_lines = candidates.routes.to_polylines(candidates.roads)
    return [
        *_compute_overlap_costs(candidates, references),
        *_compute_endpoint_costs(route_lines.start_xy, references.lines.start_xy),
        *_compute_endpoint_costs(route_lines.end_xy, references.lines.end_xy),
        *_compute_curve_costs(route_lines, references),
    ]


def _build_incidence_matrix(truth: GroundTruth) -> csr_array:
    """Return the binary ``(route_count, node_count)`` matrix of the nodes on each route."""
    nodes, offsets = truth.nodes
    ones = np.ones(len(nodes), dtype=np.float32)
    shape = (len(truth.lines), truth.roads.n_nodes)
    return csr_array((ones, (offsets_to_row_indices(offsets), nodes)), shape).minimum(1)


def _compute_overlap_costs(candidates: GroundTruth, references: GroundTruth) -> list[Floats]:
    """Return proxies for precision, recall, F1 and ``route_recovered``, from shared nodes."""
    candidate_nodes = _build_incidence_matrix(candidates)
    reference_nodes = _build_incidence_matrix(references)
    candidate_sizes = np.maximum(candidate_nodes.sum(axis=1), 1)[:, None]
    reference_sizes = np.maximum(reference_nodes.sum(axis=1), 1)
    shared_counts = (candidate_nodes @ reference_nodes.T).toarray()
    denominators = (
        candidate_sizes,
        reference_sizes,
        candidate_sizes + reference_sizes,
        np.maximum(candidate_sizes, reference_sizes),
    )
    return [-(shared_counts / denominator).mean(axis=1) for denominator in denominators]


def _compute_endpoint_costs(candidate_xy: Floats, reference_xy: Floats) -> list[Floats]:
    """Return the mean endpoint error, and the miss rate at each of `HIT_RADII_M`."""
    distances_m = cdist(candidate_xy, reference_xy)
    miss_rates = [(distances_m > radius_m).mean(axis=1) for radius_m in HIT_RADII_M]
    return [distances_m.mean(axis=1), *miss_rates]


def _compute_curve_costs(route_lines: Polylines, references: GroundTruth) -> list[Floats]:
    """Return proxies for HD, FD and PD, each in metres and normalised by the trip diameter."""
    sample = references.take(np.arange(min(len(references.lines), _COARSE_REFERENCE_TRIP_COUNT)))
    coarse_routes = route_lines.resample_evenly(_COARSE_POINT_COUNT)
    coarse_trips = sample.lines.resample_evenly(_COARSE_POINT_COUNT)
    costs = []
    for distances_m in (
        compute_distance_matrix(coarse_routes, coarse_trips, metric="hausdorff"),
        compute_distance_matrix(coarse_routes, coarse_trips, metric="frechet"),
        _estimate_point_distances_m(coarse_routes, coarse_trips),
    ):
        costs.append(distances_m.mean(axis=1))
        costs.append((distances_m / sample.diameters_m).mean(axis=1))
    return costs


def _estimate_point_distances_m(routes: Polylines, trips: Polylines) -> Floats:
    """Estimate PD from the two endpoints of each route; shape ``(route_count, trip_count)``."""
    endpoint_xy = np.concatenate([routes.start_xy, routes.end_xy])
    distances_m = np.column_stack([cdist(trip_xy, endpoint_xy).min(axis=0) for trip_xy in trips])
    return distances_m.reshape(2, len(routes), -1).mean(axis=0)
