import numpy as np
import pandas as pd
import pytest

from trajleak.core.study.analysis import findings
from trajleak.core.study.analysis.findings import build_findings_table
from trajleak.core.study.study import Study


@pytest.mark.parametrize(
    ("mlc_f1", "eia_hd_m", "supported"), [(0.5, 300, True), (0.5, 100, False), (0.9, 300, False)]
)
def test_baseline_finding_depends_on_the_scores(study, monkeypatch, mlc_f1, eia_hd_m, supported):
    scores_by_method = {
        "ara1": (0.8, 200),
        "mlc": (mlc_f1, np.nan),
        "eia": (0.3, eia_hd_m),
        "ara2": (np.nan, 900),
    }
    monkeypatch.setattr(
        Study,
        "scores",
        lambda _study, _encoder_key, attack_key: pd.DataFrame(
            [scores_by_method[attack_key.method]] * 9, columns=["f1", "hd_m"]
        ),
    )
    row = build_findings_table(study, 16).iloc[0]
    assert (row["finding"], row["supported"]) == ("ARA-1 beats both baselines", supported)
    assert f"EIA's {eia_hd_m} m" in row["evidence"]


@pytest.mark.parametrize(("start_gain", "expected_count"), [(0.01, 4), (0.1, 2)])
def test_dimension_finding_requires_the_transformer_to_gain_most(
    study, monkeypatch, start_gain, expected_count
):
    def get_scores(_study, encoder_key, _trial):
        gain = {"transformer": 0.05, "start": start_gain}.get(encoder_key.model, 0.0)
        f1 = 0.5 + gain if encoder_key.dim == 128 else 0.5
        return pd.DataFrame({"f1": [f1] * 9})

    monkeypatch.setattr(Study, "scores", get_scores)
    results = [
        findings._check_dimension_effect(study, encoder_key).supported
        for encoder_key in study.encoder_keys
        if encoder_key.dim == 32
    ]
    assert sum(results) == expected_count


def test_findings_without_their_attack_results_are_omitted(study):
    assert set(build_findings_table(study, 32)["finding"]) == {
        "Ends leak more than middles",
        "Deleting an end moves the embedding most",
    }
