"""Eigenvalues of small symmetric matrices, as formulas for `runtime.lanes`. Greatest first."""

import numpy as np

from delineo.runtime.jit import pointwise
from delineo.runtime.lanes import HALF, ONE, Value, at_least, at_most, root

_THIRD, _SIXTH, _TINY = np.float32(1 / 3), np.float32(1 / 6), np.float32(1e-12)
# cos(2/3 arccos s) for s from 0 to 1, within 2e-7. The highest power is first.
_TWO_THIRDS = tuple(
    np.float32(each)
    for each in (-0.00214365, 0.01062401, -0.02653981, 0.0515491, -0.11082346, 0.5773335, 0.5000002)
)


@pointwise
def eigenvalues_2d(yy: Value, xx: Value, yx: Value) -> tuple[Value, Value]:
    mean, half = HALF * (yy + xx), HALF * (yy - xx)
    radius = root(half * half + yx * yx)
    return mean + radius, mean - radius


@pointwise
def eigenvalues_3d(
    zz: Value, yy: Value, xx: Value, zy: Value, zx: Value, yx: Value
) -> tuple[Value, Value, Value]:
    """By the trigonometric solution of the cubic (Smith, 1961)."""
    mean = _THIRD * (zz + yy + xx)
    a, b, c = zz - mean, yy - mean, xx - mean
    size = root(_SIXTH * (a * a + b * b + c * c) + _THIRD * (zy * zy + zx * zx + yx * yx))
    volume = a * (b * c - yx * yx) - zy * (zy * c - yx * zx) + zx * (zy * yx - b * zx)
    safe = at_least(size, _TINY)
    cosine = at_most(at_least(HALF * volume / (safe * safe * safe), -ONE), ONE)
    up, down = (size + size) * _of_a_third(cosine), (size + size) * _of_a_third(-cosine)
    return mean + up, mean + down - up, mean - down


@pointwise
def _of_a_third(cosine: Value) -> Value:
    """The cosine of a third of the angle."""
    of_half = root(HALF + HALF * cosine)
    value = _TWO_THIRDS[0] * of_half + _TWO_THIRDS[1]
    for power in range(2, len(_TWO_THIRDS)):
        value = value * of_half + _TWO_THIRDS[power]
    return value
