"""`build_study`: train encoders on trips, attack them, and store the results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from trajleak.app.api import defaults
from trajleak.app.api.arguments import (
    BboxLike,
    PathLike,
    parse_bbox,
    parse_list,
    require_range,
    validate_arguments,
)
from trajleak.app.api.inputs import (
    LogCallback,
    RoadsLike,
    TripsLike,
    log_to_stderr,
    parse_roads,
    parse_trips,
)
from trajleak.app.api.plugins import (
    PluginLike,
    get_plugin_name,
    load_plugin,
    name_plugins,
    register_callables,
)
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.app.api.studies import LoadedStudy
from trajleak.app.api.study_builds import (
    StudyBuild,
    load_encoder_factories,
    parse_dims,
)
from trajleak.core.errors import InputError
from trajleak.core.study.keys import Pair
from trajleak.core.trips.options import SamplingOptions
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.core.study.building import expand_trials
lazy from trajleak.core.study.preparation import porto
lazy from trajleak.core.study.starting import Recorded, Simulated


@validate_arguments
def build_study(
    trips: TripsLike | None = None,
    *,
    simulate: int | None = None,
    dataset: defaults.DatasetName | None = None,
    roads: RoadsLike | None = None,
    place: str | None = None,
    download_roads: bool = False,
    out: PathLike | None = None,
    models: PluginLike | Iterable[PluginLike] | None = None,
    encoder: PluginLike | None = None,
    dims: str | int | Iterable[int] = defaults.DIMS,
    methods: PluginLike | Iterable[PluginLike] = defaults.METHODS,
    preset: str = defaults.PRESET,
    seed: int = defaults.SEED,
    device: str = defaults.DEVICE,
    name: str | None = None,
    sample: int = defaults.STUDY_SAMPLE_SIZE,
    bbox: BboxLike | None = None,
    progress: ProgressCallback = ignore_progress,
    download_progress: porto.ProgressBar | None = None,
    log: LogCallback = log_to_stderr,
    **read_keywords: Unpack[ReadKeywords],
) -> LoadedStudy:
    """Create the study in `out`, or resume it and add the results that it lacks.

    Parameters
    ----------
    trips, simulate, dataset
        Exactly one: a path, DataFrame or GeoDataFrame, whose unusual columns `read_keywords` name;
        a number of trips to simulate; or ``"porto"`` to download Porto's trips and roads.
    roads, place, download_roads
        Exactly one: a path, OSMnx graph or GeoDataFrame; a name to send to OpenStreetMap; or True
        to send it the trips' bounding box.
    out
        The study's directory. Only Porto has a default, ``porto-study``.
    models, encoder, dims
        Built-in encoders, by default all four unless `encoder` is given; your own, as a callable or
        ``"module:name"``; and the built-in encoders' dimensions.
    methods
        Attacks: names, callables or ``"module:name"``. The references are always added.
    preset, seed, device
        ``"quick"``, ``"standard"`` or ``"tiny"``; the seed of the split and of training; and
        ``"auto"``, ``"cpu"`` or ``"cuda"``.
    name
        The title on the pages. It defaults to the name of `out`.
    sample, bbox
        The maximum number of trips to read, and a box in which each must have a point.
    download_progress
        A progress bar for the download of `dataset`, as `pooch.HTTPDownloader` takes one.
    """
    if sum(source is not None for source in (trips, simulate, dataset)) != 1:
        raise InputError(
            'A study needs one source of trips: `trips`, `simulate` or `dataset="porto"`.'
        )
    if out is None and dataset is None:
        raise InputError("Give `out`, the directory to build the study in.")
    if dataset is not None:
        name = name or "Porto"
        if roads is None and place is None and not download_roads:
            place = porto.PLACE_NAME
    options = build_read_options(read_keywords)
    sampling = SamplingOptions(sample, seed, parse_bbox(bbox))
    trip_source: Recorded | Simulated | None = None
    if trips is not None:
        trip_source = Recorded(parse_trips(trips), options, sampling)
    if simulate is not None:
        require_range(
            "simulate", simulate, defaults.MIN_SIMULATED_TRIPS, defaults.STUDY_SAMPLE_SIZE
        )
        trip_source = Simulated(simulate)
    factories = load_encoder_factories(_list_models(models, encoder))
    encoder_keys = [Pair(model, dim) for dim in parse_dims(dims) for model in factories]
    methods_by_name = name_plugins("methods", parse_list("methods", methods))
    build = StudyBuild(
        directory=Path(out or defaults.PORTO_DIRECTORY),
        road_input=parse_roads(roads, place, download_roads=download_roads),
        preset=preset,
        seed=seed,
        device=device,
        name=name,
        progress=progress,
        log=log,
    )
    with register_callables(methods_by_name):
        plan = dict.fromkeys(encoder_keys, expand_trials(methods_by_name))
        if trip_source is None:
            archive_path = porto.fetch_porto(log, download_progress)
            trip_source = Recorded(archive_path, options, sampling, porto.ATTRIBUTION)
        return build.run(trip_source, factories, plan)


def _list_models(
    models: PluginLike | Iterable[PluginLike] | None, encoder: PluginLike | None
) -> list[PluginLike]:
    if encoder is None:
        return parse_list("models", defaults.MODELS if models is None else models)
    # Raises for a built-in name, which belongs in `models`.
    load_plugin(get_plugin_name("encoder", encoder), encoder)
    return [encoder] if models is None else [encoder, *parse_list("models", models)]
