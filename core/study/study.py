"""Read-only access to a study. This module imports neither torch nor numba."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import NamedTuple, cast, overload

import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.defences.registry import DefenceSetting, list_frontier_settings
from trajleak.core.errors import NotBuiltError, StudyError
from trajleak.core.evaluation.reconstructions import Reconstructions
from trajleak.core.exposure.gp import Kernel, KernelFamily
from trajleak.core.geometry.projection import Projection
from trajleak.core.io import schema
from trajleak.core.nn.config import Weights
from trajleak.core.nn.presets import Preset
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.study.keys import (
    AttackKey,
    Pair,
    format_defence_result_key,
    format_encoder_result_key,
)
from trajleak.core.study.storage import serialization
from trajleak.core.study.storage.manifest import (
    AttackRecord,
    DataRecord,
    DefenceRecord,
    EncoderRecord,
    ManifestRecord,
    is_attack_record,
    is_encoder_record,
)
from trajleak.core.study.storage.store import StudyStore, get_file_hashes
from trajleak.core.trips.collection import Trips
from trajleak.core.utils.plugin_sources import PluginSource
from trajleak.core.utils.typing import Floats

DATA_RESULT_KEY = "data"
#: The number of leading targets whose reconstructions are stored for each defence.
DEFENCE_EXAMPLE_COUNT = 60


def demo_folder() -> Path:
    """Return the directory of the bundled demo study."""
    return Path(str(resources.files("trajleak.assets") / "demo"))


class MatchedTrips(NamedTuple):
    """Trips and their map-matched routes, in the same order."""

    trips: Trips
    routes: Routes


class Study:
    """A snapshot of the trips, encoders and attack results in a study directory.

    Every per-target table and array is in the order of `targets`.

    Attributes
    ----------
    settings, results
        The sections of the manifest at the time of opening.
    edited_plugins
        The plugins whose source has changed since the build. `results` omits their records.

    Examples
    --------
    >>> study = Study(demo_folder())
    >>> scores = study.scores(Pair("t2vec", 128), AttackKey("ara1"))
    >>> len(scores) == len(study.targets.trips)
    True
    """

    def __init__(self, directory: Path) -> None:
        self.store = StudyStore(directory)
        manifest = self.store.read_manifest()
        self.settings = manifest["settings"]
        self.results, self.edited_plugins = _drop_stale_results(manifest["results"])
        if DATA_RESULT_KEY not in self.results:
            raise StudyError(
                f"The build of {directory} stopped before its trips were stored. "
                "Run the same `build_study` again."
            )
        self._file_hashes: dict[str, str] = {}
        for record in self.results.values():
            self._file_hashes |= get_file_hashes(record)
        self._table_cache: dict[str, pa.Table] = {}
        self._score_cache: dict[tuple[str, int, bool], pd.DataFrame] = {}

    def _get_cached_table(self, name: str) -> pa.Table:
        if name not in self._table_cache:
            self._table_cache[name] = self._read_table(name)
        return self._table_cache[name]

    def _read_table(self, name: str) -> pa.Table:
        file_name = f"{name}.parquet"
        return self.store.read_table(file_name, self._file_hashes.get(file_name))

    @property
    def metadata(self) -> DataRecord:
        """The record of the study's data: name, attribution, trip counts and projection."""
        return cast(DataRecord, self.results[DATA_RESULT_KEY])

    @property
    def is_simulated(self) -> bool:
        """Whether the input trips, including the targets, are simulated."""
        return self.metadata["simulated"]

    @property
    def data_origin(self) -> str:
        """``"simulated"`` or ``"real"``, according to `is_simulated`."""
        return "simulated" if self.is_simulated else "real"

    @property
    def preset(self) -> Preset:
        """The preset of the build."""
        return schema.PRESET_SCHEMA.load_record(Preset, self.settings["preset"])

    @cached_property
    def roads(self) -> Roads:
        """The road network."""
        projection = Projection(*self.metadata["projection"])
        nodes = self._get_cached_table("nodes")
        segments = self._get_cached_table("segments")
        return serialization.decode_roads(nodes, segments, projection)

    def _read_matched_trips(self, split: str) -> MatchedTrips:
        table = self._read_table(split)
        return MatchedTrips(serialization.decode_trips(table), serialization.decode_routes(table))

    @cached_property
    def targets(self) -> MatchedTrips:
        """The target trips, which no encoder or attack is fitted on."""
        return self._read_matched_trips("targets")

    @cached_property
    def training(self) -> MatchedTrips:
        """The auxiliary trips on which encoders and attacks are fitted."""
        return self._read_matched_trips("training")

    @cached_property
    def validation(self) -> MatchedTrips:
        """The auxiliary trips on which hyperparameters are selected."""
        return self._read_matched_trips("validation")

    def kernel(self, family: KernelFamily = "matern") -> Kernel:
        """Return the GP kernel that was fitted on the training trips."""
        return schema.KERNEL_SCHEMA.load_record(Kernel, self.metadata["kernels"][family])

    @cached_property
    def blind_scores(self) -> pd.DataFrame:
        """The per-target scores of the `blind` baseline, with one route chosen per metric."""
        return self._get_cached_table("blind").to_pandas()

    @cached_property
    def floor_scores(self) -> pd.DataFrame:
        """The per-target scores of each target's own matched route."""
        return self._get_cached_table("floor").to_pandas()

    @cached_property
    def blind_route(self) -> Routes:
        """The auxiliary route with the lowest mean Hausdorff distance to the other trips."""
        return serialization.decode_routes(self._get_cached_table("blind_route"))

    @cached_property
    def blind_route_scores(self) -> pd.DataFrame:
        """The per-target scores of `blind_route`, in every metric."""
        return self._get_cached_table("blind_route.scores").to_pandas()

    @cached_property
    def deletion_shifts_m(self) -> Floats:
        """The Hausdorff distance caused by deleting each part, shape ``(target_count, 10)``."""
        return serialization.decode_array_column(self._get_cached_table("deletion"), "shift_m")

    @cached_property
    def encoder_keys(self) -> list[Pair]:
        """The model and dimension of each stored encoder, sorted."""
        records = filter(is_encoder_record, self.results.values())
        return sorted(schema.PAIR_SCHEMA.load_record(Pair, record) for record in records)

    def list_attack_keys(self, encoder_key: Pair) -> list[AttackKey]:
        """Return the attacks that have a result for `encoder_key`, in order of completion."""
        prefix = f"{encoder_key.directory_name}/"
        return [
            schema.TRIAL_SCHEMA.load_list(AttackKey, record["trial"])
            for key, record in self.results.items()
            if key.startswith(prefix) and is_attack_record(record)
        ]

    @overload
    def get_record(self, encoder_key: Pair, attack_key: None = None) -> EncoderRecord: ...

    @overload
    def get_record(self, encoder_key: Pair, attack_key: AttackKey) -> AttackRecord: ...

    def get_record(self, encoder_key: Pair, attack_key: AttackKey | None = None) -> ManifestRecord:
        """Return the manifest record of the attack or, without `attack_key`, of the encoder.

        Raises
        ------
        NotBuiltError
            If the study has no such result, as does every method that takes these keys.
        """
        return self.results[self._resolve_result_key(encoder_key, attack_key)]

    def _resolve_result_key(self, encoder_key: Pair, attack_key: AttackKey | None = None) -> str:
        if attack_key is None:
            key = format_encoder_result_key(encoder_key)
        else:
            key = attack_key.format_result_key(encoder_key)
        if key not in self.results:
            self._raise_if_plugin_edited(encoder_key.model)
            if attack_key is not None:
                self._raise_if_plugin_edited(attack_key.method)
        if encoder_key not in self.encoder_keys:
            available = ", ".join(map(_describe_encoder, self.encoder_keys)) or "no encoder yet"
            raise NotBuiltError(
                f"This study has no {_describe_encoder(encoder_key)}. It holds {available}. "
                "Choose one with `model` and `dim`, or add others with `build_study`."
            )
        if attack_key is not None and key not in self.results:
            raise NotBuiltError(
                f"This study has no {attack_key.method} result for "
                f"{_describe_encoder(encoder_key)}. "
                f'`build_study(methods=["{attack_key.method}"])` adds it to a study of your own.'
            )
        return key

    def _raise_if_plugin_edited(self, reference: str) -> None:
        if reference in self.edited_plugins:
            raise NotBuiltError(describe_edited_plugin(reference))

    def has_weights(self, encoder_key: Pair, attack_key: AttackKey | None = None) -> bool:
        """Return whether the attack or, without `attack_key`, the encoder has stored weights."""
        key = self._resolve_result_key(encoder_key, attack_key)
        return f"{key}.safetensors" in self.results[key]["files"]

    def weights(self, encoder_key: Pair, attack_key: AttackKey | None = None) -> Weights:
        """Return the stored weights of the attack or, without `attack_key`, of the encoder."""
        if not self.has_weights(encoder_key, attack_key):
            raise StudyError(
                f"This study stores these results for {_describe_encoder(encoder_key)}, but not "
                "the weights. The demo has weights only for d = 128, and none for mlc or eia."
            )
        file_name = f"{self._resolve_result_key(encoder_key, attack_key)}.safetensors"
        return self.store.read_weights(file_name, self._file_hashes.get(file_name))

    def compute_encoder_name(self, encoder_key: Pair) -> str:
        """Return ``MODEL-DIM-HASH``, which distinguishes encoders of one model and dimension.

        The hash is of the weights or, for a plugin, which has none, of the target embeddings.
        """
        weights = self.weights(encoder_key)
        if weights:
            arrays = [weights[name] for name in sorted(weights)]
        else:
            arrays = [self.get_embeddings(encoder_key)]
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays))
        return f"{encoder_key.directory_name}-{digest.hexdigest()[:8]}"

    def get_embeddings(self, encoder_key: Pair) -> Floats:
        """Return the embeddings of the targets, shape ``(target_count, dim)``."""
        table = self._get_cached_table(self._resolve_result_key(encoder_key))
        return serialization.decode_array_column(table, "embedding")

    def get_deletion_sensitivity(self, encoder_key: Pair) -> dict[str, Floats]:
        """Return the stored output of `compute_deletion_sensitivity` for the targets."""
        table = self._get_cached_table(self._resolve_result_key(encoder_key))
        return {
            name: serialization.decode_array_column(table, name) for name in ("cosine", "euclidean")
        }

    def reconstructions(
        self, encoder_key: Pair, attack_key: AttackKey, rows: ArrayLike | None = None
    ) -> Reconstructions:
        """Return an attack's reconstructions of the targets in `rows`; by default, of all."""
        table = self._get_cached_table(self._resolve_result_key(encoder_key, attack_key))
        if rows is not None:
            table = table.take(rows)
        return serialization.decode_reconstructions(table, self.roads)

    def scores(
        self,
        encoder_key: Pair,
        attack_key: AttackKey,
        *,
        k: int = MAX_PART_COUNT,
        shuffled: bool = False,
    ) -> pd.DataFrame:
        """Return an attack's scores, with one row per target and one column per metric.

        Parameters
        ----------
        k
            The number of parts into which ARA-2 divides a trip. Other attacks ignore it.
        shuffled
            Return the control scores, for which each target has another target's embedding.
        """
        name = f"{self._resolve_result_key(encoder_key, attack_key)}.scores"
        if (name, k, shuffled) not in self._score_cache:
            table = self._get_cached_table(name).to_pandas()
            rows = table[(table["shuffled"] == shuffled) & table["k"].isin([0, k])]
            rows = rows.drop(columns=["k", "shuffled"]).reset_index(drop=True)
            self._score_cache[name, k, shuffled] = rows
        return self._score_cache[name, k, shuffled].copy(deep=False)

    def frontier(self, encoder_key: Pair, settings: Sequence[DefenceSetting] = ()) -> pd.DataFrame:
        """Return one frontier row for each of `settings` that has a stored result.

        `settings` defaults to `list_frontier_settings`. The ``understated`` column is true if the
        preset is a smoke test.
        """
        rows = []
        for setting in settings or list_frontier_settings(encoder_key.dim):
            key = format_defence_result_key(encoder_key, setting)
            if key in self.results:
                record = cast(DefenceRecord, self.results[key])
                rows.append(record["defence"] | {"understated": self.preset.is_smoke_test})
        return pd.DataFrame(rows)

    def get_defended_reconstructions(
        self, encoder_key: Pair, setting: DefenceSetting, target_index: int
    ) -> Reconstructions:
        """Return the adaptive and the non-adaptive reconstruction of a target under a defence.

        `target_index` must be below `DEFENCE_EXAMPLE_COUNT`. The `details` are ``ends_xy``, the
        predicted start and end, and ``route_recovered``.
        """
        table = self._get_cached_table(format_defence_result_key(encoder_key, setting))
        rows = table.take([target_index, target_index + len(table) // 2])
        return serialization.decode_reconstructions(rows, self.roads)


def _describe_encoder(encoder_key: Pair) -> str:
    return f"{encoder_key.model} at d = {encoder_key.dim}"


def describe_edited_plugin(reference: str) -> str:
    """Return the error message for a `reference` in `Study.edited_plugins`."""
    return (
        f"{reference} has been edited since its results were stored, so they are omitted. "
        "Run the same `build_study` again."
    )


def _drop_stale_results(
    results: dict[str, ManifestRecord],
) -> tuple[dict[str, ManifestRecord], list[str]]:
    """Return the results that depend on no edited plugin, and the edited plugins' references."""
    sources = {
        key: schema.PLUGIN_SOURCE_SCHEMA.load_record(PluginSource, record["plugin"])
        for key, record in results.items()
        if (is_encoder_record(record) or is_attack_record(record)) and "plugin" in record
    }
    edited_sources = {source for source in set(sources.values()) if source.is_edited()}
    stale_keys = {key for key, source in sources.items() if source in edited_sources}
    # Every attack and defence in the directory of a stale encoder is stale too.
    stale_prefixes = tuple(
        f"{schema.PAIR_SCHEMA.load_record(Pair, record).directory_name}/"
        for key, record in results.items()
        if key in stale_keys and is_encoder_record(record)
    )
    current_results = {
        key: record
        for key, record in results.items()
        if key not in stale_keys and not key.startswith(stale_prefixes)
    }
    return current_results, sorted({source.reference for source in edited_sources})
