"""Answers that owe nothing to the solver."""

import itertools
import math
from fractions import Fraction

import numpy as np

import delineo as dl


def exact(value):
    value = value.item() if isinstance(value, np.generic) else value
    return value if math.isinf(value) else Fraction(value)


def cut_value(side, terminal, arcs):
    total = sum(abs(exact(t)) for t, s in zip(terminal, side, strict=True) if (t > 0) != s)
    return total + sum(exact(c) for tail, head, c in arcs if side[tail] and not side[head])


def brute_force(terminal, arcs):
    """The least cut value, in exact arithmetic, and the smallest source side that has it."""
    sides = itertools.product((False, True), repeat=len(terminal))
    value, _, side = min((cut_value(side, terminal, arcs), sum(side), side) for side in sides)
    return value, list(side)


def grid_edges(shape, weights, reverse=None):
    """A grid as (tails, heads, capacity, reverse), listed pixel by pixel."""
    edges = []
    for index, offset in enumerate(dl.neighbour_offsets(len(shape), 2 * len(weights))):
        for pixel in np.ndindex(*shape):
            other = tuple(np.add(pixel, offset))
            if all(0 <= i < size for i, size in zip(other, shape, strict=True)):
                ends = [np.ravel_multi_index(end, shape) for end in (pixel, other)]
                back = (weights if reverse is None else reverse)[index][pixel]
                edges.append((*ends, weights[index][pixel], back))
    return [np.array([edge[column] for edge in edges]) for column in range(4)]


def both_ways(tails, heads, capacity, reverse):
    return [*zip(tails, heads, capacity, strict=True), *zip(heads, tails, reverse, strict=True)]


def random_grid(shape, connectivity, kind, seed=0):
    """A blobby image's cut problem: 'weak' or 'strong' smoothing, or 'seeds' alone."""
    from scipy import ndimage

    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    field = field / field.std() + rng.normal(scale=0.5, size=shape)
    top = {"weak": 30, "strong": 2400 // connectivity, "seeds": 1000}[kind]
    weights = [rng.integers(0, top, shape, np.int32) for _ in range(connectivity // 2)]
    terminal = (60 * field).astype(np.int32)
    if kind == "seeds":
        terminal = np.where(np.abs(field) > 2.4, np.sign(terminal) * 10**6, 0).astype(np.int32)
    return terminal, weights
