"""Blank margins, such as padding or resampling leaves."""

import numpy as np

from delineo.core.neighbourhood import Region
from delineo.core.scene import Scene

_RARE = 0.05  # of the pixels: a blank value that is commoner is a ground, such as air


def within_margins(scene: Scene) -> Region | None:
    """None unless whole outer planes have one value, which is rare in the varied rest."""
    box, blanks = [slice(None)] * len(scene.shape), []
    for axis, size in enumerate(scene.shape):
        planes, ends = np.moveaxis(scene.channels, axis + 1, 0), []
        for order in (planes, planes[::-1]):
            blank = order[0].reshape(len(scene.channels), -1)[:, 0]
            is_varied = ((blank != plane.T).any() for plane in order)
            ends.append(next((at for at, varies in enumerate(is_varied) if varies), 0))
            blanks += [blank] * bool(ends[-1])
        box[axis] = slice(ends[0], size - ends[1])
    rest = scene.channels[:, *box]
    if not blanks or not rest.size or rest.min() == rest.max():
        return None
    if any((blank == rest.T).all(axis=-1).mean() > _RARE for blank in blanks):
        return None
    return tuple(box) if scene.valid is None or scene.valid[*box].any() else None
