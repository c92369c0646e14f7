"""The steps that `build_study` and `reproduce_paper` share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from trajleak.app.api import defaults
from trajleak.app.api.arguments import parse_list, require_range
from trajleak.app.api.inputs import LogCallback
from trajleak.app.api.plugins import PluginLike, load_encoder_factory, name_plugins
from trajleak.app.api.studies import LoadedStudy, load_study
from trajleak.core.errors import InputError
from trajleak.core.nn.presets import get_preset
from trajleak.core.roads.inputs import RoadInput
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.storage.manifest import StudySettings
from trajleak.core.study.storage.store import StudyStore
from trajleak.core.study.study import Study
from trajleak.core.utils.progress import ProgressCallback
lazy from trajleak.core.encoders.base import EncoderFactory
lazy from trajleak.core.nn.training import resolve_device
lazy from trajleak.core.study.building import Builder, validate_embedding_dim
lazy from trajleak.core.study.starting import Recorded, Simulated, start


def parse_dims(dims: str | int | Iterable[int]) -> list[int]:
    """Return the distinct embedding dimensions in `dims`."""
    dimensions = []
    for item in parse_list("dims", dims):
        if not str(item).isdecimal():
            raise InputError(f"`dims` takes integers, such as 64,128, not {item!r}.")
        validate_embedding_dim(int(item))
        dimensions.append(int(item))
    return dimensions


def load_encoder_factories(models: Iterable[PluginLike]) -> dict[str, EncoderFactory]:
    """Return the factory of each of `models`, by its name in the study."""
    models_by_name = name_plugins("models", models)
    return {name: load_encoder_factory(name, model) for name, model in models_by_name.items()}


@dataclass(frozen=True, eq=False)
class StudyBuild:
    """The settings of one build, which are validated before any trip is read or downloaded."""

    directory: Path
    road_input: RoadInput
    preset: str
    seed: int
    device: str
    name: str | None
    progress: ProgressCallback
    log: LogCallback

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, defaults.MAX_TRAINING_SEED)
        get_preset(self.preset)
        resolve_device(self.device)
        # With no settings to compare, this rejects only a directory that holds other files.
        StudyStore(self.directory).validate_settings(cast(StudySettings, {}))

    def run(
        self,
        trips: Recorded | Simulated,
        factories: Mapping[str, EncoderFactory],
        plan: Mapping[Pair, Sequence[AttackKey]],
    ) -> LoadedStudy:
        """Create or resume the study, and add each result of `plan` that it lacks."""
        study = start(
            self.directory,
            trips,
            self.road_input,
            get_preset(self.preset),
            seed=self.seed,
            name=self.name,
            progress=self.progress,
            log=self.log,
        )
        for line in _describe_dataset(study):
            self.log(line)
        builder = Builder(study, factories, device=self.device, progress=self.progress)
        return load_study(builder.build(plan))


def _describe_dataset(study: Study) -> list[str]:
    """Return the study's repairs, and the number of trips that were dropped and in each split."""
    counts = study.metadata["counts"]
    noun = "simulated trips" if study.is_simulated else "trips"
    lines = list(study.metadata["repairs"])
    lines.append(f"{counts['usable']:,} of {counts['read']:,} {noun} are usable.")
    for reason, count in study.metadata["dropped"].items():
        if count:
            lines.append(f"  {count:>7,} dropped: {reason}")
    lines.append(
        f"{counts['targets']:,} are targets, {counts['validation']:,} for validation and "
        f"{counts['training']:,} for training; {counts['mismatched']:,} more fit the streets too "
        "badly to train on."
    )
    used_count = counts["targets"] + counts["validation"] + counts["training"]
    unused_count = counts["usable"] - used_count - counts["mismatched"]
    if unused_count:
        lines.append(
            f"The other {unused_count:,} are past the limits on those numbers, and go unused."
        )
    return lines
