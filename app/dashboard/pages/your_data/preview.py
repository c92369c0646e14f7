"""A preview of the uploads as they were parsed, shown before any job starts."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trajleak.app.dashboard.components.maps import Canvas
from trajleak.core.errors import InputError
from trajleak.core.geometry.projection import Projection
from trajleak.core.roads.network import Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.options import ReadOptions, SamplingOptions
lazy from trajleak.core.roads.reading import read_roads_with_summary
lazy from trajleak.core.trips.cleaning import check_trips_overlap_roads
lazy from trajleak.core.trips.reading import read_trips
lazy from trajleak.core.trips.repairs import mend
lazy from trajleak.core.vectors import EmbeddingFile

_SAMPLE_SIZE = 20_000
_DRAWN_TRIP_COUNT = 150
_MAX_DRAWN_SEGMENTS = 12_000
_TRIP_COLOUR = "#1b243099"


@dataclass(frozen=True, eq=False)
class UploadPreview:
    """How the uploads were read, a map of some trips, and why the roads are not on it."""

    summary: str
    trip_columns: str
    repairs: list[str]
    road_summary: str | None
    canvas: Canvas
    error_message: str | None = None


class _FileVersion(NamedTuple):
    """A cache key that changes when the file is replaced."""

    path: Path
    modified_ns: int


def _get_file_version(path: Path) -> _FileVersion:
    return _FileVersion(path, path.stat().st_mtime_ns)


def describe_embeddings(path: Path, id_column: str | None) -> str:
    """Validate a file of embeddings, and return its shape and the columns used."""
    return _describe_embeddings_cached(_get_file_version(path), id_column)


@lru_cache(maxsize=8)
def _describe_embeddings_cached(version: _FileVersion, id_column: str | None) -> str:
    return EmbeddingFile(version.path, id_column).summary.describe()


def build_preview(trips_path: Path, roads_path: Path | None, options: ReadOptions) -> UploadPreview:
    """Read the uploads, or return the cached preview if they have not changed."""
    roads_version = None if roads_path is None else _get_file_version(roads_path)
    return _build_preview_cached(_get_file_version(trips_path), roads_version, options)


@lru_cache(maxsize=8)
def _build_preview_cached(
    trips_version: _FileVersion, roads_version: _FileVersion | None, options: ReadOptions
) -> UploadPreview:
    sample = SamplingOptions(_SAMPLE_SIZE)
    trip_file = mend(read_trips(trips_version.path, options, sample=sample))
    nonempty_rows = np.flatnonzero(trip_file.counts)
    stride = max(len(nonempty_rows) // _DRAWN_TRIP_COUNT, 1)
    drawn_file = trip_file.take(nonempty_rows[::stride])
    roads = None
    road_summary = None
    error_message = None
    if roads_version is not None:
        roads, road_summary = read_roads_with_summary(roads_version.path)
        try:
            check_trips_overlap_roads(drawn_file.project_trips(roads.projection), roads)
        except InputError as error:
            roads = None
            error_message = str(error)
    projection = Projection.from_points(trip_file.lonlat) if roads is None else roads.projection
    canvas = _draw_map(drawn_file.project_trips(projection), roads, projection)
    source = trip_file.source_summary
    summary = f"{source.n_trips:,} trips and {source.n_points:,} points; {len(drawn_file):,} drawn."
    return UploadPreview(
        summary=summary,
        trip_columns=trip_file.column_usage.describe(),
        repairs=trip_file.repairs,
        road_summary=None if road_summary is None else road_summary.describe(),
        canvas=canvas,
        error_message=error_message,
    )


def _draw_map(trips: Trips, roads: Roads | None, projection: Projection) -> Canvas:
    canvas = Canvas(projection, ["streets", "trip"])
    xy = trips.lines.xy
    finite_xy = xy[np.isfinite(xy).all(axis=1)]
    canvas.include_in_viewport(np.quantile(finite_xy, [0.01, 0.99], axis=0))
    if roads is not None:
        distances_m = np.linalg.norm(roads.midpoint_xy - np.median(finite_xy, axis=0), axis=1)
        segments = np.argsort(distances_m)[:_MAX_DRAWN_SEGMENTS]
        shapes = roads.shapes.take(segments).simplify(5.0)
        canvas.add_lines("streets", shapes, roads.names[segments], 1)
    canvas.add_lines("trip", trips.lines.simplify(10.0), trips.ids, 2, [_TRIP_COLOUR] * len(trips))
    return canvas
