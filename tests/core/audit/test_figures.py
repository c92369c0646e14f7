import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.audits import (
    HOMES_XY,
    PERSON_IDS,
    TRIP_COUNT,
    TRUE_XY,
    WRONG_XY,
    build_audit,
    predict_exactly,
    predict_homes_as_ends,
)
from trajleak.core.audit.figures import figures_of, summarize_frontier
from trajleak.core.audit.summary import AuditSummary

MANUAL_PATH = Path(__file__).parents[3] / "docs" / "audit.md"


@pytest.mark.parametrize("has_enough_data", [True, False])
def test_summary_has_every_documented_key(has_enough_data):
    table = MANUAL_PATH.read_text(encoding="utf-8").partition("## report.json")[2]
    key_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    documented_keys = set(re.findall(r"`(\w+)`", key_cells)) - {"defences"}
    audit = build_audit(WRONG_XY, TRUE_XY)
    if not has_enough_data:
        audit.threat_models.clear()
    summary = json.loads(json.dumps(figures_of(audit), allow_nan=False))
    assert len(documented_keys) > 15
    assert documented_keys <= summary.keys() == AuditSummary.__required_keys__


def test_worst_recipient_gives_the_verdict_and_the_headline_figures():
    summary = figures_of(build_audit(TRUE_XY, predict_exactly(19)))
    assert [row["level"] for row in summary["recipients"]] == ["high", "limited", "not tested"]
    assert (summary["level"], summary["strongest"]) == ("high", "100")
    assert (summary["end_within_200m"], summary["blind_end_within_200m"]) == (1, 0)
    assert summary["ends_upper_bound"] == 1


def test_growth_is_the_gain_from_fewer_pairs_to_more():
    growth = figures_of(build_audit(predict_exactly(4), predict_exactly(2)))["growth"]
    assert (growth["from_pairs"], growth["to_pairs"], growth["still_growing"]) == (100, 900, True)
    assert growth["end_within_200m"]["mean"] == 0.25
    assert not figures_of(build_audit(TRUE_XY, TRUE_XY))["growth"]["still_growing"]


def test_leak_per_person_counts_when_no_single_trip_leaks():
    predictions = WRONG_XY, predict_homes_as_ends()
    assert figures_of(build_audit(*predictions, blind_hd_m=1.0))["level"] == "no relation"
    summary = figures_of(build_audit(*predictions, person_ids=PERSON_IDS, blind_hd_m=1.0))
    assert (summary["level"], summary["strongest"]) == ("high", "many")
    assert summary["people"]["n_found"] == 20


def test_one_person_found_by_chance_is_no_leak():
    predicted_xy = WRONG_XY.copy()
    predicted_xy[:2, 1] = HOMES_XY[0]
    audit = build_audit(WRONG_XY, predicted_xy, person_ids=PERSON_IDS, blind_hd_m=1.0)
    summary = figures_of(audit)
    assert (summary["people"]["n_found"], summary["level"]) == (1, "no relation")


def test_blank_people_do_not_dilute_the_risk_of_named_people():
    person_ids = np.where(np.arange(TRIP_COUNT) < 60, PERSON_IDS, "")
    predicted_xy = np.concatenate([predict_homes_as_ends()[:60], WRONG_XY[60:]])
    summary = figures_of(build_audit(WRONG_XY, predicted_xy, person_ids=person_ids))
    assert (summary["people"]["n"], summary["people"]["named"]["n"]) == (146, 6)
    assert summary["people"]["found"]["high"] < 0.2
    assert (summary["level"], summary["risk_figure"]) == ("high", "named_people")


@pytest.mark.parametrize("options", [{"preset": "tiny"}, {"excluded_count": 2000}])
def test_caveat_makes_only_a_low_risk_inconclusive(options):
    high = figures_of(build_audit(WRONG_XY, TRUE_XY, **options))
    assert (high["level"], high["inconclusive"], len(high["caveats"])) == ("high", False, 1)
    low = figures_of(build_audit(WRONG_XY, predict_exactly(19), **options))
    assert (low["level"], low["inconclusive"]) == (low["caveats"][0], True)


@pytest.mark.parametrize(
    ("limit", "expected_flags"),
    [
        (0.9, None),
        (0.5, "--defence project --strength 2"),
        (0.1, "--defence noise --strength 0.3 --clip 7"),
    ],
)
def test_protect_flags_reproduce_the_recommended_setting(limit, expected_flags):
    frontier = pd.DataFrame(
        {
            "defence": ["none", "project", "noise"],
            "strength": [0, 2, 0.3],
            "clip": [None, None, 7.0],
            "risk_upper_bound": [0.8, 0.3, 0.05],
            "validation_recall": [1, 0.3, 0.1],
            "recall": [1, 0.3, 0.1],
        }
    )
    assert summarize_frontier(frontier, limit)["protect_flags"] == expected_flags
