"""Points as pixels of an image, whichever file they came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.core.geometry import Floats
from delineo.core.image import Image
from delineo.core.legend import Colour

MOST_POINTS = 1_000_000


@dataclass(frozen=True)
class Clicks:
    """What a file says of each of its points."""

    indices: Floats  # (z, y, x) in pixels, also in 2D; they may be fractional, or outside
    where: Callable[[int], str]  # names a point's place in the file, and its coordinates
    remedy: str  # for a point that lies outside
    labels: Sequence[float | str]  # "" for none
    frames: Floats | None = None
    names: Sequence[str] = field(default_factory=list)  # of labels that are numbers
    colours: Sequence[Colour | None] = field(default_factory=list)

    def pixels(self, image: Image) -> NDArray[np.intp]:
        """(frame, z, y, x) for each point."""
        frames = np.zeros(len(self.indices)) if self.frames is None else self.frames
        pixels = nearest(np.column_stack([frames, self.indices]))
        is_inside = (pixels >= 0) & (pixels < (len(image.frames), *volume_shape(image)))
        if not is_inside.all():
            point, axis = np.argwhere(~is_inside)[0]
            size = " × ".join(map(str, image.spatial_shape[::-1]))
            extent = f"{size} pixels" if axis else f"{len(image.frames)} frame(s)"
            raise InputError(f"{self.where(point)} is outside the image's {extent}: {self.remedy}")
        return pixels.astype(np.intp)


def require_count(count: int) -> None:
    if count > MOST_POINTS:
        raise InputError(f"it has over {MOST_POINTS:,} points: save so many as a label image")


def nearest(indices: Floats) -> Floats:
    """Halves go down, since Fiji puts the centre of pixel 3 at 3.5 when it measures areas."""
    return np.ceil(indices - 0.5)


def volume_shape(image: Image) -> tuple[int, ...]:
    return (1, 1, *image.spatial_shape)[-3:]


def indices_of(world: Floats, image: Image) -> Floats:
    """(z, y, x) for points (x, y, z) in LPS and the image's unit. A 2D image lies in z = 0."""
    ndim = image.geometry.ndim
    return np.column_stack([world[:, ndim:][:, ::-1], image.to_index(world[:, :ndim])])
