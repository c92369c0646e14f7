"""Multi-source, multi-goal A* search, shared by route finding and map matching.

SciPy's Dijkstra cannot stop at a goal, so it would search the whole network for each GPS step.
"""

from typing import NamedTuple

import numpy as np

from trajleak.core.roads.network import GraphArrays
from trajleak.core.utils.jit import compiled
from trajleak.core.utils.typing import Floats, Ints


class SearchWorkspace(NamedTuple):
    """Buffers that are reused, so that a search's cost depends only on the nodes that it visits.

    Attributes
    ----------
    cost
        ``(n_nodes,)`` lowest known cost of reaching each node.
    predecessor_segment
        ``(n_nodes,)`` last segment of that path, or ``-1 - i`` at source ``i``.
    terminal_cost
        ``(n_nodes,)`` cost of finishing at each goal node; infinite at other nodes.
    visit_stamp
        ``(n_nodes + 1,)``. The last entry is twice the number of the current search. A node's entry
        equals it once the node is reached, and exceeds it by 1 once the node is settled.
    heap_keys, heap_nodes
        A binary min-heap of estimated total costs, and the node of each.
    """

    cost: Floats
    predecessor_segment: Ints
    terminal_cost: Floats
    visit_stamp: Ints
    heap_keys: Floats
    heap_nodes: Ints


@compiled
def allocate_workspace(graph: GraphArrays) -> SearchWorkspace:
    """Allocate a workspace for searches on `graph`. Threads must not share one."""
    node_count = len(graph.node_xy)
    heap_capacity = len(graph.heads) + 64
    return SearchWorkspace(
        cost=np.empty(node_count),
        predecessor_segment=np.empty(node_count, np.int64),
        terminal_cost=np.full(node_count, np.inf),
        visit_stamp=np.zeros(node_count + 1, np.int64),
        heap_keys=np.empty(heap_capacity),
        heap_nodes=np.empty(heap_capacity, np.int64),
    )


@compiled
def _heap_push(keys: Floats, nodes: Ints, size: int, key: float, node: int) -> None:
    """Insert `node` with priority `key` into a heap that has `size` entries."""
    index = size
    while index > 0 and keys[(index - 1) >> 1] > key:
        parent = (index - 1) >> 1
        keys[index] = keys[parent]
        nodes[index] = nodes[parent]
        index = parent
    keys[index] = key
    nodes[index] = node


@compiled
def _heap_pop(keys: Floats, nodes: Ints, new_size: int) -> None:
    """Remove the root of a heap that has ``new_size + 1`` entries."""
    key = keys[new_size]
    node = nodes[new_size]
    index = 0
    while 2 * index + 1 < new_size:
        child = 2 * index + 1
        if child + 1 < new_size:
            # This comparison is unpredictable, so it is kept free of branches.
            child += int(keys[child + 1] < keys[child])
        if keys[child] >= key:
            break
        keys[index] = keys[child]
        nodes[index] = nodes[child]
        index = child
    keys[index] = key
    nodes[index] = node


@compiled
def run_astar(
    graph: GraphArrays,
    segment_costs: Floats,
    workspace: SearchWorkspace,
    sources: tuple[Ints, Floats],
    goals: tuple[Ints, Floats],
    heuristic: tuple[float, float, float],
    max_cost: float,
    beam_width: float,
) -> None:
    """Run A* from several sources to several goals, and leave the result in `workspace`.

    Parameters
    ----------
    segment_costs
        ``(n_segments,)`` non-negative costs.
    sources, goals
        Node indices, with the initial cost of each source and the terminal cost of each goal.
    heuristic
        ``(x, y, min_cost_per_m)``. The remaining cost is estimated as ``min_cost_per_m`` times the
        straight-line distance to ``(x, y)``.
    max_cost, beam_width
        The search stops when every goal is settled, or when the estimated total cost exceeds
        `max_cost` or exceeds the lowest total cost of a goal by `beam_width`.
    """
    cost, predecessor_segment, terminal_cost, visit_stamp, heap_keys, heap_nodes = workspace
    source_nodes, initial_costs = sources
    goal_nodes, goal_costs = goals
    x, y, min_cost_per_m = heuristic
    node_xy, outgoing_offsets, _, heads, _ = graph
    visit_stamp[-1] += 2
    reached_stamp = visit_stamp[-1]

    pending_goal_count = 0
    for index, node in enumerate(goal_nodes):
        if terminal_cost[node] == np.inf:
            pending_goal_count += 1
        terminal_cost[node] = min(terminal_cost[node], goal_costs[index])

    heap_size = 0
    for index, node in enumerate(source_nodes):
        best_cost = cost[node] if visit_stamp[node] == reached_stamp else max_cost
        if initial_costs[index] < best_cost:
            cost[node] = initial_costs[index]
            predecessor_segment[node] = -1 - index
            visit_stamp[node] = reached_stamp
            distance_m = np.sqrt((node_xy[node, 0] - x) ** 2 + (node_xy[node, 1] - y) ** 2)
            estimate = cost[node] + min_cost_per_m * distance_m
            _heap_push(heap_keys, heap_nodes, heap_size, estimate, node)
            heap_size += 1

    while heap_size > 0 and pending_goal_count > 0 and heap_keys[0] <= max_cost:
        node = heap_nodes[0]
        heap_size -= 1
        _heap_pop(heap_keys, heap_nodes, heap_size)
        if visit_stamp[node] > reached_stamp:
            continue
        visit_stamp[node] = reached_stamp + 1
        if terminal_cost[node] < np.inf:
            pending_goal_count -= 1
            max_cost = min(max_cost, cost[node] + terminal_cost[node] + beam_width)
        for segment in range(outgoing_offsets[node], outgoing_offsets[node + 1]):
            head = heads[segment]
            new_cost = cost[node] + segment_costs[segment]
            stamp = visit_stamp[head]
            if stamp < reached_stamp or (stamp == reached_stamp and new_cost < cost[head]):
                cost[head] = new_cost
                predecessor_segment[head] = segment
                visit_stamp[head] = reached_stamp
                distance_m = np.sqrt((node_xy[head, 0] - x) ** 2 + (node_xy[head, 1] - y) ** 2)
                estimate = new_cost + min_cost_per_m * distance_m
                _heap_push(heap_keys, heap_nodes, heap_size, estimate, head)
                heap_size += 1

    for node in goal_nodes:
        terminal_cost[node] = np.inf


@compiled
def ensure_capacity(values: Ints, size: int) -> Ints:
    """Return `values`, or an extended copy if its length is less than `size`."""
    if size <= len(values):
        return values
    return np.concatenate((values, np.empty(size, values.dtype)))


@compiled
def backtrack_path(
    predecessor_segment: Ints, tails: Ints, node: int, output: Ints, start: int
) -> tuple[int, int]:
    """Write the segments of the path to `node` into `output`, from index `start`.

    `output` must have capacity for a path through every node. Returns the index after the last
    segment written, and the index of the path's source.
    """
    stop = start
    while predecessor_segment[node] >= 0:
        output[stop] = predecessor_segment[node]
        node = tails[predecessor_segment[node]]
        stop += 1
    for index in range((stop - start) // 2):
        output[start + index], output[stop - 1 - index] = (
            output[stop - 1 - index],
            output[start + index],
        )
    return stop, -1 - predecessor_segment[node]
