"""The default method's work on one image, kept from one set of strokes to the next."""

import math

import numpy as np
from numpy.typing import NDArray

from delineo.core.results import Segmentation
from delineo.core.scene import Field, Scene
from delineo.ops.layout import Nodes
from delineo.runtime.reporting import offer_slice
from delineo.segmentation.draft import Drafter, Strokes
from delineo.segmentation.task import Task, Unsigned
from delineo.solvers.mean_field import STEPS, Settler, softmax
from delineo.solvers.seeded.sweeps import OWNER_BITS, Sweeps
from delineo.terms.atoms import Claims, Ranking, claimed
from delineo.terms.palette import SIZE
from delineo.terms.patches import Patches, decorrelated

# The flood from the strokes, which sees the thin borders that patches blur.
_UNITS = 1 << 14  # in a spread
_REACH = 0.8  # spreads of contrast, after which a stroke has no claim
_PER_EXTENT = 0.15  # what it spends in crossing a flat image
_STAKE = 5.2  # in log odds, of a label with as much look-alike elsewhere as it claims
_STAKE_POWER = 0.77
_LEAST_STAKE = 0.99
_MOST_STAKE = 50.0
_IDLE = 0.9  # among many like objects, the share of its strength at which a claim is nothing

# A sure neighbour's say across flat ground, in log odds, by dimension.
_SAY = {1: 2.0, 2: 7.0, 3: 3.0}
_ROUNDS, _MOST_ROUNDS = 3, 12


class Guide:
    """Whatever it was asked before, its answer depends only on the task."""

    def __init__(self, scene: Scene) -> None:
        features = decorrelated(scene)
        scene.forget_values()
        self._patches = Patches.of(scene, features)
        self._drafter = Drafter(self._patches)
        np.multiply(np.clip(features, -16, 16, out=features), _UNITS, out=features)
        lengths = np.multiply(scene.spacing, _PER_EXTENT * _UNITS / scene.extent)
        self._strength = round(_REACH * _UNITS)
        self._sweeps = Sweeps.summing(
            self._patches.grid, features, scene.valid, lengths, self._strength
        )
        self._flooded: NDArray[np.int64] | None = None  # the seeds that the sweeps now stand for

    def segment(self, task: Task, smoothness: float) -> Segmentation:
        patches, markers = self._patches, task.markers
        claims = self._claims(*markers)
        atoms = patches.atoms.of_pixels[markers[0]]
        strokes = Strokes(
            _count(task, patches.atoms.shades[atoms], SIZE),
            _count(task, patches.atoms.patches[atoms], patches.lattice.size),
            *claimed(patches, claims, task.count),
        )
        looks, places, compactness = self._drafter.draft(strokes, smoothness)
        stakes = _stakes(looks, strokes.claimed)
        idle = _IDLE * (1 - compactness)
        ranking = Ranking(patches, looks, places, claims, stakes, idle, STEPS)
        say = smoothness * _SAY[len(task.scene.shape)] / min(task.scene.spacing)
        rounds = min(math.ceil(_ROUNDS * max(smoothness, 1)), _MOST_ROUNDS)
        settler = Settler(patches.grid, ranking.two_best, markers, patches.weights, say, rounds)
        if len(task.scene.shape) == 3:
            offer_slice(lambda index: task.labels(settler.slab(index, index + 1)[0][0], index))
        owners, leads = settler.whole()
        if task.inside is not None:
            leads *= task.inside
        return task.result(owners, confidence=leads, converged=True)

    def _claims(self, nodes: Nodes, owners: Unsigned) -> Claims:
        """Flood only from the seeds that changed."""
        wanted, before = nodes.astype(np.int64) << OWNER_BITS | owners, self._flooded
        gone = None if before is None else before[_is_missing(before, wanted)]
        if before is None or gone is None or 4 * len(gone) > len(before):
            self._flooded = None  # in case this is interrupted
            self._sweeps.clear()
            self._sweeps.add(nodes, owners)
        else:
            if len(gone):
                self._sweeps.solve()  # only finished paths can be traced back
            self._flooded = None
            self._sweeps.remove((gone >> OWNER_BITS).astype(np.int32))
            is_new = _is_missing(wanted, before)
            self._sweeps.add(nodes[is_new], owners[is_new])
        self._flooded = wanted  # a flood that is cancelled goes on from where it was
        return Claims(self._sweeps.solve(), OWNER_BITS, self._strength)


def _stakes(looks: Field, table: Field) -> Field:
    """A label is held to its own claim as firmly as its look-alikes elsewhere outweigh that."""
    elsewhere = (softmax(looks) * (table.sum(axis=0) - table)).sum(axis=1)
    ratios = np.maximum(elsewhere, 0) / (table.sum(axis=1) + 1e-9)
    return np.asarray(np.minimum(_LEAST_STAKE + _STAKE * ratios**_STAKE_POWER, _MOST_STAKE))


def _is_missing(values: NDArray[np.int64], rising: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(rising.take(np.searchsorted(rising, values), mode="clip") != values)


def _count(task: Task, kinds: NDArray[np.integer], size: int) -> Field:
    """The seeds by (label, kind)."""
    counts = np.bincount(task.seeds.classes * size + kinds, minlength=task.count * size)
    return counts.reshape(task.count, size).astype(np.float32)
