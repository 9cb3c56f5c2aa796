"""The GPU path beside this machine's CPU, and beside plain CuPy. It needs no images."""

import numpy as np

import delineo as dl
from benchmarks import surfaces
from benchmarks.harness import heading, measure, row
from delineo.energies import Linear, TotalVariation

_WEIGHT, _TOLERANCE, _CHECK_EVERY = 0.75, 1e-3, 16


def plain_max_flow(xp, costs, weight):
    """Chambolle and Pock's method in `xp`, CuPy or NumPy, to the same gap: x and its energy."""
    costs = xp.asarray(costs)
    axes, step = range(costs.ndim), float(0.5 / np.sqrt(costs.ndim))

    def gradient(x):
        return xp.stack([xp.diff(x, axis=a, append=x.take(xp.array([-1]), a)) for a in axes])

    def length(field):
        return xp.sqrt((field * field).sum(axis=0))

    x, flow = (costs < 0).astype(np.float32), xp.zeros((costs.ndim, *costs.shape), np.float32)
    least, pushed = xp.minimum(costs, 0).sum(dtype=float), costs
    while True:
        for _ in range(_CHECK_EVERY):
            new = xp.clip(x - step / weight * pushed, 0, 1)
            flow += step * weight * gradient(2 * new - x)
            flow /= xp.maximum(length(flow) / weight, 1)
            # The flow is 0 in the last slice, so rolling it round gives the right border.
            x, pushed = new, costs - sum(flow[a] - xp.roll(flow[a], 1, a) for a in axes)
        energy = (costs * x + weight * length(gradient(x))).sum(dtype=float) - least
        if energy - (xp.minimum(pushed, 0).sum(dtype=float) - least) <= _TOLERANCE * energy:
            return x if xp is np else x.get(), float(energy)


def gpu(xp=None, sides=(128, 256, 512)):
    """From arrays on the host to arrays on the host."""
    if xp is None:
        import cupy as xp
    heading("On a GPU", "case", "GPU, s", "CPU, s", "CuPy, s", "ratio to CuPy")
    for side in sides:
        image, truth = surfaces.noisy_blobs(side)
        costs, seeds = 0.5 - image, np.zeros(image.shape, np.uint8)
        seeds[::32, ::32] = 1 + truth[::32, ::32]
        seeds.flat[[0, -1]] = 1, 2

        def solve(device, costs=costs):
            problem = TotalVariation(Linear(costs), _WEIGHT)
            return dl.solvers.primal_dual(problem, device=device, keep_dual=False)

        own, cpu = _on_both(solve)
        plain = _warm(lambda costs=costs: plain_max_flow(xp, costs, _WEIGHT))
        if not np.isclose(plain.result[1], own.result.energy, rtol=1.1 * _TOLERANCE):
            raise SystemExit(f"{side}³: the energies differ")
        row(f"continuous max-flow, {side}³", *(f"{run.seconds:.2f}" for run in (own, cpu, plain)),
            f"{plain.seconds / own.seconds:.1f}")  # fmt: skip
        if side <= 256:
            runs = _on_both(
                lambda device, i=image, s=seeds: dl.segment(
                    i, s, method="random-walker", device=device
                )
            )
            row(f"random walker, {side}³", *(f"{run.seconds:.2f}" for run in runs), "", "")


def _on_both(call):
    return [_warm(lambda device=device: call(device)) for device in ("cuda", "cpu")]


def _warm(call):
    call()
    return measure(call)
