"""The roles of the columns of a trip table, and the rules that select among them."""

import re
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pyarrow as pa

from trajleak.core.errors import InputError, NoTripsError
from trajleak.core.io.columns import Column, format_names, truncate_repr
from trajleak.core.io.formats.frames import TIMES_KEY
from trajleak.core.io.geometries import GEOMETRY_NAMES
from trajleak.core.io.resolver import (
    ColumnMapping,
    Role,
    make_ambiguity_error,
    match_columns,
    normalize_column_name,
    resolve_columns,
)
from trajleak.core.io.table import Table, TableOptions
from trajleak.core.trips.options import ReadOptions
from trajleak.core.trips.readers.proposal import propose_options
from trajleak.core.trips.readers.timestamps import MIN_EPOCH_S, parse_timestamps

FORMATS_HINT = (
    "Trips are read from CSV, Excel, Parquet, Feather, JSON records, GeoJSON, GeoPackage, "
    "Shapefile, GPX, KML, GeoLife .plt and LibCity .dyna files."
)
#: About 10 m. Coordinates that differ by less are the same position, rounded differently.
_COORDINATE_TOLERANCE_DEGREES = 1e-4
#: Times that differ by less are the same instant, with or without its seconds.
_TIME_TOLERANCE_S = 60
_COMPARED_TIME_COUNT = 1000
_DATETIME_PATTERN = r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]\d\d?:\d\d"
_TIME_OF_DAY_PATTERN = rf"{_DATETIME_PATTERN}|^\d\d?:\d\d:\d\d"
#: These often hold other things, so they count only if no other column has positions.
_FALLBACK_GEOMETRY_NAMES = (
    "coordinates coords trajectory traj points gpspoints gps path route track trace locations "
    "location positions position lonlat lnglat shape"
)


def _are_partitions_equal(first: Column, second: Column) -> bool:
    return np.array_equal(first.as_text().factorize()[1], second.as_text().factorize()[1])


def _are_coordinates_equal(first: Column, second: Column) -> bool:
    try:
        differences = first.parse_numbers() - second.parse_numbers()
    except InputError:
        return first.cells.equals(second.cells) or not second.is_list
    return not (np.abs(differences) > _COORDINATE_TOLERANCE_DEGREES).any()


def _are_times_equivalent(first: Column, second: Column) -> bool:
    """Return False if `first` is empty, or its dates and times are not `second`'s in any zone."""
    if first.mark_missing().all():
        return False
    rows = np.arange(min(len(first), _COMPARED_TIME_COUNT))
    try:
        first_s, second_s = (parse_timestamps(column.take(rows)) for column in (first, second))
    except InputError:
        return True
    differences_s = (first_s - second_s)[np.minimum(first_s, second_s) > MIN_EPOCH_S]
    quarter_hour_s = 900
    is_zone_offset = (differences_s + _TIME_TOLERANCE_S) % quarter_hour_s <= 2 * _TIME_TOLERANCE_S
    return bool(is_zone_offset.all())


_TIME_ROLE = Role(
    "time",
    "coordtimes timestamp=datetime=time trackedat recordedat timestamputc datetimeutc timeutc "
    "utctime gpstime unixtime unixtimestamp epoch epochs timestamps times timestampms timems "
    "epochms ts t createdat loggedat capturedat observedat localtime eventtime",
    "time_column",
    _are_times_equivalent,
)
_GEOMETRY_ROLE = Role("geometry", f"{GEOMETRY_NAMES} encodedpolyline", "geometry_column")
ROLES = (
    Role(
        "trip",
        "tripid=trajectoryid=trajid=trjid=trackid triplegid journeyid rideid trip trajectory traj "
        "tripno tripnumber tid trackfid routeid orderid shapeid",
        "id_column",
        _are_partitions_equal,
        matches_nested_names=False,
    ),
    Role("id", "id", "id_column", _are_partitions_equal, matches_nested_names=False),
    Role("name", "name", "id_column", matches_nested_names=False),
    Role(
        "vehicle",
        "vehicleid taxiid userid deviceid driverid uid personid vehicle taxi user device entityid "
        "mmsi cabid carid riderid",
        matches_nested_names=False,
    ),
    Role("person", "", "person_column"),
    _TIME_ROLE,
    Role("date", "date dateutc utcdate"),
    Role("sequence", "sequence seq pointindex pointno tracksegpointid shapeptsequence"),
    Role(
        "occupancy",
        "occupied occupancy isoccupied occupancystatus occupancystate hired ishired forhire vacant "
        "isvacant haspassenger passenger passengers passengercount passengerstatus onboard meter "
        "meteron meterstatus taximeter farestatus loadstatus openstatus",
        "occupancy_column",
    ),
    Role(
        "lon",
        "longitude=lon=lng long longitudedeg londeg gpslongitude gpslon locationlong shapeptlon "
        "x easting longitudes lons lngs rawlng rawlon pointx xcoord stx",
        "lon_column",
        _are_coordinates_equal,
    ),
    Role(
        "lat",
        "latitude=lat latitudedeg latdeg gpslatitude gpslat locationlat shapeptlat y northing "
        "latitudes lats rawlat pointy ycoord sty",
        "lat_column",
        _are_coordinates_equal,
    ),
    _GEOMETRY_ROLE,
)


