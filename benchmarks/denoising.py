"""Total variation denoising beside scikit-image, to the same energy."""

import numpy as np
from skimage.restoration import denoise_tv_bregman, denoise_tv_chambolle

import delineo as dl
from benchmarks import problems
from benchmarks.harness import DATA, heading, measure, row

_MOST_ITERATIONS = 4096


def energy(image, noisy, strength):
    image = np.asarray(image, np.float64)
    slopes = [np.diff(image, axis=a, append=image.take([-1], a)) for a in range(image.ndim)]
    return np.square(image - noisy).sum() / 2 + strength * np.linalg.norm(slopes, axis=0).sum()


def _images():
    yield "retina, 584×565", dl.read(next((DATA / "retina/images").iterdir())).data[..., 1]
    yield "aerial, 400²", dl.read(sorted((DATA / "roads/images").iterdir())[0]).data[..., 0]
    yield "embryo, 128³", problems.cube("embryo", 128)
    yield "neutron scan, 128³", problems.cube("neutron scan", 128)


def _seconds_to_reach(goal, denoise, noisy, strength):
    """With the fewest iterations, to a tenth, that reach the energy; None if none do."""
    low, high = 0, 8
    while energy(denoise(high), noisy, strength) > goal:
        if (low := high) >= _MOST_ITERATIONS:
            return None
        high *= 2
    while high - low > max(high // 10, 1):
        middle = (low + high) // 2
        low, high = (
            (middle, high) if energy(denoise(middle), noisy, strength) > goal else (low, middle)
        )
    return measure(lambda: denoise(high)).seconds


def denoising():
    heading("Total variation denoising", "image", "noise", "ours, s", "Chambolle, s", "ratio",
            "Bregman, s", "Chambolle's default, s", "its excess energy", "ratio")  # fmt: skip
    for name, image in _images():
        image = (image / np.percentile(image, 99.9)).astype(np.float32)
        for noise in (0.03, 0.1):
            noisy = image + noise * np.random.default_rng(0).standard_normal(
                image.shape, np.float32
            )
            _race(name, noise, noisy, noise * (1.0 if image.ndim == 2 else 0.6))


def _race(name, noise, noisy, strength):
    def chambolle(count):
        return denoise_tv_chambolle(noisy, strength, eps=0, max_num_iter=count)

    def bregman(count):
        return denoise_tv_bregman(noisy, 1 / strength, max_num_iter=count, eps=0)

    dl.denoise(noisy, strength=strength)
    own = measure(lambda: dl.denoise(noisy, strength=strength), 5)
    goal = energy(own.result, noisy, strength)
    theirs = _seconds_to_reach(goal, chambolle, noisy, strength)
    other = _seconds_to_reach(goal, bregman, noisy, strength) if noisy.ndim == 2 else None
    default = measure(lambda: denoise_tv_chambolle(noisy, strength))
    excess = energy(default.result, noisy, strength) / goal - 1
    row(name, noise, f"{own.seconds:.4f}", f"{theirs:.2f}", f"{theirs / own.seconds:.0f}",
        f"{other:.2f}" if other else "never" if noisy.ndim == 2 else "", f"{default.seconds:.3f}",
        f"{excess:.1%}", f"{default.seconds / own.seconds:.1f}")  # fmt: skip
