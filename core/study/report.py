"""The aggregate tables of a study, as in the attack paper. They hold no trips or weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trajleak.core.attacks.divisions import MAX_PART_COUNT
from trajleak.core.evaluation.deletion import DELETION_PART_COUNT, min_max_scale
from trajleak.core.evaluation.statistics import flatten_intervals
from trajleak.core.io import schema
from trajleak.core.io.csv_writer import write_results_csv
from trajleak.core.io.outputs import OutputKind, validate_output
from trajleak.core.study.analysis import comparisons
from trajleak.core.study.analysis.experiments import select_default_dim
from trajleak.core.study.analysis.findings import build_findings_table, compute_position_errors_m
from trajleak.core.study.analysis.summary import (
    RETRIEVAL_METRICS,
    ResultRow,
    build_results_table,
    summarize_intervals,
)
from trajleak.core.study.keys import Pair
from trajleak.core.study.storage.store import PRIVATE_DIRECTORY_MODE
from trajleak.core.study.strongest import ARA2
from trajleak.core.study.study import Study

_OWNER_ONLY_MODE = 0o600
_FILE_KINDS = {"results.csv": OutputKind.RESULTS_TABLE, "frontier.csv": OutputKind.FRONTIER_TABLE}


@dataclass(frozen=True, eq=False)
class Report:
    """Tables of means. A column ``x`` has its 95% interval in ``x_low`` and ``x_high``.

    Attributes
    ----------
    results
        The paper's Tables 2 and 3 and Figures 5 and 6; see `build_results_table`.
    positions
        Figure 7: the error of ARA-2 at each division point.
    deletion
        Figure 8: the deletion sensitivity of each part.
    encoders
        The retrieval metrics of each encoder, trained and untrained.
    losses
        The validation loss of each encoder by training step.
    gains, confidence
        Paired score differences and radius coverage; see `analysis.comparisons`.
    frontier
        The risk and the utility under each evaluated defence.
    findings
        Whether each of the paper's findings holds for each model.
    """

    results: pd.DataFrame
    positions: pd.DataFrame
    deletion: pd.DataFrame
    encoders: pd.DataFrame
    losses: pd.DataFrame
    gains: pd.DataFrame
    confidence: pd.DataFrame
    frontier: pd.DataFrame
    findings: pd.DataFrame

    @staticmethod
    def of(study: Study) -> Report:
        """Compute the report of `study`."""
        default_dim = select_default_dim([encoder_key.dim for encoder_key in study.encoder_keys])
        return Report(
            results=build_results_table(study),
            positions=_build_table(study, _iter_position_rows),
            deletion=_build_table(study, _iter_deletion_rows),
            encoders=_build_table(study, _iter_retrieval_rows),
            losses=_build_table(study, _iter_loss_rows),
            gains=_build_table(study, comparisons.iter_paired_gain_rows),
            confidence=_build_table(study, comparisons.iter_calibration_rows),
            frontier=_build_table(study, _iter_frontier_rows),
            findings=build_findings_table(study, default_dim),
        )

    @staticmethod
    def from_directory(directory: Path) -> Report:
        """Read the report that `save` wrote to `directory`."""
        tables = {name: pd.read_csv(directory / name) for name in schema.REPORT_SCHEMA.attributes}
        return schema.REPORT_SCHEMA.load_record(Report, tables)

    @staticmethod
    def validate_directory(directory: Path) -> None:
        """Raise `InputError` if `save` cannot write to `directory`, or would lose other data."""
        for name in schema.REPORT_SCHEMA.attributes:
            validate_output(directory / name, _FILE_KINDS.get(name, OutputKind.STUDY_TABLE))

    def save(self, directory: Path) -> None:
        """Write each table as an owner-only CSV file. A new `directory` is owner-only too."""
        self.validate_directory(directory)
        directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        for name, table in schema.REPORT_SCHEMA.dump_record(self).items():
            if table.empty:
                # An empty table lacks the columns that would let it replace one of its kind.
                (directory / name).unlink(missing_ok=True)
            write_results_csv(directory / name, table)
            (directory / name).chmod(_OWNER_ONLY_MODE)


def _build_table(
    study: Study, iter_rows: Callable[[Study, Pair], Iterator[ResultRow]]
) -> pd.DataFrame:
    """Concatenate the rows of every encoder, each preceded by its ``model`` and ``dim``."""
    rows = [
        schema.PAIR_SCHEMA.dump_record(encoder_key) | row
        for encoder_key in study.encoder_keys
        for row in iter_rows(study, encoder_key)
    ]
    if not rows:
        return pd.DataFrame(columns=list(schema.PAIR_SCHEMA.attributes))
    return pd.DataFrame(rows)


def _iter_position_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    if ARA2 not in study.list_attack_keys(encoder_key):
        return
    diameters_m = study.targets.trips.lines.compute_diameters_m()
    for point_index, errors_m in enumerate(compute_position_errors_m(study, encoder_key).T):
        values = pd.DataFrame({"pd_m": errors_m, "npd": errors_m / diameters_m})
        yield {"share": point_index / MAX_PART_COUNT} | summarize_intervals(values)


def _iter_deletion_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    unscaled = study.get_deletion_sensitivity(encoder_key) | {"shift_m": study.deletion_shifts_m}
    scaled = {f"{name}_scaled": min_max_scale(values) for name, values in unscaled.items()}
    for part_index in range(DELETION_PART_COUNT):
        columns = {name: values[:, part_index] for name, values in (unscaled | scaled).items()}
        yield {"part": part_index} | summarize_intervals(pd.DataFrame(columns))


def _iter_retrieval_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    record = study.get_record(encoder_key)
    for is_trained, retrieval in ((True, record["usefulness"]), (False, record.get("untrained"))):
        if retrieval is not None:
            estimates = pd.DataFrame({name: retrieval[name] for name in RETRIEVAL_METRICS}).T
            yield {"trained": is_trained, "n": retrieval["n"], **flatten_intervals(estimates)}


def _iter_loss_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    history = study.get_record(encoder_key)["history"]
    for step, loss in zip(history["steps"], history["losses"], strict=True):
        yield {"step": step, "loss": loss}


def _iter_frontier_rows(study: Study, encoder_key: Pair) -> Iterator[ResultRow]:
    yield from study.frontier(encoder_key).to_dict("records")
