"""The commands' inputs. Every download here is from a server that the test starts."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote_plus

import numpy as np
import osmnx as ox
import pandas as pd
import platformdirs
import pytest
import shapely

from helpers.cli import run_cli
from helpers.factories import (
    make_grid_roads,
    make_simulated_trips,
    make_trips,
    save_roads,
    save_trips,
)
from helpers.writers import make_zip_bytes
from trajleak.core.roads import sources
from trajleak.core.study.building import Builder
from trajleak.core.study.preparation import porto
from trajleak.core.study.study import Study

CITY = make_grid_roads(6, 400.0)
LONLAT = CITY.projection.to_degrees(CITY.node_xy)


class MockHandler(BaseHTTPRequestHandler):
    """Mocks Nominatim, Overpass and the host of the Porto data set."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(unquote_plus(f"{self.path} {body}"))
        response = self.server.responses.get(self.path.split("?")[0])
        self.send_response(404 if response is None else 200)
        response = response if isinstance(response, bytes) else json.dumps(response).encode()
        self.send_header("Content-Length", str(len(response)))
        self.end_headers()
        self.wfile.write(response)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def make_search_response(west, south, east, north):
    outline = shapely.geometry.mapping(shapely.box(west, south, east, north))
    box = [south, north, west, east]
    return [{"boundingbox": box, "geojson": outline, "importance": 1, "lon": west, "lat": south}]


@pytest.fixture
def server(tmp_path, monkeypatch):
    nodes = [{"type": "node", "id": i, "lon": x, "lat": y} for i, (x, y) in enumerate(LONLAT)]
    streets = [
        {"type": "way", "id": i, "nodes": [a, b], "tags": {"highway": "residential"}}
        for i, (a, b) in enumerate(zip(CITY.tails.tolist(), CITY.heads.tolist(), strict=True))
        if a < b
    ]
    with HTTPServer(("127.0.0.1", 0), MockHandler) as server:
        server.requests = []
        server.responses = {
            "/search": make_search_response(9.99, 49.99, 10.04, 50.03),
            "/interpreter": {"elements": nodes + streets},
        }
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {"nominatim_url": url, "overpass_url": url, "overpass_rate_limit": False}
        for name, value in settings.items():
            monkeypatch.setattr(ox.settings, name, value)
        monkeypatch.setattr(porto, "DATASET_URL", f"{url}/porto.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # osmnx replaces this function, and waits a second before each search.
        monkeypatch.setattr(socket, "getaddrinfo", socket.getaddrinfo)
        monkeypatch.setattr(ox._nominatim.time, "sleep", lambda _: None)
        monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def skip_training(monkeypatch):
    """Builds stop once their trips are stored."""
    monkeypatch.setattr(Builder, "build", lambda self, _: self._study)
    monkeypatch.setattr("trajleak.core.study.preparation.dataset.KERNEL_FAMILIES", ())


@pytest.fixture
def trips_path(tmp_path):
    return save_trips(tmp_path / "a.csv", make_trips(CITY.node_xy[[7, 8, 14]]), CITY.projection)


@pytest.fixture
def roads_path(tmp_path):
    return save_roads(tmp_path / "roads.graphml", CITY)


def test_inspect_counts_the_file_before_it_repairs_it(tmp_path, capsys):
    rows = ["a;2;10;50", "a;1;10,001;50", "a;3;0;0", "b;1;11;51"]
    path = tmp_path / "a.csv"
    path.write_text("\n".join(["Nr;t;lon;lat", *rows]), encoding="utf-8")
    run_cli("inspect", path, "--id-column", "Nr", "--json")
    assert json.loads(capsys.readouterr().out) == {
        "kind": "trips",
        "trips": 2,
        "points": 4,
        "bounds": [10, 50, 11, 51],
        "repairs": [
            "Put the points of 1 trip in order.",
            "Left out 1 point at (0, 0), which means no GPS fix.",
            "Found 1 trip with only one point, which a study leaves out.",
        ],
        "columns_used": [
            {"role": "trip", "name": "Nr"},
            {"role": "time", "name": "t"},
            {"role": "lon", "name": "lon"},
            {"role": "lat", "name": "lat"},
        ],
        "columns_ignored": [],
    }
    run_cli("inspect", path)
    assert capsys.readouterr().out.startswith("The file holds 1 trip and 4 points.")


def test_match_keeps_a_feature_for_each_id_however_long_it_stops(tmp_path, roads_path):
    trips = make_trips(CITY.node_xy[[7, 8, 8, 8, 14]], CITY.node_xy[[1]], interval_s=400)
    path = save_trips(tmp_path / "a.csv", trips, CITY.projection)
    out = tmp_path / "a.geojson"
    run_cli("match", "--trips", path, "--roads", roads_path, "--out", out)
    features = json.loads(out.read_text(encoding="utf-8"))["features"]
    assert [feature["properties"]["trip_id"] for feature in features] == ["0", "1"]


def test_swapped_coordinates_are_reported_and_the_flag_corrects_them(
    tmp_path, trips_path, roads_path, capsys
):
    pd.read_csv(trips_path).rename(columns={"lon": "lat", "lat": "lon"}).to_csv(trips_path)
    command = (
        "match",
        "--trips",
        trips_path,
        "--roads",
        roads_path,
        "--out",
        tmp_path / "a.geojson",
    )
    run_cli(*command, expected_status=1)
    assert "are swapped: add --swap-lon-lat" in capsys.readouterr().err
    run_cli(*command, "--swap-lon-lat")
    assert "Matched 1 of 1" in capsys.readouterr().err


def test_a_download_says_what_it_sends_and_sends_it_once(server, trips_path, tmp_path, capsys):
    for _ in range(2):
        run_cli("match", "--trips", trips_path, "--download-roads", "--out", "a.geojson")
    stderr = capsys.readouterr().err
    assert stderr.count("sends the bounding box 10.00, 49.99, 10.02, 50.02 to OpenStreetMap") == 1
    assert stderr.count("Matched 1 of 1") == 2
    assert [request.split()[0] for request in server.requests] == ["/interpreter"]
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "a.geojson", "cache"}


