import numpy as np
import pytest

from trajleak.core.defences.registry import (
    DefenceSetting,
    list_frontier_settings,
    parse_embedding_defence,
    validate_clip_norm,
    validate_risk_limit,
)
from trajleak.core.errors import InputError


@pytest.mark.parametrize(
    ("name", "strength", "message"),
    [
        ("trim", 100, "Choose from noise, quantise, project"),
        ("noise", 0, "a number from"),
        ("noise", np.nan, "not nan"),
        ("quantize", 2.5, "a whole number from 1 to 16"),
        ("project", np.inf, "a whole number"),
    ],
)
def test_invalid_setting_is_rejected(name, strength, message):
    with pytest.raises(InputError, match=message):
        parse_embedding_defence(name, strength)


def test_alias_is_resolved_in_any_case():
    assert parse_embedding_defence("Quantize", 16) == DefenceSetting("quantise", 16)


def test_frontier_starts_undefended_and_projects_only_below_the_dimension():
    settings = list_frontier_settings(4)
    assert settings[0] == DefenceSetting()
    assert [setting.strength for setting in settings if setting.defence == "project"] == [2]


@pytest.mark.parametrize("clip_norm", [0, -1, np.inf, np.nan])
def test_invalid_clip_norm_is_rejected(clip_norm):
    with pytest.raises(InputError, match="`clip` is the maximum norm"):
        validate_clip_norm(clip_norm)


@pytest.mark.parametrize("limit", [-0.1, 5, np.nan])
def test_risk_limit_outside_the_unit_interval_is_rejected(limit):
    with pytest.raises(InputError, match="from 0 to 1"):
        validate_risk_limit(limit)
