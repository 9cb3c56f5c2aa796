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


def few_strokes(truth, counts, *, seed=0, width=1):
    """As a hurried user paints: `counts[id]` straight strokes well inside each label, apart.

    Each lies in a plane of the last two axes, and is at most a quarter of the image long.
    """
    rng = np.random.default_rng(seed)
    strokes, reach = np.zeros_like(truth), max(truth.shape) / 8
    for label, count in counts.items():
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[
            (np.s_[1:-1],) * truth.ndim
        ]
        is_clear = depth > min(width + 1, depth.max() / 2)
        places = np.argwhere(depth >= min(depth.max() / 2, reach / 3))
        centres = []
        for _ in range(count):
            tries = places[rng.integers(len(places), size=6)]
            gaps = [min((np.linalg.norm(each - c) for c in centres), default=0) for each in tries]
            centres.append(tries[np.argmax(gaps)])
            lines = [
                _line(is_clear, centres[-1], angle, reach) for angle in rng.uniform(0, np.pi, 5)
            ]
            strokes[tuple(max(lines, key=len).T)] = label
    if width > 1:
        strokes = ndimage.maximum_filter(strokes, (*[1] * (truth.ndim - 2), width, width))
    return strokes * (strokes == truth)


def _line(is_clear, centre, angle, reach):
    step = np.append(np.zeros(is_clear.ndim - 2), (np.sin(angle), np.cos(angle)))
    points = [centre]
    for sign in (1, -1):
        for distance in range(1, int(reach) + 1):
            point = np.rint(centre + sign * distance * step).astype(int)
            if (point < 0).any() or (point >= is_clear.shape).any() or not is_clear[tuple(point)]:
                break
            points.append(point)
    return np.array(points)
