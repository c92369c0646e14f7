"""The packaged demo study and Porto report."""

import re

import numpy as np
import pytest

from trajleak.app.dashboard.components.text import describe_porto_comparison
from trajleak.core.defences.registry import list_frontier_settings
from trajleak.core.study.analysis.bundled_results import load_porto_report
from trajleak.core.study.attacking import reconstruct
from trajleak.core.study.case import Case
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import ARA1, ARA2, MAIN_ATTACKS, ROUTE_SEARCH
from trajleak.core.study.study import Study, demo_folder
from trajleak.models.catalogue import MODEL_NAMES, family


@pytest.fixture(scope="module")
def demo():
    return Study(demo_folder())


def test_demo_is_complete_labelled_and_credited(demo):
    assert set(demo.encoder_keys) == {
        Pair(model, dim) for model in MODEL_NAMES for dim in (64, 128, 256)
    }
    assert all(
        {AttackKey("mlc"), AttackKey("eia")} <= set(demo.list_attack_keys(Pair(model, 128)))
        for model in MODEL_NAMES
    )
    assert all(
        {*MAIN_ATTACKS} <= set(demo.list_attack_keys(encoder_key))
        for encoder_key in demo.encoder_keys
    )
    assert all(demo.store.has_result(key) for key in demo.results)
    assert len(demo.targets.trips) >= 200
    assert demo.is_simulated
    assert all(name in demo.metadata["credit"] for name in ("OpenStreetMap", "ODbL", "AequilibraE"))


def test_assets_are_within_the_size_limits():
    sizes = [path.stat().st_size for path in demo_folder().parent.rglob("*")]
    assert max(sizes) < 25e6
    assert sum(sizes) < 60e6


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_packaged_weights_reproduce_the_packaged_results(demo, model):
    encoder_key = Pair(model, 128)
    rows = np.arange(40)
    encoder = family(model).load(demo.roads, demo.weights(encoder_key))
    embeddings = encoder.embed(demo.targets.trips.take(rows))
    np.testing.assert_allclose(embeddings, demo.get_embeddings(encoder_key)[rows], atol=1e-4)
    for attack_key in (ARA1, ARA2, ROUTE_SEARCH):
        recomputed = reconstruct(
            demo, encoder_key, family(model), attack_key.method, embeddings
        ).lines
        stored = demo.reconstructions(encoder_key, attack_key, rows).lines
        # Floating-point differences between processors can change the result of a near tie.
        assert np.mean([np.array_equal(recomputed[row], stored[row]) for row in rows]) > 0.9


def test_porto_report_covers_every_experiment_of_the_paper():
    report = load_porto_report()
    default_dim_rows = report.results.query("dim == 128")
    assert report.results["n"].min() >= 1000
    assert not report.results["simulated"].any()
    for model in MODEL_NAMES:
        model_rows = default_dim_rows[default_dim_rows["model"] == model]
        assert {"ara1", "ara2", "mlc", "eia", "nearest"} <= set(model_rows["method"])
        sizes = model_rows.groupby("method")["n_pairs"].agg(set)
        for name in ("route-search", "ara1", "mlc", "eia", "nearest"):
            assert sizes[name] == {10, 100, 1000, 10_000, 100_000}
        assert sizes["few-shot"] == sizes["ara2"] == {10, 100, 1000}
        assert model_rows.query("method == 'ara2' and queries == 100")["draws"].tolist() == [
            5,
            5,
            5,
        ]
    assert len(report.results.query("method == 'ara1' and queries.isna()")) == 12
    assert len(report.findings) == 5 * 4


def test_porto_comparison_quotes_the_demo_and_porto_results(demo):
    encoder_key = Pair("start", 128)
    porto_rows = load_porto_report().results.query(
        "model == 'start' and dim == 128 and method == 'route-search'"
    )
    fractions = (
        demo.scores(encoder_key, ROUTE_SEARCH)["route_recovered"].mean(),
        porto_rows.query("queries.isna()")["route_recovered"].item(),
    )
    assert re.findall(r"\d+%", describe_porto_comparison(Case(demo, encoder_key, 0))) == [
        f"{fraction:.0%}" for fraction in fractions
    ]


def test_porto_and_demo_have_complete_frontiers(demo):
    setting_count = len(list_frontier_settings(128))
    assert load_porto_report().frontier["model"].value_counts().to_dict() == dict.fromkeys(
        MODEL_NAMES, setting_count
    )
    assert len(demo.frontier(Pair("t2vec", 128))) == setting_count
