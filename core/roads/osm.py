"""Reading the drivable ways of OpenStreetMap XML and PBF files.

OSMnx would hold every building's corners as a graph, and refuses an extract that cuts a way short.
"""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

import networkx as nx
import numpy as np
lazy import osmium

from trajleak.core.errors import InputError
from trajleak.core.io.archives import ArchiveMember
from trajleak.core.roads.summary import RoadSummary
from trajleak.core.roads.ways import (
    Way,
    build_graph,
    check_point_count,
    count_unknown_directions,
    is_drivable,
)

#: PBF is compressed, so its limits are on the file and on its nodes, which take 24 bytes each.
MAX_PBF_BYTES = 500 * 10**6
MAX_NODE_COUNT = 50_000_000


class Node(NamedTuple):
    """An OpenStreetMap node, in degrees."""

    id: int
    lon: float
    lat: float


def build_osm_graph(elements: Iterable[Node | Way]) -> tuple[nx.MultiDiGraph, RoadSummary]:
    """Return the graph of the drivable ways among `elements`, which may come in any order."""
    node_ids = array("q")
    coordinates = array("d")
    ways = []
    point_count = 0
    excluded_count = 0
    for element in elements:
        if isinstance(element, Node):
            node_ids.append(element.id)
            coordinates.extend(element[1:])
            if len(node_ids) > MAX_NODE_COUNT:
                raise InputError(f"It has over {MAX_NODE_COUNT:,} nodes, the limit. Keep one city.")
        elif is_drivable(element.tags):
            ways.append(element)
            point_count += len(element.point_ids)
            check_point_count(point_count)
        else:
            excluded_count += 1
    is_used = np.isin(node_ids, [point_id for way in ways for point_id in way.point_ids])
    used_ids = np.asarray(node_ids)[is_used].tolist()
    used_lonlat = np.reshape(coordinates, (-1, 2))[is_used].tolist()
    graph = build_graph(ways, dict(zip(used_ids, used_lonlat, strict=True)))
    unknown_count = count_unknown_directions(way.tags for way in ways)
    return graph, RoadSummary(excluded_count=excluded_count, unknown_direction_count=unknown_count)


def iter_xml_elements(member: ArchiveMember) -> Iterator[Node | Way]:
    """Yield the nodes and highways of an XML file. Osmium would refuse one without a version."""
    with member.open() as stream:
        events: Any = iterparse(stream, events=("start", "end"))
        _, root = next(events)
        for event, element in events:
            if event == "start" or element.tag not in ("node", "way", "relation"):
                continue
            attributes = element.attrib
            if element.tag == "node" and "lon" in attributes:
                yield Node(
                    int(attributes["id"]), float(attributes["lon"]), float(attributes["lat"])
                )
            elif element.tag == "way" and attributes.get("action") != "delete":
                tags = {tag.attrib["k"]: tag.attrib["v"] for tag in element.iterfind("tag")}
                if "highway" in tags:
                    yield Way([int(node.attrib["ref"]) for node in element.iterfind("nd")], tags)
            root.clear()


def iter_pbf_elements(member: ArchiveMember) -> Iterator[Node | Way]:
    """Yield the nodes and highways of a PBF file."""
    # Given a path, osmium would run curl on one that looks like a URL.
    buffer = osmium.io.FileBuffer(b"".join(member.iter_chunks(MAX_PBF_BYTES)), "pbf")
    highway_filter = osmium.filter.KeyFilter("highway")
    highway_filter.enable_for(osmium.osm.WAY)
    try:
        processor = osmium.FileProcessor(buffer, osmium.osm.NODE | osmium.osm.WAY)
        for element in processor.with_filter(highway_filter):
            if isinstance(element, osmium.osm.Way):
                yield Way([node.ref for node in element.nodes], dict(element.tags))
            elif isinstance(element, osmium.osm.Node) and element.location.valid():
                yield Node(element.id, element.lon, element.lat)
    except RuntimeError as error:
        raise InputError(
            f"It is damaged or cut short, or is not OpenStreetMap PBF ({str(error)[:100]!r}). "
            "Download it again."
        ) from error
