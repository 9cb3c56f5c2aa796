"""The direct methods beside the usual recipes from NumPy, SciPy and scikit-image."""

import numpy as np
from scipy import cluster, ndimage
from skimage import feature, filters, measure, morphology, segmentation

import delineo as dl
from benchmarks import harness, problems
from benchmarks.harness import heading, row

_SIDE = 256


def _large_parts(mask):
    parts, _ = ndimage.label(mask)
    is_kept = np.bincount(parts.ravel()) >= 50
    is_kept[0] = False
    return (np.cumsum(is_kept) * is_kept)[parts]


def _k_means(channels):
    """Fitted to as many samples as ours is."""
    points = channels.reshape(len(channels), -1).T.astype(np.float32)
    some = points[np.random.default_rng(0).integers(len(points), size=1 << 16)]
    centres, _ = cluster.vq.kmeans2(some, 4, 50, minit="++", seed=0)
    return cluster.vq.vq(points, centres)[0]


def _sobel(image):
    lengths = filters.sobel(filters.gaussian(image.astype(np.float32), 1))
    return lengths > filters.threshold_otsu(lengths)


def _zero_crossings(image):
    is_up = ndimage.gaussian_laplace(image.astype(np.float32), 1) > 0
    return segmentation.find_boundaries(is_up, mode="inner") & _sobel(image)


def _granulometry(image):
    image, found = image.astype(np.float32), []
    for sieve in (morphology.opening, morphology.closing):
        boxes = (
            morphology.footprint_rectangle((n,) * 3, decomposition="separable") for n in (3, 5, 9)
        )
        steps = np.diff([image, *(sieve(image, box) for box in boxes)], axis=0)
        found += [ndimage.gaussian_filter(step, 4) for step in steps]
    return found


def _cases(side):
    """The name, the input, our call and the recipe."""

    def ours(method, **options):
        return lambda image: dl.segment(image, method=method, **options)

    volume = problems.cube("cement", side)
    floats = volume + np.random.default_rng(0).random(volume.shape, np.float32)
    plane, pores = np.tile(volume[side // 2], (8, 8)), volume < filters.threshold_otsu(volume)
    colours = np.array([volume, problems.cube("bone", side), problems.cube("fibres", side)])
    low, high = map(int, np.percentile(volume, (25, 75)))
    phases = np.digitize(volume, (low, high)).astype(np.uint8)
    fibres = problems.cube("fibres", side // 2)
    for name, image in {"8-bit": volume, "float": floats}.items():
        yield (f"range, {name}", image, ours("threshold", low=low, high=high),
               lambda a: (a >= low) & (a <= high))  # fmt: skip
        yield f"Otsu, {name}", image, ours("threshold"), lambda a: a > filters.threshold_otsu(a)
    yield ("multi-Otsu, 5 classes", volume, ours("threshold", classes=5),
           lambda a: np.digitize(a, filters.threshold_multiotsu(a, 5)))  # fmt: skip
    yield "multi-Otsu, 16 classes, float", floats, ours("threshold", classes=16), None
    yield ("hysteresis", volume, ours("threshold", low=high, hysteresis=5),
           lambda a: filters.apply_hysteresis_threshold(a, high - 6, high - 1))  # fmt: skip
    yield "k-means, 3 channels", colours, ours("k-means", classes=4, channel_axis=0), _k_means
    yield "components of 50 or more", pores, ours("components", min_size=50), _large_parts
    yield (
        "components of labels",
        phases,
        ours("components"),
        lambda a: measure.label(a, 0, False, 1),
    )
    yield "Sobel", volume, ours("edges", operator="sobel"), _sobel
    yield "zero crossings", volume, ours("edges", operator="laplacian"), _zero_crossings
    yield f"Canny, {8 * side}²", plane, ours("edges"), feature.canny
    yield "Canny", volume, ours("edges"), None
    yield "split-merge", volume, ours("split-merge"), None
    yield (f"structure tensor, {side // 2}³", fibres,
           lambda a: dl.texture_features(a, "structure-tensor"),
           lambda a: feature.structure_tensor(a.astype(np.float32), 4))  # fmt: skip
    yield (f"granulometry, {side // 2}³", fibres, lambda a: dl.texture_features(a, "granulometry"),
           _granulometry)  # fmt: skip


def direct():
    heading(f"Direct methods at {_SIDE}³", "case", "ours, s", "bytes a voxel", "recipe, s", "ratio")
    for name, image, ours, recipe in _cases(_SIDE):
        ours(image)  # so that compiling is not timed
        own = harness.measure(lambda call=ours, image=image: call(image))
        cells = ["", ""]
        if recipe is not None:
            seconds = harness.measure(lambda call=recipe, image=image: call(image)).seconds
            cells = [f"{seconds:.3f}", f"{seconds / own.seconds:.1f}"]
        voxels = np.prod(image.shape[-3:])
        row(name, f"{own.seconds:.3f}", round(own.peak_bytes / voxels), *cells)
