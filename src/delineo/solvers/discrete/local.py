"""Changes of one node at a time: ICM, annealing and the Gibbs sampler."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo.core.checks import counting, generator, positive, require_memory
from delineo.core.results import Solution
from delineo.energies.cliques import (
    PN_POTTS,
    Cliques,
    Floats,
    Labels,
    Numbers,
    clique_cost,
    pn_cost,
    seats_of,
)
from delineo.energies.mrf import MRF
from delineo.runtime.jit import at, kernel, pointwise, wide
from delineo.runtime.reporting import report
from delineo.runtime.threads import spans
from delineo.solvers.discrete.model import (
    Around,
    Best,
    Model,
    Terms,
    add_edge_costs,
    cheapest,
    copy_row,
    is_lower,
)

Rng = int | np.random.Generator | None

_COOLING = 50  # the first temperature over the last
_UNTHINKABLE = 40.0  # temperatures above the least cost
_SAMPLES = 4099


class Walk(NamedTuple):
    around: Around
    labels: Labels
    tallies: Numbers  # [clique, label] its members with that label, if any clique is Pn Potts
    is_free: NDArray[np.bool_]
    is_awake: NDArray[np.bool_]  # whether ICM has to look at the node again
    costs: Floats  # scratch


def icm(mrf: MRF, *, start: ArrayLike | None = None, iterations: int = 1000) -> Solution:
    """Iterated conditional modes (Besag, 1986): each node in turn takes its best label."""
    model = Model(mrf, "icm")
    labels = model.start(start)
    return model.solution(labels, descend(model, labels, counting("iterations", iterations)))


def annealing(
    mrf: MRF,
    *,
    start: ArrayLike | None = None,
    iterations: int = 300,
    temperature: float | None = None,
    rng: Rng = 0,
) -> Solution:
    """Simulated annealing (Geman and Geman, 1984): sampling as the temperature falls, then ICM."""
    best = Best(Model(mrf, "annealing"))
    best.offer(best.model.start(start))
    hottest = None if temperature is None else positive("temperature", temperature)
    return anneal(best, counting("iterations", iterations), generator(rng), hottest).solution()


def gibbs(
    mrf: MRF, *, temperature: float = 1.0, start: ArrayLike | None = None, rng: Rng = None
) -> Iterator[NDArray[np.int32]]:
    """Labellings without end, drawn in proportion to exp(-energy / temperature).

    Each is one sweep on from the last, so skip the first ones, which remember `start`.
    """
    model, heat, random = Model(mrf, "gibbs"), positive("temperature", temperature), generator(rng)
    walk = _walk(model, model.start(start))

    def draw() -> Iterator[NDArray[np.int32]]:
        while True:
            _sweep(model, walk, np.array([heat]), random)
            yield walk.labels.astype(np.int32).reshape(mrf.shape)

    return draw()


def descend(
    model: Model, labels: Labels, iterations: int = 1000, among: NDArray[np.bool_] | None = None
) -> bool:
    """ICM, in place, perhaps only `among` some nodes. Returns whether it came to rest."""
    walk = _walk(model, labels, among)
    return any(not _sweep(model, walk, np.zeros(1), None) for _ in range(iterations))


def anneal(
    best: Best, iterations: int, random: np.random.Generator, hottest: float | None = None
) -> Best:
    model, labels = best.model, best.labels.copy()
    walk = _walk(model, labels)
    if not model.is_finite(best.energy):  # at these temperatures only what is forbidden counts
        _sweep(model, walk, model.terms.barrier * np.geomspace(0.5, 0.05, iterations), random)
    hottest = hottest or _melting_point(model, walk)
    _sweep(model, walk, hottest * np.geomspace(1, 1 / _COOLING, iterations), random)
    best.converged = descend(model, labels)
    best.offer(labels)
    return best


def _walk(model: Model, labels: Labels, among: NDArray[np.bool_] | None = None) -> Walk:
    cliques, count = model.cliques, model.mrf.label_count
    around = model.around if among is None else model.around_some(among)
    rows = len(cliques.kinds) if (cliques.kinds == PN_POTTS).any() else 0
    require_memory(f"{model.method} with {rows:,} cliques", 4 * rows * count)
    tallies = np.zeros((rows, count), np.int32)
    if rows:
        np.add.at(tallies, (around.cliques, labels[cliques.nodes]), 1)
    is_free = np.ones(len(labels), bool) if among is None else among
    return Walk(around, labels, tallies, is_free, is_free.copy(), np.empty(count))


def _melting_point(model: Model, walk: Walk) -> float:
    """From how far a node's neighbours set its labels apart."""
    nodes = np.arange(0, model.mrf.size, 1 + model.mrf.size // _SAMPLES)
    costs = np.empty((len(nodes), model.mrf.label_count))
    _conditionals(model.terms, model.cliques, walk, nodes, costs)
    own = model.terms.unary[nodes]
    is_allowed = costs < model.terms.barrier / 2
    for spread in (costs - own, own):
        spread = np.where(is_allowed, spread, np.nan)[is_allowed.any(axis=1)]
        if len(spread) and (gaps := np.nanmax(spread, axis=1) - np.nanmin(spread, axis=1)).any():
            return float(np.median(gaps[gaps > 0])) / (1 + math.log(model.mrf.label_count))
    return 1.0


def _sweep(
    model: Model, walk: Walk, temperatures: Floats, random: np.random.Generator | None
) -> int:
    """Once over the nodes at each temperature. Returns how many labels changed."""
    changes, size = 0, model.mrf.size
    parts = model.terms, model.cliques, walk, temperatures
    for start, stop in spans(0, size * len(temperatures), model.nodes_at_a_time):
        report(f"Visiting the nodes: sweep {start // size + 1} of {len(temperatures)}")
        draws = np.zeros(0) if random is None else random.random(stop - start)
        changes += _visit(*parts, draws, start, stop)
    return changes


@kernel
def _visit(
    terms: Terms, cliques: Cliques, walk: Walk, temperatures: Floats,
    draws: Floats, start: int, stop: int,
) -> int:  # fmt: skip
    changes, around, costs = 0, walk.around, walk.costs
    sweep, node = divmod(start, len(walk.labels))
    for step in range(stop - start):
        if len(draws) or walk.is_awake[at(node)]:
            _condition(terms, cliques, walk, node, costs)
            old, new = wide(walk.labels[at(node)]), cheapest(costs)
            if len(draws):
                new = _draw(costs, costs[at(new)], temperatures[at(sweep)], draws[step])
            elif not is_lower(costs[at(new)], costs[at(old)]):
                new = old
            # A node in cliques never sleeps, as waking their members would take long.
            walk.is_awake[at(node)] = around.first_seat[at(node)] < around.first_seat[at(node + 1)]
            if new != old:
                _relabel(walk, node, new)
                changes += 1
        sweep, node = (sweep, node + 1) if node + 1 < len(walk.labels) else (sweep + 1, 0)
    return changes


@pointwise
def _relabel(walk: Walk, node: int, label: int) -> None:
    around = walk.around
    for arc in range(around.first[at(node)], around.first[at(node + 1)]):
        other = at(around.others[at(arc)])
        walk.is_awake[other] = walk.is_free[other]
    for place in range(around.first_seat[at(node)], around.first_seat[at(node + 1)]):
        if len(walk.tallies):
            tally = walk.tallies[around.cliques[around.seats[place]]]
            tally[walk.labels[at(node)]] -= 1
            tally[label] += 1
    walk.labels[at(node)] = label


@pointwise
def _draw(costs: Floats, least: float, temperature: float, uniform: float) -> int:
    total = 0.0
    for label in range(len(costs)):
        excess = (costs[label] - least) / temperature
        if excess < _UNTHINKABLE:
            total += math.exp(-excess) if excess else 1.0
        costs[label] = total
    for label in range(len(costs)):
        if costs[label] > uniform * total:
            return label
    return len(costs) - 1


@kernel
def _conditionals(
    terms: Terms, cliques: Cliques, walk: Walk, nodes: NDArray[np.intp], out: Floats
) -> None:
    for row in range(len(nodes)):
        _condition(terms, cliques, walk, nodes[row], out[row])


@pointwise
def _condition(terms: Terms, cliques: Cliques, walk: Walk, node: int, out: Floats) -> None:
    """What each label of the node costs, given the others' labels."""
    around, labels, own = walk.around, walk.labels, walk.labels[at(node)]
    copy_row(terms.unary[at(node)], out)
    for arc in range(around.first[at(node)], around.first[at(node + 1)]):
        add_edge_costs(terms, around.edges[at(arc)], labels[at(around.others[at(arc)])], out)
    for place in range(around.first_seat[at(node)], around.first_seat[at(node + 1)]):
        clique = around.cliques[around.seats[place]]
        if cliques.kinds[clique] == PN_POTTS:
            tally, others = walk.tallies[clique], len(cliques.nodes[seats_of(cliques, clique)]) - 1
            if_alone = math.inf
            for label in range(len(out)):
                dissenters = others - tally[label] + (label == own)
                if_alone = min(if_alone, pn_cost(cliques, clique, label, dissenters + 1))
            for label in range(len(out)):
                dissenters = others - tally[label] + (label == own)
                out[label] += min(if_alone, pn_cost(cliques, clique, label, dissenters))
        else:
            for label in range(len(out)):
                labels[at(node)] = label
                out[label] += min(
                    clique_cost(cliques, around.counts, clique, labels), terms.barrier
                )
            labels[at(node)] = own
