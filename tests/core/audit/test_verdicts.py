import pytest

from helpers.audits import (
    PERSON_IDS,
    WRONG_XY,
    build_audit,
    predict_exactly,
    predict_homes_as_ends,
    predict_middles,
)
from trajleak.core.audit.figures import figures_of
from trajleak.core.audit.verdicts import (
    VERDICTS,
    classify_risk,
    describe_bound,
    get_gate_failure_reason,
)
from trajleak.core.evaluation.metrics import RISK_METRICS


def make_risk(*upper_bounds, leak=True):
    figures = {
        metric: {"high": bound} for metric, bound in zip(RISK_METRICS, upper_bounds, strict=True)
    }
    return {"leak": leak, "people": None, **figures}


@pytest.mark.parametrize(
    ("risk", "any_leak", "inconclusive_reason", "expected_level"),
    [
        (make_risk(0.1, 0.5, 0.1), True, None, "high"),
        (make_risk(0.2, 0.1, 0.1), True, "mostly excluded", "substantial"),
        (make_risk(0.1, 0.1, 0.19), True, None, "limited"),
        (make_risk(0.1, 0.1, 0.19), True, "mostly excluded", "mostly excluded"),
        (make_risk(0.1, 0.1, 0.1, leak=False), True, None, "none found"),
        (make_risk(0.9, 0.9, 0.9, leak=False), False, None, "no relation"),
    ],
)
def test_level_follows_the_highest_upper_bound(risk, any_leak, inconclusive_reason, expected_level):
    level = classify_risk(risk, any_leak=any_leak, inconclusive_reason=inconclusive_reason)
    assert level == expected_level


def test_no_verdict_contains_the_word_safe():
    assert "safe" not in repr(VERDICTS).lower()


@pytest.mark.parametrize(
    ("predicted_xy", "options", "limit", "expected_reason"),
    [
        (predict_exactly(19), {}, 0.15, None),
        (predict_exactly(19), {}, 0.05, "against a limit of 5.0%"),
        (predict_middles(), {}, 0.9, None),
        (predict_middles(), {}, 0.5, "of a route is recovered"),
        (predict_homes_as_ends(), {"person_ids": PERSON_IDS}, 0.5, "of people are found"),
        (WRONG_XY, {}, 1, "Inconclusive: check the pairing"),
        (predict_middles(), {"preset": "tiny"}, 0.9, "This was a trial run"),
        (predict_middles(), {"excluded_count": 2000}, 0.9, "Most trips were excluded"),
    ],
)
def test_gate_uses_every_figure(predicted_xy, options, limit, expected_reason):
    summary = figures_of(build_audit(WRONG_XY, predicted_xy, **options))
    reason = get_gate_failure_reason(summary, limit)
    if expected_reason is None:
        assert reason is None
    else:
        assert expected_reason in reason


def test_limit_at_the_threshold_of_a_level_fails_that_level():
    summary = figures_of(build_audit(WRONG_XY, predict_exactly(19)))
    summary["recipients"][0]["route_recovered"]["high"] = 0.5
    assert get_gate_failure_reason(summary, 0.5) is not None


def test_bound_below_a_threshold_is_not_rounded_up_to_it():
    assert describe_bound("route_recovered", 0.499996).startswith("49.99% ")
    assert describe_bound("route_recovered", 0.5).startswith("50% ")
