"""Reading trips and roads from paths, downloads or objects in memory."""

import sys
from collections.abc import Callable
from pathlib import Path

lazy import geopandas as gpd
lazy import networkx as nx
lazy import pandas as pd

from trajleak.app.api.arguments import PathLike, build_type_error, is_path, parse_path
from trajleak.app.control_characters import escape_controls
from trajleak.core.errors import InputError
from trajleak.core.roads.inputs import RoadInput
from trajleak.core.roads.options import RoadSource
from trajleak.core.trips.options import ReadOptions, SamplingOptions
lazy from trajleak.core.roads.network import Roads
lazy from trajleak.core.trips.cleaning import build_uncapped_thresholds, suggest_wider_bbox
lazy from trajleak.core.trips.collection import Trips
lazy from trajleak.core.trips.reading import read_trips
lazy from trajleak.core.trips.repairs import downsample_trips, mend
lazy from trajleak.core.trips.tripfile import TripFile

type TripsLike = PathLike | pd.DataFrame
type RoadsLike = PathLike | nx.Graph | gpd.GeoDataFrame
#: Receives the columns used, each repair, and each download before it starts.
type LogCallback = Callable[[str], None]


def log_to_stderr(message: str) -> None:
    """Print `message` to stderr, with its control characters escaped."""
    print(escape_controls(message), file=sys.stderr)


def list_input_paths(*sources: object) -> tuple[Path, ...]:
    """Return the absolute path of each of `sources` that is a `Path`."""
    return tuple(source.absolute() for source in sources if isinstance(source, Path))


def parse_trips(trips: TripsLike) -> Path | pd.DataFrame:
    """Return `trips` as `read_trips` takes them."""
    if is_path(trips):
        return parse_path("trips", trips)
    if not isinstance(trips, pd.DataFrame):
        raise build_type_error("trips", "a path, a DataFrame or a GeoDataFrame", trips)
    return trips


def read_repaired_trips(
    source: Path | pd.DataFrame,
    options: ReadOptions,
    log: LogCallback,
    *,
    sample: SamplingOptions | None = None,
    downsample: bool = False,
) -> TripFile:
    """Read and repair trips, keeping one for each id, and log the columns and repairs.

    With `downsample`, dense trips are resampled as a study's are.
    """
    trip_file = mend(read_trips(source, options, sample=sample))
    if downsample:
        trip_file = downsample_trips(trip_file)
    log_trip_file(trip_file, log)
    return trip_file


def log_trip_file(trip_file: TripFile, log: LogCallback) -> None:
    """Log the columns that were used and ignored, and then each repair."""
    log(trip_file.column_usage.describe())
    for repair in trip_file.repairs:
        log(repair)


def log_wider_bbox(trips: Trips, roads: Roads, log: LogCallback) -> None:
    """If many `trips`, of any length, leave `roads`, log a box that would cover them."""
    suggestion = suggest_wider_bbox(trips, roads, build_uncapped_thresholds(trips))
    if suggestion is not None:
        log(suggestion.describe())


def parse_roads(
    roads: RoadsLike | None, place: str | None = None, *, download_roads: bool = False
) -> RoadInput:
    """Validate the workflows' three keywords for roads, of which exactly one must be given."""
    if roads is None or is_path(roads):
        path = None if roads is None else parse_path("roads", roads)
        source = RoadSource(path, place, download_roads)
        source.require_specified()
        return source
    if not isinstance(roads, nx.Graph | gpd.GeoDataFrame):
        raise build_type_error("roads", "a path, an OSMnx graph or a GeoDataFrame", roads)
    if place is not None or download_roads:
        raise InputError("Give only one of `roads`, `place` and `download_roads`.")
    return roads
