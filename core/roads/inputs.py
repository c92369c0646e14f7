"""Loading a road network from a file, a download or an object in memory."""

from collections.abc import Callable
from pathlib import Path

lazy import geopandas as gpd
lazy import networkx as nx

from trajleak.core.roads.options import RoadSource
lazy from trajleak.core.roads.network import Roads
lazy from trajleak.core.roads.reading import read_roads_with_summary
lazy from trajleak.core.roads.sources import load_roads
lazy from trajleak.core.utils.typing import Floats

type RoadInput = RoadSource | nx.Graph | gpd.GeoDataFrame


def get_road_path(road_input: RoadInput | None) -> Path | None:
    """Return the file or directory of `road_input`, or None if it has none."""
    return road_input.path if isinstance(road_input, RoadSource) else None


def load_road_input(
    road_input: RoadInput, lonlat: Floats | None, log: Callable[[str], None]
) -> Roads:
    """Return the network. `lonlat` holds the trips' points, for a download around them."""
    if isinstance(road_input, RoadSource):
        return load_roads(road_input, lonlat, log)
    roads, summary = read_roads_with_summary(road_input)
    log(summary.describe())
    return roads
