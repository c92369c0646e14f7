"""Hold out some trips, and attack their embeddings under each threat model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from trajleak.core.attacks.base import AttackerKnowledge, AttackSpec, AuxiliaryDataset
from trajleak.core.attacks.datasets import make_recorded_dataset, make_validation_dataset
from trajleak.core.attacks.selection import AttackSelector
from trajleak.core.audit.pairing import AlignedDataset
from trajleak.core.audit.threat_models import FittedThreatModel, fit_threat_models
from trajleak.core.audit.verdicts import MIN_PAIR_COUNT, MIN_PERSON_COUNT, MIN_TARGET_COUNT
from trajleak.core.defences.evaluation import VALIDATION_BOUND_SAMPLE_SIZE
from trajleak.core.encoders.base import Encoder, EncoderOracle, embed_all
from trajleak.core.errors import InputError
from trajleak.core.evaluation import baseline
from trajleak.core.evaluation.holdout import Holdout
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.nn.presets import PRESETS, Preset
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.trips.cleaning import (
    build_uncapped_thresholds,
    check_trips_overlap_roads,
    filter_usable_trips,
)
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.people import compute_person_indices
from trajleak.core.trips.splitting import Split, split_by_person, split_by_trip
from trajleak.core.trips.tripfile import TripFile
from trajleak.core.utils.progress import ProgressCallback, ignore_progress, report_step
from trajleak.core.utils.typing import Array, Floats

_MAX_TARGET_COUNT = 5000
_MIN_VALIDATION_COUNT = 3
#: The number of trips on which an encoder is checked against the given embeddings.
_ENCODER_CHECK_SAMPLE_SIZE = 300
#: The fraction of them that must be nearer to their own given embedding than to another trip's.
_MIN_ENCODER_AGREEMENT = 0.7


@dataclass(frozen=True, eq=False)
class AuditRun:
    """The fitted attacks of an audit. With too little data, `threat_models` is empty.

    Attributes
    ----------
    counts
        The number of trips at each step and, with enough data, the embeddings' ``dim``.
    exclusion_counts
        The number of sampled trips that are unusable, by reason.
    targets, person_ids
        The held-out trips and, if known, each one's person. A blank person is unknown.
    threat_models
        From the weakest to the strongest.
    """

    preset: Preset
    training_config: TrainingConfig
    counts: dict[str, int]
    exclusion_counts: dict[str, int]
    targets: AuxiliaryDataset | None = None
    person_ids: Array | None = None
    threat_models: list[FittedThreatModel] = field(default_factory=list)

    def __repr__(self) -> str:
        kinds = [threat_model.kind for threat_model in self.threat_models]
        return f"AuditRun(preset={self.preset.name!r}, counts={self.counts}, threat_models={kinds})"

    def get_recipient(self, kind: str) -> FittedThreatModel:
        """Return the fitted threat model of this `kind`."""
        return next(model for model in self.threat_models if model.kind == kind)


def audit(
    paired: AlignedDataset,
    roads: Roads,
    *,
    encoder: Encoder | None = None,
    methods: Mapping[str, AttackSpec] | None = None,
    preset: Preset = PRESETS["quick"],
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
) -> AuditRun:
    """Attack the embeddings of a tenth of the trips, with the other trips as known pairs.

    Parameters
    ----------
    encoder
        The model that made the embeddings. It adds the threat model with query access, which alone
        calls it, and computes the embeddings if `paired` has none.
    methods
        The user's own attacks by name, which join the suite.

    Raises
    ------
    InputError
        If the trips are not on `roads`, or `encoder` is missing or did not make the embeddings.
    """
    config = TrainingConfig(preset.attack_step_multiplier, seed, device, progress)
    trip_file = paired.trip_file
    trips, exclusion_counts = _filter_trips(trip_file, roads)
    file_rows = pd.Index(trip_file.ids, dtype=object).get_indexer(trips.ids)
    person_ids = None if trip_file.person_ids is None else trip_file.person_ids[file_rows]
    counts = {
        "trips": trip_file.source_summary.n_trips,
        "embedded": paired.embedded_trip_count,
        "sampled": len(trip_file),
        "usable": len(trips),
    }
    unfitted_run = AuditRun(preset, config, counts, exclusion_counts)
    if len(trips) < MIN_PAIR_COUNT:
        return unfitted_run
    if person_ids is not None and len(set(compute_person_indices(person_ids))) < MIN_PERSON_COUNT:
        return unfitted_run

    split = _split_trips(trips, person_ids, preset, seed)
    holdout = Holdout.from_split(trips, split, roads, progress)
    given_embeddings = None if paired.embeddings is None else paired.embeddings[file_rows]
    embeddings = _resolve_embeddings(given_embeddings, trips, encoder, progress)

    def select_split(name: str) -> tuple[Trips, Routes, Floats]:
        indices = holdout.trip_indices[name]
        return trips.take(indices), holdout.ground_truths[name].routes, embeddings[indices]

    targets = make_recorded_dataset(*select_split("targets"))
    pairs = make_recorded_dataset(*select_split("training"))
    validation = make_validation_dataset(*select_split("validation"))
    if (
        len(targets) < MIN_TARGET_COUNT
        or len(pairs) < MIN_PAIR_COUNT
        or len(validation) < _MIN_VALIDATION_COUNT
    ):
        return unfitted_run

    with report_step(progress, "Scoring the blind guess"):
        blind_scores = _score_blind_baseline(holdout)
    oracle = None if encoder is None else EncoderOracle(encoder)
    threat_models = fit_threat_models(
        AttackerKnowledge(roads, pairs, validation, oracle),
        AttackSelector.from_datasets(roads, validation, targets, blind_scores),
        config,
        plugin_attacks=methods or {},
        augmented_pair_count=preset.auxiliary_trip_count,
    )
    return replace(
        unfitted_run,
        counts=counts | {"targets": len(targets), "pairs": len(pairs), "dim": embeddings.shape[1]},
        targets=targets,
        person_ids=None if person_ids is None else person_ids[holdout.trip_indices["targets"]],
        threat_models=threat_models,
    )


def _filter_trips(trip_file: TripFile, roads: Roads) -> tuple[Trips, dict[str, int]]:
    """Return the usable trips, with no limit on their length, and the others' count by reason."""
    all_trips = trip_file.project_trips(roads.projection)
    check_trips_overlap_roads(all_trips, roads)
    thresholds = build_uncapped_thresholds(all_trips)
    trips, exclusion_counts = filter_usable_trips(all_trips, roads, thresholds)
    return trips, {reason: count for reason, count in exclusion_counts.items() if count > 0}


