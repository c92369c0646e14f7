"""A release of GPS points that can be published: capped, pseudonymous and shifted in time."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trajleak.core.defences.pseudonyms import Pseudonyms
from trajleak.core.exposure.attackers import Attackers
from trajleak.core.exposure.gp import DEFAULT_KERNEL, Kernel
from trajleak.core.exposure.log_release import (
    GpsLog,
    PointSelection,
    merge_selections,
    select_log_points,
)
from trajleak.core.exposure.periods import MIN_JOURNEYS_PER_PERIOD, find_period_starts_s
from trajleak.core.exposure.strategies import Policy
from trajleak.core.geojson import write_points
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.trips.cleaning import check_trips_overlap_roads
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.tripfile import TripFile
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import counts_to_offsets
from trajleak.core.utils.typing import Bools, Floats, Ints
lazy from trajleak.core.exposure.driving import RoadAttacker

#: Scattered points reveal a journey's duration far better than one contiguous run does, so a
#: period must hold this many times more journeys.
_SCATTERED_PERIOD_FACTOR = 10
#: The number of trips on which the gain from a road network is estimated.
_ROAD_GAIN_SAMPLE_SIZE = 300
#: Times are written to the millisecond. More digits would keep a trace of the shift.
_TIME_DECIMALS = 3


@dataclass(frozen=True, eq=False)
class PointRelease:
    """The points chosen from a file, with a row for each journey or, if ids are kept, each trip.

    The rows are in the file's order and have its ids: only `save` gives what may be published.

    Attributes
    ----------
    points
        The released points of each row, in degrees, with their times as they will be written.
    pseudonyms
        The published order and ids, or None if the original ones are kept.
    time_shifts_s
        ``(n,)`` seconds to add to a row's published times to get the true ones.
    rates, worst_rates, usefulness, needs_roads
        ``(n,)`` as in `PointSelection`.
    trip_count, point_count
        The size of the input.
    extra_point_count
        An upper estimate of the points that a covering road network would add.
    """

    policy: Policy
    points: Trips
    pseudonyms: Pseudonyms | None
    time_shifts_s: Floats
    rates: Floats
    worst_rates: Floats
    usefulness: Floats
    needs_roads: Bools
    trip_count: int
    point_count: int
    extra_point_count: int

    @property
    def min_period_size(self) -> int:
        """The number of released journeys that a period must have to hide their times."""
        return _get_min_period_size(self.policy)

    def save(self, path: Path) -> None:
        """Write the GeoJSON file and, unless ids are kept, the private id mapping beside it."""
        worst_rates = {} if self.policy.guarantees_cap else {"worst_rate": self.worst_rates}
        if self.pseudonyms is None:
            write_points(path, self.points.ids, self.points, None, self.rates, worst_rates)
            return
        private_columns = {"time_shift_s": self.time_shifts_s, "exposure_rate": self.rates}
        mapping = self.pseudonyms.build_mapping_file(private_columns | worst_rates)
        shuffled = self.points.take(self.pseudonyms.order)
        write_points(path, self.pseudonyms.ids, shuffled, None, None, side_files=[mapping])


def build_point_release(
    trip_file: TripFile,
    policy: Policy,
    roads: Roads | None = None,
    *,
    kernel: Kernel = DEFAULT_KERNEL,
    keep_ids: bool = False,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> PointRelease:
    """Choose the points of `trip_file` that `policy` allows.

    Parameters
    ----------
    trip_file
        Trips or logs, after `trips.repairs.mend`.
    roads
        The road network. The path attacker also attacks a journey that it does not cover.
    keep_ids
        Keep each trip whole, with its id, its exact times and its rate. Otherwise each journey
        gets a pseudonym, and its first released point is moved to the start of a shared period.
    seed
        Fixes the random strategy's points.

    Raises
    ------
    InputError
        If no trip comes near `roads`.
    """
    attackers = Attackers(kernel)
    if roads is not None:
        check_trips_overlap_roads(trip_file.project_trips(roads.projection), roads)
        attackers = Attackers(kernel, RoadAttacker(roads))
    rng = np.random.default_rng(seed)
    # A row in Porto's format is one fare, so its parts are as good as linked.
    is_linkable = keep_ids or trip_file.has_fixed_interval
    selections: list[PointSelection] = []
    trip_indices: list[int] = []
    for trip_index in progress(range(len(trip_file)), "Choosing points to release"):
        log = _get_log(trip_file, trip_index)
        log_selections = select_log_points(log, policy, attackers, rng, is_linkable=is_linkable)
        if keep_ids:
            log_selections = [merge_selections(log, log_selections)]
        selections += log_selections
        trip_indices += [trip_index] * len(log_selections)

    points = _gather_points(trip_file, np.array(trip_indices), selections)
    time_shifts_s: Floats = np.zeros(len(points))
    if not keep_ids:
        first_indices = trip_file.offsets[trip_indices] + [row.span.start for row in selections]
        points, time_shifts_s = _shift_times(points, trip_file.times_s, first_indices, policy)
    needs_roads = np.array([selection.needs_roads for selection in selections])
    return PointRelease(
        policy=policy,
        points=points,
        pseudonyms=None if keep_ids else Pseudonyms.from_ids(points.ids),
        time_shifts_s=time_shifts_s,
        rates=np.array([selection.rate for selection in selections]),
        worst_rates=np.array([selection.worst_rate for selection in selections]),
        usefulness=np.array([selection.usefulness for selection in selections]),
        needs_roads=needs_roads,
        trip_count=len(trip_file),
        point_count=len(trip_file.lonlat),
        extra_point_count=_estimate_road_gain(
            trip_file, trip_indices, selections, policy, kernel, keep_ids=keep_ids
        ),
    )


def _get_log(trip_file: TripFile, trip_index: int) -> GpsLog:
    span = slice(*trip_file.offsets[trip_index : trip_index + 2])
    return GpsLog(trip_file.lonlat, trip_file.times_s, trip_file.occupancy).take(span)


def _gather_points(
    trip_file: TripFile, trip_indices: Ints, selections: list[PointSelection]
) -> Trips:
    """Return the selected points in degrees, with a row for each selection."""
    counts = np.array([len(selection.indices) for selection in selections])
    point_indices = np.concatenate([selection.indices for selection in selections])
    point_indices += trip_file.offsets[trip_indices].repeat(counts)
    lines = Polylines(trip_file.lonlat[point_indices], counts_to_offsets(counts))
    return Trips(trip_file.ids[trip_indices], lines, trip_file.times_s[point_indices])


def _get_min_period_size(policy: Policy) -> int:
    if policy.strategy == "stretch":
        return MIN_JOURNEYS_PER_PERIOD
    return MIN_JOURNEYS_PER_PERIOD * _SCATTERED_PERIOD_FACTOR


def _shift_times(
    points: Trips, file_times_s: Floats, first_indices: Ints, policy: Policy
) -> tuple[Trips, Floats]:
    """Move each row's first released point to the start of its period.

    `first_indices` locate each journey's true start in `file_times_s`. Returns the shifted points,
    and the ``(n,)`` seconds that were subtracted.
    """
    counts = points.lines.counts
    rows = np.flatnonzero(counts > 0)
    rows = rows[np.isfinite(file_times_s[first_indices[rows]])]
    period_starts_s = np.zeros(len(points))
    period_starts_s[rows] = find_period_starts_s(
        file_times_s[first_indices[rows]], _get_min_period_size(policy)
    )
    first_times_s = np.zeros(len(points))
    first_times_s[rows] = points.times_s[points.lines.offsets[rows]]
    elapsed_s = (points.times_s - first_times_s.repeat(counts)).round(_TIME_DECIMALS)
    shifted = replace(points, times_s=period_starts_s.repeat(counts) + elapsed_s)
    return shifted, first_times_s - period_starts_s


def _estimate_road_gain(
    trip_file: TripFile,
    trip_indices: list[int],
    selections: list[PointSelection],
    policy: Policy,
    kernel: Kernel,
    *,
    keep_ids: bool,
) -> int:
    """Estimate how many more points the journeys that lack roads would release with them.

    A sample of those journeys is selected again without the path attacker. The road attacker would
    exclude a few of the added points, so the result is an overestimate.
    """
    rows = [row for row, selection in enumerate(selections) if selection.needs_roads]
    if not rows:
        return 0
    rng = np.random.default_rng(0)
    sample = rng.permutation(rows)[:_ROAD_GAIN_SAMPLE_SIZE]
    attackers = Attackers(kernel, knows_path=False)
    gains = []
    for row in sample:
        log = _get_log(trip_file, trip_indices[row]).take(selections[row].span)
        relaxed_selections = select_log_points(log, policy, attackers, rng, is_linkable=keep_ids)
        relaxed_count = sum(len(selection.indices) for selection in relaxed_selections)
        gains.append(relaxed_count - len(selections[row].indices))
    return max(round(float(np.mean(gains)) * len(rows)), 0)
