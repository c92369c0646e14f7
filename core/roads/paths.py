"""Shortest directed paths through sequences of nodes."""

import numpy as np

from trajleak.core.roads.astar import (
    SearchWorkspace,
    allocate_workspace,
    backtrack_path,
    ensure_capacity,
    run_astar,
)
from trajleak.core.roads.network import GraphArrays, Roads
from trajleak.core.roads.routes import Routes
from trajleak.core.utils.jit import compiled
from trajleak.core.utils.ragged import filter_offsets
from trajleak.core.utils.typing import Floats, Ints


def route_through_nodes(
    roads: Roads,
    nodes: Ints,
    offsets: Ints,
    *,
    costs: Floats | None = None,
    min_cost_per_m: float = 1.0,
) -> Routes:
    """Route through each row of `nodes` in order, by the lowest-cost directed paths.

    A node that is unreachable from the previous one is skipped.

    Parameters
    ----------
    nodes, offsets
        A ragged array of node indices, with one row per route.
    costs
        ``(n_segments,)`` segment costs. The default is the length in metres.
    min_cost_per_m
        Scales the A* heuristic. Paths are optimal if no segment has a lower cost per metre.
    """
    costs = roads.shapes.lengths_m if costs is None else costs
    # An intermediate node in a dead end would make the rest of its row unreachable.
    keep = roads.largest_component_mask[nodes]
    is_nonempty = np.diff(offsets) > 0
    keep[offsets[:-1][is_nonempty]] = True
    keep[offsets[1:][is_nonempty] - 1] = True
    workspace = allocate_workspace(roads.graph)
    segments, route_offsets = route_through_node_rows(
        roads.graph, workspace, costs, min_cost_per_m, nodes[keep], filter_offsets(offsets, keep)
    )
    return Routes.from_full_segments(roads, segments, route_offsets)


@compiled
def route_through_node_rows(
    graph: GraphArrays,
    workspace: SearchWorkspace,
    costs: Floats,
    min_cost_per_m: float,
    nodes: Ints,
    offsets: Ints,
) -> tuple[Ints, Ints]:
    """Run the kernel of `route_through_nodes`, and return the segments and their offsets."""
    segments: Ints = np.empty(0, np.int64)
    route_offsets = np.zeros(len(offsets), np.int64)
    zero_cost = np.zeros(1)
    segment_count = 0
    for row in range(len(offsets) - 1):
        source_index = offsets[row]
        for goal_index in range(offsets[row] + 1, offsets[row + 1]):
            goal = nodes[goal_index]
            sources = (nodes[source_index : source_index + 1], zero_cost)
            goals = (nodes[goal_index : goal_index + 1], zero_cost)
            heuristic = (graph.node_xy[goal, 0], graph.node_xy[goal, 1], min_cost_per_m)
            run_astar(
                graph, costs, workspace, sources, goals, heuristic, max_cost=np.inf, beam_width=0.0
            )
            is_goal_settled = workspace.visit_stamp[goal] > workspace.visit_stamp[-1]
            if is_goal_settled:
                segments = ensure_capacity(segments, segment_count + len(graph.node_xy))
                segment_count, _ = backtrack_path(
                    workspace.predecessor_segment, graph.tails, goal, segments, segment_count
                )
                source_index = goal_index
            elif segment_count == route_offsets[row]:
                # The route is still empty, so the source may be the disconnected node.
                source_index = goal_index
        route_offsets[row + 1] = segment_count
    return segments[:segment_count].copy(), route_offsets
