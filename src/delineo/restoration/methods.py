"""The list of denoising methods, and the one call that reaches them all."""

from typing import Any

from numpy.typing import ArrayLike

from delineo.core.checks import one_of
from delineo.core.image import Image, as_image, is_series
from delineo.core.options import checked_options
from delineo.restoration.total_variation import tv

#: The command line takes its options from these functions' signatures and docstrings.
METHODS = {"tv": tv}


def denoise(image: ArrayLike, *, method: str = "auto", **options: Any) -> Image:
    """Remove noise from a 2D or 3D image and keep its edges. The noise level is estimated.

    Parameters
    ----------
    image
        An array in (z, y, x) order, or an `Image`. A time series is taken frame by frame.
    method
        "tv" for total variation. The default picks one.
    **options
        The method's own, such as `smoothness`, `mask`, `spacing` and `channel_axis`.

    Examples
    --------
    >>> denoise([0, 0, 8, 8], strength=2, tolerance=1e-6).data.round(2).tolist()
    [1.0, 1.0, 7.0, 7.0]
    """
    name = "tv" if one_of("method", method, ["auto", *METHODS]) == "auto" else method
    options = checked_options(name, options, METHODS)
    if not is_series(image, options.get("channel_axis")):
        return METHODS[name](image, **options)
    series = as_image(image, options.pop("channel_axis", None))
    frames = [METHODS[name](frame, **options) for frame in series.frames]
    worst = max(frames, key=lambda frame: frame.metadata["gap"])
    return Image(
        [frame.data for frame in frames],
        channel_axis=series.channel_axis,
        time_axis=0,
        geometry=worst.geometry,
        metadata=worst.metadata,
    )
