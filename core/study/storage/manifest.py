"""The types of ``manifest.json`` in study format 1. Every key here is a stored name."""

from typing import NotRequired, TypedDict, TypeIs

from trajleak.core.io.schema import StoredFields
from trajleak.core.nn.config import LossHistory

#: Identifies the inputs of a study. ``trips`` and ``roads`` are each a SHA-256, or a description
#: if there is no file. An option at its default value is None.
InputFingerprint = TypedDict(
    "InputFingerprint",
    {
        "trips": str,
        "roads": str,
        "reading flags": StoredFields | None,
        "sample size": int | None,
        "sample seed": int | None,
        "bounding box": list[float] | None,
    },
    total=False,
)


class StudySettings(InputFingerprint):
    """The values that must match for a build to reuse a study. `preset` is a `PRESET_SCHEMA`."""

    preset: StoredFields
    seed: int


class _FileListing(TypedDict, total=False):
    """The file names of a result and their hashes, which `StudyStore.save_result` adds.

    Version 0.1.0 stored no `sha256`.
    """

    files: list[str]
    sha256: dict[str, str]


class DataRecord(_FileListing):
    """The record of the road network, the trips and the reference scores.

    Attributes
    ----------
    credit
        The attribution of the data sources.
    repairs
        One message per repair made while reading the trips.
    dropped, counts
        The number of trips dropped per reason, and the number per stage and per split.
    projection
        The longitude and latitude of the projection's origin.
    kernels
        One `KERNEL_SCHEMA` record per kernel family.
    versions
        The version of each library, by distribution name.
    seconds
        The elapsed time.
    """

    name: str
    credit: str
    simulated: bool
    repairs: list[str]
    dropped: dict[str, int]
    counts: dict[str, int]
    projection: list[float]
    kernels: dict[str, StoredFields]
    versions: dict[str, str]
    seconds: float


class IntervalRecord(TypedDict):
    """A mean and the bounds of its 95% confidence interval."""

    mean: float
    low: float
    high: float


class RetrievalRecord(TypedDict):
    """The retrieval metrics of an encoder on `n` trips; see `evaluation.retrieval`."""

    n: int
    mean_rank: IntervalRecord
    top_1: IntervalRecord
    hr_10: IntervalRecord


class EncoderRecord(_FileListing):
    """The record of a trained encoder.

    Attributes
    ----------
    seconds
        The training time.
    usefulness, untrained
        The retrieval metrics after training and, except for a plugin, before it.
    plugin
        The `PLUGIN_SOURCE_SCHEMA` record of a plugin encoder.
    """

    model: str
    dim: int
    seconds: float
    history: LossHistory
    usefulness: RetrievalRecord
    untrained: NotRequired[RetrievalRecord]
    plugin: NotRequired[StoredFields]


class AttackRecord(_FileListing):
    """The record of an attack on one encoder.

    Attributes
    ----------
    trial
        The `AttackKey`, as a `TRIAL_SCHEMA` list.
    seconds
        The fitting time.
    n_pairs, n_simulated
        The number of auxiliary trips, and how many of them are simulated.
    validation_hd_m
        For `MAIN_ATTACKS`, the mean Hausdorff distance on validation trips; None if all failed.
    plugin
        The `PLUGIN_SOURCE_SCHEMA` record of a plugin attack.
    """

    trial: list[str | int | None]
    seconds: float
    n_pairs: int
    n_simulated: int
    validation_hd_m: NotRequired[float | None]
    plugin: NotRequired[StoredFields]


class DefenceRecord(_FileListing):
    """The record of a defence on one encoder. `defence` is its row of the frontier table."""

    defence: StoredFields


type ManifestRecord = DataRecord | EncoderRecord | AttackRecord | DefenceRecord


class Manifest(TypedDict):
    """The content of ``manifest.json``. `results` holds the completed results by result key."""

    format: int
    settings: StudySettings
    results: dict[str, ManifestRecord]


def is_encoder_record(record: ManifestRecord) -> TypeIs[EncoderRecord]:
    """Return whether `record` describes an encoder."""
    return "history" in record


def is_attack_record(record: ManifestRecord) -> TypeIs[AttackRecord]:
    """Return whether `record` describes an attack."""
    return "trial" in record
