"""Labels from each pixel's own value."""

import math
import sys
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from delineo import ops, terms
from delineo.core.checks import non_negative, one_of, positive, real_array
from delineo.core.errors import InputError, warn
from delineo.core.options import with_shared_options
from delineo.core.results import Segmentation
from delineo.core.scene import Mask, Scene, middle_and_spread, row_chunks, sample
from delineo.runtime.threads import parallel_map, spans
from delineo.segmentation import direct
from delineo.segmentation.task import result_on

Numbers = float | list[float] | tuple[float, ...]

_DEVIATIONS_IN_A_SPREAD = 4
_SAMPLES = 1 << 15
_CHUNK = 1 << 18  # comparisons are too quick for smaller ones


@with_shared_options
def threshold(
    image: ArrayLike,
    seeds: ArrayLike | None = None,
    *,
    low: Numbers | None = None,
    high: Numbers | None = None,
    reference: Numbers | None = None,
    distance: Literal["absolute", "squared", "gaussian"] = "absolute",
    deviation: Numbers | None = None,
    tolerance: float | None = None,
    classes: int | Literal["auto"] | None = None,
    hysteresis: float | None = None,
    mask: ArrayLike | None = None,
    blur: float = 0.0,
    connectivity: int | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Segmentation:
    """The pixels in a range, near a reference value, or by default above Otsu's threshold.

    They are labelled 1 and the rest 0. With `classes`, Otsu's thresholds part that many. Values
    are in the image's own units: one number, or one for each channel. Otsu's method takes the
    weighted mean of the channels that varies most.

    >>> threshold([3, 4, 8, 9, 20], low=4, high=9).labels.tolist()
    [0, 1, 1, 1, 0]
    >>> threshold([3, 4, 8, 9, 20], classes=3).labels.tolist()
    [1, 1, 2, 2, 3]

    Parameters
    ----------
    low
        The least value in the object.
    high
        The greatest value in the object.
    reference
        The object's typical value. Pixels within the tolerance of it belong.
    distance
        From the reference: the sum over the channels of the "absolute" or the "squared"
        differences d, or the "gaussian" 1 - exp(-sum of d² / 2 deviation²).
    deviation
        The width of the Gaussian distance; by default a quarter of the image's spread.
    """
    direct.refuse_seeds("threshold", seeds)
    one_of("distance", distance, ("absolute", "squared", "gaussian"))
    ways = {"low": low, "high": high, "reference": reference, "classes": classes}
    _check_together(
        distance, **ways, deviation=deviation, tolerance=tolerance, hysteresis=hysteresis
    )
    margin = 0.0 if hysteresis is None else non_negative("hysteresis", hysteresis)
    blur = non_negative("blur", blur)
    scene = Scene.of(image, mask, spacing, channel_axis, 20 if blur or margin else 6)
    diagonal = direct.connects_diagonally(scene, connectivity)
    if classes is not None:
        return otsu_classes("threshold", scene, blur, direct.class_count("threshold", classes))

    channels, chosen = _in_own_units(scene, blur), None
    reaches: np.ufunc = np.greater_equal
    if reference is not None:
        channels = _distances(scene, channels, reference, distance, deviation)
        if tolerance is None:
            tolerance = chosen = _otsu(scene, channels)
        lows, highs = [-math.inf], [non_negative("tolerance", tolerance)]
    elif low is None and high is None:
        channels = _intensity(scene, channels)
        chosen = _otsu(scene, channels)
        lows, highs, reaches = [chosen], [math.inf], np.greater
    else:
        lows = _per_channel("low", -math.inf if low is None else low, len(channels))
        highs = _per_channel("high", math.inf if high is None else high, len(channels))
        if any(least > most for least, most in zip(lows, highs, strict=True)):
            raise InputError(f"low is {low} and high is {high}: give a low that is not above high")

    found = _between(scene, channels, lows, highs, reaches)
    if margin:
        lows, highs = [each - margin for each in lows], [each + margin for each in highs]
        near = _between(scene, channels, lows, highs, reaches)
        found = direct.joined_to(found, found | near, diagonal)
    thresholds = None if chosen is None else (chosen,)
    return result_on(scene, "threshold", found.view(np.uint8), thresholds=thresholds)


def otsu_classes(method: str, scene: Scene, blur: float, classes: int) -> Segmentation:
    intensity = _intensity(scene, _in_own_units(scene, blur))
    limits = terms.otsu_thresholds(intensity, classes, scene.valid)
    direct.warn_if_fewer(len(limits) + 1, classes)
    labels = np.ones(scene.shape, np.uint8)

    def fill(rows: slice) -> None:
        for limit in limits:
            labels[rows] += (intensity[0, rows] > limit).view(np.uint8)

    parallel_map(fill, _chunks(scene.shape))
    return result_on(scene, method, direct.within(scene, labels), thresholds=tuple(limits))


def _in_own_units(scene: Scene, blur: float) -> NDArray[Any]:
    if not blur:
        return scene.channels
    out = np.empty(scene.channels.shape)
    for channel, values, own in zip(scene.channels, terms.blurred(scene, blur), out, strict=True):
        middle, spread = middle_and_spread(channel, scene.valid)
        np.multiply(values, spread, out=own, dtype=np.float64)
        own += middle
    return out


def _intensity(scene: Scene, channels: NDArray[Any]) -> NDArray[Any]:
    """One channel: several are weighted by their principal axis, turned to rise with their sum."""
    if len(channels) == 1:
        return channels
    places = np.unravel_index(sample(scene.valid, channels[0].size, _SAMPLES), scene.shape)
    picked = np.array([channel[places] for channel in channels], np.float64)
    picked -= picked[:, :1]
    picked /= np.abs(picked).max() or 1
    axis = np.linalg.eigh(ops.covariance(picked.astype(np.float32)))[1][:, -1]
    axis *= np.sign(axis.sum() + 1e-4 * axis[0] or 1) / np.abs(axis).sum()
    return _summed(channels, lambda index, values: np.multiply(values, axis[index]))


def _distances(
    scene: Scene, channels: NDArray[Any], reference: Numbers, kind: str, deviation: Numbers | None
) -> NDArray[np.float64]:
    centre, widths = _per_channel("reference", reference, len(channels)), [1.0] * len(channels)
    if not all(map(math.isfinite, centre)):
        raise InputError(f"reference is {reference}: give finite numbers")
    if deviation is not None:
        given = _per_channel("deviation", deviation, len(channels))
        widths = [positive("deviation", each) for each in given]
    elif kind == "gaussian":
        spreads = (middle_and_spread(each, scene.valid)[1] for each in scene.channels)
        widths = [spread / _DEVIATIONS_IN_A_SPREAD for spread in spreads]

    def term(index: int, values: NDArray[Any]) -> NDArray[np.float64]:
        gaps = np.subtract(values, centre[index], dtype=np.float64)
        return np.abs(gaps) if kind == "absolute" else np.square(gaps / widths[index])

    total = _summed(channels, term)
    if kind == "gaussian":
        np.negative(np.expm1(np.multiply(total, -0.5, out=total), out=total), out=total)
    return total


def _summed(
    channels: NDArray[Any], term: Callable[[int, NDArray[Any]], NDArray[np.float64]]
) -> NDArray[np.float64]:
    """A `term` of each channel's index and values, added up into one channel."""
    total = np.zeros((1, *channels.shape[1:]))

    def fill(rows: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # no-data values, and NaN
            for index, channel in enumerate(channels):
                total[0, rows] += term(index, channel[rows])
        np.minimum(total[0, rows], sys.float_info.max, out=total[0, rows])

    parallel_map(fill, row_chunks(channels.shape[1:]))
    return total


def _otsu(scene: Scene, channel: NDArray[Any]) -> Any:
    if limits := terms.otsu_thresholds(channel, 2, scene.valid):
        return limits[0]
    warn("the pixels to segment are all alike: there is no threshold to part them")
    return middle_and_spread(channel[0], scene.valid)[0].item() + 0


def _between(
    scene: Scene, channels: NDArray[Any], lows: list[Any], highs: list[Any], reaches: np.ufunc
) -> Mask:
    """Where each channel `reaches` its low, and is not above its high."""
    found = np.ones(scene.shape, bool) if scene.valid is None else scene.valid.copy()

    def fill(rows: slice) -> None:
        with np.errstate(over="ignore"):  # a limit beyond the dtype's range
            for channel, low, high in zip(channels, lows, highs, strict=True):
                if low > -math.inf:
                    found[rows] &= reaches(channel[rows], low)
                if high < math.inf:
                    found[rows] &= channel[rows] <= high

    parallel_map(fill, _chunks(scene.shape))
    return found


def _chunks(shape: tuple[int, ...]) -> list[slice]:
    return [slice(*span) for span in spans(0, shape[0], _CHUNK // math.prod(shape[1:]))]


def _per_channel(name: str, given: Numbers, count: int) -> list[Any]:
    """Whole numbers as integers, with which an integer image is compared faster and exactly."""
    values = real_array(name, given)
    if values.shape not in ((), (1,), (count,)) or np.isnan(values).any():
        each = f", or one for each of the {count} channels" if count > 1 else ""
        raise InputError(f"{name} is {values.tolist()}: give one number{each}")
    numbers = np.broadcast_to(values, count).tolist()
    return [int(each) if abs(each) < 2**63 and each % 1 == 0 else each for each in numbers]


def _check_together(distance: str, **options: Any) -> None:
    given = [name for name, value in options.items() if value is not None]
    ways = [name for name in given if name in ("low", "high", "reference", "classes")]
    if len(ways) > 1 and ways != ["low", "high"]:
        raise InputError(f"{ways[0]} and {ways[-1]} both say where to cut: give one of them")
    if "classes" in given and "hysteresis" in given:
        raise InputError("hysteresis is for one object: leave it out, or classes")
    if "reference" not in given and ("tolerance" in given or distance != "absolute"):
        name = "tolerance" if "tolerance" in given else "distance"
        raise InputError(f"{name} is measured from a reference value: give reference too")
    if "deviation" in given and distance != "gaussian":
        raise InputError("deviation is the width of a Gaussian: give it with distance gaussian")
