"""`reproduce_paper`: run the experiments of the attack paper."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from trajleak.app.api import defaults
from trajleak.app.api.arguments import (
    BboxLike,
    PathLike,
    parse_bbox,
    parse_list,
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
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.app.api.studies import LoadedStudy
from trajleak.app.api.study_builds import (
    StudyBuild,
    load_encoder_factories,
    parse_dims,
)
from trajleak.core.study.keys import Pair
from trajleak.core.trips.options import SamplingOptions
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.core.study.analysis.experiments import build_paper_plan
lazy from trajleak.core.study.report import Report
lazy from trajleak.core.study.starting import Recorded

#: The subdirectory of the study that gets the paper's tables.
REPORT_DIRECTORY_NAME = "report"


@validate_arguments
def reproduce_paper(
    trips: TripsLike,
    *,
    out: PathLike,
    roads: RoadsLike | None = None,
    place: str | None = None,
    download_roads: bool = False,
    models: str | Iterable[str] = defaults.MODELS,
    dims: str | int | Iterable[int] = defaults.PAPER_DIMS,
    preset: str = defaults.PAPER_PRESET,
    seed: int = defaults.SEED,
    device: str = defaults.DEVICE,
    name: str | None = None,
    sample: int = defaults.STUDY_SAMPLE_SIZE,
    bbox: BboxLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
    **read_keywords: Unpack[ReadKeywords],
) -> LoadedStudy:
    """Build a study with every experiment of the paper, and write its tables to ``out/report``.

    The parameters are those of `build_study`.
    """
    sampling = SamplingOptions(sample, seed, parse_bbox(bbox))
    trip_source = Recorded(parse_trips(trips), build_read_options(read_keywords), sampling)
    factories = load_encoder_factories(parse_list("models", models))
    encoder_keys = [Pair(model, dim) for dim in parse_dims(dims) for model in factories]
    report_directory = Path(out) / REPORT_DIRECTORY_NAME
    Report.validate_directory(report_directory)
    build = StudyBuild(
        directory=Path(out),
        road_input=parse_roads(roads, place, download_roads=download_roads),
        preset=preset,
        seed=seed,
        device=device,
        name=name,
        progress=progress,
        log=log,
    )
    study = build.run(trip_source, factories, build_paper_plan(encoder_keys))
    Report.of(study).save(report_directory)
    return study
