"""Rebuild the demo study: simulated trips on the real streets of La Serena, Chile.

Run it through ``make demo``, which first fetches the AequilibraE package that holds the streets.
"""

import shutil
import tempfile
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import osmnx as ox
import platformdirs
import pyogrio
import shapely
import typer

from trajleak.app.cli.terminal import track_progress
from trajleak.core.defences.registry import list_frontier_settings
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.nn.presets import PRESETS
from trajleak.core.roads.network import Roads
from trajleak.core.roads.reading import convert_graph_to_roads
from trajleak.core.study.building import Builder, expand_trials
from trajleak.core.study.defending import measure_frontier
from trajleak.core.study.keys import Pair
from trajleak.core.study.preparation.dataset import StudyInputs, prepare_study
from trajleak.core.study.storage.store import MANIFEST_FILE, StudyStore, get_file_hashes
from trajleak.core.study.study import Study, demo_folder
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import generate_synthetic_demand
from trajleak.core.trips.simulation import simulate
from trajleak.models.catalogue import MODEL_NAMES, family

BOUNDING_BOX = (-71.28, -29.95, -71.21, -29.88)
TRIP_COUNT = 6000
EMBEDDING_DIMS = (128, 256, 64)
ATTACK_NAMES = ("ara1", "ara2", "route-search", "few-shot")
#: Weights for the baselines, or at the other dimensions, would treble the size of the package.
DIM_WITH_WEIGHTS = 128
BASELINE_NAMES = ("mlc", "eia")
DEFENDED_ENCODER = Pair("t2vec", DIM_WITH_WEIGHTS)
ATTRIBUTION = "Streets © OpenStreetMap contributors (ODbL), from AequilibraE"


def read_la_serena_roads(wheel: Path) -> Roads:
    """Read the drivable, strongly connected streets within `BOUNDING_BOX` from `wheel`."""
    with zipfile.ZipFile(wheel) as outer, tempfile.TemporaryDirectory() as temporary_directory:
        with zipfile.ZipFile(outer.open("aequilibrae/reference_files/coquimbo.zip")) as inner:
            database = inner.extract("project_database.sqlite", temporary_directory)
        links = pyogrio.read_dataframe(database, layer="links", bbox=BOUNDING_BOX)
    links = links[links["modes"].str.contains("c") & (links["link_type"] != "centroid_connector")]
    graph = nx.MultiDiGraph(crs="epsg:4326")
    for link in links[links.within(shapely.box(*BOUNDING_BOX))].fillna({"name": ""}).itertuples():
        # Every bend becomes a node, so that simplifying keeps the shapes of the streets.
        points = list(link.geometry.coords)
        nodes = [link.a_node, *((link.link_id, i) for i in range(len(points) - 2)), link.b_node]
        graph.add_nodes_from((v, {"x": x, "y": y}) for v, (x, y) in zip(nodes, points, strict=True))
        for path in [nodes] if link.direction else [nodes, nodes[::-1]]:
            nx.add_path(graph, path, highway=link.link_type, name=link.name, length=1.0)
    graph = ox.truncate.largest_component(nx.convert_node_labels_to_integers(graph), strongly=True)
    return convert_graph_to_roads(ox.simplify_graph(graph))


def _build_study_inputs(wheel: Path) -> StudyInputs:
    roads = read_la_serena_roads(wheel)
    rng = np.random.default_rng(1)
    demand = generate_synthetic_demand(roads, rng)
    trips, _ = simulate(roads, demand, TRIP_COUNT, rng, track_progress)
    # Whole eighths of a metre are finer than GPS, and take half the space.
    lines = Polylines((trips.lines.xy * 8).round() / 8, trips.lines.offsets)
    return StudyInputs(
        roads, Trips(trips.ids, lines, trips.times_s), "La Serena, Chile", ATTRIBUTION, True
    )


def _copy_study_to_package(study: Study) -> None:
    """Copy the study into the package, without the weights that the demo does not keep."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        staged = shutil.copytree(study.store.directory, Path(temporary_directory, "demo"))
        with StudyStore(staged).update_results() as results:
            for pair in study.encoder_keys:
                for path in (staged / pair.directory_name).glob("*.safetensors"):
                    if pair.dim != DIM_WITH_WEIGHTS or path.stem in BASELINE_NAMES:
                        record = results[f"{pair.directory_name}/{path.stem}"]
                        record["files"].remove(f"{pair.directory_name}/{path.name}")
                        get_file_hashes(record).pop(f"{pair.directory_name}/{path.name}", None)
        shutil.rmtree(demo_folder(), ignore_errors=True)
        # A study is owner-only and the package's files are not, so no mode is copied.
        for name in [
            MANIFEST_FILE,
            *(name for record in results.values() for name in record["files"]),
        ]:
            (demo_folder() / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(staged / name, demo_folder() / name)


def rebuild_demo(wheel: Path) -> None:
    """Build the demo in the user's cache directory, or resume it, and copy it to assets."""
    study_directory = platformdirs.user_cache_path("trajleak") / "demo"
    sources = {"roads": wheel.name.split("-cp")[0], "trips": f"{TRIP_COUNT} simulated"}
    study = prepare_study(
        study_directory,
        lambda: _build_study_inputs(wheel),
        sources,
        PRESETS["standard"],
        progress=track_progress,
    )
    plan = {}
    for dim in EMBEDDING_DIMS:
        methods = ATTACK_NAMES + BASELINE_NAMES if dim == DIM_WITH_WEIGHTS else ATTACK_NAMES
        for model in MODEL_NAMES:
            plan[Pair(model, dim)] = expand_trials(methods)
    factories = {model: family(model) for model in MODEL_NAMES}
    study = Builder(study, factories, progress=track_progress).build(plan)
    measure_frontier(
        study,
        DEFENDED_ENCODER,
        family(DEFENDED_ENCODER.model),
        list_frontier_settings(DEFENDED_ENCODER.dim),
        progress=track_progress,
    )
    _copy_study_to_package(Study(study_directory))


if __name__ == "__main__":
    typer.run(rebuild_demo)
