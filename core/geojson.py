"""Writing routes and released points as GeoJSON (RFC 7946), one feature for each trip."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.io.output_kinds import GEOJSON_HEADER
from trajleak.core.io.outputs import OutputKind, SideFile, stage_output
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.typing import Array, Floats

#: 1e-7 degrees is about 1 cm on the ground.
COORDINATE_DECIMALS = 7

_PropertyValues = Sequence[Any] | Array
_Coordinates = list[list[float]]


class _Geometry(TypedDict):
    type: Literal["LineString", "MultiPoint"]
    coordinates: _Coordinates


def write_lines(
    path: Path,
    ids: _PropertyValues,
    lines: Polylines,
    projection: Projection,
    properties: Mapping[str, _PropertyValues] | None = None,
) -> None:
    """Write a LineString for each trip, with its ``trip_id`` and its value of each property.

    A line without points has a null geometry, and a single point is duplicated. Property values
    that are not finite become null. An existing file is replaced only if it holds routes.
    """
    geometries = map(_build_line_string, _iter_coordinates(lines, projection))
    with stage_output(path, OutputKind.ROUTES) as staged_path:
        _write_features(staged_path, ids, geometries, properties or {})


def write_points(
    path: Path,
    ids: _PropertyValues,
    trips: Trips,
    projection: Projection | None,
    rates: Sequence[float] | Floats | None,
    properties: Mapping[str, _PropertyValues] | None = None,
    *,
    side_files: Sequence[SideFile] = (),
) -> None:
    """Write a MultiPoint for each trip, with its ``trip_id``, ``times`` and ``exposure_rate``.

    `ids` are written instead of ``trips.ids``, so that a release can use pseudonyms. ``times``
    are epoch seconds, and empty for a trip that has no times or no points. Any `properties` follow.
    An existing file is replaced only if it holds released points.

    Parameters
    ----------
    projection
        The projection of ``trips.lines.xy``, or None if that holds longitude and latitude already.
    rates
        Each trip's ``exposure_rate``, or None to omit the property.
    side_files
        Private files, such as the id mapping, to commit together with the output.
    """
    geometries = (
        _Geometry(type="MultiPoint", coordinates=points)
        for points in _iter_coordinates(trips.lines, projection)
    )
    times = (row[np.isfinite(row)] for row in map(trips.times_of, range(len(trips))))
    columns: dict[str, Iterable[Any]] = {"times": times}
    if rates is not None:
        columns["exposure_rate"] = rates
    columns.update(properties or {})
    with stage_output(path, OutputKind.RELEASED_POINTS, side_files) as staged_path:
        _write_features(staged_path, ids, geometries, columns)


def _build_line_string(coordinates: _Coordinates) -> _Geometry | None:
    if not coordinates:
        return None
    if len(coordinates) == 1:
        # RFC 7946 requires at least two positions.
        coordinates = coordinates * 2
    return _Geometry(type="LineString", coordinates=coordinates)


def _iter_coordinates(lines: Polylines, projection: Projection | None) -> Iterator[_Coordinates]:
    lonlat = lines.xy if projection is None else projection.to_degrees(lines.xy)
    lonlat = lonlat.round(COORDINATE_DECIMALS)
    return (lonlat[start:end].tolist() for start, end in pairwise(lines.offsets))


def _write_features(
    path: Path,
    ids: _PropertyValues,
    geometries: Iterable[_Geometry | None],
    properties: Mapping[str, Iterable[Any]],
) -> None:
    rows = zip(ids, geometries, *properties.values(), strict=True)
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(GEOJSON_HEADER)
        separator = "\n"
        for trip_id, geometry, *values in rows:
            json_properties = dict(zip(properties, map(_to_json_value, values), strict=True))
            feature = {
                "type": "Feature",
                "properties": {"trip_id": str(trip_id), **json_properties},
                "geometry": geometry,
            }
            file.write(separator + encoder.encode(feature))
            separator = ",\n"
        file.write("\n]}\n")


def _to_json_value(value: object) -> object:
    """Convert NumPy values to Python types, and NaN and infinity to None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
