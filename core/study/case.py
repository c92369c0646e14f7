"""The stored reconstructions and errors of a single target trip."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from trajleak.core.attacks.divisions import MAX_PART_COUNT, get_division_indices
from trajleak.core.evaluation.deletion import compute_part_indices
from trajleak.core.evaluation.error_profile import RouteSegments, compute_point_errors_m
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA2, rank_main_attacks
from trajleak.core.study.study import Study
from trajleak.core.utils.typing import Floats

RankPosition = Literal["best", "typical", "worst"]


def pick(
    study: Study, encoder_key: Pair, attack_key: AttackKey, rank_position: RankPosition
) -> int:
    """Return the index of the target at `rank_position` in an attack's results.

    Targets are ranked by ``route_recovered`` and then by ``hd_m``; ``"typical"`` is the median.
    """
    scores = study.scores(encoder_key, attack_key)
    order = np.lexsort([scores["hd_m"], -scores["route_recovered"]])
    ranks = {"best": 0, "typical": len(order) // 2, "worst": -1}
    return int(order[ranks[rank_position]])


@dataclass(frozen=True, eq=False)
class StoredReconstruction:
    """One attack's stored reconstruction of one trip.

    Attributes
    ----------
    xy
        The polyline in metres, shape ``(point_count, 2)``. It is empty if the attack failed.
    scores
        The trip's row of `Study.scores`.
    details
        The trip's row of each array in `Reconstructions.details`.
    """

    xy: Floats
    scores: pd.Series
    details: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Case:
    """Target `target_index` of a study, embedded by one encoder.

    ARA-2 divides it into `part_count` parts.
    """

    study: Study
    encoder_key: Pair
    target_index: int
    part_count: int = MAX_PART_COUNT

    @property
    def xy(self) -> Floats:
        """The trip's GPS points in metres, shape ``(point_count, 2)``."""
        return self.study.targets.trips.lines[self.target_index]

    @property
    def times_s(self) -> Floats:
        """The time of each GPS point in epoch seconds, shape ``(point_count,)``."""
        return self.study.targets.trips.times_of(self.target_index)

    @cached_property
    def route_segments(self) -> RouteSegments:
        """The road segments of the trip's matched route."""
        route = self.study.targets.routes.take([self.target_index])
        return RouteSegments.from_route(route, self.study.roads)

    @cached_property
    def guesses(self) -> dict[str, StoredReconstruction]:
        """The reconstructions by method, in the order of `rank_main_attacks`, then ``blind``."""
        reconstructions = {
            attack_key.method: self._load_reconstruction(attack_key)
            for attack_key in rank_main_attacks(self.study, self.encoder_key)
        }
        reconstructions["blind"] = StoredReconstruction(
            xy=self.study.blind_route.to_polylines(self.study.roads)[0],
            scores=self.study.blind_route_scores.iloc[self.target_index],
            details={},
        )
        return reconstructions

    def _load_reconstruction(self, attack_key: AttackKey) -> StoredReconstruction:
        stored = self.study.reconstructions(self.encoder_key, attack_key, [self.target_index])
        assert stored.lines is not None
        scores = self.study.scores(self.encoder_key, attack_key, k=self.part_count)
        # ARA-2 stores the division points of MAX_PART_COUNT parts; fewer parts use a subset.
        point_indexer = get_division_indices(self.part_count) if attack_key == ARA2 else ...
        return StoredReconstruction(
            xy=stored.lines[0][point_indexer],
            scores=scores.iloc[self.target_index],
            details={name: values[0][point_indexer] for name, values in stored.details.items()},
        )

    @cached_property
    def error_curves_m(self) -> dict[str, Floats]:
        """`RouteSegments.compute_errors_m` of each successful reconstruction, by method."""
        return {
            method: self.route_segments.compute_errors_m(reconstruction.xy)
            for method, reconstruction in self.guesses.items()
            if len(reconstruction.xy) and len(self.route_segments.lines)
        }

    def compute_point_errors_m(self, method: str) -> Floats:
        """Return the distance to the trip from each point of the reconstruction by `method`."""
        return compute_point_errors_m(self.guesses[method].xy, self.xy)

    def get_deleted_part_xy(self, part_index: int) -> Floats:
        """Return the points that `delete_part` removes, and the adjacent point on each side."""
        part_indices = compute_part_indices(Polylines.from_arrays([self.xy]))
        deleted_indices = np.flatnonzero(part_indices == part_index)
        if len(deleted_indices) == 0:
            return self.xy[:0]
        return self.xy[max(deleted_indices[0] - 1, 0) : deleted_indices[-1] + 2]
