"""An adapter that gives the attack paper's leuvenmapmatching the interface of `Matcher`."""

import logging
from itertools import groupby

import numpy as np
import shapely
from leuvenmapmatching.map.inmem import InMemMap
from leuvenmapmatching.matcher.distance import DistanceMatcher

from trajleak.core.geometry.polylines import Polylines
from trajleak.core.roads.network import Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.roads.spatial_index import SEARCH_RADIUS_M
from trajleak.core.utils.progress import ProgressCallback, ignore_progress
from trajleak.core.utils.ragged import compute_indices_within_rows
from trajleak.core.utils.typing import Floats

logging.getLogger("be.kuleuven.cs.dtai.mapmatching").setLevel(logging.ERROR)


class LeuvenMatcher:
    """Matches trips to one network, at a few trips a second."""

    def __init__(self, roads: Roads) -> None:
        self._roads = roads
        shapes = roads.shapes
        # The library supports only straight edges, so each interior vertex becomes a node.
        node_ids = roads.n_nodes + np.arange(len(shapes.xy))
        node_ids[shapes.first_indices] = roads.tails
        node_ids[shapes.last_indices] = roads.heads
        nodes = node_ids.tolist()
        end_indices = np.flatnonzero(compute_indices_within_rows(shapes.offsets) > 0)
        segments = shapes.row_indices.tolist()
        self._segment_by_link = {
            (nodes[index - 1], nodes[index]): segments[index] for index in end_indices
        }
        graph: dict[int, tuple[tuple[float, float], list[int]]] = {
            node: ((y, x), []) for node, (x, y) in zip(nodes, shapes.xy.tolist(), strict=True)
        }
        for tail, head in self._segment_by_link:
            graph[tail][1].append(head)
        self._map = InMemMap(
            "streets", use_latlon=False, use_rtree=True, index_edges=True, graph=graph
        )

    def match(self, lines: Polylines, progress: ProgressCallback = ignore_progress) -> Routes:
        """Return each line's route, trimmed to its ends, or an empty route if it is incomplete."""
        rows = progress(range(len(lines)), "Matching trips")
        return Routes.concatenate([self._match_trip(lines[row]) for row in rows])

    def _match_trip(self, xy: Floats) -> Routes:
        matcher = DistanceMatcher(
            self._map,
            max_dist=SEARCH_RADIUS_M,
            obs_noise=20,
            obs_noise_ne=50,
            dist_noise=50,
            max_lattice_width=10,
        )
        points_yx = [(y, x) for x, y in xy.tolist()]
        links, last_matched_index = matcher.match(points_yx) if points_yx else ([], 0)
        # The library returns a partial match without raising an error.
        if not links or last_matched_index < len(xy) - 1:
            return Routes.from_full_segments(
                self._roads, np.zeros(0, np.int64), np.zeros(2, np.int64)
            )
        link_segments = [self._segment_by_link[link] for link in links]
        segments = np.array([segment for segment, _ in groupby(link_segments)])
        end_shapes = self._roads.shapes.take(segments[[0, -1]]).to_shapely()
        along_m = shapely.line_locate_point(end_shapes, shapely.points(xy[[0, -1]]))
        start_m, end_m = np.sort(along_m) if len(segments) == 1 else along_m
        return Routes(
            segments, np.array([0, len(segments)]), np.array([start_m]), np.array([end_m])
        )
