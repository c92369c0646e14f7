"""The result of `audit_embeddings`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.results import Description, Result
from trajleak.app.formatting import format_percent
from trajleak.core.errors import InputError
lazy from trajleak.app.report import svg_maps, writer
lazy from trajleak.core.audit import verdicts
lazy from trajleak.core.audit.summary import AuditSummary
lazy from trajleak.core.evaluation.risk import get_person_summaries

_BLIND_LABEL = "Has no embedding"


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Result):
    """The verdict of an audit, and the figures behind it.

    Attributes
    ----------
    summary
        The content of ``report.json``, which holds no trip and no id.
    gate_failure
        Why the audit failed its `fail_above`, or None if it passed or had none.
    maps, repairs
        What the report shows of real trips. Both are empty without `include_trips`.
    input_paths
        The files that `save_report` must not replace.
    """

    summary: AuditSummary
    gate_failure: str | None
    maps: Sequence[svg_maps.SvgMap]
    repairs: Sequence[str]
    input_paths: tuple[Path, ...]

    @property
    def verdict(self) -> str:
        """The report's heading, such as ``"High risk"``."""
        return self.summary["verdict"]

    @property
    def level(self) -> str:
        """The key of `verdict`, such as ``"high"``."""
        return self.summary["level"]

    def to_dict(self) -> dict[str, Any]:
        """Return a new dictionary that equals the parsed ``report.json``."""
        return json.loads(json.dumps(self.summary))

    @validate_arguments
    def save_report(self, path: PathLike) -> None:
        """Write the HTML report to `path`, and its figures beside it with the suffix ``.json``."""
        validate_report_path(Path(path), *self.input_paths)
        writer.write_report(Path(path), self.summary, self.maps, self.repairs)

    def describe(self) -> Description:
        """Return the verdict, each recipient's risks, the caveats and any advice."""
        summary = self.to_dict()
        notes = [
            summary["meaning"],
            writer.describe_verdict_basis(self.summary),
            *(verdicts.CAVEATS[caveat] for caveat in summary["caveats"]),
            _describe_exclusions(summary["counts"]["sampled"], **summary["excluded"]),
        ]
        if summary.get("defences"):
            notes.append(summary["defences"]["advice"])
        return Description(self.verdict, list(filter(None, notes)), self._build_recipient_table())

    def _build_recipient_table(self) -> pd.DataFrame:
        summary = self.to_dict()
        rows = []
        for recipient in summary["recipients"]:
            label = writer.format_recipient_label(recipient)
            row = {"Recipient": label, "Verdict": recipient["verdict"]}
            if "leak" in recipient:
                row |= _format_risks(recipient)
            rows.append(row)
        if summary["blind"]:
            rows.append({"Recipient": _BLIND_LABEL} | _format_risks(summary["blind"]))
        return pd.DataFrame(rows).fillna("")


def validate_report_path(path: Path, *input_paths: Path) -> None:
    """Raise `InputError` unless a report and its JSON file can be written to `path`."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so its path must end in .html, not {path}.")
    writer.validate_report_paths(path, *input_paths)


def _format_risks(row: dict[str, Any]) -> dict[str, str]:
    """Return the mean of each risk in a row of ``report.json``, by its label."""
    cells = {label: format_percent(row[name]["mean"]) for name, label in writer.RISK_LABELS.items()}
    for name, people in get_person_summaries(row.get("people")).items():
        cells[writer.PERSON_LABELS[name]] = f"{people['n_found']:,} of {people['n']:,}"
    return cells


def _describe_exclusions(trip_count: int, share: float, reasons: dict[str, int]) -> str:
    details = "".join(f"; {count:,} for {reason}" for reason, count in reasons.items())
    return f"Of {trip_count:,} trips, {format_percent(share)} were excluded{details}."
