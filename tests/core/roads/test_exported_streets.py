"""Streets as OSMnx and PostGIS write them."""

import geopandas as gpd
import networkx as nx
import osmnx as ox
import pytest
import shapely

from trajleak.core.roads.reading import read_roads


@pytest.mark.parametrize(("oneway", "segment_count"), [("t", 1), ("f", 2)])
def test_postgresql_booleans_give_the_direction(oneway, segment_count):
    line = shapely.LineString([(-8.61, 41.15), (-8.60, 41.15)])
    roads = read_roads(gpd.GeoDataFrame({"oneway": [oneway]}, geometry=[line], crs=4326))
    assert roads.n_segments == segment_count
    assert (roads.node_xy[roads.heads, 0] > roads.node_xy[roads.tails, 0]).any()


def test_an_undirected_osmnx_graph_keeps_its_one_way_streets(tmp_path):
    graph = nx.MultiDiGraph(crs="EPSG:4326")
    graph.add_nodes_from((node, {"x": -8.61 + node / 100, "y": 41.15}) for node in range(3))
    graph.add_edge(1, 0, osmid=1, oneway=True)
    graph.add_edges_from([(1, 2), (2, 1)], osmid=2, oneway=False)
    ox.save_graphml(ox.convert.to_undirected(graph), tmp_path / "streets.graphml")
    roads = read_roads(tmp_path / "streets.graphml")
    assert sorted(zip(roads.tails, roads.heads, strict=True)) == [(1, 0), (1, 2), (2, 1)]


def test_a_ring_without_junctions_is_a_network(tmp_path):
    (tmp_path / "ring.osm").write_text(
        '<osm><node id="1" lon="1" lat="1"/><node id="2" lon="1.01" lat="1"/>'
        '<node id="3" lon="1" lat="1.01"/><way id="1"><tag k="highway" v="primary"/>'
        '<nd ref="1"/><nd ref="2"/><nd ref="3"/><nd ref="1"/></way></osm>',
        encoding="utf-8",
    )
    assert read_roads(tmp_path / "ring.osm").n_segments == 6
