"""Trips as a file holds them, in degrees, with a record of the repairs made so far."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection, mark_null_island_points
from trajleak.core.io.resolver import ColumnUsage
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.ragged import (
    as_row_indexer,
    compute_indices_within_rows,
    counts_to_offsets,
    filter_offsets,
    take_rows,
)
from trajleak.core.utils.typing import Array, Bools, Floats, Ints

PORTO_INTERVAL_S = 15.0


@dataclass(frozen=True, eq=False)
class SourceSummary:
    """The whole file, before any sampling, repair or split.

    Attributes
    ----------
    ids
        Every trip's id, in order of first appearance.
    bounds
        West, south, east and north of every point but those at (0, 0).
    """

    ids: Array
    n_points: int
    bounds: tuple[float, float, float, float]

    @property
    def n_trips(self) -> int:
        """The number of trips, empty ones included."""
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class TripFile:
    """The trips of a file, still in degrees, with each trip's points in time order.

    Attributes
    ----------
    ids
        ``(n,)`` distinct Python strings, in order of first appearance.
    lonlat, offsets
        Trip ``i`` is ``lonlat[offsets[i]:offsets[i + 1]]``, which may be empty.
    timestamps_s
        The times as stored: one for each point or, if `has_fixed_interval`, for each trip. Read
        `times_s`.
    has_fixed_interval
        Whether the file has Porto's format, with a start time and then a point every 15 s.
    source_indices
        ``(n,)`` indices into ``source_summary.ids``.
    person_ids
        ``(n,)`` Python strings, if a person column was named.
    repairs
        A sentence for each change that was made, and for what a user should know.
    occupancy
        ``(n_points,)`` codes that differ where the occupancy column's values do, if there is one.
    column_usage
        The columns that were used, by role, and those that were ignored.
    """

    ids: Array
    lonlat: Floats
    offsets: Ints
    timestamps_s: Floats
    has_fixed_interval: bool
    source_indices: Ints
    person_ids: Array | None
    source_summary: SourceSummary
    repairs: list[str]
    occupancy: Array | None = None
    column_usage: ColumnUsage = field(default_factory=ColumnUsage)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def counts(self) -> Ints:
        """The number of points in each trip."""
        return np.diff(self.offsets)

    @cached_property
    def times_s(self) -> Floats:
        """``(n_points,)`` epoch seconds. A trip without times has NaN throughout."""
        if self.has_fixed_interval:
            return expand_fixed_interval_times_s(self.timestamps_s, self.counts)
        return self.timestamps_s

    def take(self, rows: ArrayLike) -> TripFile:
        """Select trips by index or mask."""
        rows = as_row_indexer(rows)
        points, offsets = take_rows(self.offsets, rows)
        return replace(
            self,
            ids=self.ids[rows],
            lonlat=self.lonlat[points],
            offsets=offsets,
            timestamps_s=self.timestamps_s[rows if self.has_fixed_interval else points],
            source_indices=self.source_indices[rows],
            person_ids=None if self.person_ids is None else self.person_ids[rows],
            occupancy=None if self.occupancy is None else self.occupancy[points],
        )

    def filter_points(self, keep: Bools) -> TripFile:
        """Keep every trip, but only the points marked in the ``(n_points,)`` mask."""
        return replace(
            self,
            lonlat=self.lonlat[keep],
            offsets=filter_offsets(self.offsets, keep),
            timestamps_s=self.times_s[keep],
            has_fixed_interval=False,
            occupancy=None if self.occupancy is None else self.occupancy[keep],
        )

    def add_repair_message(self, repair: str) -> TripFile:
        """Add a sentence to `repairs`."""
        return replace(self, repairs=[*self.repairs, repair])

    def project_trips(self, projection: Projection) -> Trips:
        """Return the trips in ground metres."""
        return Trips(
            self.ids, Polylines(projection.to_metres(self.lonlat), self.offsets), self.times_s
        )


def expand_fixed_interval_times_s(starts_s: Floats, counts: Ints) -> Floats:
    """Return the time of every point of trips in Porto's format."""
    point_indices = compute_indices_within_rows(counts_to_offsets(counts))
    return starts_s.repeat(counts) + PORTO_INTERVAL_S * point_indices


def format_count(count: int, noun: str) -> str:
    """Return `count` before `noun`, as in ``1 trip`` and ``1,200 trips``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def compute_bounds(lonlat: Floats) -> tuple[float, float, float, float]:
    """Return west, south, east and north, ignoring (0, 0) unless there is nothing else."""
    is_null = mark_null_island_points(lonlat)
    is_valid = ~is_null if is_null.any() and not is_null.all() else np.True_
    west, south = (float(axis.min(where=is_valid, initial=np.inf)) for axis in lonlat.T)
    east, north = (float(axis.max(where=is_valid, initial=-np.inf)) for axis in lonlat.T)
    return west, south, east, north
