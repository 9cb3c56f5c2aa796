"""Data terms: what each label costs at each pixel, in log odds against the likeliest label."""

from collections.abc import Callable

import numpy as np

from delineo.core.classes import ClassMaps
from delineo.core.scene import Field, Scene
from delineo.core.seeds import Seeds
from delineo.terms.appearance import log_likelihoods, look_up
from delineo.terms.palette import Palette

#: Gives the (label, ...) costs for some rows of a scene.
LabelCosts = Callable[[slice], Field]

#: No pixel alone is trusted beyond these log odds.
SUREST = 12.0


def learnt_from_strokes(scene: Scene, seeds: Seeds) -> LabelCosts:
    """Compare what the labels' strokes look like, the nearer strokes counting for more."""
    palette = Palette.fit(scene.values, scene.valid, seeds)
    tables = against_the_best(np.moveaxis(log_likelihoods(scene, seeds, palette), -2, 0))
    tables = np.ascontiguousarray(tables[1:] - tables[0])  # which spares one look-up

    def costs(rows: slice) -> Field:
        shades = palette.shades(scene.values[:, rows])
        others = (look_up(table, shades, scene.shape, rows) for table in tables)
        relative = np.array([np.zeros(shades.shape, np.float32), *others])
        return np.asarray(relative - relative.min(axis=0))

    return costs


def given_by_probabilities(classes: ClassMaps) -> LabelCosts:
    return lambda rows: against_the_best(np.log(classes.shares(rows)))


def against_the_best(scores: Field) -> Field:
    """Costs from (label, ...) log likelihoods."""
    return np.asarray(np.minimum(scores.max(axis=0) - scores, SUREST), np.float32)
