"""Measure and store a study's frontier: each defence setting on one of its encoders."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from trajleak.core.attacks.assessment import predict_endpoints
from trajleak.core.attacks.datasets import make_recorded_dataset
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.attacks.route_search.fine_tuning import train_to_convergence
from trajleak.core.attacks.selection import AttackSelector
from trajleak.core.attacks.suite import SUITE, Attacker, fit_suite
from trajleak.core.defences.evaluation import DefenceEvaluator, DefenceResult
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.encoders.base import Encoder, EncoderFactory
from trajleak.core.errors import StudyError
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.study.attacking import make_training_config, validate_encoder
from trajleak.core.study.building import Builder
from trajleak.core.study.keys import Pair, format_defence_result_key
from trajleak.core.study.preparation.auxiliary import KnowledgeBuilder
from trajleak.core.study.storage import serialization
from trajleak.core.study.storage.manifest import DefenceRecord
from trajleak.core.study.storage.store import StudyStore
from trajleak.core.study.strongest import ROUTE_SEARCH
from trajleak.core.study.study import DEFENCE_EXAMPLE_COUNT, Study, demo_folder
from trajleak.core.utils.progress import ProgressCallback, ignore_progress

#: The clip norm is this quantile of the norms of the attacker's own embeddings.
_CLIP_QUANTILE = 0.9
_EXAMPLE_TOLERANCE_M = 3.0


def measure_frontier(
    study: Study,
    pair: Pair,
    family: EncoderFactory,
    settings: Sequence[DefenceSetting],
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
) -> pd.DataFrame:
    """Return a row for each of `settings`, measuring and storing those that the study lacks.

    `route-search` is built first if it is missing. A stored row that was measured without one of
    the suite's attacks is measured again, except in the demo, which is read-only.

    Raises
    ------
    InputError
        If `pair` is a plugin encoder whose output has changed.
    StudyError
        If `study` is the demo, and lacks one of `settings`.
    """
    validate_encoder(study, pair, family)
    store = study.store
    if store.directory.resolve() == demo_folder().resolve():
        frontier = study.frontier(pair, settings)
        if len(frontier) < len(settings):
            raise StudyError("The demo has no frontier for this encoder, and cannot be changed.")
        return frontier

    if _list_pending_settings(store, pair, settings):
        builder = Builder(study, {pair.model: family}, device=device, progress=progress)
        study = builder.build({pair: [ROUTE_SEARCH]})
        encoder = family.load(study.roads, study.weights(pair), device)
        with store.create_lock(pair.directory_name):
            # Another process may have stored some while this one waited for the lock.
            pending_settings = _list_pending_settings(store, pair, settings)
            if pending_settings:
                evaluator = _build_evaluator(study, pair, encoder, device, progress)
                for result in evaluator.evaluate_settings(pending_settings):
                    _save_result(store, pair, result)
    return Study(store.directory).frontier(pair, settings)


def _list_pending_settings(
    store: StudyStore, pair: Pair, settings: Sequence[DefenceSetting]
) -> list[DefenceSetting]:
    """Return the `settings` that have no intact result against every attack of `SUITE`."""
    study = Study(store.directory)

    def is_current(setting: DefenceSetting) -> bool:
        if not store.has_result(format_defence_result_key(pair, setting)):
            return False
        row = study.frontier(pair, [setting]).iloc[0]
        return SUITE.keys() <= set(row.get("attacks", "").split())

    return [setting for setting in settings if not is_current(setting)]


def _build_evaluator(
    study: Study, pair: Pair, encoder: Encoder, device: str, progress: ProgressCallback
) -> DefenceEvaluator:
    """Fit the suite for the attacker with unlimited queries, from the stored `route-search`."""
    config = make_training_config(study, ROUTE_SEARCH, device, progress)
    knowledge = KnowledgeBuilder(study, encoder, progress).build_knowledge(ROUTE_SEARCH)
    attack = route_search.load(study.roads, study.weights(pair, ROUTE_SEARCH), knowledge.encoder)
    variants = train_to_convergence(attack, knowledge, config)
    attacker = Attacker(knowledge, config, variants, plugin_attacks={})
    targets = make_recorded_dataset(*study.targets, study.get_embeddings(pair))
    selector = AttackSelector.from_datasets(
        study.roads, knowledge.validation, targets, study.blind_scores
    )
    norms = np.linalg.norm(knowledge.pairs.vectors, axis=1)
    clip_norm = float(f"{np.quantile(norms, _CLIP_QUANTILE):.2g}")
    return DefenceEvaluator(attacker, fit_suite(attacker, selector), targets, clip_norm=clip_norm)


def _save_result(store: StudyStore, pair: Pair, result: DefenceResult) -> None:
    key = format_defence_result_key(pair, result.setting)
    examples = [_encode_examples(result.adaptive), _encode_examples(result.non_adaptive)]
    files = {f"{key}.parquet": pa.concat_tables(examples)}
    store.save_result(key, DefenceRecord(defence=result.frontier_row), files)


def _encode_examples(selector: AttackSelector) -> pa.Table:
    """Encode the best reconstructions of the first targets, which are a random sample."""
    route_attack = selector.select_best_attacks()["route_recovered"]
    lines = route_attack.reconstructions.lines
    assert lines is not None
    rows = np.arange(len(lines))[:DEFENCE_EXAMPLE_COUNT]
    details = {
        "ends_xy": predict_endpoints(selector)[rows].round(),
        "route_recovered": route_attack.scores["route_recovered"].to_numpy()[rows],
    }
    examples = Reconstructions(lines.take(rows).simplify(_EXAMPLE_TOLERANCE_M), details=details)
    return serialization.encode_reconstructions(examples)
