"""The rules for which ways cars may use and in which direction, and the graph of those ways.

A way is a sequence of points with OpenStreetMap tags. Files and downloads share these rules.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
lazy import osmnx as ox

from trajleak.core.errors import InputError

#: One-way segments. New York has about 140,000, and Greater London about 300,000.
MAX_SEGMENTS = 400_000
#: Points along drivable ways, which each take about 2 kB until the graph is simplified.
MAX_WAY_POINTS = 2_500_000
#: The tags that become attributes of a segment.
ROAD_TAGS = ("highway", "name", "lanes", "maxspeed")
#: The tags that grant or deny access to cars. The most specific comes first, and decides.
ACCESS_TAGS = ("motorcar", "motor_vehicle", "vehicle", "access")
#: The classes that OSMnx's ``drive`` network excludes, then those of other line layers.
NON_DRIVABLE_CLASSES = (
    "abandoned|bridleway|bus_guideway|construction|corridor|cycleway|elevator|escalator|footway|"
    "no|path|pedestrian|planned|platform|proposed|raceway|razed|rest_area|service|services|steps|"
    "track|busway|via_ferrata|sidewalk|bikeway|centroid_connector|ferry|rail|railway|light_rail|"
    "standard_gauge|narrow_gauge|subway|tram|canal|ditch|drain|river|stream"
)
_NON_DRIVABLE_PATTERN = re.compile(rf"({NON_DRIVABLE_CLASSES})(_grade\d)?")
_DENIED_ACCESS_VALUES = ("no", "private", "agricultural", "forestry", "emergency")

FORWARD = "yes"
BACKWARD = "-1"
BOTH = "no"
#: The spellings of ``oneway`` in OpenStreetMap and in Geofabrik's, Esri's and other layers.
DIRECTION_BY_VALUE = {
    **dict.fromkeys(["yes", "y", "true", "1", "f", "ft", "forward", "oneway"], FORWARD),
    **dict.fromkeys(["-1", "reverse", "reversed", "t", "tf", "backward"], BACKWARD),
    **dict.fromkeys(["no", "n", "false", "0", "b", "both", "twoway"], BOTH),
    **dict.fromkeys(["reversible", "alternating"], BOTH),
}


class Way(NamedTuple):
    """The ids of a street's points, in order, and its OpenStreetMap tags."""

    point_ids: Sequence[int]
    tags: Mapping[str, str]


def is_drivable(tags: Mapping[str, str]) -> bool:
    """Return whether a way with these tags is a public street for cars."""
    if _NON_DRIVABLE_PATTERN.fullmatch(tags.get("highway", "")) or tags.get("area") == "yes":
        return False
    access = next((tags[key] for key in ACCESS_TAGS if key in tags), "yes")
    return access not in _DENIED_ACCESS_VALUES


def get_direction(tags: Mapping[str, str]) -> str:
    """Return `FORWARD`, `BACKWARD` or `BOTH`, relative to the order of the way's points.

    Motorways and roundabouts are one-way unless ``oneway`` says otherwise.
    """
    is_roundabout = tags.get("junction") in ("roundabout", "circular")
    default = FORWARD if is_roundabout or tags.get("highway") == "motorway" else BOTH
    return DIRECTION_BY_VALUE.get(tags.get("oneway", "").lower(), default)


def count_unknown_directions(way_tags: Iterable[Mapping[str, str]]) -> int:
    """Count the ways whose ``oneway`` value `get_direction` treats as absent."""
    return sum(tags.get("oneway", BOTH).lower() not in DIRECTION_BY_VALUE for tags in way_tags)


def check_segment_count(segment_count: int) -> None:
    """Raise `InputError` if `segment_count` exceeds `MAX_SEGMENTS`."""
    _check_limit(segment_count, MAX_SEGMENTS, "segments")


def check_point_count(point_count: int) -> None:
    """Raise `InputError` if `point_count` exceeds `MAX_WAY_POINTS`."""
    _check_limit(point_count, MAX_WAY_POINTS, "points")


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"Its streets have over {limit:,} {unit}, the limit. Keep one city.")


def build_graph(
    ways: Iterable[Way], lonlat_by_id: Mapping[int, Sequence[float]], kept_ids: Container[int] = ()
) -> nx.MultiDiGraph:
    """Return the simplified graph of `ways`, whose nodes are junctions, dead ends and `kept_ids`.

    A way is broken at each point that is not in `lonlat_by_id`, as at the edge of an extract.
    """
    graph = nx.DiGraph()
    for point_ids, tags in ways:
        direction = get_direction(tags)
        attributes = {key: tags[key] for key in ROAD_TAGS if key in tags}
        for tail, head in pairwise(point_ids):
            if tail == head or tail not in lonlat_by_id or head not in lonlat_by_id:
                continue
            if direction != BACKWARD:
                graph.add_edge(tail, head, **attributes)
            if direction != FORWARD:
                graph.add_edge(head, tail, **attributes)
    for point_id, node in graph.nodes.items():
        node["x"], node["y"] = lonlat_by_id[point_id]
        if point_id in kept_ids:
            node["is_kept"] = True
    graph = nx.MultiDiGraph(graph)
    simplified = ox.simplify_graph(graph, node_attrs_include=["is_kept"]) if len(graph) else graph
    # OSMnx removes each ring that has no junction, which may be the whole network.
    return simplified if simplified.number_of_edges() else graph
