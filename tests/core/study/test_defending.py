"""A frontier on the toy city's study."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from helpers.cli import run_cli
from trajleak.core.attacks.route_search import fine_tuning
from trajleak.core.attacks.suite import SUITE
from trajleak.core.defences import evaluation, registry
from trajleak.core.defences.frontier import select_recommended_setting
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.errors import StudyError
from trajleak.core.evaluation.metrics import RISK_METRICS
from trajleak.core.study import defending
from trajleak.core.study.keys import Pair, format_defence_result_key
from trajleak.core.study.study import DEFENCE_EXAMPLE_COUNT, Study, demo_folder
from trajleak.models.catalogue import family

pytestmark = pytest.mark.usefixtures("short_few_shot_training")

ENCODER_KEY = Pair("t2vec", 16)
STRENGTHS = {"noise": (20,), "quantise": (), "project": (4, 16), "blur": (), "trim": (500,)}


@pytest.fixture(scope="module")
def defended(study, tmp_path_factory):
    """The study after `defend`, its frontier, and the ids of the trips that attacks were given."""
    directory = tmp_path_factory.mktemp("defend")
    study_directory = shutil.copytree(study.store.directory, directory / "study")
    fitted_ids = set()
    fit_suite = evaluation.fit_suite

    def record_ids(attacker, selector):
        fitted_ids.update(attacker.knowledge.pairs.trips.ids)
        fitted_ids.update(attacker.knowledge.validation.trips.ids)
        return fit_suite(attacker, selector)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluation, "fit_suite", record_ids)
        patch.setattr(fine_tuning, "_MAX_ROUNDS", 2)
        for name, strengths in STRENGTHS.items():
            spec = registry.DEFENCES[name]._replace(strengths=strengths)
            patch.setitem(registry.DEFENCES, name, spec)
        encoder_flags = ["--model", "t2vec", "--dim", 16]
        run_cli("defend", "--study", study_directory, *encoder_flags, "--out", directory / "f.csv")
    frontier = pd.read_csv(directory / "f.csv").set_index("defence")
    return SimpleNamespace(study=Study(study_directory), frontier=frontier, fitted_ids=fitted_ids)


def test_defences_lower_both_risk_and_utility(defended):
    frontier = defended.frontier
    assert frontier.index.tolist() == ["none", "noise", "project", "trim"]
    undefended = frontier.loc["none"]
    noisy = frontier.loc["noise"]
    assert (undefended["recall"], undefended["n"]) == (1, len(defended.study.targets.trips))
    assert noisy["recall"] < 0.35
    assert noisy["length_error_m"] > undefended["length_error_m"]
    assert noisy["route_recovered_high"] < undefended["route_recovered_low"]
    assert noisy["route_recovered_low"] < noisy["blind_route_recovered_high"]
    assert frontier["epsilon"].notna().tolist() == [False, True, False, False]
    assert frontier["leak"].tolist() == [True, False, True, True]


def test_every_row_uses_the_whole_suite_and_every_risk_figure(defended):
    frontier = defended.frontier
    assert frontier["attacks"].tolist() == [" ".join(SUITE)] * 4
    upper_bounds = frontier[[f"{metric}_high" for metric in RISK_METRICS]]
    assert frontier["risk_upper_bound"].equals(upper_bounds.max(axis=1))


def test_trial_study_recommends_no_defence(defended):
    assert select_recommended_setting(defended.frontier.reset_index(), 1.0) is None


def test_adaptive_attacker_beats_the_non_adaptive_one(defended):
    row = defended.frontier.loc["trim"]
    assert row["route_recovered"] > row["unaware_route_recovered"]


def test_no_attack_is_fitted_on_a_target(defended):
    assert set(defended.study.training.trips.ids) <= defended.fitted_ids
    assert defended.fitted_ids.isdisjoint(defended.study.targets.trips.ids)


def test_stored_endpoints_are_those_that_were_scored(defended):
    study = defended.study
    true_xy = study.targets.trips.lines.end_xy[:DEFENCE_EXAMPLE_COUNT]
    examples = [
        study.get_defended_reconstructions(ENCODER_KEY, DefenceSetting(), row)
        for row in range(len(true_xy))
    ]
    predicted_xy = np.array([example.details["ends_xy"][0, 1] for example in examples])
    stored_hit_count = (np.hypot(*(predicted_xy - true_xy).T) <= 200).sum()
    target_count = len(study.targets.trips)
    hit_count = round(defended.frontier.loc["none", "end_within_200m"] * target_count)
    assert 0 <= hit_count - stored_hit_count <= target_count - len(true_xy)


def test_only_a_row_from_a_smaller_suite_is_measured_again(defended, tmp_path, monkeypatch):
    study = Study(shutil.copytree(defended.study.store.directory, tmp_path / "study"))
    settings = [DefenceSetting(), DefenceSetting("project", 4)]
    with study.store.update_results() as results:
        del results[format_defence_result_key(ENCODER_KEY, settings[1])]["defence"]["attacks"]
    measured_settings = []

    def record_settings(pending_settings):
        measured_settings.extend(pending_settings)
        return []

    evaluator = SimpleNamespace(evaluate_settings=record_settings)
    monkeypatch.setattr(defending, "_build_evaluator", lambda *_args: evaluator)
    defending.measure_frontier(study, ENCODER_KEY, family("t2vec"), settings)
    assert measured_settings == settings[1:]


def test_demo_returns_its_stored_frontier_and_measures_nothing():
    demo = Study(demo_folder())
    settings = registry.list_frontier_settings(128)
    frontier = defending.measure_frontier(demo, Pair("t2vec", 128), family("t2vec"), settings)
    assert len(frontier) == len(settings)
    with pytest.raises(StudyError, match="cannot be changed"):
        defending.measure_frontier(demo, Pair("start", 128), family("start"), settings)
