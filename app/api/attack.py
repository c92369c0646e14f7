"""`attack_embeddings`: reconstruct trips from their embeddings."""

from dataclasses import dataclass
from pathlib import Path

from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.embeddings import (
    Embeddings,
    EmbeddingsLike,
    list_embedding_paths,
    read_embeddings,
)
from trajleak.app.api.inputs import LogCallback, log_to_stderr
from trajleak.app.api.plugins import (
    PluginLike,
    get_plugin_name,
    load_encoder_factory,
    register_callables,
)
from trajleak.app.api.results import Description
from trajleak.app.api.routes import RouteResult
from trajleak.app.api.studies import StudyLike, list_study_paths, load_study, select_encoder_key
from trajleak.core.errors import InputError
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.study.keys import Pair
from trajleak.core.study.study import Study
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.typing import Array
from trajleak.core.vectors import IdsLike
lazy from trajleak.core.study.attacking import reconstruct
lazy from trajleak.core.study.strongest import ARA1, rank_main_attacks


@dataclass(frozen=True, eq=False, repr=False)
class AttackResult(RouteResult):
    """The routes that the attack `method` reconstructed."""

    method: str

    def describe(self) -> Description:
        """Return the number of trips that have a route."""
        route_count = (self.lines.counts > 0).sum()
        return Description(
            f"{self.method} reconstructed {route_count:,} of {len(self.ids):,} trips"
        )


@validate_arguments
def attack_embeddings(
    embeddings: EmbeddingsLike,
    *,
    model: PluginLike,
    embedding_ids: IdsLike | None = None,
    dim: int | None = None,
    method: PluginLike | None = None,
    study: StudyLike = None,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
) -> AttackResult:
    """Reconstruct trips from embeddings that one of a study's encoders produced.

    Parameters
    ----------
    embeddings
        A path, a DataFrame, an ``(n, dim)`` array or tensor, or the result of `embed_trips`.
    embedding_ids
        A path or a sequence with the id of each row, for `embeddings` that have none.
    model, dim
        The encoder. `dim` defaults to the dimension of `embeddings`.
    method
        The attack's name, or your own attack. It defaults to the study's strongest.
    study
        A study or its directory. It defaults to the demo.
    out
        A GeoJSON file to write, which is checked before any work.
    """
    study = load_study(study)
    model_name = get_plugin_name("model", model)
    input_paths = (*list_study_paths(study), *list_embedding_paths(embeddings, embedding_ids))
    if out is not None:
        validate_output(Path(out), OutputKind.ROUTES, *input_paths)
    embeddings = read_embeddings(embeddings, embedding_ids, log)
    encoder_key = _select_matching_encoder(study, model_name, dim, embeddings)
    if method is None:
        method = [*rank_main_attacks(study, encoder_key), ARA1][0].method
    method_name = get_plugin_name("method", method)
    if embeddings.applied_defences:
        log(
            "These embeddings are protected, and this attack was fitted on unprotected ones. "
            "`audit_embeddings(defences=True)` measures an attacker who adapts to the defence."
        )
    factory = load_encoder_factory(model_name, model)
    with register_callables({method_name: method}):
        reconstructions = reconstruct(
            study, encoder_key, factory, method_name, embeddings.vectors, progress
        )
    if reconstructions.lines is None:
        raise InputError(f"{method_name} predicts an unordered set of nodes, so it has no route.")
    result = AttackResult(
        ids=embeddings.ids,
        lines=reconstructions.lines,
        projection=study.roads.projection,
        properties=_get_confidence_columns(reconstructions),
        input_paths=input_paths,
        method=method_name,
    )
    if out is not None:
        result.save(out)
    return result


def _select_matching_encoder(
    study: Study, model_name: str, dim: int | None, embeddings: Embeddings
) -> Pair:
    """Return the encoder's key. Raise `InputError` if another encoder produced `embeddings`."""
    encoder_key = Pair(model_name, embeddings.vectors.shape[1] if dim is None else dim)
    has_model = select_encoder_key(study, model_name, None) in study.encoder_keys
    if dim is None and has_model and encoder_key not in study.encoder_keys:
        raise InputError(
            f"These embeddings have dimension {encoder_key.dim}, and none of this study's "
            f"{model_name} encoders does. For defended embeddings, or another model's, use "
            "`audit_embeddings`."
        )
    if embeddings.encoder_name:
        expected_name = study.compute_encoder_name(encoder_key)
        if embeddings.encoder_name != expected_name:
            raise InputError(
                f"These embeddings came from the encoder {embeddings.encoder_name!r}, and this "
                f"study's is {expected_name!r}, so the routes would be meaningless. Give the "
                "`study` and `model` that embedded them."
            )
    return encoder_key


def _get_confidence_columns(reconstructions: Reconstructions) -> dict[str, Array]:
    if "confidence" not in reconstructions.details:
        return {}
    start_radii_m, end_radii_m = reconstructions.details["radii_m"].T.round()
    return {
        "confidence": reconstructions.details["confidence"].round(3),
        "start_radius_m": start_radii_m,
        "end_radius_m": end_radii_m,
    }
