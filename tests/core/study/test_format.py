"""Study format 1, as version 0.1.0 wrote it."""

import inspect
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from helpers.cli import run_cli
from trajleak.core.attacks import registry
from trajleak.core.attacks.calibration import Calibration
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.errors import StudyError
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.exposure.gp import Kernel
from trajleak.core.io import schema
from trajleak.core.nn.presets import Preset, get_preset
from trajleak.core.nn.training import Int8Module, StoredModule
from trajleak.core.study.attacking import reconstruct
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.report import Report
from trajleak.core.study.strongest import ARA1, ARA2, ROUTE_SEARCH
from trajleak.core.study.study import Study, demo_folder
from trajleak.core.trips.options import ReadOptions
from trajleak.core.utils.plugin_sources import PluginSource
from trajleak.models.catalogue import MODEL_NAMES, family

DATA_DIRECTORY = Path(__file__).parents[2] / "data" / "format_1"
ENCODER_KEY = Pair("t2vec", 8)


@pytest.fixture(scope="module")
def released_study():
    return Study(DATA_DIRECTORY / "study")


@pytest.fixture(scope="module")
def demo():
    return Study(demo_folder())


def test_released_study_opens_with_every_result(released_study):
    assert all(released_study.store.has_result(key) for key in released_study.results)
    assert released_study.encoder_keys == [ENCODER_KEY]
    assert released_study.preset == get_preset("tiny")
    assert released_study.kernel("rbf").family == "rbf"
    setting = DefenceSetting("quantise", 1)
    assert len(released_study.get_defended_reconstructions(ENCODER_KEY, setting, 0).lines) == 2


def test_released_study_reproduces_its_report(released_study, tmp_path):
    Report.of(released_study).save(tmp_path)
    expected_paths = sorted((DATA_DIRECTORY / "expected_report").iterdir())
    assert [path.name for path in sorted(tmp_path.iterdir())] == [
        path.name for path in expected_paths
    ]
    for path in expected_paths:
        expected = pd.read_csv(path)
        actual = pd.read_csv(tmp_path / path.name)
        pd.testing.assert_frame_equal(actual[expected.columns], expected, rtol=1e-4)


def test_released_weights_reproduce_the_routes_and_scores(released_study):
    study = released_study
    encoder = family("t2vec").load(study.roads, study.weights(ENCODER_KEY))
    np.testing.assert_allclose(
        encoder.embed(study.targets.trips), study.get_embeddings(ENCODER_KEY), atol=1e-4
    )
    reconstructions = reconstruct(
        study, ENCODER_KEY, family("t2vec"), "ara1", study.get_embeddings(ENCODER_KEY)
    )
    expected_routes = json.loads((DATA_DIRECTORY / "expected_ara1_routes.json").read_bytes())
    routes = [xy.round(1).tolist() for xy in reconstructions.lines]
    assert routes == expected_routes
    truth = GroundTruth(study.roads, study.targets.trips.lines, study.targets.routes)
    expected_scores = study.scores(ENCODER_KEY, ARA1)
    scores = score(truth, reconstructions, study.blind_scores)[expected_scores.columns]
    pd.testing.assert_frame_equal(scores, expected_scores, check_dtype=False, rtol=1e-5)


def test_released_build_command_resumes_a_released_study(released_study, tmp_path):
    study_directory = shutil.copytree(DATA_DIRECTORY / "study", tmp_path / "study")
    inputs = [
        "--trips",
        DATA_DIRECTORY / "trips.csv.gz",
        "--roads",
        DATA_DIRECTORY / "roads.graphml",
    ]
    columns = ["--id-column", "fare", "--time-column", "timestamp", "--time-format", "s"]
    plan = ["--preset", "tiny", "--models", "t2vec", "--dims", "8", "--methods", "ara1,ridge"]
    run_cli("build", *inputs, *columns, *plan, "--out", study_directory)
    results = Study(study_directory).results
    assert results.pop("t2vec-8/ridge")["trial"] == ["ridge", None, 0]
    assert results == released_study.results


