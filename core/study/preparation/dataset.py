"""Preparing a study's data: filtering, splitting, map matching and reference scores."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa

from trajleak.core.errors import InputError
from trajleak.core.evaluation import baseline
from trajleak.core.evaluation.deletion import DELETION_PART_COUNT, delete_part
from trajleak.core.evaluation.geometry import compute_polyline_metrics
from trajleak.core.evaluation.holdout import Holdout
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.exposure.fitting import fit_kernel
from trajleak.core.exposure.gp import KERNEL_FAMILIES
from trajleak.core.io import schema
from trajleak.core.nn.presets import Preset
from trajleak.core.roads.network import Roads
from trajleak.core.study.storage import serialization
from trajleak.core.study.storage.manifest import DataRecord, InputFingerprint, StudySettings
from trajleak.core.study.storage.store import MANIFEST_FILE, StudyStore
from trajleak.core.study.study import DATA_RESULT_KEY, Study
from trajleak.core.trips.cleaning import (
    check_trips_overlap_roads,
    filter_usable_trips,
    suggest_wider_bbox,
)
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.splitting import split_by_trip
from trajleak.core.utils.progress import ProgressCallback, ignore_progress, report_step

MIN_TRIP_COUNT = 150
_MIN_SPLIT_SIZE = 3
_MIN_MATCHED_TRAINING_COUNT = 10
#: Starts the ``roads`` fingerprint of a downloaded network, which has no file to hash.
DOWNLOADED_ROADS_PREFIX = "OpenStreetMap: "
_VERSIONED_LIBRARIES = ("trajleak", "torch", "numpy", "numba", "scipy", "gpytorch", "osmnx")


@dataclass(frozen=True, eq=False)
class StudyInputs:
    """The road network and the unfiltered trips of a study.

    Attributes
    ----------
    name, attribution
        The display name of the study, and the credit line of its data sources.
    repairs
        One message per repair made while reading the trips.
    """

    roads: Roads
    trips: Trips
    name: str
    attribution: str = ""
    is_simulated: bool = False
    repairs: list[str] = field(default_factory=list)


def prepare_study(
    directory: Path,
    load_inputs: Callable[[], StudyInputs],
    fingerprint: InputFingerprint,
    preset: Preset,
    *,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    log: Callable[[str], None] = print,
) -> Study:
    """Store the data that `load_inputs` returns in `directory`, unless it is there already.

    If many trips leave the streets, `log` receives a box that would cover them.

    Raises
    ------
    StudyError
        If `directory` holds a study with another `fingerprint`, `preset` or `seed`.
    InputError
        If too few trips are usable. Nothing has then been written.
    """
    store = StudyStore(directory)
    stored_preset = schema.PRESET_SCHEMA.dump_record(preset)
    settings: StudySettings = {**fingerprint, "preset": stored_preset, "seed": seed}
    store.validate_settings(settings)
    if (directory / MANIFEST_FILE).exists() and store.has_result(DATA_RESULT_KEY):
        return Study(directory)
    inputs = load_inputs()
    suggestion = suggest_wider_bbox(inputs.trips, inputs.roads)
    if suggestion is not None:
        log(suggestion.describe())
    # This precedes the first write, so that invalid input leaves no partial study.
    record, tables = _build_data_result(inputs, preset, seed, progress)
    store.initialize(settings)
    with store.create_lock(DATA_RESULT_KEY):
        # A concurrent build may have stored the same trips meanwhile, and be reading them.
        if not store.has_result(DATA_RESULT_KEY):
            if fingerprint.get("roads", "").startswith(DOWNLOADED_ROADS_PREFIX):
                # The download may differ from the last one, and results store segment indices.
                with store.update_results() as results:
                    results.clear()
            files = {f"{name}.parquet": table for name, table in tables.items()}
            store.save_result(DATA_RESULT_KEY, record, files)
    return Study(directory)


def _require_usable_trips(inputs: StudyInputs) -> tuple[Trips, dict[str, int]]:
    """Return the usable trips, and the number of trips dropped per reason."""
    trips, dropped_counts = filter_usable_trips(inputs.trips, inputs.roads)
    if len(trips) < MIN_TRIP_COUNT:
        check_trips_overlap_roads(inputs.trips, inputs.roads)
        reasons = "".join(
            f"; {count:,} dropped for {reason}" for reason, count in dropped_counts.items() if count
        )
        raise InputError(
            f"A study needs at least {MIN_TRIP_COUNT} usable trips, and there are {len(trips)} "
            f"({len(inputs.trips):,} read{reasons})."
        )
    return trips, dropped_counts


def _build_holdout(
    trips: Trips, roads: Roads, preset: Preset, seed: int, progress: ProgressCallback
) -> Holdout:
    split = split_by_trip(trips, seed, max_targets=preset.max_target_count)
    min_split_size = min(map(len, split))
    if min_split_size < _MIN_SPLIT_SIZE:
        raise InputError(
            f"The smallest of the target, validation and training splits has {min_split_size} "
            f"trips; at least {_MIN_SPLIT_SIZE} are required. Identical trips stay in one split, "
            "so check the input for duplicates."
        )
    holdout = Holdout.from_split(trips, split, roads, progress)
    matched_count = len(holdout.trip_indices["training"])
    if matched_count < _MIN_MATCHED_TRAINING_COUNT:
        raise InputError(
            f"Only {matched_count} of {len(split.training):,} training trips could be map-matched; "
            f"at least {_MIN_MATCHED_TRAINING_COUNT} are required. Check that the road network is "
            "connected and covers the trips."
        )
    return holdout


def _build_data_result(
    inputs: StudyInputs, preset: Preset, seed: int, progress: ProgressCallback
) -> tuple[DataRecord, dict[str, pa.Table]]:
    """Return the record of the ``data`` result, and its tables by file stem."""
    start_time_s = time.perf_counter()
    roads = inputs.roads
    usable_trips, dropped_counts = _require_usable_trips(inputs)
    holdout = _build_holdout(usable_trips, roads, preset, seed, progress)
    splits = {name: usable_trips.take(indices) for name, indices in holdout.trip_indices.items()}
    truths = holdout.ground_truths

    nodes, segments = serialization.encode_roads(roads)
    tables = {"nodes": nodes, "segments": segments}
    for name, trips in splits.items():
        tables[name] = serialization.encode_trips(trips, truths[name].routes)
    with report_step(progress, "Scoring the references"):
        tables |= _build_reference_tables(truths["targets"], truths["training"])
        tables["deletion"] = _build_deletion_table(splits["targets"])

    rng = np.random.default_rng(seed)
    kernels: dict[str, schema.StoredFields] = {}
    for family in progress(KERNEL_FAMILIES, "Fitting the exposure model"):
        kernel = fit_kernel(splits["training"], family=family, rng=rng)
        kernels[family] = schema.KERNEL_SCHEMA.dump_record(kernel)

    counts = {
        "read": len(inputs.trips),
        "usable": len(usable_trips),
        "mismatched": holdout.n_mismatched,
        **{name: len(trips) for name, trips in splits.items()},
    }
    record = DataRecord(
        name=inputs.name,
        credit=inputs.attribution,
        simulated=inputs.is_simulated,
        repairs=inputs.repairs,
        dropped=dropped_counts,
        counts=counts,
        projection=[roads.projection.lon, roads.projection.lat],
        kernels=kernels,
        versions={name: version(name).split("+")[0] for name in _VERSIONED_LIBRARIES},
        seconds=round(time.perf_counter() - start_time_s, 1),
    )
    return record, tables


def _build_reference_tables(targets: GroundTruth, training: GroundTruth) -> dict[str, pa.Table]:
    """Return the tables of the `blind` baseline and of the floor, by file stem."""
    route_indices = baseline.select_baseline_routes(training)
    blind_scores = baseline.score_baseline_routes(targets, training, route_indices)
    matched_routes = Reconstructions.from_routes(targets.routes, targets.roads)
    floor_scores = score(targets, matched_routes, blind_scores)
    # Where a single `blind` route is needed, it is the one selected by Hausdorff distance.
    single_index = route_indices["hd_m"]
    single_route_scores = baseline.score_baseline_routes(
        targets, training, dict.fromkeys(route_indices, single_index)
    )
    return {
        "blind_route.scores": pa.table(single_route_scores),
        "blind": pa.table(blind_scores),
        "floor": pa.table(floor_scores),
        "blind_route": pa.table(serialization.encode_routes(training.routes.take([single_index]))),
    }


def _build_deletion_table(trips: Trips) -> pa.Table:
    """Return the Hausdorff distance between each trip and that trip without each of its parts."""
    shifts_m = [
        compute_polyline_metrics(trips.lines, delete_part(trips, part_index).lines)["hd_m"]
        for part_index in range(DELETION_PART_COUNT)
    ]
    return pa.table({"shift_m": serialization.encode_array_column(np.column_stack(shifts_m))})
