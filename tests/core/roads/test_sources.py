"""Every download here is from a server that the test starts on loopback."""

import numpy as np
import osmnx as ox
import platformdirs
import pytest
import shapely

from helpers.http import Response, run_scripted_server
from helpers.streets import list_segments, make_line_frame
from trajleak.core.errors import InputError
from trajleak.core.roads import downloads
from trajleak.core.roads.options import RoadSource
from trajleak.core.roads.sources import compute_download_bbox, load_roads

NODE_LONLAT = [(10, 50), (10, 50.001), (10.001, 50.001), (10.002, 50.001), (10.5, 50)]
NODES = [
    {"type": "node", "id": index, "lon": lon, "lat": lat}
    for index, (lon, lat) in enumerate(NODE_LONLAT)
]
WAYS = [
    {"type": "way", "id": 1, "nodes": [0, 1], "tags": {"highway": "residential"}},
    {"type": "way", "id": 2, "nodes": [0, 2], "tags": {"highway": "motorway"}},
    {"type": "way", "id": 3, "nodes": [0, 3], "tags": {"highway": "primary", "access": "private"}},
    {"type": "way", "id": 4, "nodes": [0, 4], "tags": {"highway": "primary"}},
]
STREETS = Response({"elements": NODES + WAYS})
OUTLINE = shapely.geometry.mapping(shapely.box(9.99, 49.99, 10.01, 50.01))
PLACES = Response(
    [
        {"geojson": {"type": "Point", "coordinates": [0, 0]}, "importance": 0.9},
        {"geojson": shapely.geometry.mapping(shapely.box(1, 1, 1.1, 1.1)), "importance": 0.1},
        {"geojson": OUTLINE, "importance": 0.5},
    ]
)
TOYTON = RoadSource(place="Toyton")


@pytest.fixture
def server(tmp_path, monkeypatch):
    with run_scripted_server() as server:
        for service in ("nominatim", "overpass"):
            monkeypatch.setenv(f"TRAJLEAK_{service.upper()}_URL", server.url)
            monkeypatch.setattr(ox.settings, f"{service}_url", f"{server.url}/default")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "RETRY_DELAYS_S", (0, 0))
        monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
        yield server


def test_a_download_follows_the_rules_for_files_and_is_cached(server):
    server.responses = [PLACES, STREETS]
    messages = []
    for _ in range(2):
        roads = load_roads(TOYTON, None, messages.append)
        assert list_segments(roads) == [[[0, 0], [0, 1]], [[0, 0], [1, 1]], [[0, 1], [0, 0]]]
    search, query = server.requests
    assert search.startswith("/search?q=Toyton")
    assert query.startswith("/interpreter")
    assert "49.985000 9.985000" in query
    assert server.user_agents == {downloads.USER_AGENT}
    assert "sends the name 'Toyton'" in messages[0]
    assert "downloaded earlier" in messages[-1]


def test_a_busy_server_is_reported_and_retried(server):
    server.responses = [Response(status=429), Response(status=504), STREETS]
    messages = []
    roads = load_roads(RoadSource(download=True), np.array(NODE_LONLAT[:3]), messages.append)
    assert roads.n_segments == 3
    assert "busy (HTTP 429)" in messages[1]
    assert "busy (HTTP 504)" in messages[2]


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        ([Response([], status=403)], r"refused the request \(HTTP 403\)"),
        ([Response(b"<html>", status=503)], r"busy or unavailable \(HTTP 503\)"),
        ([Response({"error": "no"})], "not a list of places"),
        ([PLACES, Response(status=429)], r"busy or unavailable \(HTTP 429\)"),
        ([PLACES, Response(STREETS.body | {"remark": "Query timed out"})], "short.*timed out"),
        ([PLACES, Response({"elements": WAYS + NODES[:3]})], "some ways lack their nodes"),
        ([PLACES, Response(STREETS.body, missing_byte_count=9)], "cut short"),
        ([PLACES, Response(b'{"elements": [')], "not complete JSON"),
        ([PLACES, Response(b"[" * 10**5)], "not complete JSON"),
        ([PLACES, Response([])], "not OpenStreetMap data"),
    ],
)
def test_a_server_fault_is_attributed_to_it_and_never_cached(server, tmp_path, responses, message):
    server.responses = list(responses)
    with pytest.raises(InputError, match=f"The server 127.0.0.1 .*{message}") as error:
        load_roads(TOYTON, None, lambda _: None)
    assert "Name a city" not in str(error.value)
    assert not list(tmp_path.rglob("*.graphml"))
    assert len(server.requests) <= 4


def test_an_unknown_place_is_attributed_to_its_name(server):
    server.responses = [Response([])]
    with pytest.raises(InputError, match=r"no boundary matches 'Toyton'\. Name a city"):
        load_roads(TOYTON, None, lambda _: None)


def test_too_large_a_response_is_refused(server, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_RESPONSE_BYTES", 10)
    server.responses = [PLACES]
    with pytest.raises(InputError, match="over 10 bytes"):
        load_roads(TOYTON, None, lambda _: None)


def test_too_large_an_area_is_refused_before_any_request(server):
    with pytest.raises(InputError, match="limited to 5,000 km²"):
        load_roads(RoadSource(download=True), np.array([[10.0, 50.0], [12.0, 52.0]]))
    assert server.requests == []


def test_the_download_box_ignores_outliers_and_hides_the_outermost_points():
    lonlat = np.array([[10.0051, 50.0149]] * 500 + [[10.0249, 50.0351]] * 500 + [[0, 0], [99, 9]])
    assert compute_download_bbox(lonlat) == (10.0, 50.0, 10.03, 50.05)


def test_the_columns_of_a_street_file_are_logged(tmp_path):
    make_line_frame([(0, 0), (1, 0)], oneway=["yes"]).to_csv(tmp_path / "a.csv", index=False)
    messages = []
    load_roads(RoadSource(tmp_path / "a.csv"), None, messages.append)
    assert messages == [
        "Streets: 2 junctions and 1 one-way segments. "
        "Columns used: 'geometry' as geometry, 'oneway' as oneway."
    ]
