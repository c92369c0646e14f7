"""`protect_embeddings`: apply a defence to embeddings, shuffle them and replace their ids."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trajleak.app.api import defaults
from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.embeddings import (
    Embeddings,
    EmbeddingsLike,
    list_embedding_paths,
    read_embeddings,
)
from trajleak.app.api.inputs import LogCallback, log_to_stderr
from trajleak.app.api.results import Description
from trajleak.app.formatting import format_epsilon, format_percent
from trajleak.core.defences.embedding_transforms import PrincipalProjection, Quantiser, fit_defence
from trajleak.core.defences.gaussian import PRIVACY_DELTA, compute_epsilon, compute_norms
from trajleak.core.defences.pseudonyms import Pseudonyms
from trajleak.core.defences.registry import (
    DefenceSetting,
    parse_embedding_defence,
    validate_clip_norm,
)
from trajleak.core.defences.transforms import SavedTransform, read_transform
from trajleak.core.errors import InputError
from trajleak.core.io.outputs import OutputKind, SideFile, SideFileKind, validate_output
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.vectors import IdsLike, write_vectors


@dataclass(frozen=True)
class NoiseGuarantee:
    """The (`epsilon`, `delta`) privacy loss per trip and per release.

    `clipped_fraction` of the embeddings were first scaled down to a norm of `clip_norm`.
    """

    epsilon: float
    delta: float
    clip_norm: float
    clipped_fraction: float


@dataclass(frozen=True, eq=False, repr=False)
class ProtectedEmbeddings(Embeddings):
    """A release of embeddings. `ids`, `vectors` and `to_frame()` hold what may be shared.

    Attributes
    ----------
    guarantee
        None unless the defence is noise.
    reused_transform_path
        The file that the transform was read from, or None if it was fitted.
    side_files
        The private id mapping and transform, which `save` writes beside the release.
    """

    setting: DefenceSetting
    guarantee: NoiseGuarantee | None
    reused_transform_path: Path | None
    side_files: list[SideFile]

    def describe(self) -> Description:
        """Return the defence, and its guarantee if it has one."""
        headline = f"{len(self):,} embeddings, after {self.setting.phrase}"
        if self.guarantee is None:
            note = "This defence gives no guarantee. `audit_embeddings(defences=True)` measures it."
            return Description(headline, [note])
        note = (
            f"{format_percent(self.guarantee.clipped_fraction)} of them were first shrunk to a "
            f"length of {self.guarantee.clip_norm:g}. The guarantee is "
            f"ε = {format_epsilon(self.guarantee.epsilon)} at δ = {self.guarantee.delta:g}, per "
            "trip and per release. Above about 10, ε promises little, and a second release "
            "spends more."
        )
        return Description(headline, [note])

    @validate_arguments
    def save(self, path: PathLike) -> None:
        """Write a Parquet file and its `side_files`, replacing only an earlier release."""
        validate_output(Path(path), OutputKind.PROTECTED_EMBEDDINGS, *self.input_paths)
        write_vectors(
            Path(path),
            self.ids,
            self.vectors,
            self.encoder_name,
            defence=self.applied_defences,
            side_files=self.side_files,
        )


@validate_arguments
def protect_embeddings(
    embeddings: EmbeddingsLike,
    *,
    defence: str,
    strength: float,
    embedding_ids: IdsLike | None = None,
    clip: float = defaults.CLIP_NORM,
    transform: PathLike | None = None,
    refit: bool = False,
    keep_ids: bool = False,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
    log: LogCallback = log_to_stderr,
) -> ProtectedEmbeddings:
    """Apply a defence to embeddings, and shuffle them under random ids.

    Parameters
    ----------
    embeddings
        A path, a DataFrame, or an ``(n, dim)`` array or tensor.
    embedding_ids
        A path or a sequence with the id of each row. Without any ids, rows are numbered from 1.
    defence, strength
        ``"noise"`` and its standard deviation as a multiple of `clip`; ``"quantise"`` and a number
        of bits; or ``"project"`` and a number of dimensions.
    clip
        For noise, the norm to which longer embeddings are scaled down.
    transform
        The saved transform of an earlier release, which must match the defence and the embeddings.
        By default, the one beside `out` is reused if it matches.
    refit
        Fit a new transform even if the one beside `out` matches.
    keep_ids
        Keep the rows' ids and order. Ids can identify people.
    out
        A Parquet file to write, which is checked before any work.

    Examples
    --------
    >>> protect_embeddings(np.eye(8), defence="project", strength=2).vectors.shape
    (8, 2)
    """
    setting = parse_embedding_defence(defence, strength)
    validate_clip_norm(clip)
    if out is not None:
        input_paths = list_embedding_paths(embeddings, embedding_ids)
        validate_output(Path(out), OutputKind.PROTECTED_EMBEDDINGS, *input_paths)
    transform_path = _select_transform_path(setting, transform, out, refit=refit)
    # No variable holds the original embeddings, so they are freed before the rows are shuffled.
    result = _apply_defence(
        read_embeddings(embeddings, embedding_ids, log),
        setting,
        clip,
        transform_path,
        progress,
        is_transform_required=transform is not None,
    )
    if not keep_ids:
        result = _pseudonymise_rows(result)
    if out is not None:
        result.save(out)
    return result


def _apply_defence(
    original: Embeddings,
    setting: DefenceSetting,
    clip_norm: float,
    transform_path: Path | None,
    progress: ProgressCallback,
    *,
    is_transform_required: bool,
) -> ProtectedEmbeddings:
    """Transform the `original` embeddings, keeping their ids and order."""
    saved = None if transform_path is None else read_transform(transform_path)
    dim = original.vectors.shape[1]
    mismatch = saved and saved.find_mismatch(setting, dim, original.encoder_name)
    if mismatch and is_transform_required:
        raise InputError(f"Cannot reuse the transform {transform_path}: {mismatch}.")
    if mismatch:
        saved = None
    fitted = fit_defence(setting, original.vectors, clip_norm) if saved is None else saved.defence
    vectors = fitted.transform(original.vectors, progress=progress)
    side_files = []
    if isinstance(fitted, Quantiser | PrincipalProjection):
        applied = saved or SavedTransform(setting, dim, original.encoder_name, fitted)
        side_files.append(applied.build_side_file())
    defence_names = [original.applied_defences, f"{setting.defence} {setting.strength:g}"]
    return ProtectedEmbeddings(
        ids=original.ids,
        vectors=vectors.astype(np.float32, copy=False),
        encoder_name=original.encoder_name,
        applied_defences=", ".join(filter(None, defence_names)),
        input_paths=original.input_paths,
        setting=setting,
        guarantee=_compute_guarantee(setting, original, clip_norm),
        reused_transform_path=None if saved is None else transform_path,
        side_files=side_files,
    )


def _pseudonymise_rows(release: ProtectedEmbeddings) -> ProtectedEmbeddings:
    """Shuffle the rows under random ids, and add the id mapping to the side files."""
    pseudonyms = Pseudonyms.from_ids(release.ids)
    return replace(
        release,
        ids=pseudonyms.ids,
        vectors=release.vectors[pseudonyms.order],
        side_files=[*release.side_files, pseudonyms.build_mapping_file()],
    )


def _select_transform_path(
    setting: DefenceSetting, transform: PathLike | None, out: PathLike | None, *, refit: bool
) -> Path | None:
    """Return the transform file to try: `transform`, or else the one beside `out`."""
    if transform is not None:
        if setting.defence == "noise":
            raise InputError("Noise is not fitted, so it takes no `transform`. Leave that out.")
        if refit:
            raise InputError(
                "`transform` reuses a fit and `refit` replaces it. Give only one of them."
            )
        return Path(transform)
    if out is None or refit or setting.defence == "noise":
        return None
    previous_path = SideFileKind.TRANSFORM.get_path(Path(out))
    return previous_path if previous_path.exists() else None


def _compute_guarantee(
    setting: DefenceSetting, original: Embeddings, clip_norm: float
) -> NoiseGuarantee | None:
    if setting.defence != "noise":
        return None
    return NoiseGuarantee(
        epsilon=compute_epsilon(setting.strength),
        delta=PRIVACY_DELTA,
        clip_norm=clip_norm,
        clipped_fraction=float(np.mean(compute_norms(original.vectors) > clip_norm)),
    )
