"""Opening a study, and selecting one of its encoders."""

from pathlib import Path

import pandas as pd

from trajleak.app.api.arguments import PathLike, parse_path, validate_arguments
from trajleak.app.api.results import Description, Result
from trajleak.core.study.keys import Pair
from trajleak.core.study.storage.store import MANIFEST_FILE
from trajleak.core.study.study import Study, demo_folder, describe_edited_plugin
lazy from trajleak.core.study.analysis.experiments import select_default_dim

#: A study, its directory, or None for the demo.
type StudyLike = Study | PathLike | None
_MAX_DISPLAYED_NAME_LENGTH = 60


class LoadedStudy(Result, Study):
    """A `Study` that displays its name and its encoders."""

    def describe(self) -> Description:
        """Return the study's name and size, and the attacks on each encoder."""
        rows = [
            {
                "Model": key.model,
                "Dimension": key.dim,
                "Attacks": ", ".join(sorted({item.method for item in self.list_attack_keys(key)})),
            }
            for key in self.encoder_keys
        ]
        name = self.metadata["name"][:_MAX_DISPLAYED_NAME_LENGTH]
        target_count = self.metadata["counts"]["targets"]
        return Description(
            f"{name!r}, with {target_count:,} {self.data_origin} target trips",
            notes=list_study_caveats(self),
            table=pd.DataFrame(rows),
        )


@validate_arguments
def load_study(study: StudyLike = None) -> LoadedStudy:
    """Open a study. None of the code that it names is imported.

    Parameters
    ----------
    study
        The study's directory, or None for the built-in demo. A `Study` is opened again, so that
        the result has what was built since.

    Examples
    --------
    >>> load_study().is_simulated
    True
    """
    if study is None:
        return LoadedStudy(demo_folder())
    if isinstance(study, Study):
        return LoadedStudy(study.store.directory)
    return LoadedStudy(parse_path("study", study))


def list_study_paths(study: Study) -> tuple[Path, ...]:
    """Return the absolute path of each file of `study`."""
    names = [name for record in study.results.values() for name in record["files"]]
    return tuple(study.store.directory.absolute() / name for name in (MANIFEST_FILE, *names))


def list_study_caveats(study: Study) -> list[str]:
    """Return a sentence for each reason why the study's results are incomplete or too low."""
    caveats = [describe_edited_plugin(reference) for reference in study.edited_plugins]
    if study.preset.is_smoke_test:
        caveats.append(
            f"The {study.preset.name} preset barely trains, so these understate the risk."
        )
    return caveats


def select_encoder_key(study: Study, model_name: str, dim: int | None) -> Pair:
    """Return the key of an encoder. Without `dim`, take the model's dimension nearest 128."""
    if dim is None:
        dim = select_default_dim([key.dim for key in study.encoder_keys if key.model == model_name])
    return Pair(model_name, dim)
