"""Slow and plain versions of the seeded methods, on graphs given as lists of edges."""

from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

import delineo as dl
from delineo.core.neighbourhood import edge_ends


def random_problem(seed, shape, labels=3, levels=None, connectivity=None):
    """Seeds, and weights that are all different or have so many `levels`."""
    rng = np.random.default_rng(seed)
    seeds = np.zeros(shape, int)
    seeds.ravel()[rng.choice(seeds.size, 2 * labels, replace=False)] = (
        np.arange(2 * labels) // 2 + 1
    )
    full = (len(dl.neighbour_offsets(len(shape), connectivity)), *shape)
    if levels:
        return seeds, rng.integers(1, levels + 1, full)
    return seeds, 1 + rng.permutation(np.prod(full)).reshape(full)


def edges_of(weights):
    """Tails, heads and weights."""
    shape = weights.shape[1:]
    nodes, parts = np.arange(np.prod(shape)).reshape(shape), []
    for offset, each in zip(
        dl.neighbour_offsets(len(shape), 2 * len(weights)), weights, strict=True
    ):
        here, there = edge_ends(shape, offset)
        parts.append([nodes[here].ravel(), nodes[there].ravel(), each[here].ravel()])
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def differences(image, connectivity=None):
    """As weights are laid out."""
    offsets = dl.neighbour_offsets(image.ndim, connectivity)
    out = np.zeros((len(offsets), *image.shape))
    for each, offset in zip(out, offsets, strict=True):
        here, there = edge_ends(image.shape, offset)
        each[here] = np.abs(image[here].astype(float) - image[there])
    return out


def matrix_of(weights):
    tails, heads, values = edges_of(weights)
    half = sparse.csr_array((values.astype(float), (tails, heads)), (weights[0].size,) * 2)
    return half + half.T


def direct_walk(weights, seeds, ties=None):
    """The walker's chances by a sparse factorisation."""
    matrix, flat = matrix_of(weights), seeds.ravel()
    count = seeds.max() if ties is None else len(ties)
    ties = np.zeros((count, flat.size)) if ties is None else ties.reshape(count, -1)
    chances = (flat == np.arange(1, count + 1)[:, np.newaxis]).astype(float)
    free = flat == 0
    laplacian = (sparse.diags_array(matrix.sum(axis=1) + ties.sum(axis=0)) - matrix)[free][:, free]
    chances[:, free] = linalg.spsolve(laplacian.tocsc(), (matrix @ chances.T + ties.T)[free]).T
    return chances.reshape(count, *seeds.shape)


def exact_walk(weights, seeds, power, ties=None):
    """The walker's chances for whole weights to a high power, in rational arithmetic."""
    size, count = seeds.size, seeds.max() if ties is None else len(ties)
    rows = np.full((size, size + count), Fraction(0))
    for tail, head, weight in zip(*edges_of(weights), strict=True):
        for one, other in ((tail, head), (head, tail)):
            rows[one, one] += int(weight) ** power
            rows[one, other] -= int(weight) ** power
    for node, seed in enumerate(seeds.ravel()):
        if ties is not None:
            rows[node, size:] = [Fraction(tie) ** power for tie in ties.reshape(count, -1)[:, node]]
            rows[node, node] += sum(rows[node, size:])
        if seed:
            rows[node] = Fraction(0)
            rows[node, node] = rows[node, size + seed - 1] = Fraction(1)
    for node in range(size):
        rows[node] /= rows[node, node]
        for other in np.flatnonzero(rows[:, node] != 0):
            if other != node:
                rows[other] -= rows[other, node] * rows[node]
    return rows[:, size:].T.astype(float).reshape(count, *seeds.shape)


def forest_weight(weights, seeds, labels=None):
    """Of the heaviest forest rooted at the seeds, using only edges within `labels` if given."""
    tails, heads, values = edges_of(weights)
    parents = np.where(seeds.ravel() > 0, np.argmax(seeds), np.arange(seeds.size))

    def root(node):
        while parents[node] != node:
            node = parents[node]
        return node

    total = 0
    for edge in np.argsort(-values):
        one, other = root(tails[edge]), root(heads[edge])
        if one != other and (
            labels is None or labels.flat[tails[edge]] == labels.flat[heads[edge]]
        ):
            parents[one], total = other, total + values[edge]
    return total


def distances(lengths, seeds):
    """(label, ...) by Dijkstra's algorithm."""
    sources = [np.flatnonzero(seeds == label) for label in range(1, seeds.max() + 1)]
    found = [csgraph.dijkstra(matrix_of(lengths), indices=each, min_only=True) for each in sources]
    return np.reshape(found, (-1, *seeds.shape))


def automaton(image, seeds, connectivity=None):
    """GrowCut as published: all cells attack at once, until none changes."""
    tails, heads, gaps = edges_of(differences(image, connectivity))
    tails, heads = np.append(tails, heads), np.append(heads, tails)
    kept = np.tile(1 - gaps / np.ptp(image), 2)
    labels, strengths = seeds.ravel().copy(), (seeds.ravel() > 0).astype(float)
    while (wins := (attacks := strengths[tails] * kept) > strengths[heads]).any():
        order = np.flatnonzero(wins)[np.argsort(attacks[wins])]  # the strongest writes last
        labels[heads[order]], strengths[heads[order]] = labels[tails[order]], attacks[order]
    return labels.reshape(seeds.shape)
