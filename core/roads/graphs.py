"""Loading GraphML, and converting OSMnx graphs to `Roads`."""

import re
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
import shapely
lazy import osmnx as ox

from trajleak.core.errors import InputError
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.io.crs import transform_to_wgs84
from trajleak.core.io.nesting import DEPTH_ERROR, MAX_DEPTH, is_text_too_deep
from trajleak.core.roads.network import ROAD_CLASSES, Roads
from trajleak.core.roads.ways import check_segment_count
from trajleak.core.utils.typing import Floats

_KMH_PER_MPH = 1.609344


def parse_graphml(xml: bytes) -> nx.MultiDiGraph:
    """Parse GraphML as OSMnx or NetworkX saves it."""
    # Ids stay text and flags unparsed, since other programs spell both in their own ways.
    text_types = dict.fromkeys(["osmid", "oneway", "reversed"], str)
    # OSMnx expects every attribute to be declared as text, which is how it writes them itself.
    content: Any = re.sub(rb'attr\.type="\w+"', b'attr.type="string"', xml)
    edge_types = text_types | {"geometry": _validate_wkt}
    return ox.load_graphml(graphml_str=content, node_dtypes=text_types, edge_dtypes=edge_types)


def _validate_wkt(value: object) -> str:
    """Return an edge's WKT, which OSMnx parses next, unless it is nested too deeply."""
    wkt = str(value)
    if wkt.count("(") > MAX_DEPTH and is_text_too_deep(wkt.encode()):
        raise InputError(f"The geometry of a street {DEPTH_ERROR}")
    return wkt


def convert_graph_to_roads(graph: nx.Graph) -> Roads:
    """Flatten an OSMnx graph, in any coordinate system."""
    if graph.number_of_edges() == 0:
        raise InputError("It holds no street that a car can drive.")
    graph = _convert_to_directed(graph)
    graph.remove_nodes_from(list(nx.isolates(graph)))
    check_segment_count(graph.number_of_edges())
    crs = str(graph.graph["crs"]) if graph.graph.get("crs") else None
    node_xy = np.array([_get_node_xy(node) for node in graph.nodes.values()], dtype=np.float64)
    node_lonlat = transform_to_wgs84(node_xy, crs)
    if not (np.abs(node_lonlat) <= (180, 90)).all():
        raise InputError(
            "Its nodes' x and y are not longitudes and latitudes. Give the graph a crs attribute "
            "that names their coordinate system, such as EPSG:32629."
        )
    index_by_node = {node: index for index, node in enumerate(graph)}
    tails = np.array([index_by_node[tail] for tail, _ in graph.edges()], dtype=np.int64)
    heads = np.array([index_by_node[head] for _, head in graph.edges()], dtype=np.int64)
    edges = [edge for _, _, edge in graph.edges(data=True)]
    endpoints = np.stack([node_xy[tails], node_xy[heads]], axis=1)
    shapes = Polylines.from_arrays(list(map(_get_edge_points, edges, endpoints, strict=True)))
    projection = Projection.from_points(node_lonlat)
    return Roads(
        projection=projection,
        node_xy=projection.to_metres(node_lonlat),
        tails=tails,
        heads=heads,
        shapes=Polylines(projection.to_metres(transform_to_wgs84(shapes.xy, crs)), shapes.offsets),
        classes=np.array([_get_class_index(edge) for edge in edges], dtype=np.int64),
        lanes=np.array([_parse_numeric_tag(edge, "lanes") for edge in edges]),
        speed_limits_kmh=np.array([_parse_numeric_tag(edge, "maxspeed") for edge in edges]),
        names=np.array([_get_tag(edge, "name") for edge in edges], dtype=object),
    )


def _convert_to_directed(graph: nx.Graph) -> nx.MultiDiGraph:
    """Run each undirected edge both ways, unless OSMnx's ``oneway`` and ``from`` say otherwise."""
    directed = nx.MultiDiGraph(graph)
    if not graph.is_directed():
        reverse_edges = [
            (tail, head, key)
            for tail, head, key, edge in directed.edges(keys=True, data=True)
            if str(edge.get("oneway")) == "True" and str(edge.get("from")) == str(head) != str(tail)
        ]
        directed.remove_edges_from(reverse_edges)
    return directed


def _get_node_xy(node: Mapping[str, float]) -> tuple[float, float]:
    for x_key, y_key in (("x", "y"), ("lon", "lat"), ("longitude", "latitude")):
        if x_key in node and y_key in node:
            return node[x_key], node[y_key]
    raise InputError("A node has no position. Give every node an x and a y, as OSMnx does.")


def _get_edge_points(edge: Mapping[str, object], endpoints: Floats) -> Floats:
    """Return an edge's points from its tail to its head, whichever way they were stored."""
    if "geometry" not in edge:
        return endpoints
    points = shapely.get_coordinates(edge["geometry"])
    if np.abs(points[0] - endpoints[0]).sum() > np.abs(points[-1] - endpoints[0]).sum():
        points = points[::-1]
    return np.concatenate([endpoints[:1], points[1:-1], endpoints[1:]])


def _get_tag(edge: Mapping[str, object], key: str) -> str:
    """Return a tag's text. Merged edges hold several values, in an order that varies by run."""
    value = edge.get(key, "")
    return min(map(str, value), default="") if isinstance(value, list) else str(value)


def _get_class_index(edge: Mapping[str, object]) -> int:
    highway = _get_tag(edge, "highway")
    name = "link" if highway.endswith("_link") else highway
    return ROAD_CLASSES.index(name if name in ROAD_CLASSES else "other")


def _parse_numeric_tag(edge: Mapping[str, object], key: str) -> float:
    """Return the number that a tag starts with, or NaN. Miles per hour become km/h."""
    text = _get_tag(edge, key)
    number = re.match(r"\d+(\.\d+)?", text)
    if number is None:
        return np.nan
    return float(number[0]) * _KMH_PER_MPH if "mph" in text else float(number[0])
