"""The random walker (Grady, 2006): the chance of reaching each owner's seeds first."""

import numpy as np

from delineo.core.device import DeviceName, gpu_for
from delineo.ops.layout import Layout, Nodes
from delineo.solvers.laplacian import on_gpu
from delineo.solvers.laplacian.checkerboard import Checkerboard
from delineo.solvers.laplacian.gradients import conjugate_gradients
from delineo.solvers.laplacian.networks import Lattice
from delineo.solvers.seeded.costs import Floats, Steps
from delineo.solvers.seeded.flood import Owners


def walk(
    layout: Layout,
    steps: Steps,
    weights: Floats,
    seeds: Nodes,
    owners: Owners,
    count: int,
    unary: Floats | None,
    tolerance: float,
    iterations: int,
    device: DeviceName,
) -> tuple[list[Floats], bool]:
    """The chances at each node for all owners but the last, and whether they converged.

    `weights` is (axis, node), and is used up. `unary` is (owner, node): ties to one more seed each.
    """
    gpu = gpu_for(device, on_gpu.BYTES * layout.size)
    ground = np.zeros(layout.size, np.float32) if unary is None else unary.sum(axis=0)
    ties = _cut_ties(weights, steps, seeds, owners)
    for nodes, _, strengths in ties:
        ground[nodes] += strengths
    system = Checkerboard(Lattice(weights, ground, steps))
    moved = on_gpu.OnGpu(system, gpu) if gpu else None

    def sources(owner: int) -> Floats:
        out = np.zeros(layout.size, np.float32) if unary is None else unary[owner - 1].copy()
        for nodes, tied_to, strengths in ties:
            out[nodes] += strengths * (tied_to == owner)
        return out

    chances, converged = [], True
    for owner in range(1, count):
        # The last owner takes what is left, and with it the errors of all the others.
        odd, is_done = conjugate_gradients(
            moved or system,
            system.reduce(sources(owner)),
            tolerance / (count - 1) ** 0.5,
            iterations,
            moved,
        )
        system.complete(odd, chance := sources(owner))
        chance[seeds] = owners == owner
        chances.append(chance)
        converged &= is_done
    return chances, converged


def _cut_ties(
    weights: Floats, steps: Steps, seeds: Nodes, owners: Owners
) -> list[tuple[Nodes, Owners, Floats]]:
    """Take the seeds out of the grid. For each step: the free nodes, to whom and how strongly."""
    is_seed = np.zeros(weights.shape[1], bool)
    is_seed[seeds] = True
    ties = []
    for way, step in enumerate(steps):
        row, edges = weights[way % len(weights)], seeds + min(step, 0)
        counts = (row[edges] > 0) & ~is_seed[seeds + step]
        ties.append((seeds[counts] + step, owners[counts], row[edges[counts]]))
        row[edges] = 0
    return ties
