"""Finds the parts of a masked image that no stroke can reach."""

from collections.abc import Sequence

import numpy as np

from delineo.core.errors import warn
from delineo.core.neighbourhood import Offset
from delineo.core.scene import Mask, Scene
from delineo.core.seeds import Seeds


def cut_off(scene: Scene, seeds: Seeds, offsets: Sequence[Offset]) -> tuple[Mask | None, int]:
    """The valid pixels that are joined to a seed, and how many others there are."""
    if scene.valid is None:
        return None, 0
    from scipy import ndimage  # slow to import, and only needed with a mask

    ndim = len(scene.shape)
    structure = ndimage.generate_binary_structure(ndim, 1 if len(offsets) == ndim else ndim)
    parts, count = ndimage.label(scene.valid, structure)
    is_seeded = np.zeros(count + 1, bool)
    is_seeded[parts.ravel()[seeds.pixels]] = True
    if is_seeded[1:].all():
        return scene.valid, 0
    reached = is_seeded[parts]
    unreached = int(np.count_nonzero(scene.valid) - np.count_nonzero(reached))
    warn(
        f"{unreached:,} pixels are unreached, as the mask or missing values cut them off from "
        "every seed: they are labelled 0, so paint a stroke there to include them"
    )
    return reached, unreached
