import bz2
import csv
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import osmium
import osmnx as ox
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers.factories import make_grid_roads, save_roads
from helpers.streets import list_segments, make_line_frame
from trajleak.core.errors import InputError
from trajleak.core.roads import osm, ways
from trajleak.core.roads.network import ROAD_CLASSES
from trajleak.core.roads.reading import read_roads, read_roads_with_summary

DATA = Path(__file__).parents[2] / "data" / "roads"
CASES = list(csv.DictReader((DATA / "expected.csv").read_text(encoding="utf-8").splitlines()))

# A bent one-way street from 1 to 3, a two-way street from 3 to 4, and a footpath from 4 to 5.
OSM = """<?xml version="1.0" encoding="UTF-8"?><osm version="0.6">
<node id="1" lon="10" lat="50"/><node id="2" lon="10" lat="50.001"/>
<node id="3" lon="10.001" lat="50.001"/><node id="4" lon="10.002" lat="50.001"/>
<node id="5" lon="10.003" lat="50.001"/>
<way id="1"><nd ref="1"/><nd ref="2"/><nd ref="3"/><tag k="highway" v="primary_link"/>
<tag k="oneway" v="yes"/><tag k="name" v="São João"/><tag k="maxspeed" v="30 mph"/></way>
<way id="2"><nd ref="3"/><nd ref="4"/><tag k="highway" v="residential"/><tag k="lanes" v="2"/></way>
<way id="3"><nd ref="4"/><nd ref="5"/><tag k="highway" v="footway"/></way></osm>""".encode()


def write_osm(path, xml):
    if path.suffix == ".pbf":
        with osmium.SimpleWriter(path) as writer:
            for element in osmium.FileProcessor(osmium.io.FileBuffer(xml, "osm")):
                writer.add(element)
    else:
        path.write_bytes(bz2.compress(xml) if path.suffix == ".bz2" else xml)
    return path


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_sample_file_has_its_expected_counts(case):
    if case["file"] == "overture.geojson":
        with pytest.raises(InputError, match=r"access_restrictions.* a column named oneway"):
            read_roads(DATA / case["file"])
        return
    roads, summary = read_roads_with_summary(DATA / case["file"])
    expected = (int(case["count"]), int(case["size"]))
    assert (roads.n_nodes, roads.n_segments) == expected
    assert (summary.node_count, summary.segment_count) == expected


@pytest.mark.parametrize("name", ["a.osm", "a.osm.bz2", "a.osm.pbf"])
def test_osm_keeps_drivable_streets_with_their_shapes_and_tags(tmp_path, name):
    roads, summary = read_roads_with_summary(write_osm(tmp_path / name, OSM))
    assert (roads.n_nodes, roads.n_segments, summary.excluded_count) == (3, 3, 1)
    bent_index = roads.names.tolist().index("São João")
    assert roads.shapes.lengths_m[bent_index] == pytest.approx(111.2 + 71.7, abs=0.2)
    assert ROAD_CLASSES[roads.classes[bent_index]] == "link"
    assert roads.speed_limits_kmh[bent_index] == pytest.approx(48.28, abs=0.01)
    assert np.nansum(roads.lanes) == 4


def test_an_unknown_oneway_value_in_osm_is_reported(tmp_path):
    path = write_osm(tmp_path / "a.osm", OSM.replace(b'v="yes"', b'v="yes;no"'))
    assert "Unknown oneway values ignored: 1." in read_roads_with_summary(path)[1].describe()


def test_osm_gives_the_streets_that_osmnx_finds(tmp_path):
    rng = np.random.default_rng(0)
    grid = np.arange(36).reshape(6, 6)
    xml = ""
    for index in range(36):
        xml += f'<node id="{index}" lon="{10 + index % 6 / 1000}" lat="{50 + index // 6 / 1000}"/>'
    for index, node_ids in enumerate([*grid, *grid.T[::2]]):
        xml += f'<way id="{index}">' + "".join(f'<nd ref="{node_id}"/>' for node_id in node_ids)
        oneway = rng.choice(["yes", "no", "-1"])
        xml += f'<tag k="highway" v="primary"/><tag k="oneway" v="{oneway}"/></way>'
    path = write_osm(tmp_path / "a.osm", f"<osm>{xml}</osm>".encode())
    expected = read_roads(ox.graph_from_xml(path, retain_all=True))
    assert list_segments(read_roads(path)) == list_segments(expected)


@pytest.mark.parametrize("name", ["a.osm", "a.osm.pbf"])
def test_a_way_cut_by_the_extract_keeps_its_other_points(tmp_path, name):
    xml = OSM.replace(b'<nd ref="1"/>', b'<nd ref="9"/><nd ref="1"/>')
    assert read_roads(write_osm(tmp_path / name, xml)).n_segments == 3


#: Tags, and whether a car may drive along and against a way that has them.
TAGGED_WAYS = [
    ({"highway": "residential"}, True, True),
    ({"highway": "primary", "oneway": "yes"}, True, False),
    ({"highway": "primary", "oneway": "-1"}, False, True),
    ({"highway": "motorway"}, True, False),
    ({"highway": "motorway", "oneway": "no"}, True, True),
    ({"highway": "tertiary", "junction": "roundabout"}, True, False),
    ({"highway": "residential", "access": "private"}, False, False),
    ({"highway": "residential", "motor_vehicle": "no"}, False, False),
    ({"highway": "residential", "access": "no", "motorcar": "yes"}, True, True),
    ({"highway": "residential", "access": "destination"}, True, True),
    ({"highway": "service"}, False, False),
    ({"highway": "footway"}, False, False),
    ({"waterway": "stream"}, False, False),
]


