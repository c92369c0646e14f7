"""Every workflow raises `TrajleakError` for an argument of the wrong type."""

import inspect
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import trajleak
from trajleak.app.api import defaults
from trajleak.app.api.read_options import READ_OPTION_FIELDS, build_read_options, get_read_keywords
from trajleak.core.exposure.gp import DEFAULT_KERNELS
from trajleak.core.exposure.strategies import STRATEGIES, Policy
from trajleak.core.routing.scenario import Settings
from trajleak.core.routing.simulation import PROTOCOLS
from trajleak.core.trips.options import ReadOptions

WORKFLOW_NAMES = [name for name in trajleak.__all__ if name != "TrajleakError"]
INVALID_VALUES = [object(), {"a": None}, [[None]], b"\0", 1j]


@pytest.fixture
def valid_arguments(files):
    """A value for each keyword that some workflow needs."""
    return {
        "trips": files.trips,
        "source": files.trips,
        "embeddings": np.eye(128),
        "roads": files.roads,
        "model": "t2vec",
        "defence": "project",
        "strength": 2,
    }


@pytest.mark.parametrize("workflow_name", WORKFLOW_NAMES)
def test_every_keyword_rejects_every_wrong_type(workflow_name, valid_arguments, tmp_path):
    workflow = getattr(trajleak, workflow_name)
    keywords = set(inspect.signature(workflow).parameters) - {"download_progress"}
    arguments = {name: value for name, value in valid_arguments.items() if name in keywords}
    if workflow_name in ("build_study", "reproduce_paper"):
        arguments["out"] = tmp_path / "study"
    if "read_keywords" in keywords:
        keywords |= READ_OPTION_FIELDS.keys()
    for keyword in sorted(keywords | {"misspelt"}):
        for value in INVALID_VALUES:
            with pytest.raises(trajleak.TrajleakError):
                workflow(**arguments | {keyword: value})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"trips": None}, "`trips` must be a path, a DataFrame or a GeoDataFrame, not None"),
        ({"trips": np.eye(3)}, "not an object of type ndarray"),
        ({"trips": "a\0b"}, "`trips` must be a path"),
        ({"trips": pd.DataFrame()}, "Cannot read trips"),
        ({"roads": pd.DataFrame()}, "`roads` must be a path, an OSMnx graph"),
        ({"embeddings": np.ones(660)}, "shape"),
        ({"embeddings": np.eye(3)}, "has 3 rows, and there are 660 trips"),
        ({"seed": -1}, "`seed` must be a non-negative integer, not -1"),
        ({"seed": 2**40}, "`seed` must be from 0 to"),
        ({"sample": 1.5}, "`sample` must be a non-negative integer"),
        ({"include_trips": "no"}, "`include_trips` must be True or False, not 'no'"),
        ({"preset": None}, "`preset` must be a string"),
        ({"fail_above": 5, "limit": 0.1}, "not 5"),
        ({"bbox": (1, 2, 3)}, "`bbox` takes"),
        ({"person_colum": "rider"}, "unexpected keyword argument 'person_colum'"),
        ({"out": "report.pdf"}, r"must end in \.html"),
    ],
)
def test_an_error_names_the_keyword(files, keywords, message):
    arguments = {"trips": files.trips, "embeddings": np.eye(660), "roads": files.roads}
    with pytest.raises(trajleak.TrajleakError, match=message):
        trajleak.audit_embeddings(**arguments | keywords)


def test_an_os_error_becomes_a_trajleak_error(tmp_path, monkeypatch):
    def fail_write(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("pyarrow.parquet.ParquetWriter.write_table", fail_write)
    release = trajleak.protect_embeddings(np.eye(4), defence="project", strength=2)
    with pytest.raises(trajleak.TrajleakError, match="No space left"):
        release.save(tmp_path / "release.parquet")


def test_each_read_keyword_sets_its_own_option():
    keywords = {keyword: keyword for keyword in READ_OPTION_FIELDS}
    options = build_read_options(keywords)
    assert options.lon == "lon_column"
    assert options.swap == "swap_lon_lat"
    assert vars(options).keys() == vars(ReadOptions()).keys() == set(READ_OPTION_FIELDS.values())
    assert get_read_keywords(options) == keywords


def test_defaults_and_choices_equal_the_librarys():
    assert get_args(defaults.StrategyName) == STRATEGIES
    assert set(get_args(defaults.KernelName)) == DEFAULT_KERNELS.keys()
    assert defaults.PROTOCOLS.split(",") == list(PROTOCOLS)
    assert Policy() == Policy(
        defaults.RELEASE_MAX_RATE, defaults.RELEASE_STRATEGY, defaults.ENDPOINT_MARGIN_M
    )
    assert Settings() == Settings(
        n_nodes=defaults.NODE_COUNT,
        seconds=defaults.DURATION_S,
        n_flows=defaults.FLOW_COUNT,
        max_speed_m_s=defaults.MAX_SPEED_MPS,
        max_rate=defaults.ROUTING_MAX_RATE,
        skip_probability=defaults.SKIP_PROBABILITY,
    )
