"""Creating a study from a road network and recorded or simulated trips."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from trajleak.core.errors import InputError
from trajleak.core.io import schema
from trajleak.core.io.archives import SIDECAR_SUFFIXES, list_input_files
from trajleak.core.nn.presets import Preset
from trajleak.core.roads import reading as road_files
from trajleak.core.roads.inputs import RoadInput, load_road_input
from trajleak.core.roads.options import RoadSource
from trajleak.core.roads.sources import OSM_ATTRIBUTION
from trajleak.core.study.preparation.dataset import (
    DOWNLOADED_ROADS_PREFIX,
    StudyInputs,
    prepare_study,
)
from trajleak.core.study.storage.manifest import InputFingerprint
from trajleak.core.study.study import Study
from trajleak.core.trips import reading as trip_files
from trajleak.core.trips.demand import generate_synthetic_demand
from trajleak.core.trips.logs import for_study
from trajleak.core.trips.options import (
    DEFAULT_READ_OPTIONS,
    DEFAULT_STUDY_SAMPLE_SIZE,
    ReadOptions,
    SamplingOptions,
)
from trajleak.core.trips.simulation import simulate
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Array

_DEFAULT_SAMPLING = SamplingOptions(DEFAULT_STUDY_SAMPLE_SIZE)


@dataclass(frozen=True, eq=False)
class Recorded:
    """A source of trips to read from a file, a directory or an archive, or from memory.

    Attributes
    ----------
    path
        The path of the trips, or a DataFrame or GeoDataFrame that holds them.
    attribution
        The credit line that the data's licence requires.
    """

    path: Path | pd.DataFrame
    options: ReadOptions = DEFAULT_READ_OPTIONS
    sample: SamplingOptions = _DEFAULT_SAMPLING
    attribution: str = ""


@dataclass(frozen=True)
class Simulated:
    """A source of `trip_count` trips to simulate on the road network."""

    trip_count: int


def start(
    directory: Path,
    trips: Recorded | Simulated,
    roads: RoadInput,
    preset: Preset,
    *,
    seed: int = 0,
    name: str | None = None,
    progress: ProgressCallback = ignore_progress,
    log: Callable[[str], None] = print,
) -> Study:
    """Create a study without encoders in `directory`, or open the one with the same inputs.

    Files are identified by their hashes, so opening a study does not parse them. If `trips` or
    `roads` is in memory, both are identified by their parsed content.

    Parameters
    ----------
    name
        The display name of the study; by default, the name of `directory`.
    log
        Receives the columns used, each download before it starts, and any wider box to use.
    """
    if isinstance(roads, RoadSource):
        roads.require_specified()
    trip_source = trips.path if isinstance(trips, Recorded) else None
    if isinstance(trip_source, Path) and directory.resolve().is_relative_to(trip_source.resolve()):
        raise InputError(f"`out` must be a directory outside {trip_source}, which is an input.")
    name = name or directory.resolve().name
    load_inputs = cache(partial(_load_inputs, trips, roads, name, seed, progress, log))
    if isinstance(roads, RoadSource) and not isinstance(trip_source, pd.DataFrame):
        fingerprint = _compute_trips_fingerprint(trips, seed)
        fingerprint["roads"] = _compute_roads_fingerprint(roads)
    else:
        fingerprint = _compute_content_fingerprint(load_inputs())
    return prepare_study(
        directory, load_inputs, fingerprint, preset, seed=seed, progress=progress, log=log
    )


def _load_inputs(
    source: Recorded | Simulated,
    road_input: RoadInput,
    name: str,
    seed: int,
    progress: ProgressCallback,
    log: Callable[[str], None],
) -> StudyInputs:
    """Load the road network, and read or simulate the trips on it."""
    is_downloaded = isinstance(road_input, RoadSource) and road_input.path is None
    road_attribution = OSM_ATTRIBUTION if is_downloaded else ""
    if isinstance(source, Simulated):
        roads = load_road_input(road_input, None, log)
        rng = np.random.default_rng(seed)
        demand = generate_synthetic_demand(roads, rng)
        trips, _ = simulate(roads, demand, source.trip_count, rng, progress)
        return StudyInputs(roads, trips, name=name, attribution=road_attribution, is_simulated=True)
    trip_file = for_study(trip_files.read_trips(source.path, source.options, sample=source.sample))
    log(trip_file.column_usage.describe())
    roads = load_road_input(road_input, trip_file.lonlat, log)
    trips = trip_file.project_trips(roads.projection)
    attribution = ". ".join(filter(None, [source.attribution, road_attribution]))
    return StudyInputs(roads, trips, name=name, attribution=attribution, repairs=trip_file.repairs)


def _compute_content_fingerprint(inputs: StudyInputs) -> InputFingerprint:
    """Return the hashes of the parsed trips and the parsed road network."""
    lines = inputs.trips.lines
    roads = inputs.roads
    trip_ids = np.frombuffer(ascii(inputs.trips.ids.tolist()).encode(), dtype=np.uint8)
    return {
        "trips": _hash_arrays(trip_ids, lines.xy, lines.offsets, inputs.trips.times_s),
        "roads": _hash_arrays(
            roads.projection.to_degrees(roads.shapes.xy),
            roads.shapes.offsets,
            roads.tails,
            roads.heads,
            roads.classes,
            roads.lanes,
            roads.speed_limits_kmh,
        ),
    }


def _hash_arrays(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for values in arrays:
        digest.update(f"{values.dtype} {values.shape}".encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def _compute_trips_fingerprint(source: Recorded | Simulated, seed: int) -> InputFingerprint:
    """Return the hash of the trip files and the read options, with None for each default."""
    if isinstance(source, Simulated):
        return InputFingerprint(trips=f"{source.trip_count} simulated")
    assert isinstance(source.path, Path)
    options = schema.READ_OPTIONS_SCHEMA.dump_record(source.options)
    set_options = {name: value for name, value in options.items() if value}
    sample = source.sample
    return {
        "trips": compute_file_hash(source.path, trip_files.SUFFIXES),
        "reading flags": set_options or None,
        "sample size": None if sample.max_trips == DEFAULT_STUDY_SAMPLE_SIZE else sample.max_trips,
        "sample seed": None if sample.seed == seed else sample.seed,
        "bounding box": list(sample.bbox) if sample.bbox else None,
    }


def _compute_roads_fingerprint(source: RoadSource) -> str:
    if source.path is None:
        return DOWNLOADED_ROADS_PREFIX + (source.place or "around the trips")
    return compute_file_hash(source.path, road_files.SUFFIXES)


def compute_file_hash(path: Path, suffixes: tuple[str, ...]) -> str:
    """Return the SHA-256 of the input at `path`.

    If it comprises several files (those with `suffixes` in a directory, or sidecar files), return
    the SHA-256 of their relative paths and their hashes.
    """
    if not path.exists():
        raise InputError(f"There is no file at {path}.")
    try:
        file_paths = list_input_files(path, suffixes + SIDECAR_SUFFIXES)
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from error
    root_directory = path if path.is_dir() else path.parent
    digests = {}
    for file_path in file_paths:
        name = file_path.relative_to(root_directory).as_posix()
        with file_path.open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    if len(digests) == 1:
        return next(iter(digests.values()))
    return hashlib.sha256(ascii(digests).encode()).hexdigest()