def write_star(directory, name, way_tags):
    """Write a street from the origin to ``(index, 1)`` for each of `way_tags`."""
    path = directory / name
    if ".osm" in name:
        xml = '<node id="1" lon="10" lat="50"/>'
        for index in range(len(way_tags)):
            xml += f'<node id="{index + 2}" lon="{10 + index / 1000}" lat="50.001"/>'
        for index, tags in enumerate(way_tags):
            xml += f'<way id="{index + 1}"><nd ref="1"/><nd ref="{index + 2}"/>'
            xml += "".join(f'<tag k="{key}" v="{tags[key]}"/>' for key in tags) + "</way>"
        return write_osm(path, f'<osm version="0.6">{xml}</osm>'.encode())
    keys = sorted({key for tags in way_tags for key in tags})
    columns = {key[:10]: [tags.get(key) for tags in way_tags] for key in keys}
    if name != "a.shp":
        columns = dict(zip(keys, columns.values(), strict=True))
    if name == "hstore.gpkg":
        pairs = [[f'"{k}"=>"{v}"' for k, v in tags.items() if k != "highway"] for tags in way_tags]
        columns = {"highway": columns["highway"], "other_tags": list(map(",".join, pairs))}
    frame = make_line_frame(*([(0, 0), (index, 1)] for index in range(len(way_tags))), **columns)
    writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet}
    writers.get(path.suffix, frame.to_file)(path)
    return path


@pytest.mark.parametrize(
    "name",
    ["a.osm", "a.osm.pbf", "a.geojson", "a.gpkg", "hstore.gpkg", "a.shp", "a.parquet", "a.csv"],
)
@settings(max_examples=6)
@example(drawn=TAGGED_WAYS)
@given(drawn=st.lists(st.sampled_from(TAGGED_WAYS), min_size=6, max_size=12))
def test_every_format_gives_the_same_streets_and_directions(tmp_path_factory, name, drawn):
    # Three two-way streets make the origin a junction.
    star = [TAGGED_WAYS[0]] * 3 + drawn
    path = write_star(tmp_path_factory.mktemp("star"), name, [tags for tags, _, _ in star])
    expected = [[[0, 0], [index, 1]] for index, (_, along, _) in enumerate(star) if along]
    expected += [[[index, 1], [0, 0]] for index, (_, _, against) in enumerate(star) if against]
    assert list_segments(read_roads(path)) == sorted(expected)


def test_graphml_gives_the_same_streets_in_degrees_or_projected(tmp_path):
    path = save_roads(tmp_path / "a.graphml", make_grid_roads(3))
    graph = nx.read_graphml(path, force_multigraph=True)
    graph.graph = {"crs": "epsg:4326"}
    projected = ox.project_graph(graph)
    ox.save_graphml(projected, tmp_path / "utm.graphml")
    for source in (path, str(path), tmp_path / "utm.graphml", projected):
        roads = read_roads(source)
        assert roads.n_segments == 24
        assert (np.diff(roads.tails) >= 0).all()
        np.testing.assert_allclose(roads.shapes.lengths_m, 200, atol=0.01)


def test_graphml_may_be_undirected_compressed_and_have_any_ids(tmp_path):
    graph = nx.Graph([("<a>", "007")])
    positions = {"<a>": {"lon": 10, "lat": 50}, "007": {"lon": 10, "lat": 50.001}}
    nx.set_node_attributes(graph, positions)
    nx.write_graphml(graph, tmp_path / "a.graphml.gz")
    roads = read_roads(tmp_path / "a.graphml.gz")
    assert list_segments(roads) == [[[0, 0], [0, 1]], [[0, 1], [0, 0]]]


def test_a_zip_of_osmnx_shapefiles_is_read(tmp_path):
    archive = shutil.make_archive(tmp_path / "city", "zip", DATA, "osmnx_shapefiles")
    assert read_roads(archive).n_segments == 12


def test_another_type_of_object_is_refused():
    with pytest.raises(InputError, match="not int"):
        read_roads(3)


NO_CARS = OSM.replace(b"primary_link", b"path").replace(b"residential", b"steps")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        pytest.param("a.graphml", None, "no street file", id="missing"),
        pytest.param("a.graphml", b"", "damaged", id="empty"),
        pytest.param("a.graphml", b"<graphml><graph", "damaged", id="truncated"),
        pytest.param("a.osm.bz2", bz2.compress(OSM)[:200], "damaged", id="truncated archive"),
        pytest.param("a.osm", NO_CARS, "no street", id="no cars"),
        pytest.param("a.osm.pbf", (DATA / "square.osm.pbf").read_bytes()[:-9], "cut", id="pbf"),
        pytest.param("a.dxf", b"x", "GraphML", id="other format"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        read_roads(tmp_path / name)
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("module", "limit", "name", "message"),
    [
        (ways, "MAX_SEGMENTS", "closed_to_cars.osm", "over 2 segments"),
        (ways, "MAX_SEGMENTS", "square.osm.pbf", "over 2 segments"),
        (ways, "MAX_SEGMENTS", "gmns_link.csv", "over 2 segments"),
        (ways, "MAX_WAY_POINTS", "square.osm.pbf", "over 2 points"),
        (ways, "MAX_WAY_POINTS", "osmnx_shapefiles", "over 2 points"),
        (osm, "MAX_NODE_COUNT", "square.osm.pbf", "over 2 nodes"),
        (osm, "MAX_PBF_BYTES", "square.osm.pbf", "the limit"),
    ],
)
def test_each_limit_is_enforced(monkeypatch, module, limit, name, message):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match=message):
        read_roads(DATA / name)


def test_too_many_edges_are_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(ways, "MAX_SEGMENTS", 2)
    (tmp_path / "a.graphml").write_bytes(b"<edge " * 3)
    with pytest.raises(InputError, match="over 2 segments"):
        read_roads(tmp_path / "a.graphml")
