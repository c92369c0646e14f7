"""Train a study's encoders, attack them, and store the scores."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import Timeout

from trajleak.core.attacks import registry
from trajleak.core.attacks.base import Attack, AuxiliaryDataset
from trajleak.core.attacks.divisions import PART_COUNTS, select_division_points
from trajleak.core.attacks.selection import EvaluationSet
from trajleak.core.encoders.base import Encoder, EncoderFactory, EncoderTrainingData
from trajleak.core.encoders.plugin import PluginEncoderFactory
from trajleak.core.errors import InputError
from trajleak.core.evaluation.deletion import compute_deletion_sensitivity
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.evaluation.retrieval import RetrievalEvaluator
from trajleak.core.evaluation.scoring import GroundTruth, score, take_reconstructions
from trajleak.core.evaluation.statistics import estimate
from trajleak.core.io import schema
from trajleak.core.nn.config import TrainingConfig, Weights
from trajleak.core.study.attacking import (
    get_weights_key,
    load_or_fit_attack,
    make_training_config,
    matches_stored_embeddings,
)
from trajleak.core.study.keys import AttackKey, Pair, format_encoder_result_key
from trajleak.core.study.preparation.auxiliary import KnowledgeBuilder
from trajleak.core.study.storage import serialization
from trajleak.core.study.storage.manifest import (
    AttackRecord,
    EncoderRecord,
    ManifestRecord,
    RetrievalRecord,
    is_encoder_record,
)
from trajleak.core.study.strongest import MAIN_ATTACKS
from trajleak.core.study.study import Study
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.imports import is_plugin_reference
from trajleak.core.utils.progress import (
    ProgressCallback,
    add_progress_prefix,
    ignore_progress,
    report_step,
)

MAX_EMBEDDING_DIM = 1024
#: `filelock` timeouts: first skip the encoders that another build has locked, then wait for them.
_LOCK_TIMEOUTS_S = (0, -1)


def expand_trials(methods: Iterable[str]) -> list[AttackKey]:
    """Return a key for each of `methods` and its offline variant, and `nearest` for each budget.

    A plugin attack gets a key for both query budgets.

    Examples
    --------
    >>> [(key.method, key.queries) for key in expand_trials(["route-search", "blind"])]
    [('route-search', None), ('route-search-offline', None), ('nearest', None)]
    """
    names = [
        registry.OFFLINE_VARIANTS.get(name, name)
        for name in methods
        if name != registry.BLIND_BASELINE
    ]
    names += [offline for offline, name in registry.OFFLINE_VARIANTS.items() if name in names]
    attack_keys = [AttackKey(name, registry.get_attack_spec(name).query_budget) for name in names]
    attack_keys += [
        AttackKey(name, registry.LIMITED_QUERY_BUDGET)
        for name in names
        if is_plugin_reference(name)
    ]
    attack_keys += [AttackKey("nearest", key.queries) for key in attack_keys]
    return list(dict.fromkeys(attack_keys))


def validate_embedding_dim(dim: int) -> None:
    """Raise `InputError` unless the built-in encoders support `dim`."""
    if dim % 8 != 0 or not 0 < dim <= MAX_EMBEDDING_DIM:
        raise InputError(
            f"A dimension must be a multiple of 8 up to {MAX_EMBEDDING_DIM}, not {dim}."
        )


class Builder:
    """Adds results to a prepared study, skipping those that it already has.

    Parameters
    ----------
    families
        The encoder factory of each model name that a plan may use.
    """

    def __init__(
        self,
        study: Study,
        families: Mapping[str, EncoderFactory],
        *,
        device: str = "auto",
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self._study = study
        self._store = study.store
        self._encoder_factories = families
        self._config = TrainingConfig(seed=study.settings["seed"], device=device, progress=progress)
        targets = study.targets
        self._ground_truth = GroundTruth(study.roads, targets.trips.lines, targets.routes)

    def build(self, plan: Mapping[Pair, Sequence[AttackKey]]) -> Study:
        """Train each encoder of `plan`, run its attacks, and return the updated study.

        An encoder that another process has locked is deferred, so concurrent builds share the work.
        A plugin encoder has the dimension of its output, whatever its key in `plan` says.
        """
        plan = {self._resolve_plugin_dim(key): attack_keys for key, attack_keys in plan.items()}
        pending = {encoder_key: number for number, encoder_key in enumerate(plan, start=1)}
        for timeout_s in _LOCK_TIMEOUTS_S:
            for encoder_key, number in list(pending.items()):
                progress = add_progress_prefix(self._config.progress, f"{number}/{len(plan)} ")
                config = replace(self._config, progress=progress)
                try:
                    with self._store.create_lock(encoder_key.directory_name).acquire(timeout_s):
                        self._build_encoder_results(encoder_key, plan[encoder_key], config)
                except Timeout:
                    continue
                del pending[encoder_key]
        return self._reopen_study()

    def _reopen_study(self) -> Study:
        """Return the study with the results stored so far, by any process."""
        return Study(self._store.directory)

    def _resolve_plugin_dim(self, encoder_key: Pair) -> Pair:
        if not is_plugin_reference(encoder_key.model):
            return encoder_key
        encoder = self._encoder_factories[encoder_key.model].load(self._study.roads, {})
        embeddings = encoder.embed(self._study.training.trips.take([0, 1]))
        return encoder_key._replace(dim=embeddings.shape[1])

    def _build_encoder_results(
        self, encoder_key: Pair, attack_keys: Sequence[AttackKey], config: TrainingConfig
    ) -> None:
        is_trained = self._store.has_result(format_encoder_result_key(encoder_key))
        if not is_trained or self._has_plugin_changed(encoder_key):
            self._train_encoder(encoder_key, config)
        # A plugin attack's imports and data files are not tracked, so it always runs again.
        completed_keys = {
            key
            for key in attack_keys
            if self._store.has_result(key.format_result_key(encoder_key))
            and not is_plugin_reference(key.method)
        }
        pending_keys = [
            key for key in attack_keys if not {key, get_weights_key(key)} <= completed_keys
        ]
        if not pending_keys:
            return
        study = self._reopen_study()
        factory = self._encoder_factories[encoder_key.model]
        encoder = factory.load(study.roads, study.weights(encoder_key), config.device)
        knowledge_builder = KnowledgeBuilder(study, encoder, config.progress)
        for attack_key in pending_keys:
            self._run_attack(encoder_key, attack_key, encoder, knowledge_builder, config)

    def _has_plugin_changed(self, encoder_key: Pair) -> bool:
        if not is_plugin_reference(encoder_key.model):
            return False
        study = self._reopen_study()
        if encoder_key not in study.encoder_keys:
            return True
        factory = self._encoder_factories[encoder_key.model]
        return not matches_stored_embeddings(study, encoder_key, factory)

    def _train_encoder(self, encoder_key: Pair, config: TrainingConfig) -> None:
        is_plugin = is_plugin_reference(encoder_key.model)
        if not is_plugin:
            validate_embedding_dim(encoder_key.dim)
        self._remove_stale_results(encoder_key)
        study = self._study
        factory = self._encoder_factories[encoder_key.model]
        training_data = EncoderTrainingData(
            study.roads, study.training.trips, study.validation.trips
        )
        config = replace(config, step_multiplier=study.preset.encoder_step_multiplier)
        start_time_s = time.perf_counter()
        encoder, history = factory.fit(training_data, encoder_key.dim, config)
        elapsed_s = _measure_elapsed_s(start_time_s)

        with report_step(config.progress, "Measuring the encoder"):
            record = EncoderRecord(
                model=encoder_key.model,
                dim=encoder_key.dim,
                seconds=elapsed_s,
                history=history,
                usefulness=self._evaluate_retrieval(encoder),
            )
            if not is_plugin:
                untrained_config = replace(config, step_multiplier=0)
                untrained, _ = factory.fit(training_data, encoder_key.dim, untrained_config)
                record["untrained"] = self._evaluate_retrieval(untrained)
            arrays = {"embedding": encoder.embed(study.targets.trips)}
            arrays |= compute_deletion_sensitivity(encoder, study.targets.trips)
        if isinstance(factory, PluginEncoderFactory) and factory.plugin.source is not None:
            record["plugin"] = schema.PLUGIN_SOURCE_SCHEMA.dump_record(factory.plugin.source)

        columns = {name: serialization.encode_array_column(array) for name, array in arrays.items()}
        key = format_encoder_result_key(encoder_key)
        files = {
            f"{key}.safetensors": encoder.export_weights(),
            f"{key}.parquet": pa.table(columns),
        }
        self._store.save_result(key, record, files)

    def _remove_stale_results(self, encoder_key: Pair) -> None:
        """Unlist the results of `encoder_key`, which do not apply to its replacement.

        For a plugin, also unlist its results from before an edit that changed its dimension.
        """
        with self._store.update_results() as results:
            current_keys = self._reopen_study().encoder_keys
            stale_keys = [
                key
                for key in _list_encoder_keys(results)
                if key.model == encoder_key.model and key not in current_keys
            ]
            prefixes = tuple(f"{key.directory_name}/" for key in [encoder_key, *stale_keys])
            for result_key in list(results):
                if result_key.startswith(prefixes):
                    del results[result_key]

    @cached_property
    def _retrieval_evaluator(self) -> RetrievalEvaluator:
        trips = Trips.concatenate([self._study.targets.trips, self._study.validation.trips])
        return RetrievalEvaluator(trips)

    def _evaluate_retrieval(self, encoder: Encoder) -> RetrievalRecord:
        values = pd.DataFrame(self._retrieval_evaluator.evaluate_encoder(encoder))
        intervals = estimate(values).round(4).to_dict("index")
        return RetrievalRecord(
            n=len(values),
            mean_rank=intervals["mean_rank"],
            top_1=intervals["top_1"],
            hr_10=intervals["hr_10"],
        )

    def _run_attack(
        self,
        encoder_key: Pair,
        attack_key: AttackKey,
        encoder: Encoder,
        knowledge_builder: KnowledgeBuilder,
        config: TrainingConfig,
    ) -> None:
        study = self._reopen_study()
        key = attack_key.format_result_key(encoder_key)
        spec = registry.get_attack_spec(attack_key.method)
        knowledge = knowledge_builder.build_knowledge(attack_key)
        files: dict[str, pa.Table | Weights] = {}
        start_time_s = time.perf_counter()
        if get_weights_key(attack_key) != attack_key:
            attack = load_or_fit_attack(study, encoder_key, attack_key, encoder)
        else:
            attack_config = make_training_config(study, attack_key, config.device, config.progress)
            attack = spec.fit(knowledge, attack_config)
            if spec.load is not None:
                files[f"{key}.safetensors"] = attack.export_weights()
        record = AttackRecord(
            trial=schema.TRIAL_SCHEMA.dump_list(attack_key),
            seconds=_measure_elapsed_s(start_time_s),
            n_pairs=len(knowledge.pairs),
            n_simulated=int((~knowledge.pairs.real).sum()),
        )
        if spec.plugin_source is not None:
            record["plugin"] = schema.PLUGIN_SOURCE_SCHEMA.dump_record(spec.plugin_source)
        if attack_key in MAIN_ATTACKS:
            validation = knowledge_builder.validation
            record["validation_hd_m"] = self._compute_validation_hausdorff_m(attack, validation)

        reconstructions = attack.reconstruct(study.get_embeddings(encoder_key), config.progress)
        scores = self._score_with_shuffled_control(attack_key, reconstructions)
        files[f"{key}.parquet"] = serialization.encode_reconstructions(reconstructions)
        files[f"{key}.scores.parquet"] = pa.Table.from_pandas(scores, preserve_index=False)
        self._store.save_result(key, record, files)

    def _compute_validation_hausdorff_m(
        self, attack: Attack, validation: AuxiliaryDataset
    ) -> float | None:
        """Return the mean Hausdorff distance of the reconstructions that did not fail, if any."""
        selection_set = EvaluationSet.for_selection(self._study.roads, validation)
        distances_m = selection_set.score_attack(attack)["hd_m"].dropna()
        return None if distances_m.empty else round(float(distances_m.mean()), 1)

    def _score_with_shuffled_control(
        self, attack_key: AttackKey, reconstructions: Reconstructions
    ) -> pd.DataFrame:
        """Score `reconstructions`, and the same ones assigned to other targets, as float32.

        ARA-2 is scored for each number of parts ``k``. For other attacks, ``k`` is 0.
        """
        by_part_count = {0: reconstructions}
        if attack_key.method == "ara2" and reconstructions.lines is not None:
            by_part_count = {
                part_count: Reconstructions(
                    select_division_points(reconstructions.lines, part_count)
                )
                for part_count in PART_COUNTS
            }
        tables = []
        for part_count, original in by_part_count.items():
            shuffled = take_reconstructions(original, self._ground_truth.permuted_indices)
            for is_shuffled, variant in ((False, original), (True, shuffled)):
                scores = score(self._ground_truth, variant, self._study.blind_scores)
                tables.append(scores.assign(k=part_count, shuffled=is_shuffled))
        table = pd.concat(tables)
        return table.astype(dict.fromkeys(table.select_dtypes("float").columns, np.float32))


def _list_encoder_keys(results: Mapping[str, ManifestRecord]) -> list[Pair]:
    records = filter(is_encoder_record, results.values())
    return [Pair(record["model"], record["dim"]) for record in records]


def _measure_elapsed_s(start_time_s: float) -> float:
    return round(time.perf_counter() - start_time_s, 1)
