"""`audit_embeddings`: measure how much of their trips a recipient of embeddings recovers."""

from collections.abc import Iterable
from dataclasses import replace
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
from trajleak.app.api.audit_result import AuditResult, validate_report_path
from trajleak.app.api.embeddings import EmbeddingsLike, list_embedding_paths, open_embeddings
from trajleak.app.api.inputs import (
    LogCallback,
    RoadsLike,
    TripsLike,
    list_input_paths,
    log_to_stderr,
    log_trip_file,
    log_wider_bbox,
    parse_roads,
    parse_trips,
)
from trajleak.app.api.plugins import PluginLike, get_plugin_name, load_plugin, name_plugins
from trajleak.app.api.read_options import ReadKeywords, build_read_options
from trajleak.core.defences.registry import validate_clip_norm, validate_risk_limit
from trajleak.core.errors import InputError
from trajleak.core.nn.presets import get_preset
from trajleak.core.roads.inputs import get_road_path, load_road_input
from trajleak.core.trips.options import SamplingOptions
from trajleak.core.utils.progress import ProgressCallback, ignore_progress, report_step
from trajleak.core.vectors import IdsLike
lazy from trajleak.app.report import svg_maps
lazy from trajleak.core.attacks.base import AttackSpec
lazy from trajleak.core.attacks.plugin import make_plugin_attack_spec
lazy from trajleak.core.audit import auditing, figures, frontier, pairing, verdicts
lazy from trajleak.core.encoders.plugin import PluginEncoder
lazy from trajleak.core.nn.training import resolve_device

#: The levels at which no attack succeeded, so that no defence can be measured.
_LEVELS_WITHOUT_LEAK = ("no relation", "too little data")


@validate_arguments
def audit_embeddings(
    trips: TripsLike,
    embeddings: EmbeddingsLike | None = None,
    *,
    embedding_ids: IdsLike | None = None,
    roads: RoadsLike | None = None,
    place: str | None = None,
    download_roads: bool = False,
    encoder: PluginLike | None = None,
    methods: PluginLike | Iterable[PluginLike] | None = None,
    sample: int = defaults.AUDIT_SAMPLE_SIZE,
    bbox: BboxLike | None = None,
    fail_above: float | None = None,
    include_trips: bool = False,
    defences: bool = False,
    limit: float | None = None,
    clip: float = defaults.CLIP_NORM,
    preset: str = defaults.PRESET,
    seed: int = defaults.SEED,
    device: str = defaults.DEVICE,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
    **read_keywords: Unpack[ReadKeywords],
) -> AuditResult:
    """Hold some trips out, and attack their embeddings as each kind of recipient would.

    Parameters
    ----------
    trips
        A path, a DataFrame or a GeoDataFrame. `read_keywords` name its unusual columns, and
        ``person_column`` adds the risk per person.
    embeddings
        A path, a DataFrame, or an ``(n, dim)`` array or tensor with a row for each trip, in the
        order in which the trips first appear. Without it, `encoder` computes them.
    embedding_ids
        A path or a sequence with the id of each row, for `embeddings` that have none.
    roads, place, download_roads
        Exactly one: a path, OSMnx graph or GeoDataFrame; a name to send to OpenStreetMap; or True
        to send it the trips' bounding box.
    encoder, methods
        Your encoder, which adds a recipient who can query it, and your attacks. Each is a callable
        or ``"module:name"``.
    sample, bbox
        The maximum number of trips, and a box in which each must have a point.
    fail_above
        A risk from 0 to 1. `AuditResult.gate_failure` is set if any figure may be higher.
    include_trips
        Add maps of real trips, with their ids, to the report.
    defences, limit, clip
        Also measure the defences, and recommend one that keeps every figure within `limit`, which
        defaults to `fail_above` or else 0.1. `clip` is the noise's clip norm.
    preset, seed, device
        ``"quick"``, ``"standard"`` or ``"tiny"``; the seed of the split and of training; and
        ``"auto"``, ``"cpu"`` or ``"cuda"``.
    out
        An HTML report to write, which is checked before any work.
    """
    trip_source = parse_trips(trips)
    if embeddings is None and encoder is None:
        raise InputError(
            "An audit needs `embeddings`, or an `encoder` to compute them. With trips alone, "
            "`build_study` trains encoders on them."
        )
    if embeddings is None and embedding_ids is not None:
        raise InputError("`embedding_ids` needs `embeddings`. Give both, or neither.")
    road_input = parse_roads(roads, place, download_roads=download_roads)
    input_paths = list_input_paths(trip_source, get_road_path(road_input))
    input_paths += list_embedding_paths(embeddings, embedding_ids)
    if out is not None:
        validate_report_path(Path(out), *input_paths)
    risk_limit = _resolve_risk_limit(limit, fail_above)
    validate_clip_norm(clip)
    require_range("seed", seed, 0, defaults.MAX_TRAINING_SEED)
    training_preset = get_preset(preset)
    sampling = SamplingOptions(sample, seed, parse_bbox(bbox))
    options = build_read_options(read_keywords)
    resolve_device(device)
    plugin = None if encoder is None else load_plugin(get_plugin_name("encoder", encoder), encoder)
    attack_specs = {} if methods is None else _load_attack_specs(methods)

    with report_step(progress, "Reading the files"):
        embedding_file = None
        if embeddings is not None:
            embedding_file = open_embeddings(embeddings, embedding_ids, options.id)
            log(embedding_file.summary.describe())
        dataset = pairing.read_paired(
            trip_source, embedding_file, sampling, options, downsample=plugin is None
        )
    log_trip_file(dataset.trip_file, log)
    network = load_road_input(road_input, dataset.trip_file.lonlat, log)
    log_wider_bbox(dataset.trip_file.project_trips(network.projection), network, log)
    run = auditing.audit(
        dataset,
        network,
        encoder=None if plugin is None else PluginEncoder(plugin, network),
        methods=attack_specs,
        preset=training_preset,
        seed=seed,
        device=device,
        progress=progress,
    )
    summary = figures.figures_of(run)
    gate_failure = None
    if fail_above is not None:
        gate_failure = verdicts.get_gate_failure_reason(summary, fail_above)
    result = AuditResult(
        summary=summary,
        gate_failure=gate_failure,
        maps=svg_maps.build_example_maps(run, summary["strongest"]) if include_trips else (),
        repairs=dataset.trip_file.repairs if include_trips else (),
        input_paths=input_paths,
    )
    # The defences take far longer, and an interruption of theirs must not lose the verdict.
    if out is not None:
        result.save_report(out)
    if defences and result.level in _LEVELS_WITHOUT_LEAK:
        log("No defence was tried, since there is no leak to measure one against.")
    elif defences:
        frontier_table = frontier.measure_audit_frontier(run, summary, clip)
        advice = figures.summarize_frontier(frontier_table, risk_limit)
        result = replace(result, summary={**summary, "defences": advice})
        if out is not None:
            result.save_report(out)
    return result


def _resolve_risk_limit(limit: float | None, fail_above: float | None) -> float:
    """Validate both limits, and return the one that a recommended defence must meet."""
    risk_limit = defaults.RISK_LIMIT
    if fail_above is not None:
        risk_limit = validate_risk_limit(fail_above, "fail_above")
    if limit is not None:
        risk_limit = validate_risk_limit(limit)
    return risk_limit


def _load_attack_specs(methods: PluginLike | Iterable[PluginLike]) -> dict[str, AttackSpec]:
    plugins = name_plugins("methods", parse_list("methods", methods))
    return {
        name: make_plugin_attack_spec(load_plugin(name, plugin)) for name, plugin in plugins.items()
    }
