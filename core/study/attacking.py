"""Load a study's encoders and attacks, and apply the attacks to new embeddings."""

import numpy as np

from trajleak.core.attacks import registry
from trajleak.core.attacks.base import Attack
from trajleak.core.encoders.base import Encoder, EncoderFactory, EncoderOracle
from trajleak.core.errors import InputError
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.preparation.auxiliary import KnowledgeBuilder
from trajleak.core.study.study import Study
from trajleak.core.utils.imports import is_plugin_reference
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Floats

#: An embedding may differ from the stored one by this fraction of each dimension's range, plus a
#: few float32 rounding errors of the largest value.
_RANGE_TOLERANCE = 1e-3
_ROUNDING_TOLERANCE = 4 * np.finfo(np.float32).eps


def get_weights_key(attack_key: AttackKey) -> AttackKey:
    """Return the attack whose weights `attack_key` uses: itself, unless it is an offline variant.

    Examples
    --------
    >>> from trajleak.core.study.keys import AttackKey
    >>> get_weights_key(AttackKey("route-search-offline")).method
    'route-search'
    """
    method = registry.OFFLINE_VARIANTS.get(attack_key.method, attack_key.method)
    return attack_key._replace(method=method)


def make_training_config(
    study: Study,
    attack_key: AttackKey,
    device: str = "auto",
    progress: ProgressCallback = ignore_progress,
) -> TrainingConfig:
    """Return the configuration with which `study` fits `attack_key`."""
    seed = study.settings["seed"] + attack_key.draw
    return TrainingConfig(study.preset.attack_step_multiplier, seed, device, progress)


def load_or_fit_attack(
    study: Study,
    encoder_key: Pair,
    attack_key: AttackKey,
    encoder: Encoder,
    progress: ProgressCallback = ignore_progress,
) -> Attack:
    """Load an attack's weights or, if it stores none, fit it as the build did."""
    spec = registry.get_attack_spec(attack_key.method)
    if spec.load is None:
        knowledge = KnowledgeBuilder(study, encoder, progress).build_knowledge(attack_key)
        return spec.fit(knowledge, make_training_config(study, attack_key, progress=progress))
    weights_key = get_weights_key(attack_key)
    can_query = attack_key.queries is None and attack_key == weights_key
    oracle = EncoderOracle(encoder) if can_query else None
    return spec.load(study.roads, study.weights(encoder_key, weights_key), oracle)


def matches_stored_embeddings(study: Study, encoder_key: Pair, factory: EncoderFactory) -> bool:
    """Return whether the encoder still gives the stored embeddings of the targets."""
    stored = study.get_embeddings(encoder_key)
    encoder = factory.load(study.roads, study.weights(encoder_key))
    recomputed = encoder.embed(study.targets.trips)
    if recomputed.shape != stored.shape:
        return False
    tolerances = _RANGE_TOLERANCE * np.ptp(stored, axis=0)
    tolerances += _ROUNDING_TOLERANCE * np.abs(stored).max()
    return bool((np.abs(recomputed - stored) <= tolerances).all())


def validate_encoder(study: Study, encoder_key: Pair, factory: EncoderFactory) -> None:
    """Raise an error if `study` lacks `encoder_key`, or that is a plugin whose output has changed.

    The output can change with no edit to the plugin's own file, through its imports or weights.
    """
    study.get_record(encoder_key)
    if not is_plugin_reference(encoder_key.model):
        return
    if not matches_stored_embeddings(study, encoder_key, factory):
        raise InputError(
            f"{encoder_key.model} no longer gives the embeddings that this study attacked. Run the "
            "same `build_study` again."
        )


def load_encoder(
    study: Study, encoder_key: Pair, factory: EncoderFactory, device: str = "cpu"
) -> Encoder:
    """Load the encoder of `encoder_key`, after `validate_encoder`."""
    validate_encoder(study, encoder_key, factory)
    return factory.load(study.roads, study.weights(encoder_key), device)


def reconstruct(
    study: Study,
    pair: Pair,
    family: EncoderFactory,
    name: str,
    vectors: Floats,
    progress: ProgressCallback = ignore_progress,
) -> Reconstructions:
    """Apply the attack `name` to ``(n, pair.dim)`` embeddings from the study's encoder `pair`."""
    study.get_record(pair)
    if vectors.shape[1] != pair.dim:
        raise InputError(
            f"The embeddings have {vectors.shape[1]} numbers each, but those of this encoder have "
            f"{pair.dim}. Check `dim`, and that they came from this study's {pair.model}."
        )
    if name == registry.BLIND_BASELINE:
        routes = study.blind_route.take(np.zeros(len(vectors), dtype=np.int64))
        return Reconstructions.from_routes(routes, study.roads)
    attack_key = AttackKey(name, registry.get_attack_spec(name).query_budget)
    encoder = load_encoder(study, pair, family)
    attack = load_or_fit_attack(study, pair, attack_key, encoder, progress)
    return attack.reconstruct(vectors, progress)
