"""Scoring reconstructions against the true trips."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trajleak.core.evaluation.geometry import compute_polyline_metrics
from trajleak.core.evaluation.metrics import HIT_RADII_M, METRICS
from trajleak.core.evaluation.overlap import compute_overlap_metrics
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.geometry.grid import compute_cell_coordinates, encode_cell_ids
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.ragged import take_rows
from trajleak.core.utils.typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The raw GPS polylines of trips and their matched routes, in the same order."""

    roads: Roads
    lines: Polylines
    routes: Routes

    def take(self, rows: Ints) -> GroundTruth:
        """Select the trips at the indices `rows`."""
        return GroundTruth(self.roads, self.lines.take(rows), self.routes.take(rows))

    @cached_property
    def nodes(self) -> tuple[Ints, Ints]:
        """The road nodes of each matched route, as ``(values, offsets)``."""
        return self.routes.to_nodes(self.roads)

    @cached_property
    def diameters_m(self) -> Floats:
        """The diameter of each trip's minimum enclosing circle."""
        return self.lines.compute_diameters_m()

    @cached_property
    def permuted_indices(self) -> Ints:
        """Indices for the shuffled-embedding control: a cyclic shift by half the trip count.

        Trips are in random order, except that duplicates and the trips of one person are
        contiguous, so the shift pairs each trip with one from another group.
        """
        return np.roll(np.arange(len(self.lines)), len(self.lines) // 2)


def take_reconstructions(reconstructions: Reconstructions, rows: Ints) -> Reconstructions:
    """Select `rows` of the scored fields: `lines`, `nodes` and `cells`. The others are dropped."""
    lines = reconstructions.lines
    return Reconstructions(
        lines=None if lines is None else lines.take(rows),
        nodes=_take_sets(reconstructions.nodes, rows),
        cells=_take_sets(reconstructions.cells, rows),
    )


def _take_sets(sets: tuple[Ints, Ints] | None, rows: Ints) -> tuple[Ints, Ints] | None:
    if sets is None:
        return None
    values, offsets = sets
    flat_indices, new_offsets = take_rows(offsets, rows)
    return values[flat_indices], new_offsets


def score(
    truth: GroundTruth, reconstructions: Reconstructions, blind_scores: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return one row per trip, with each of `METRICS` that applies and a ``failed`` column.

    A reconstruction has failed if its line is empty or, for an attack that predicts no lines, its
    node set is. It then gets the trip's row of `blind_scores`, or NaN if those are not given.
    """
    columns: dict[str, Floats] = {}
    is_failed = np.zeros(len(truth.lines), dtype=bool)
    if reconstructions.nodes is not None:
        columns = compute_overlap_metrics(truth.nodes, reconstructions.nodes)
        _, node_offsets = reconstructions.nodes
        is_failed = np.diff(node_offsets) == 0
    elif reconstructions.cells is not None:
        cell_ids = encode_cell_ids(compute_cell_coordinates(truth.lines.xy))
        columns = compute_overlap_metrics((cell_ids, truth.lines.offsets), reconstructions.cells)
    table = pd.DataFrame(columns, index=range(len(truth.lines)))
    if reconstructions.lines is not None:
        is_failed = ~reconstructions.lines.is_nonempty
        scored_rows = np.flatnonzero(~is_failed)
        table = table.join(_compute_geometry_scores(truth, reconstructions.lines, scored_rows))
    table = table[[name for name in METRICS if name in table]].astype(np.float64)
    if blind_scores is None:
        table.loc[is_failed] = np.nan
    else:
        table.loc[is_failed] = blind_scores.loc[is_failed, table.columns]
    return table.assign(failed=is_failed)


def _compute_geometry_scores(truth: GroundTruth, lines: Polylines, rows: Ints) -> pd.DataFrame:
    columns = compute_polyline_metrics(truth.lines.take(rows), lines.take(rows))
    table = pd.DataFrame(columns, index=rows)
    for name in ("hd", "fd", "pd"):
        table[f"n{name}"] = table[f"{name}_m"] / truth.diameters_m[rows]
    for endpoint in ("start", "end"):
        for radius_m in HIT_RADII_M:
            is_hit = table[f"{endpoint}_error_m"] <= radius_m
            table[f"{endpoint}_within_{radius_m}m"] = is_hit.astype(np.float64)
    return table