@pytest.mark.parametrize(
    ("record_schema", "record_type"),
    [
        (schema.PRESET_SCHEMA, Preset),
        (schema.READ_OPTIONS_SCHEMA, ReadOptions),
        (schema.KERNEL_SCHEMA, Kernel),
        (schema.PAIR_SCHEMA, Pair),
        (schema.TRIAL_SCHEMA, AttackKey),
        (schema.SETTING_SCHEMA, DefenceSetting),
        (schema.CALIBRATION_SCHEMA, Calibration),
        (schema.REPORT_SCHEMA, Report),
        (schema.PLUGIN_SOURCE_SCHEMA, PluginSource),
    ],
)
def test_schema_maps_every_field(record_schema, record_type):
    assert set(record_schema.attributes.values()) == set(inspect.signature(record_type).parameters)


def test_renamed_field_keeps_its_stored_name():
    @dataclass
    class RenamedPair:
        dimension: int
        model: str

    record_schema = schema.RecordSchema({"model": "model", "dim": "dimension"})
    pair = record_schema.load_record(RenamedPair, {"model": "t2vec", "dim": 8, "seconds": 1})
    assert pair == RenamedPair(dimension=8, model="t2vec")
    assert record_schema.dump_record(pair) == {"model": "t2vec", "dim": 8}
    assert record_schema.dump_list(pair) == ["t2vec", 8]
    with pytest.raises(StudyError, match="no 'dim'"):
        record_schema.load_list(RenamedPair, ["t2vec"])


def describe_arrays(weights):
    return {key: (array.shape, array.dtype) for key, array in weights.items()}


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_each_encoder_keeps_its_stored_keys(demo, model):
    stored = demo.weights(Pair(model, 128))
    encoder = family(model).load(demo.roads, stored)
    assert describe_arrays(encoder.export_weights()) == describe_arrays(stored)


@pytest.mark.parametrize("attack_key", [ARA1, ARA2, AttackKey("mlc"), AttackKey("eia")], ids=str)
def test_each_attack_keeps_its_stored_keys(demo, released_study, attack_key):
    # The demo has no weights for the baselines.
    study = demo if attack_key in (ARA1, ARA2) else released_study
    stored = study.weights(Pair("t2vec", 128) if study is demo else ENCODER_KEY, attack_key)
    attack = registry.get_attack_spec(attack_key.method).load(study.roads, stored, None)
    assert describe_arrays(attack.export_weights()) == describe_arrays(stored)


def test_route_search_keeps_its_stored_keys(demo):
    stored = demo.weights(Pair("t2vec", 128), ROUTE_SEARCH)
    attack = route_search.load(demo.roads, stored)
    settings = [*schema.CALIBRATION_SCHEMA.dump_record(attack.calibration), "hints"]
    keys = set(attack.route_decoder.scorer.export_weights())
    keys.update(f"requery.{key}" for key in attack.route_decoder.requery_metric.export_weights())
    keys.update(f"{mode}.{key}" for mode in ("offline", "online") for key in settings)
    assert keys == set(stored)


def test_renamed_module_attributes_keep_their_stored_keys():
    class Block(StoredModule):
        stored_names: ClassVar = {"projection": "narrow"}

        def __init__(self):
            super().__init__()
            self.projection = nn.Linear(3, 2, bias=False)

    class Model(Int8Module):
        stored_names: ClassVar = {"layers": "blocks", "offset": "shift"}

        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(Block())
            self.register_buffer("offset", torch.rand(2))

    original = Model()
    weights = original.export_weights()
    assert set(weights) == {"blocks.0.narrow.weight", "blocks.0.narrow.weight.step", "shift"}
    restored = Model()
    restored.load_weights(weights)
    torch.testing.assert_close(restored.state_dict(), original.state_dict(), atol=0.01, rtol=0)
