"""Reading trips from a file, a directory, an archive or a data frame."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from trajleak.core.errors import InputError, NoTripsError
from trajleak.core.io import loader
from trajleak.core.io.archives import (
    SIDECAR_SUFFIXES,
    ArchiveMember,
    is_documentation,
    open_members,
)
from trajleak.core.io.nesting import DEPTH_ERROR
from trajleak.core.io.table import BinaryFileError, EmptyTableError, Table
from trajleak.core.trips.options import DEFAULT_READ_OPTIONS, ReadOptions, SamplingOptions
from trajleak.core.trips.readers import tracks
from trajleak.core.trips.readers.accumulators import ParsedPoints
from trajleak.core.trips.readers.concatenation import concatenate_files, summarize_repairs
from trajleak.core.trips.readers.ordering import group_and_sort_points
from trajleak.core.trips.readers.parsing import parse_trip_table
from trajleak.core.trips.readers.proposal import has_positions
from trajleak.core.trips.readers.roles import FORMATS_HINT, make_table_options
from trajleak.core.trips.tripfile import TripFile, format_count

__all__ = ["MAX_POINTS", "SUFFIXES", "TripFile", "read_trips"]

#: All of Porto has 83 million. Each takes 16 bytes while reading, or 24 with its own time.
MAX_POINTS = 150 * 10**6
#: Files with these suffixes are often notes, so they are read only if no other file has trips.
_GENERIC_SUFFIXES = (".txt", ".dat", ".log", "")
#: The suffixes that are read from a directory or a zip. A single file with another is text.
SUFFIXES = tuple(
    dict.fromkeys((*loader.SUFFIXES, ".plt", ".gpx", ".kml", ".dyna", *_GENERIC_SUFFIXES))
)
#: What UCI and Kaggle distribute with the Porto trips: truncated test trips, answers and ranks.
_PORTO_EXTRA_PREFIXES = ("porto_taxi_data_test", "solution_", "samplesubmission", "metadata_taxi")
#: Formats that may hold trips, and so are reported when found in a directory.
_UNSUPPORTED_TRIP_FORMAT_HINTS = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save the sheet as .xlsx or CSV UTF-8"),
    **dict.fromkeys((".fit", ".tcx", ".nmea"), "Convert it to GPX"),
    **dict.fromkeys(
        (".pkl", ".pickle"),
        "Opening a pickle can run any code. If you trust it and it holds a DataFrame, convert it "
        "with pandas.read_pickle(path).to_parquet('trips.parquet')",
    ),
    **dict.fromkeys(
        (".h5", ".hdf5", ".hdf"),
        "Convert it with pandas.read_hdf(path).to_parquet('trips.parquet')",
    ),
}
_UNSUPPORTED_FORMAT_HINTS = _UNSUPPORTED_TRIP_FORMAT_HINTS | {
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "Unpack it, and give the directory"),
    **dict.fromkeys((".graphml", ".osm", ".pbf"), "If it holds streets, give it as `roads`"),
    **dict.fromkeys((".npy", ".npz", ".pt", ".mat"), "Save a table with named columns"),
}


def read_trips(
    source: Path | str | pd.DataFrame,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    sample: SamplingOptions | None = None,
) -> TripFile:
    """Read every trip, or a sample, in the file's order. ``docs/files.md`` lists the formats.

    There is one trip for each id, even if it has no points. The steps that change trips are in
    `trajleak.core.trips.repairs` and `trajleak.core.trips.logs`.

    Raises
    ------
    InputError
        If `source` is missing, damaged, too large or ambiguous, or has no points.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"trip_id": "a", "lon": [-8.61, -8.62], "lat": 41.1, "fare": 7})
    >>> read_trips(frame).column_usage.describe()
    "Columns used: 'trip_id' as trip, 'lon' as lon, 'lat' as lat. Ignored: 'fare'."
    """
    source_name = "the data frame" if isinstance(source, pd.DataFrame) else source
    try:
        if isinstance(source, pd.DataFrame):
            with loader.open_table(source, make_table_options(options)) as table:
                parsed = parse_trip_table(
                    table, options, default_id="trip", check_point_count=_check_point_count
                )
        else:
            suffixes = (*SUFFIXES, *SIDECAR_SUFFIXES, *_UNSUPPORTED_TRIP_FORMAT_HINTS)
            with open_members(Path(source), suffixes) as members:
                parsed = _read_members(members, options)
        return group_and_sort_points(parsed, sample)
    except InputError as error:
        raise InputError(f"Cannot read trips from {source_name}. {error}") from error
    except RecursionError as error:
        message = f"Cannot read trips from {source_name}. Part of it {DEPTH_ERROR}"
        raise InputError(message) from error


def _read_members(members: list[ArchiveMember], options: ReadOptions) -> ParsedPoints:
    """Read the files with specific suffixes or, if none has trips, those with generic ones."""
    sidecars = [member for member in members if member.suffix in SIDECAR_SUFFIXES]
    members = [member for member in members if member.suffix not in SIDECAR_SUFFIXES]
    if not members:
        raise InputError(f"It holds no file of trips. {FORMATS_HINT}")
    names = [member.name.name.lower() for member in members]
    if "train.csv" in names and any(name.startswith(_PORTO_EXTRA_PREFIXES) for name in names):
        parsed = _read_files([members[names.index("train.csv")]], sidecars, options)
        parsed.repairs.insert(0, "Read train.csv alone, since this is the Porto download.")
        return parsed
    generic = [member for member in members if member.suffix in _GENERIC_SUFFIXES]
    skipped_suffixes = (*_GENERIC_SUFFIXES, *_UNSUPPORTED_TRIP_FORMAT_HINTS)
    specific = [member for member in members if member.suffix not in skipped_suffixes]
    groups = [specific + generic] if options.has_column_numbers else [specific, generic]
    errors = []
    for group in [group for group in groups if group] or [members]:
        try:
            parsed = _read_files(group, sidecars, options)
        except NoTripsError as error:
            errors.append(error)
            continue
        read_names = {member.name for member in group}
        unread = [m.name for m in members if m.name not in read_names]
        unread = [name for name in unread if not is_documentation(name)]
        if unread:
            file_count = format_count(len(unread), "file")
            parsed.repairs.insert(0, f"Did not read {file_count}, such as {unread[0]}.")
        return parsed
    raise errors[0]


def _read_files(
    members: list[ArchiveMember], sidecars: Sequence[ArchiveMember], options: ReadOptions
) -> ParsedPoints:
    """Read and concatenate `members`, skipping those without trips unless that is all of them."""
    total_bytes = max(sum(member.size_bytes for member in members), 1)
    bytes_read = 0
    point_count = 0
    parts: list[ParsedPoints] = []
    part_names = []
    repairs_by_file = {}
    errors = []
    for member in members:
        check_point_count = partial(
            _check_point_count,
            earlier_count=point_count,
            earlier_fraction=bytes_read / total_bytes,
            file_fraction=member.size_bytes / total_bytes,
        )
        bytes_read += member.size_bytes
        prefix = f"In {member.name}: " if len(members) > 1 else ""
        repairs: list[str] = []
        table = None
        try:
            with _open_member(member, sidecars, options, repairs) as table:
                part = parse_trip_table(
                    table,
                    options,
                    default_id=member.stem,
                    check_point_count=check_point_count,
                )
        except InputError as error:
            if not _is_stray_file(error, member, table):
                raise InputError(f"{prefix}{error}") from error
            errors.append(NoTripsError(f"{prefix}{error}"))
            repairs_by_file[str(member.name)] = ["Found no trips, and left the file out."]
            continue
        repairs_by_file[str(member.name)] = repairs + part.repairs
        parts.append(part)
        part_names.append(member.stem)
        point_count += len(part.lonlat)
    if not parts:
        raise errors[0]
    if len(members) == 1:
        return replace(parts[0], repairs=repairs_by_file.popitem()[1])
    repairs = [f"Read {format_count(len(parts), 'file')}.", *summarize_repairs(repairs_by_file)]
    return concatenate_files(parts, part_names, repairs)


def _is_stray_file(error: InputError, member: ArchiveMember, table: Table | None) -> bool:
    """Return whether `error` shows that a file is about something else, rather than damaged."""
    if isinstance(error, BinaryFileError):
        return member.suffix in _GENERIC_SUFFIXES
    if isinstance(error, NoTripsError | EmptyTableError):
        return True
    return table is not None and not table.has_header and not has_positions(table.sample_rows)


def _open_member(
    member: ArchiveMember,
    sidecars: Sequence[ArchiveMember],
    options: ReadOptions,
    repairs: list[str],
) -> AbstractContextManager[Table]:
    if member.suffix in _UNSUPPORTED_FORMAT_HINTS:
        raise InputError(
            f"trajleak does not read trips from {member.suffix} files. "
            f"{_UNSUPPORTED_FORMAT_HINTS[member.suffix]}. {FORMATS_HINT}"
        )
    if member.suffix == ".gpx":
        return nullcontext(tracks.load_gpx(member, repairs))
    if member.suffix == ".kml":
        return nullcontext(tracks.load_kml(member, repairs))
    if member.suffix == ".plt":
        return nullcontext(tracks.load_plt(member))
    return loader.open_table(member, make_table_options(options), sidecars)


def _check_point_count(
    count: int,
    fraction_read: float,
    *,
    earlier_count: int = 0,
    earlier_fraction: float = 0.0,
    file_fraction: float = 1.0,
) -> None:
    """Refuse input whose points so far extrapolate to over `MAX_POINTS`.

    `count` and `fraction_read` describe the current file, which is `file_fraction` of the input's
    bytes. `earlier_count` and `earlier_fraction` describe the files before it.
    """
    count += earlier_count
    expected_count = count / max(earlier_fraction + file_fraction * fraction_read, 1e-9)
    if expected_count > MAX_POINTS and count > MAX_POINTS / 10_000:
        raise InputError(
            f"It holds about {expected_count:,.0f} points, and the limit is {MAX_POINTS:,}. "
            "Keep one city or a shorter period."
        )
