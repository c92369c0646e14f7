import shutil

import numpy as np
import pytest

from helpers.cli import run_cli
from trajleak.core.study.analysis import experiments
from trajleak.core.study.keys import Pair
from trajleak.core.study.report import Report
from trajleak.core.study.strongest import ARA2
from trajleak.core.study.study import Study

ENCODER_KEY = Pair("t2vec", 16)


@pytest.fixture(scope="module")
def reproduced(study, files, tmp_path_factory):
    directory = shutil.copytree(study.store.directory, tmp_path_factory.mktemp("paper") / "study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments, "DEFAULT_EMBEDDING_DIM", 16)
        patch.setattr(experiments, "DRAW_COUNT", 2)
        patch.setattr(experiments, "SWEEP_QUERY_BUDGETS", (100,))
        run_cli("reproduce", *files.build(directory, "--models", "t2vec", "--dims", "16")[1:])
    return Study(directory), Report.from_directory(directory / "report")


def test_draws_are_averaged_into_one_row(reproduced):
    study, report = reproduced
    row = report.results.query("dim == 16 and method == 'ara2' and k == 2").squeeze()
    means = [
        study.scores(ENCODER_KEY, ARA2._replace(draw=draw), k=2)["hd_m"].mean() for draw in (0, 1)
    ]
    assert means[0] != means[1]
    assert (row["draws"], row["n"]) == (2, len(study.targets.trips))
    assert row["hd_m_low"] < row["hd_m"] == pytest.approx(np.mean(means), rel=1e-5)


def test_errors_by_position_average_to_pd(reproduced):
    _, report = reproduced
    row = report.results.query("dim == 16 and method == 'ara2' and k == 4").squeeze()
    assert report.positions.query("dim == 16")["pd_m"].mean() == pytest.approx(
        row["pd_m"], rel=1e-4
    )


def test_auxiliary_trips_are_counted_as_real_or_simulated(reproduced):
    study, report = reproduced
    rows = report.results.query("dim == 16 and method == 'ara1'")
    counts = dict(zip(rows["n_pairs"], rows["n_simulated_pairs"], strict=True))
    assert counts == {1000: 1000 - len(study.training.trips), 100: 0}


def test_report_contains_no_trip_id(reproduced):
    study, _ = reproduced
    text = "".join(path.read_text("utf-8") for path in (study.store.directory / "report").iterdir())
    assert "t2vec" in text
    assert not any(name in text for name in study.targets.trips.ids)
