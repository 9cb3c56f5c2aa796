"""Ways in which an array with the same values can lie in memory."""

import numpy as np


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


def read_only(array):
    return np.broadcast_to(array, array.shape)


LAYOUTS = [np.asfortranarray, strided, big_endian, read_only]
