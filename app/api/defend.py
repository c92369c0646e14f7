"""`evaluate_defences`: measure what each defence hides from an attacker, and what it costs."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trajleak.app.api import defaults
from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.plugins import PluginLike, get_plugin_name, load_encoder_factory
from trajleak.app.api.results import Description
from trajleak.app.api.studies import (
    StudyLike,
    list_study_caveats,
    list_study_paths,
    load_study,
    select_encoder_key,
)
from trajleak.app.api.tables import TableResult
from trajleak.core.defences.registry import (
    DefenceSetting,
    list_frontier_settings,
    validate_risk_limit,
)
from trajleak.core.io import schema
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.study.study import demo_folder
from trajleak.core.utils.imports import is_plugin_reference
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
lazy from trajleak.core.defences.frontier import (
    compute_endpoint_risk,
    format_recommendation,
    get_row_setting,
    has_risk_bounds,
    select_recommended_setting,
)
lazy from trajleak.core.study.defending import measure_frontier


@dataclass(frozen=True, eq=False, repr=False)
class DefenceEvaluation(TableResult):
    """A row for each defence and strength, starting with no defence.

    Attributes
    ----------
    recommended
        The most useful setting that keeps the risk within the limit, or None.
    advice
        The recommendation as a sentence.
    data_origin
        ``"real"`` or ``"simulated"``.
    caveats
        A sentence for each reason why the scores may mislead.
    """

    output_kind = OutputKind.FRONTIER_TABLE
    recommended: DefenceSetting | None
    advice: str
    data_origin: str
    caveats: list[str]

    def describe(self) -> Description:
        """Return the main risks and the utility of each setting, and the advice."""
        fractions = {
            "Starts or ends found": compute_endpoint_risk(self.table),
            "if unaware": compute_endpoint_risk(self.table, "unaware_"),
            "Route recovered": self.table["route_recovered"],
            "Neighbours kept": self.table["recall"],
        }
        cells = pd.DataFrame(fractions).map("{:.0%}".format)
        cells.insert(
            0, "Defence", [get_row_setting(row).phrase for _, row in self.table.iterrows()]
        )
        target_count, unaware_count = self.table[["n", "unaware_n"]].iloc[0]
        return Description(
            f"Means over {target_count:,} {self.data_origin} target trips, "
            f"or {unaware_count:,} if unaware",
            notes=[self.advice, *self.caveats],
            table=cells,
        )


@validate_arguments
def evaluate_defences(
    study: StudyLike = None,
    *,
    model: PluginLike,
    dim: int | None = None,
    limit: float = defaults.RISK_LIMIT,
    device: str = defaults.DEVICE,
    out: PathLike | None = None,
    progress: ProgressCallback = ignore_progress,
) -> DefenceEvaluation:
    """Measure each defence of one encoder, and store the results in the study.

    Parameters
    ----------
    study
        A study or its directory. It defaults to the demo.
    model, dim
        The encoder. `dim` defaults to the model's dimension that is nearest 128.
    limit
        The highest risk, from 0 to 1, that a recommended setting may leave.
    device
        ``"auto"``, ``"cpu"`` or ``"cuda"``.
    out
        A CSV file to write, which is checked before any work.
    """
    validate_risk_limit(limit)
    study = load_study(study)
    input_paths = list_study_paths(study)
    if out is not None:
        validate_output(Path(out), DefenceEvaluation.output_kind, *input_paths)
    encoder_key = select_encoder_key(study, get_plugin_name("model", model), dim)
    settings = list_frontier_settings(encoder_key.dim)
    frontier = study.frontier(encoder_key)
    is_demo = study.store.directory.resolve() == demo_folder().resolve()
    # Version 0.1.0 measured a weaker attacker. The demo is read-only.
    is_outdated = not has_risk_bounds(frontier) and not is_demo
    # A built-in encoder cannot change, so its stored frontier is returned without importing torch.
    if is_plugin_reference(encoder_key.model) or len(frontier) < len(settings) or is_outdated:
        factory = load_encoder_factory(encoder_key.model, model)
        frontier = measure_frontier(study, encoder_key, factory, settings, device, progress)
    recommended_row = select_recommended_setting(frontier, limit)
    encoder_columns = schema.PAIR_SCHEMA.dump_record(encoder_key)
    result = DefenceEvaluation(
        table=frontier.assign(simulated=study.is_simulated, **encoder_columns),
        input_paths=input_paths,
        recommended=None if recommended_row is None else get_row_setting(recommended_row),
        advice=format_recommendation(frontier, limit),
        data_origin=study.data_origin,
        caveats=list_study_caveats(study),
    )
    if out is not None:
        result.save(out)
    return result
