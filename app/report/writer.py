"""Write an audit's summary as an HTML report and as JSON."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

import jinja2

from trajleak.app import formatting
from trajleak.app.colours import DEFENCE_COLOURS
from trajleak.app.flags import translate_to_flags
from trajleak.app.report import svg_maps
from trajleak.core.audit.summary import (
    AuditSummary,
    RecipientSummary,
    is_tested,
    list_tested_recipients,
)
from trajleak.core.audit.threat_models import MANY_PAIRS_KIND, QUERY_ACCESS_KIND
from trajleak.core.audit.verdicts import CAVEATS, RISK_THRESHOLDS, VERDICTS, describe_bound
from trajleak.core.defences.gaussian import PRIVACY_DELTA
from trajleak.core.defences.registry import DEFENCES, DefenceSetting
from trajleak.core.evaluation.risk import find_highest_bound, get_person_summaries
from trajleak.core.io.outputs import OutputKind, TextOutput, validate_output, write_text_outputs

RISK_LABELS = {
    "route_recovered": "Route recovered",
    "start_within_200m": "Starts found",
    "end_within_200m": "Ends found",
}
PERSON_LABELS = {"people": "People found", "named_people": "Named people found"}
_PRIVATE_FILE_MODE = 0o600


def format_recipient_label(recipient: RecipientSummary) -> str:
    """Return the heading of a threat model, such as ``Holds 1,000 pairs``."""
    if recipient["kind"] == QUERY_ACCESS_KIND:
        return "Can query the model"
    if not is_tested(recipient):
        return f"Holds {recipient['kind']} pairs"
    pair_count = formatting.format_count(recipient["n_pairs"])
    if recipient["kind"] == MANY_PAIRS_KIND:
        return f"Holds many pairs: {pair_count}"
    return f"Holds {pair_count} pairs"


def describe_verdict_basis(summary: AuditSummary) -> str | None:
    """Return a sentence that names the figure behind the verdict, unless that is inconclusive."""
    if summary["inconclusive"]:
        return None
    recipients = {recipient["kind"]: recipient for recipient in list_tested_recipients(summary)}
    name, bound = find_highest_bound(recipients[summary["strongest"]])
    return f"The verdict follows the highest 95% upper bound: up to {describe_bound(name, bound)}."


def render_report_html(
    summary: AuditSummary, maps: Sequence[svg_maps.SvgMap] = (), repairs: Sequence[str] = ()
) -> str:
    """Return the report's HTML. Only `maps` and `repairs` can show a trip or name one."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_template),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": formatting.format_count,
        "distance": formatting.format_distance,
        "epsilon": formatting.format_epsilon,
        "percent": formatting.format_percent,
        "person_summaries": get_person_summaries,
        "recipient_label": format_recipient_label,
    }
    return environment.get_template("report.html").render(
        summary,
        maps=maps,
        repairs=list(map(translate_to_flags, repairs)),
        today=datetime.now(UTC).date(),
        basis=describe_verdict_basis(summary),
        caveat_texts=CAVEATS,
        risk_labels=RISK_LABELS,
        person_labels=PERSON_LABELS,
        thresholds={VERDICTS[level].label: bound for level, bound in RISK_THRESHOLDS.items()},
        defence_specs=DEFENCES,
        defence_colours=DEFENCE_COLOURS,
        DefenceSetting=DefenceSetting,
        delta=PRIVACY_DELTA,
        map_width_px=svg_maps.MAP_WIDTH_PX,
        map_height_px=svg_maps.MAP_HEIGHT_PX,
    )


def get_json_path(html_path: Path) -> Path:
    """Return the path of the JSON file that accompanies the report at `html_path`."""
    return html_path.with_suffix(".json")


def validate_report_paths(html_path: Path, *input_paths: Path | None) -> None:
    """Raise `InputError` if the report or its JSON file would replace an input or another file."""
    validate_output(html_path, OutputKind.HTML_REPORT, *input_paths)
    validate_output(get_json_path(html_path), OutputKind.REPORT_JSON, *input_paths)


def write_report(
    html_path: Path,
    summary: AuditSummary,
    maps: Sequence[svg_maps.SvgMap] = (),
    repairs: Sequence[str] = (),
) -> None:
    """Write the report and its JSON file together. With `maps` or `repairs`, it is owner-only."""
    json_text = json.dumps(summary, indent=1, allow_nan=False) + "\n"
    write_text_outputs(
        TextOutput(html_path, OutputKind.HTML_REPORT, render_report_html(summary)),
        TextOutput(get_json_path(html_path), OutputKind.REPORT_JSON, json_text),
    )
    if maps or repairs:
        # A replacement inherits the mode, so the trips are never readable by other users.
        html_path.chmod(_PRIVATE_FILE_MODE)
        private_html = render_report_html(summary, maps, repairs)
        write_text_outputs(TextOutput(html_path, OutputKind.HTML_REPORT, private_html))


def _read_template(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")
