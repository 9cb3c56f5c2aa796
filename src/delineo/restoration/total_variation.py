"""Denoising by total variation (Rudin, Osher and Fatemi, 1992)."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo import energies, solvers, terms
from delineo.core.checks import non_negative, one_of
from delineo.core.device import DeviceName, gpu_for
from delineo.core.errors import warn
from delineo.core.image import Image
from delineo.core.labels import PALETTE_INDICES
from delineo.core.options import with_shared_options
from delineo.core.scene import Field, Scene, middle_and_spread, minus, row_chunks
from delineo.runtime.threads import parallel_map

# The strength at smoothness 1, by dimension. For squares it is in deviations of the noise.
_STRENGTH = {1: 1.2, 2: 0.62, 3: 0.45}
_SAMPLES, _CHUNK = 1 << 10, 1 << 18
_BYTES = 29  # for each value
_FARTHEST = 1e9  # units: no-data values must not overflow when squared
_NOISELESS = 1e-4  # spreads: the unit of a channel with no noise


@with_shared_options
def tv(
    image: ArrayLike,
    *,
    smoothness: float = 1.0,
    strength: float | None = None,
    fidelity: Literal["squares", "absolute"] = "squares",
    weights: ArrayLike | None = None,
    vectorial: bool = True,
    scheme: Literal["isotropic", "appleton-talbot", "combinatorial"] = "isotropic",
    mask: ArrayLike | None = None,
    tolerance: float = 1e-3,
    iterations: int = 10_000,
    device: DeviceName = "cpu",
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Image:
    """The nearest image with little total variation: flat where it can be, with sharp edges.

    The result holds floats, and its metadata the `strength`, `gap` and `converged`.

    Parameters
    ----------
    smoothness
        Multiplies the strength: raise it to remove more, lower it to keep fine detail.
    strength
        The factor on the total variation. With squares it is in the image's units, and by default
        follows the noise.
    fidelity
        What a change to a pixel costs: half its square, which suits Gaussian noise; or its
        absolute size (TV-L1), which removes outliers and small specks and keeps contrast.
    weights
        A factor on the variation at each pixel, such as one that is low at known edges.
    vectorial
        The channels share their edges. Without this, each is denoised on its own.
    mask
        Only pixels where this is not 0 are denoised; the rest are left as they are.
    tolerance
        It stops once the energy is proved to be within this share of the minimum.
    """
    smoothness = non_negative("smoothness", smoothness)
    is_squares = one_of("fidelity", fidelity, ("squares", "absolute")) == "squares"
    gpu_for(device)
    scene = Scene.of(image, mask, spacing, channel_axis, _BYTES, "unchanged")
    is_joint = vectorial and scheme == "isotropic"
    scale = _Scale(scene, strength, is_squares, is_joint)
    options: dict[str, Any] = {
        "weights": 1 if weights is None else scene.weights("weights", weights),
        "strength": scale.relative * smoothness,
        "spacing": scene.spacing,
        "mask": scene.valid,
        "vectorial": is_joint,
        "scheme": scheme,
    }
    function = energies.Squares if is_squares else energies.Absolute
    out = np.empty(scene.channels.shape, np.result_type(scene.channels.dtype, np.float32))
    gap, converged = 0.0, True
    for group in [slice(None)] if is_joint else range(len(out)):
        energy = energies.TotalVariation(function(scale.normalised(group)), **options)
        found = solvers.primal_dual(
            energy, tolerance=tolerance, iterations=iterations, device=device, keep_dual=False
        )
        scale.restore(group, found.x, out)
        gap, converged = max(gap, found.gap), converged and found.converged
    if not converged:
        warn(f"denoising stopped at a gap of {gap:.1e}: allow more iterations or tolerance")
    facts = {"strength": scale.strength * smoothness, "gap": gap, "converged": converged}
    source = scene.image
    out = out.reshape(-1, *source.spatial_shape)
    return Image(
        out[0] if source.channel_axis is None else np.moveaxis(out, 0, source.channel_axis),
        geometry=scene.geometry,
        channel_axis=source.channel_axis,
        metadata={k: v for k, v in source.metadata.items() if k != PALETTE_INDICES} | facts,
    )


class _Scale:
    """Brings the values near 0 and 1, for float32. `relative` is the strength in those terms."""

    def __init__(
        self, scene: Scene, strength: float | None, is_squares: bool, is_joint: bool
    ) -> None:
        self._channels, ndim = scene.channels, len(scene.shape)
        middles, spreads = zip(
            *(middle_and_spread(c, scene.valid, _SAMPLES) for c in scene.channels), strict=True
        )
        units = np.full(len(middles), max(spreads))
        # Noise lengthens a joint gradient, of which each channel then gets a smaller share.
        noises = terms.noise_levels(scene.channels, scene.valid) if strength is None else units
        together = max(int(np.count_nonzero(noises)), 1) ** 0.5 if is_joint else 1
        if strength is not None:
            self.strength = non_negative("strength", strength)
            self.relative = self.strength / units[0] if is_squares else self.strength
        elif is_squares:
            # Each channel in its own noise, or a noisy one would smear the others.
            units = np.where(noises > 0, noises, units * _NOISELESS)
            self.relative = _STRENGTH[ndim] * together * bool(noises.any())
            self.strength = self.relative * float(noises.max())
        else:
            self.strength = self.relative = _STRENGTH[ndim] * together
        self._middles, self._units = (np.reshape(a, (-1, *[1] * ndim)) for a in (middles, units))
        self._chunks = row_chunks(scene.shape, _CHUNK)

    def normalised(self, group: slice | int) -> Field:
        out = np.empty(self._channels[group].shape, np.float32)

        def fill(rows: slice) -> None:
            index = self._rows(rows)
            with np.errstate(all="ignore"):  # outside the mask there may be anything
                own, middle = self._channels[group][index], self._middles[group]
                if np.can_cast(own.dtype, np.float32):
                    own = np.subtract(own, middle, out=out[index], dtype=np.float32)
                else:
                    own = minus(own, middle)
                own /= self._units[group].astype(own.dtype)
                np.clip(own, -_FARTHEST, _FARTHEST, out=out[index])

        parallel_map(fill, self._chunks)
        return out

    def restore(self, group: slice | int, x: NDArray[Any], out: NDArray[Any]) -> None:
        """Pixels that were left out or clipped stay as they were."""

        def fill(rows: slice) -> None:
            index = self._rows(rows)
            own = out[group][index]
            np.multiply(x[index], self._units[group].astype(out.dtype), out=own)
            own += self._middles[group]
            np.copyto(own, self._channels[group][index], where=~(np.abs(x[index]) < _FARTHEST / 2))

        parallel_map(fill, self._chunks)

    def _rows(self, rows: slice) -> tuple[Any, ...]:
        return ..., rows, *[slice(None)] * (self._channels.ndim - 2)
