"""`embed_trips`: embed trips with one of a study's encoders."""

from pathlib import Path
from typing import Unpack

from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.embeddings import Embeddings
from trajleak.app.api.inputs import (
    LogCallback,
    TripsLike,
    list_input_paths,
    log_to_stderr,
    parse_trips,
    read_repaired_trips,
)
from trajleak.app.api.plugins import PluginLike, get_plugin_name, load_encoder_factory
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.app.api.studies import StudyLike, list_study_paths, load_study, select_encoder_key
from trajleak.core.errors import InputError
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.core.encoders.base import embed_all
lazy from trajleak.core.study.attacking import load_encoder
lazy from trajleak.core.trips.cleaning import check_trips_overlap_roads


@validate_arguments
def embed_trips(
    trips: TripsLike,
    *,
    model: PluginLike,
    dim: int | None = None,
    study: StudyLike = None,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
    **read_keywords: Unpack[ReadKeywords],
) -> Embeddings:
    """Embed each trip that has a point near the study's roads. The others are logged.

    Parameters
    ----------
    trips
        A path, a DataFrame or a GeoDataFrame. `read_keywords` name its unusual columns.
    model, dim
        The encoder. `dim` defaults to the model's dimension that is nearest 128.
    study
        A study or its directory. It defaults to the demo.
    out
        A Parquet file to write, which is checked before any work.
    """
    study = load_study(study)
    trip_source = parse_trips(trips)
    input_paths = (*list_study_paths(study), *list_input_paths(trip_source))
    if out is not None:
        validate_output(Path(out), OutputKind.EMBEDDINGS, *input_paths)
    encoder_key = select_encoder_key(study, get_plugin_name("model", model), dim)
    encoder = load_encoder(study, encoder_key, load_encoder_factory(encoder_key.model, model))
    options = build_read_options(read_keywords)
    trip_file = read_repaired_trips(trip_source, options, log, downsample=True)
    projected_trips = trip_file.project_trips(study.roads.projection)
    try:
        is_near_roads = check_trips_overlap_roads(projected_trips, study.roads)
    except InputError as error:
        raise InputError(
            f"{error} These streets belong to `study`, {study.metadata['name']!r}. "
            "`build_study` makes a study of other streets."
        ) from error
    excluded_ids = projected_trips.ids[~is_near_roads]
    if len(excluded_ids):
        log(
            f"Left out {len(excluded_ids):,} of the trips, such as {excluded_ids[0]!r}, for "
            "having no point near the study's streets."
        )
    included_trips = projected_trips.take(is_near_roads)
    result = Embeddings(
        ids=included_trips.ids,
        vectors=embed_all(encoder, included_trips, progress),
        encoder_name=study.compute_encoder_name(encoder_key),
        applied_defences="",
        input_paths=input_paths,
    )
    if out is not None:
        result.save(out)
    return result
