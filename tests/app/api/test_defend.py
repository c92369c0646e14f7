"""Which stored frontiers `evaluate_defences` measures again."""

import shutil

from trajleak import evaluate_defences
from trajleak.app.api import defend
from trajleak.core.study.study import demo_folder


def test_a_frontier_without_risk_bounds_is_measured_again_except_in_the_demo(tmp_path, monkeypatch):
    measured_directories = []

    def mock_measure_frontier(study, encoder_key, *_):
        measured_directories.append(study.store.directory)
        return study.frontier(encoder_key)

    monkeypatch.setattr(defend, "measure_frontier", mock_measure_frontier)
    monkeypatch.setattr(defend, "load_encoder_factory", lambda *_: None)
    monkeypatch.setattr(defend, "has_risk_bounds", lambda _: False)
    directory = shutil.copytree(demo_folder(), tmp_path / "study")
    evaluate_defences(model="t2vec")
    evaluate_defences(directory, model="t2vec")
    assert measured_directories == [directory]