def test_download_bbox_ignores_outliers_and_is_rounded_outwards():
    lonlat = np.array([[10.0051, 50.0149]] * 500 + [[10.0249, 50.0351]] * 500 + [[0, 0], [99, 9]])
    assert sources.compute_download_bbox(lonlat) == (10.0, 50.0, 10.03, 50.05)


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        ({"/search": []}, "gave no streets"),
        ({"/search": make_search_response(5, 45, 15, 55)}, "limited to 5,000 km²"),
        ({"/interpreter": {"elements": []}}, "gave no streets"),
        ({"/interpreter": b"<html>Busy</html>"}, "gave no streets"),
    ],
)
def test_a_failed_download_was_announced_and_is_explained(
    server, trips_path, capsys, responses, message
):
    server.responses |= responses
    run_cli(
        "match", "--trips", trips_path, "--place", "Toyton", "--out", "a.geojson", expected_status=1
    )
    _columns, announcement, error = capsys.readouterr().err.splitlines()
    assert "sends the name 'Toyton' to OpenStreetMap" in announcement
    assert message in error


@pytest.mark.usefixtures("skip_training")
def test_a_simulated_study_needs_only_a_place(server, tmp_path, capsys):
    command = ("build", "--place", "Toyton", "--out", "study", "--simulate")
    run_cli(*command, 250)
    study = Study(tmp_path / "study")
    assert (study.is_simulated, study.metadata["counts"]["read"]) == (True, 250)
    assert "OpenStreetMap" in study.metadata["credit"]
    assert "q=Toyton" in server.requests[0]
    assert "250 simulated trips are usable" in capsys.readouterr().err
    run_cli(*command, 300, expected_status=1)
    assert "differs in its trips" in capsys.readouterr().err


@pytest.mark.usefixtures("skip_training")
def test_porto_is_fetched_once_checked_and_sampled(server, tmp_path, monkeypatch, capsys):
    trips = make_simulated_trips(CITY, 300)[0]
    lines = [CITY.projection.to_degrees(trips.lines[row]).tolist() for row in range(300)]
    text = pd.DataFrame({"TRIP_ID": trips.ids, "TIMESTAMP": 10**9, "POLYLINE": lines}).to_csv()
    test = {"Porto_taxi_data_test_partial_trajectories.csv": text}
    archive = make_zip_bytes({"train.csv.zip": make_zip_bytes({"train.csv": text})} | test)
    run_cli("build", "porto", expected_status=1)
    assert "could not be downloaded (404" in capsys.readouterr().err
    server.responses["/porto.zip"] = archive
    run_cli("build", "porto", expected_status=1)
    assert "expected checksum" in capsys.readouterr().err
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    monkeypatch.setattr(porto, "DATASET_SHA256", hashlib.sha256(archive).hexdigest())
    for _ in range(2):
        run_cli("build", "porto", "--sample", 250)
    data = Study(tmp_path / "porto-study").metadata
    assert (data["name"], data["counts"]["read"]) == ("Porto", 250)
    assert "Kept 250 of the 300 trips." in data["repairs"]
    assert sum("porto.zip" in request for request in server.requests) == 3
    for flags in (["--sample", 260], ["--sample", 250, "--swap-lon-lat"]):
        run_cli("build", "porto", *flags, expected_status=1)
        assert "differs in its" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("build --roads roads.graphml --out study", "trips: --trips, --simulate or `trajleak"),
        ("build porto --trips a.csv", "one source of trips"),
        ("build --trips a.csv --roads roads.graphml", "Give --out"),
        ("build --trips a.csv --out study", "needs streets"),
        ("build --simulate 200 --download-roads --out study", "Give --place"),
        ("build --trips a.csv --roads roads.graphml --out study --bbox 1,2", "--bbox takes"),
        ("build porto --out .", "not a study"),
        ("build --trips . --roads roads.graphml --out study", "outside"),
        ("match --trips a.csv --roads roads.graphml --place X --out b", "only one of"),
        ("match --trips . --roads roads.graphml --out a.csv", "outside"),
        ("expose --trips . --out new/released.geojson", "outside"),
        ("match --trips a.csv --roads roads.graphml --out roads.graphml", "would overwrite"),
    ],
)
@pytest.mark.usefixtures("trips_path", "roads_path")
def test_invalid_input_sends_no_request_and_changes_no_file(
    server, tmp_path, capsys, command, message
):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run_cli(*command.split(), expected_status=1)
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert server.requests == []


def test_no_output_replaces_a_file_of_the_study(tmp_path, capsys):
    results = {"data": {"files": ["targets.parquet"]}}
    manifest = json.dumps({"format": 1, "settings": {}, "results": results})
    for name in ("manifest.json", "targets.parquet"):
        (tmp_path / name).write_text(manifest, encoding="utf-8")
        run_cli("evaluate", "--study", tmp_path, "--out", tmp_path / name, expected_status=1)
        assert "would overwrite" in capsys.readouterr().err
