"""`evaluate_study`: summarize the results of a study."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.results import Description
from trajleak.app.api.studies import StudyLike, list_study_caveats, list_study_paths, load_study
from trajleak.app.api.tables import TableResult
from trajleak.core.io.outputs import OutputKind, validate_output
lazy from trajleak.core.study.analysis.summary import build_results_table

_METRIC_FORMATS = {
    "f1": "{:.3f}",
    "hd_m": "{:,.0f}",
    "fd_m": "{:,.0f}",
    "route_recovered": "{:.0%}",
}
_LEGEND = (
    "± is a 95% interval. A blank under queries means unlimited, and k is ARA-2's parts.",
    "An attack leaks if it beats both the blind guess and itself on shuffled embeddings, in "
    "HD, F1, route recovered, or starts or ends found.",
)


@dataclass(frozen=True, eq=False, repr=False)
class StudyEvaluation(TableResult):
    """A row for each attack on each encoder, and the reference rows, with 95% intervals.

    Attributes
    ----------
    data_origin
        ``"real"`` or ``"simulated"``.
    caveats
        A sentence for each reason why the scores may mislead.
    """

    output_kind = OutputKind.RESULTS_TABLE
    data_origin: str
    caveats: list[str]

    def describe(self) -> Description:
        """Return the main metrics of each row."""
        return Description(
            f"Means over {self.table['n'].iloc[0]:,} {self.data_origin} target trips",
            notes=[*_LEGEND, *self.caveats],
            table=_format_main_metrics(self.table),
        )


def _format_main_metrics(table: pd.DataFrame) -> pd.DataFrame:
    columns = ["model", "dim", "method", "queries", "k", *_METRIC_FORMATS, "leak"]
    cells = table[columns].astype(object)
    for name, template in _METRIC_FORMATS.items():
        cells[name] = table[name].map(template.format, na_action="ignore")
    half_widths_m = (table["hd_m_high"] - table["hd_m_low"]) / 2
    cells["hd_m"] = cells["hd_m"].astype("string") + half_widths_m.map(" ±{:,.0f}".format)
    return cells.fillna("")


@validate_arguments
def evaluate_study(study: StudyLike = None, *, out: PathLike | None = None) -> StudyEvaluation:
    """Summarize every result of a study.

    Parameters
    ----------
    study
        A study or its directory. It defaults to the demo.
    out
        A CSV file to write, which is checked before any work.
    """
    study = load_study(study)
    input_paths = list_study_paths(study)
    if out is not None:
        validate_output(Path(out), StudyEvaluation.output_kind, *input_paths)
    table = build_results_table(study)
    caveats = list_study_caveats(study)
    plugin_models = table.query("may_have_trained_on_targets == True")["model"].unique()
    if len(plugin_models):
        caveats.append(f"Your own {', '.join(plugin_models)} may have been trained on the targets.")
    result = StudyEvaluation(table, input_paths, study.data_origin, caveats)
    if out is not None:
        result.save(out)
    return result
