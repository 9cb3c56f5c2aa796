"""Strokes drawn by a program from a reference labelling."""

import numpy as np
from scipy import ndimage


def thin_strokes(truth, *, plane_step=24, line_step=8, margin=1, axis=1, seed=0):
    """Lines one voxel thick on a few planes of a volume, `margin` voxels clear of any border.

    `truth` has ids from 1, and 0 where nothing is to be painted.
    """
    rng = np.random.default_rng(seed)
    strokes = np.zeros_like(truth)
    planes, painted = np.moveaxis(truth, axis, 0), np.moveaxis(strokes, axis, 0)
    size = 2 * margin + 1
    for index in range(rng.integers(plane_step), len(planes), plane_step):
        plane = planes[index]
        inner = ndimage.minimum_filter(plane, size) == ndimage.maximum_filter(plane, size)
        lines = slice(rng.integers(line_step), None, line_step)
        painted[index][lines] = (plane * inner)[lines]
    return strokes


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (first.sum() + second.sum())
