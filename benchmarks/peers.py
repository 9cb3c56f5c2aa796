"""The rivals, each used the fastest way we know. The tests check our answers against them too."""

import numpy as np

import delineo as dl
from benchmarks.problems import as_graph


def pymaxflow_grid(terminal, weights, reverse=None):
    import maxflow

    kind = float if any(np.asarray(a).dtype.kind == "f" for a in (terminal, *weights)) else int
    graph = maxflow.Graph[kind](terminal.size, terminal.size * len(weights))
    nodes = graph.add_grid_nodes(terminal.shape)
    offsets = dl.neighbour_offsets(terminal.ndim, 2 * len(weights))
    for index, offset in enumerate(offsets):
        structure = np.zeros((3,) * terminal.ndim)
        structure[tuple(np.add(offset, 1))] = 1
        graph.add_grid_edges(nodes, weights[index], structure, symmetric=reverse is None)
        if reverse is not None:
            at_heads = np.roll(reverse[index], offset, tuple(range(terminal.ndim)))
            graph.add_grid_edges(nodes, at_heads, np.flip(structure), symmetric=False)
    return _pymaxflow_cut(graph, nodes, terminal)


def pymaxflow_graph(terminal, tails, heads, capacity, reverse):
    import maxflow

    graph = maxflow.Graph[int](len(terminal), len(tails))
    nodes = graph.add_nodes(len(terminal))
    graph.add_edges(tails, heads, capacity, reverse)
    return _pymaxflow_cut(graph, nodes, terminal)


def _pymaxflow_cut(graph, nodes, terminal):
    graph.add_grid_tedges(nodes, np.maximum(terminal, 0), np.maximum(-terminal, 0))
    return dl.Cut(graph.maxflow(), ~graph.get_grid_segments(nodes))


def thinhpf_graph(terminal, tails, heads, capacity, reverse):
    """The flow alone: thinhpf gives the mask only node by node, which would be unfair to time."""
    import thinhpf

    count = len(terminal)
    source, sink = count, count + 1
    ends = np.flatnonzero(terminal > 0), np.flatnonzero(terminal < 0), tails, heads
    fed, drained, tails, heads = (each.astype(np.uint32) for each in ends)
    graph = thinhpf.hpf(
        expected_nodes=count + 2,
        expected_arcs=2 * len(tails) + len(fed) + len(drained),
        capacity_type="int32",
    )
    graph.add_node(count + 2)
    graph.set_source(source)
    graph.set_sink(sink)
    graph.add_edges(np.full_like(fed, source), fed, terminal[fed])
    graph.add_edges(drained, np.full_like(drained, sink), -terminal[drained])
    graph.add_edges(tails, heads, capacity)
    graph.add_edges(heads, tails, reverse)
    graph.mincut()
    return dl.Cut(graph.compute_maxflow(), None)


def bkgco_expansion(unary, table, weights):
    """A call that gives the energy of expansion moves until none helps. Listing edges is free."""
    import bkgco

    count = unary.shape[-1]
    _, tails, heads, each, _ = as_graph(unary[..., 0], weights)
    ends = tails.astype(np.int32), heads.astype(np.int32)

    def run():
        if unary.ndim == 3:
            solver = bkgco.GCO.grid(unary.shape[:2], count, np.int32)
            solver.set_smooth_cost_vh(table, *weights)
        else:
            solver = bkgco.GCO(unary.size // count, count, np.int32)
            solver.set_smooth_cost(table).set_neighbors(ends, each)
        with solver:
            return solver.set_data_cost(unary.reshape(-1, count)).expansion()

    return run


def thinqpbo_solver(unary, edges, tables):
    """With its graph built, as that takes a Python loop."""
    import thinqpbo

    solver = thinqpbo.QPBOInt(len(unary), len(edges))
    solver.add_node(len(unary))
    for node, costs in enumerate(unary.tolist()):
        solver.add_unary_term(node, *costs)
    for ends, costs in zip(edges.tolist(), tables.reshape(-1, 4).tolist(), strict=True):
        solver.add_pairwise_term(*ends, *costs)
    return solver
