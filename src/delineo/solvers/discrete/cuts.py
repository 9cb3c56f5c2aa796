"""Two labels: one cut if the energy is submodular, and otherwise QPBO."""

import math

import numpy as np
from numpy.typing import ArrayLike

from delineo.core.checks import counting, generator
from delineo.core.neighbourhood import edge_ends
from delineo.core.results import Solution
from delineo.energies.cliques import Labels
from delineo.energies.edges import GridEdges
from delineo.energies.mrf import MRF
from delineo.solvers.discrete.binary import is_submodular, split
from delineo.solvers.discrete.choices import Choice, Chooser
from delineo.solvers.discrete.local import Rng, descend
from delineo.solvers.discrete.model import Model
from delineo.solvers.discrete.roof import improved, probed, roof_dual
from delineo.solvers.maxflow.grid import mincut


def graph_cut(mrf: MRF) -> Solution:
    """One minimum cut: exact for two labels and submodular terms of up to three nodes."""
    model = _binary(mrf, "graph-cut")
    if (labels := cut_grid(model)) is None:
        choice = either_label(model)
        ones, decided, _ = roof_dual(choice.energy)
        if not decided[: len(choice.nodes)].all():
            raise model.refusal("it is not submodular", "qpbo or auto")
        labels = choice.labels(ones)
    return model.solution(labels, True, math.inf)


def qpbo(
    mrf: MRF, *, start: ArrayLike | None = None, probe: bool = False, improve: int = 0, rng: Rng = 0
) -> Solution:
    """Roof duality for any two-label energy: optimal labels, but for the `undecided` nodes."""
    model = _binary(mrf, "qpbo")
    rounds, random = improve and counting("improve", improve), generator(rng)
    choice, given = either_label(model), model.start(start)
    ones, decided, bound = (probed if probe else roof_dual)(choice.energy)
    undecided, is_open = np.zeros(mrf.size, bool), ~decided[: len(choice.nodes)]
    undecided[choice.nodes] = is_open
    labels = choice.labels(ones, decided, given)
    if is_open.any():
        descend(model, labels, among=undecided)
    if rounds and is_open.any():
        ones = improved(choice.energy, labels[choice.nodes] == 1, is_open, rounds, random)
        labels = choice.labels(ones)
    bound = model.offset + bound if is_open.any() else math.inf
    return model.solution(labels, not is_open.any(), bound, undecided=undecided.reshape(mrf.shape))


def either_label(model: Model) -> Choice:
    zeros = np.zeros(model.mrf.size, np.uint16)
    return Chooser(model).between(zeros, zeros + np.uint16(model.mrf.label_count - 1))


def cut_grid(model: Model) -> Labels | None:
    """The optimum of a submodular grid, without listing its edges. None for any other model."""
    mrf, edges = model.mrf, model.mrf.edges
    if not isinstance(edges, GridEdges) or model.has_cliques or mrf.label_count != 2:
        return None
    table = mrf.tables.ravel().tolist()
    if mrf.least_weight < 0 or not is_submodular(*table):
        return None
    model.require_finite_costs()
    *slopes, forward, backward = split(*table)
    terminal = np.subtract(mrf.unary[..., 0], mrf.unary[..., 1], dtype=np.float64)
    for offset, weights in zip(edges.offsets, edges.weights, strict=True):
        ends = edge_ends(mrf.shape, offset)
        for end, slope in zip(ends, slopes, strict=True):
            if slope:
                terminal[end] -= np.float64(slope) * np.broadcast_to(weights, mrf.shape)[ends[0]]
    ahead, back = (
        [np.float64(way) * each for each in edges.weights] for way in (forward, backward)
    )
    cut = mincut(terminal, ahead, reverse=None if forward == backward else back)
    return cut.source_side.ravel().astype(np.uint16)


def _binary(mrf: MRF, method: str) -> Model:
    model = Model(mrf, method)
    if mrf.label_count > 2:
        raise model.refusal(f"it has {mrf.label_count} labels, not 2", "expansion, fusion or auto")
    return model
