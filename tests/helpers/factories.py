"""Factories for road networks and trips that are small enough to verify by hand."""

import networkx as nx
import numpy as np
import pandas as pd

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.geometry.projection import Projection
from trajleak.core.roads.network import ROAD_CLASSES, Roads
from trajleak.core.trips.collection import Trips
from trajleak.core.trips.demand import generate_synthetic_demand
from trajleak.core.trips.reading import read_trips
from trajleak.core.trips.simulation import simulate

START_TIME_S = 1_700_000_000.0


def make_trips(*lines, interval_s=15.0):
    """Build trips with ids "0", "1", ... from points in metres. A NaN interval gives no times."""
    polylines = Polylines.from_arrays(lines)
    times_s = np.concatenate(
        [START_TIME_S + interval_s * np.arange(point_count) for point_count in polylines.counts]
    )
    return Trips(
        np.array([str(index) for index in range(len(lines))], dtype=object), polylines, times_s
    )


def make_roads(node_xy, links, classes=None):
    """Build a network with a straight directed segment for each ``(tail, head)`` in `links`."""
    node_xy = np.array(node_xy, dtype=float)
    order = sorted(range(len(links)), key=lambda index: tuple(links[index]))
    sorted_links = np.array(links, dtype=np.int64)[order]
    tails, heads = np.ascontiguousarray(sorted_links.T)
    class_names = classes or ["residential"] * len(links)
    return Roads(
        projection=Projection(10.0, 50.0),
        node_xy=node_xy,
        tails=tails,
        heads=heads,
        shapes=Polylines.from_arrays([node_xy[link] for link in sorted_links]),
        classes=np.array([ROAD_CLASSES.index(class_names[index]) for index in order]),
        lanes=np.full(len(links), np.nan),
        speed_limits_kmh=np.full(len(links), np.nan),
        names=np.array([f"Street {tail}-{head}" for tail, head in sorted_links], dtype=object),
    )


def make_grid_roads(side=5, block_m=200.0):
    """Build a two-way square grid, with node ``row * side + column`` at (column, row) blocks."""
    nodes = [(column * block_m, row * block_m) for row in range(side) for column in range(side)]
    links = [(node, node + 1) for node in range(side * side) if (node + 1) % side]
    links += [(node, node + side) for node in range(side * (side - 1))]
    return make_roads(nodes, links + [(head, tail) for tail, head in links])


def make_simulated_trips(roads, trip_count, seed=0):
    """Return `trip_count` simulated trips and their true routes."""
    rng = np.random.default_rng(seed)
    return simulate(roads, generate_synthetic_demand(roads, rng), trip_count, rng)


def save_roads(path, roads):
    """Write `roads` as GraphML in the layout of OSMnx, and return `path`."""
    graph = nx.MultiDiGraph(crs="epsg:4326")
    for node, (lon, lat) in enumerate(roads.projection.to_degrees(roads.node_xy).tolist()):
        graph.add_node(node, x=lon, y=lat)
    for tail, head, name in zip(
        roads.tails.tolist(), roads.heads.tolist(), roads.names, strict=True
    ):
        graph.add_edge(tail, head, highway="residential", name=name)
    nx.write_graphml(graph, path)
    return path


def save_trips(path, trips, projection):
    """Write `trips` as a CSV file with one point per row, and return `path`."""
    lon, lat = projection.to_degrees(trips.lines.xy).T
    ids = trips.ids.repeat(trips.lines.counts)
    columns = {"trip_id": ids, "timestamp": trips.times_s.astype(int), "lon": lon, "lat": lat}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def are_routes_connected(routes, roads):
    """Return whether every route is nonempty and each segment starts where the previous ends."""
    rows = [routes[row] for row in range(len(routes))]
    return all(
        len(route) and np.array_equal(roads.heads[route[:-1]], roads.tails[route[1:]])
        for route in rows
    )


def make_rotated_embeddings(path):
    """Return the ids of the trips in `path`, and 16-dimensional embeddings from a custom encoder.

    The encoder resamples each trip to 8 points and applies a fixed random rotation.
    """
    trip_file = read_trips(path)
    sample_indices = np.linspace(trip_file.offsets[:-1], trip_file.offsets[1:] - 1, 8, axis=1)
    point_indices = np.arange(len(trip_file.lonlat))
    coordinates = np.hstack(
        [
            np.interp(sample_indices, point_indices, axis - axis.mean())
            for axis in trip_file.lonlat.T
        ]
    )
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))
    return trip_file.ids, 50 * coordinates @ rotation