def get_explicit_names(options: ReadOptions) -> dict[str, str | None]:
    """Return, by role, the column that `options` names."""
    return {
        "trip": None if options.has_no_id_column else options.id,
        "time": options.time,
        "person": options.person,
        "occupancy": options.occupancy,
        "lon": options.lon,
        "lat": options.lat,
        "geometry": options.geometry,
    }


def make_table_options(options: ReadOptions) -> TableOptions:
    """Return loader options under which a header is a line that names the positions."""
    explicit_names = {} if options.has_column_numbers else get_explicit_names(options)

    def score_header(names: list[str]) -> int:
        indices = match_columns(names, ROLES, explicit_names, ["person"]).indices
        return len(indices) if _has_positions(indices.keys()) else 0

    return TableOptions(score_header, options.layer, infers_header=not options.has_column_numbers)


def _has_positions(roles: Set[str]) -> bool:
    return "geometry" in roles or {"lon", "lat"} <= roles


def resolve_trip_columns(table: Table, options: ReadOptions) -> ColumnMapping:
    """Return the role of each column of `table`.

    Raises
    ------
    NoTripsError
        If no column holds positions.
    InputError
        If a column that `options` names is absent, or `table` needs column numbers.
    """
    names = table.column_names
    explicit_names = get_explicit_names(options)
    if table.geometry_index is not None and not (options.lon or options.lat or options.geometry):
        explicit_names["geometry"] = names[table.geometry_index]
    found = match_columns(names, ROLES, explicit_names, ["person"]).indices
    if not _has_positions(found.keys()):
        explicit_names["geometry"] = _find_fallback_geometry(table, options)
    has_geometry = "geometry" in found or explicit_names["geometry"] is not None
    explicit_names["time"] = options.time or _find_time_list(table)
    # The start and the end of a line are both named like times, and neither is a point's time.
    time_keys = [key for key in map(normalize_column_name, names) if _is_timestamp_name(key)]
    time_role = _TIME_ROLE
    if "time" not in found and not (has_geometry and len(time_keys) > 1):
        time_role = replace(_TIME_ROLE, synonyms="=".join(time_keys))
    roles = [time_role if role is _TIME_ROLE else role for role in ROLES]
    mapping = resolve_columns(names, roles, explicit_names, ["person"])
    if "person" in mapping.indices:
        mapping = replace(
            mapping, indices={"vehicle": mapping.indices["person"], **mapping.indices}
        )
    if explicit_names["geometry"] or not {"lon", "lat"} <= mapping.indices.keys():
        mapping = mapping.drop_roles("lon", "lat")
    elif options.lon or options.lat:
        mapping = mapping.drop_roles("geometry")
    if "trip" in mapping.indices:
        mapping = mapping.drop_roles("id", "name")
    if options.has_no_id_column:
        mapping = mapping.drop_roles("trip", "id", "name", "vehicle")
    if "time" not in mapping.indices:
        mapping = _resolve_time_by_values(table, mapping)
    return mapping if "geometry" in mapping.indices else mapping.drop_roles("name")


