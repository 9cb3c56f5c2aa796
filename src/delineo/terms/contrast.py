"""How unlike neighbouring pixels are: the costs and weights of the seeded methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from delineo.core.neighbourhood import Offset, neighbour_offsets
from delineo.core.scene import Field, Scene, sample
from delineo.ops.filters import Blur
from delineo.ops.layout import Layout
from delineo.runtime.jit import at, kernel
from delineo.runtime.threads import parallel_map, spans

_FLAT = 0.3  # the typical difference to assume where no two neighbours differ


@dataclass(frozen=True)
class Features:
    """A scene's values over a layout. Times `units` they are in spreads."""

    scene: Scene
    layout: Layout
    values: Field  # (channel, node)
    units: Field  # (channel,)

    @classmethod
    def of(cls, scene: Scene, layout: Layout, blur: float) -> Self:
        """`blur` is the deviation of a Gaussian, in pixels of the mean size."""
        values = np.zeros((len(scene.channels), layout.size), np.float32)
        units = scene.count_steps(layout.pixels(values))
        if blur:
            smooth = Blur(blur, scene.shape, scene.spacing, scene.valid)
            for channel in layout.pixels(values):
                channel[...] = smooth(channel)
        return cls(scene, layout, values, units)

    def lengths(self, offsets: Sequence[Offset]) -> Field:
        vectors = np.multiply(offsets, self.scene.spacing)
        return np.asarray(np.linalg.norm(vectors, axis=1), np.float32)

    def slopes(self, offsets: Sequence[Offset]) -> Field:
        """The (offset, channel) factors that turn differences into slopes, in typical slopes."""
        runs = np.linalg.norm(np.multiply(offsets, self._runs()), axis=1).astype(np.float32)
        factors = self.units / runs[:, np.newaxis]
        return np.asarray(factors / np.float32(self._typical(offsets, factors)))

    def extent(self) -> float:
        """The largest difference there can be, in spreads, leaving no-data values aside."""
        pixels = self.layout.pixels(self.values)
        ends = np.array([(channel.min(), channel.max()) for channel in pixels])
        ends = np.clip(ends * self.units[:, np.newaxis], -8, 8)
        return float(np.linalg.norm(np.diff(ends))) * 1.001 or 1.0  # a hair more, to let all pass

    def gradient(self) -> Field:
        """Its magnitude by central differences, in spreads a pixel. Walls add nothing to it."""
        layout, valid = self.layout, self.scene.valid
        is_real = layout.spread(True if valid is None else valid, False, bool)
        factors = self.units / (2 * self._runs()[:, np.newaxis])
        out, strides = np.zeros(layout.size, np.float32), np.array(layout.strides)
        parallel_map(
            lambda span: _gradient(self.values, is_real, strides, factors, *span, out),
            spans(layout.margin, layout.size - layout.margin, 1 << 15),
        )
        return out

    def _runs(self) -> Field:
        """The spacing, as far as the image bears it out. Noise and sharp edges are no larger along
        a coarse axis, and dividing them by its spacing would let every flood leak along it.
        """
        spacing = np.array(self.scene.spacing, np.float32)
        if spacing.min() == spacing.max():
            return spacing
        axes = neighbour_offsets(len(spacing))
        typical = np.array([self._typical([axis], self.units[np.newaxis]) for axis in axes])
        ratios = np.clip(typical / typical[spacing.argmin()], 1, spacing / spacing.min())
        return np.asarray(spacing.min() * ratios, np.float32)

    def _typical(self, offsets: Sequence[Offset], factors: Field) -> float:
        """The root mean square, little swayed by padding or outliers."""
        scene = self.scene
        pixels = sample(scene.valid, int(np.prod(scene.shape)), 1 << 13)
        places, nodes = np.array(np.unravel_index(pixels, scene.shape)), self.layout.nodes(pixels)
        squares = []
        for offset, step, each in zip(offsets, self.layout.steps(offsets), factors, strict=False):
            moved = places.T + offset
            counts = np.asarray(((moved >= 0) & (moved < scene.shape)).all(axis=1))
            if scene.valid is not None:
                counts[counts] = scene.valid[tuple(moved[counts].T)]
            gaps = self.values[:, nodes[counts] + step] - self.values[:, nodes[counts]]
            squares.append(np.square(gaps * each[:, np.newaxis]).sum(axis=0))
        found = np.concatenate(squares)
        found = np.minimum(found[found > 0], len(self.values))  # a blank background says nothing
        return max(float(np.sqrt(found.mean(dtype=np.float64))), 1e-6) if len(found) else _FLAT


@kernel
def _gradient(
    values: Field,
    is_real: NDArray[np.bool_],
    strides: NDArray[np.int64],
    factors: Field,
    start: int,
    stop: int,
    out: Field,
) -> None:
    for channel in range(len(values)):
        row = values[channel]
        for axis in range(len(strides)):
            step, factor = strides[axis], factors[axis, channel]
            for node in range(start, stop):
                here, before, after = row[at(node)], row[at(node - step)], row[at(node + step)]
                before = before if is_real[at(node - step)] else here
                after = after if is_real[at(node + step)] else here
                out[at(node)] += np.square((after - before) * factor)
    for node in range(start, stop):
        out[at(node)] = np.sqrt(out[at(node)])
