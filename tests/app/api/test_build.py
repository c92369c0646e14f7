"""A study that is built from objects in memory, and the workflows that use it."""

import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import trajleak
from trajleak.core.study.keys import AttackKey, Pair

ENCODER_KEY = Pair("callable:embed_endpoints", 4)


def embed_endpoints(trips):
    return [100 * (trip[[0, -1], :2] - [10, 50]).ravel() for trip in trips]


def make_constant_attack(row):
    """Return an attack that predicts the route of auxiliary trip `row` for every embedding."""
    return lambda knowledge: lambda vectors: knowledge.pairs.routes.take([row] * len(vectors))


@pytest.fixture(scope="module")
def build_arguments(files, tmp_path_factory):
    return {
        "trips": pd.read_csv(files.trips),
        "roads": nx.read_graphml(files.roads, force_multigraph=True),
        "out": str(tmp_path_factory.mktemp("memory-study")),
        "encoder": embed_endpoints,
        "methods": "nearest",
        "preset": "tiny",
        "sample": 300,
        "name": "<script>town</script>",
    }


@pytest.fixture(scope="module")
def memory_study(build_arguments):
    methods = [make_constant_attack(0), make_constant_attack(1)]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("trajleak.core.study.preparation.dataset.KERNEL_FAMILIES", ())
        return trajleak.build_study(**build_arguments | {"methods": methods})


def test_callables_with_one_name_get_separate_results(memory_study):
    assert memory_study.encoder_keys == [ENCODER_KEY]
    first = memory_study.scores(ENCODER_KEY, AttackKey("callable:lambda"))["hd_m"]
    second = memory_study.scores(ENCODER_KEY, AttackKey("callable:lambda_2"))["hd_m"]
    nearest = memory_study.scores(ENCODER_KEY, AttackKey("nearest"))["hd_m"]
    assert not first.equals(second)
    assert nearest.mean() < min(first.mean(), second.mean())
    assert "callable" not in sys.modules


def test_equal_objects_resume_and_changed_ones_are_rejected(memory_study, build_arguments):
    trips = build_arguments["trips"]
    resumed = trajleak.build_study(**build_arguments | {"trips": trips.copy()})
    assert resumed.results == memory_study.results
    with pytest.raises(trajleak.TrajleakError, match="differs in its trips"):
        trajleak.build_study(**build_arguments | {"trips": trips.assign(lon=trips["lon"] + 1e-5)})
    roads = build_arguments["roads"].copy()
    roads.remove_edge(*next(iter(roads.edges)))
    with pytest.raises(trajleak.TrajleakError, match="differs in its roads"):
        trajleak.build_study(**build_arguments | {"roads": roads})


def test_embedding_and_attacking_in_memory_gives_the_studys_routes(memory_study, build_arguments):
    target_ids = memory_study.targets.trips.ids
    trips = build_arguments["trips"].set_index("trip_id").loc[target_ids].reset_index()
    keywords = {"study": memory_study, "model": embed_endpoints}
    embeddings = trajleak.embed_trips(trips, **keywords)
    errors = np.abs(embeddings.vectors - memory_study.get_embeddings(ENCODER_KEY))
    # A study also trims the stationary ends of a few trips.
    assert np.mean(errors < 1e-3) > 0.9
    routes = trajleak.attack_embeddings(embeddings, method="nearest", **keywords).to_frame()
    assert routes["trip_id"].tolist() == target_ids.tolist()
    expected_xy = memory_study.reconstructions(ENCODER_KEY, AttackKey("nearest")).lines[0]
    route_xy = memory_study.roads.projection.to_metres(np.array(routes.geometry[0].coords))
    np.testing.assert_allclose(route_xy, expected_xy, atol=0.05)
    constant = trajleak.attack_embeddings(
        embeddings.vectors, method=make_constant_attack(0), **keywords
    )
    assert len(set(constant.to_frame().geometry)) == 1


def test_results_display_briefly_and_escape_users_text(memory_study, build_arguments):
    trips = build_arguments["trips"].head(40)
    results = [
        memory_study,
        trajleak.evaluate_study(memory_study),
        trajleak.evaluate_defences(model="t2vec"),
        trajleak.inspect_input(trips),
        trajleak.match_trips(trips, roads=build_arguments["roads"]),
        trajleak.release_points(trips),
        trajleak.protect_embeddings(np.eye(4), defence="noise", strength=1),
    ]
    for result in results:
        assert len(repr(result)) < 120
        assert "<strong>" in result._repr_html_()
        assert "*000*" not in result._repr_html_()
    assert "&lt;script&gt;town" in memory_study._repr_html_()