def _split_trips(trips: Trips, person_ids: Array | None, preset: Preset, seed: int) -> Split:
    max_targets = min(preset.max_target_count, _MAX_TARGET_COUNT)
    if person_ids is None:
        min_targets = min(MIN_TARGET_COUNT, len(trips) // 10)
        # With a study's own seed, a file of that study's targets would have no training trips.
        split = split_by_trip(trips, -1 - seed, max_targets=max_targets, min_targets=min_targets)
    else:
        split = split_by_person(trips, person_ids, seed, max_targets=max_targets)
    return split._replace(validation=split.validation[:VALIDATION_BOUND_SAMPLE_SIZE])


def _score_blind_baseline(holdout: Holdout) -> pd.DataFrame:
    training = holdout.ground_truths["training"]
    route_indices = baseline.select_baseline_routes(training)
    return baseline.score_baseline_routes(holdout.ground_truths["targets"], training, route_indices)


def _resolve_embeddings(
    embeddings: Floats | None, trips: Trips, encoder: Encoder | None, progress: ProgressCallback
) -> Floats:
    """Return `embeddings` or, if there are none, compute them with `encoder`."""
    if embeddings is None:
        if encoder is None:
            raise InputError("An audit needs `embeddings`, or an `encoder` to compute them.")
        return embed_all(encoder, trips, progress)
    if encoder is not None:
        _validate_encoder(encoder, trips, embeddings)
    return embeddings


def _validate_encoder(encoder: Encoder, trips: Trips, embeddings: Floats) -> None:
    """Raise `InputError` unless `encoder` roughly reproduces a sample of `embeddings`."""
    rows = np.random.default_rng(0).permutation(len(trips))[:_ENCODER_CHECK_SAMPLE_SIZE]
    recomputed = encoder.embed(trips.take(rows))
    if recomputed.shape[1] != embeddings.shape[1]:
        raise InputError(
            f"`encoder` gives {recomputed.shape[1]} numbers for a trip, and `embeddings` has "
            f"{embeddings.shape[1]}. Give the encoder that made the embeddings, or omit it."
        )
    same_trip_distances = np.linalg.norm(recomputed - embeddings[rows], axis=1)
    other_trip_distances = np.linalg.norm(recomputed - embeddings[np.roll(rows, 1)], axis=1)
    if np.mean(same_trip_distances <= other_trip_distances) < _MIN_ENCODER_AGREEMENT:
        raise InputError(
            "The output of `encoder` for these trips does not match `embeddings`. Check that it is "
            "the model that made them, and that their rows are in the order of the trips."
        )