def _resolve_time_by_values(table: Table, mapping: ColumnMapping) -> ColumnMapping:
    """Give the time role to an ignored column of times, such as an unnamed DatetimeIndex."""
    has_coordinates = "lon" in mapping.indices
    may_have_points = has_coordinates or table.geometry_index is not None
    if not (may_have_points and table.has_header and mapping.ignored_indices):
        return mapping
    date_indices = [mapping.indices["date"]] if "date" in mapping.indices else []
    batch = next(table.iter_batches([*mapping.ignored_indices, *date_indices], ()), None)
    if batch is None or any(_is_varying(table.get_column(batch, i)) for i in date_indices):
        return mapping
    pattern = _TIME_OF_DAY_PATTERN if date_indices else _DATETIME_PATTERN
    indices = [
        index
        for index in mapping.ignored_indices
        if _has_point_times(table.get_column(batch, index), pattern)
    ]
    # In a layer of lines, two such columns are the start and the end.
    if not indices or (len(indices) > 1 and not has_coordinates):
        return mapping
    return replace(
        mapping,
        indices={**mapping.indices, "time": indices[0]},
        alternatives=[*mapping.alternatives, *((_TIME_ROLE, index) for index in indices[1:])],
    )


def _has_point_times(column: Column, pattern: str) -> bool:
    """Return whether `column` has timestamps, or text that matches `pattern`, for each point."""
    column = column.take(~column.mark_missing())
    is_time_text = column.is_text and column.mark_matches(pattern).all()
    return bool(is_time_text or pa.types.is_timestamp(column.cells.type)) and _is_varying(column)


def _is_varying(column: Column) -> bool:
    """Return whether most cells differ from the previous one, unlike dates or start times."""
    change_count = np.count_nonzero(np.diff(column.factorize()[1]))
    return bool(change_count >= max(len(column) / 2, 1))


def _is_timestamp_name(key: str) -> bool:
    return "timestamp" in key or "datetime" in key


def _matches_sample(table: Table, index: int, pattern: str) -> bool:
    """Return whether a column is typed as lists, or starts with a cell that matches `pattern`."""
    cells = [row[index] for row in table.sample_rows if index < len(row)]
    return index in table.list_indices or any(re.match(pattern, cell) for cell in cells)


def _find_time_list(table: Table) -> str | None:
    """Return the column with a list of times on each row, which beats a trip's start time."""
    names = [
        name
        for index, name in enumerate(table.column_names)
        if "time" in name.lower() and _matches_sample(table, index, r"\[[^\]]*\d")
    ]
    if not names or TIMES_KEY in names:
        return TIMES_KEY if names else None
    index = match_columns(names, [_TIME_ROLE], {}).indices.get("time")
    if index is None and len(names) > 1:
        raise make_ambiguity_error(_TIME_ROLE, names[0], names[1])
    return names[index or 0]


def _find_fallback_geometry(table: Table, options: ReadOptions) -> str:
    """Return the name of a column such as ``path`` that holds geometries, or raise."""
    names = table.column_names
    position_names = [name for name in (options.lon, options.lat, options.geometry) if name]
    if not position_names:
        role = replace(_GEOMETRY_ROLE, synonyms=_FALLBACK_GEOMETRY_NAMES)
        index = match_columns(names, [role], {}).indices.get("geometry")
        pattern = r"(?i)[\[(\s]+-?\d+\.\d|(multi)?(point|linestring)|\{.*coordinates"
        if index is not None and _matches_sample(table, index, pattern):
            return names[index]
    qualifier = f" as {' and '.join(map(truncate_repr, position_names))}" if position_names else ""
    message = f"No header names the positions{qualifier}; "
    proposal = propose_options(table.sample_rows)
    if proposal and (not table.has_header or "".join(names).isdecimal()):
        first_row = truncate_repr(",".join(table.sample_rows[0]))
        error_type = InputError if proposal.is_certain else NoTripsError
        raise error_type(
            f"{message}its first row is {first_row}. Give the columns' numbers, from 1. "
            f"They look like {proposal.text}"
        )
    seen = f"its columns are {format_names(names)}"
    if not table.has_header and table.sample_rows:
        seen = f"its first row is {truncate_repr(','.join(table.sample_rows[0]))}"
    raise NoTripsError(
        f"{message}{seen}. Give the columns trip_id, time, lon and lat, or name yours with "
        "`lon_column` and `lat_column`, or `geometry_column`. Without a header, give their "
        f"numbers, from 1. {FORMATS_HINT}"
    )
