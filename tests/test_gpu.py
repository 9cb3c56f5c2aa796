"""The GPU path. Parity runs on a GPU if there is one, and always in the CUDA simulator."""

import os
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import delineo as dl
from delineo.cli.app import main
from delineo.energies import Absolute, Linear, Simplex, Squares, TotalVariation
from delineo.runtime import cuda
from tests.segmentation.test_pitfalls import noisy_ball
from tests.test_runtime import python

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
PLANE, VOLUME = ((3, 5), (2, 2, 3)) if IS_SIMULATED else ((301, 500), (70, 90, 130))

with_gpu = pytest.mark.skipif(not cuda.is_available(), reason="needs a GPU")
without_gpu = pytest.mark.skipif(cuda.is_available(), reason="needs a machine with no GPU")

CASES = {
    "cut": (Linear, VOLUME, {}),
    "labels": (Simplex, (3, *PLANE), {}),
    "colours": (Squares, (2, *PLANE), {"vectorial": True}),
    "outliers": (Absolute, PLANE, {}),
    "appleton-talbot": (Linear, PLANE, {"scheme": "appleton-talbot"}),
    "combinatorial": (Squares, PLANE, {"scheme": "combinatorial"}),
}


def problem(name):
    kind, shape, options = CASES[name]
    rng, grid = np.random.default_rng(0), VOLUME if shape == VOLUME else PLANE
    weights = rng.integers(1, 9, grid, np.uint16) if name == "cut" else rng.random(grid) * 8
    mask = rng.random(grid) > 0.1
    return TotalVariation(
        kind(rng.normal(0, 1, shape)), weights, strength=0.1, mask=mask, **options
    )


@with_gpu
@pytest.mark.parametrize("name", CASES)
def test_parity_of_iterations(name):
    cpu, gpu = (
        dl.solvers.primal_dual(problem(name), iterations=8, device=device)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu.x, cpu.x, atol=1e-4)
    np.testing.assert_allclose(gpu.dual, cpu.dual, atol=1e-3)
    assert (gpu.energy, gpu.bound) == pytest.approx((cpu.energy, cpu.bound), rel=1e-4)


@with_gpu
@pytest.mark.parametrize("method", ["continuous-max-flow", "random-walker"])
def test_parity_of_methods(method):
    shape = (14, 15) if method == "random-walker" else (3, 14)
    image, seeds, _ = noisy_ball(shape if IS_SIMULATED else VOLUME)
    seeds.flat[[0, -1]] = 1, 2
    cpu, gpu = (dl.segment(image, seeds, method=method, device=each) for each in ("cpu", "cuda"))
    assert gpu.converged
    assert np.mean(gpu.labels != cpu.labels) < 1e-3
    assert np.abs(gpu.probabilities - cpu.probabilities).mean() < 1e-3


@with_gpu
def test_parity_of_denoising():
    image = np.random.default_rng(0).random(PLANE)
    cpu, gpu = (dl.denoise(image, strength=0.05, device=each).data for each in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=0.01)


def test_in_the_simulator():
    arguments = "-m", "pytest", "-qx", __file__, "-k", "parity"
    log = python(*arguments, "-W", "ignore::RuntimeWarning", NUMBA_ENABLE_CUDASIM="1")
    assert f"{len(CASES) + 3} passed" in log


def test_every_kernel_compiles_to_ptx(monkeypatch):
    """Runs the solvers on a stand-in that compiles what is launched, for an H100."""
    kernels = {}

    def compile_only(loop, blocks, *arguments):
        signature = tuple(map(numba.typeof, arguments))
        if (loop, signature) not in kernels:
            kernels[loop, signature] = cuda.cuda.compile_ptx(loop.py_func, signature, cc=(9, 0))[0]

    monkeypatch.setattr(cuda, "_launch", compile_only)
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr(cuda.Gpu, "free_bytes", lambda _: np.inf)
    monkeypatch.setattr(cuda.Gpu, "get", lambda _, array: array)
    monkeypatch.setattr(cuda.cuda, "to_device", np.array)
    monkeypatch.setattr(cuda.cuda, "device_array", np.ones)
    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr(sys.modules["numba.cuda.dispatcher"], "get_current_device", lambda: device)
    for name in CASES:
        dl.solvers.primal_dual(problem(name), iterations=1, device="cuda")
    steps = [ptx for (_, signature), ptx in kernels.items() if "Steps" in str(signature)]
    assert len(steps) == 2 * len(CASES) + 2
    assert not any(".f64" in ptx for ptx in steps)  # most GPUs are slow in doubles

    count = len(kernels)
    image, seeds, _ = noisy_ball((9, 9, 9))
    dl.segment(image, seeds, method="random-walker", iterations=1, device="cuda")
    assert len(kernels) >= count + 12
    assert all(".entry" in ptx for ptx in kernels.values())


@without_gpu
@pytest.mark.parametrize("method", ["continuous-max-flow", "random-walker"])
def test_asking_for_a_gpu_that_is_not_there(method, capsys):
    with pytest.raises(dl.InputError, match="no NVIDIA GPU was found"):
        dl.segment([0, 0, 9], [1, 0, 2], method=method, device="cuda")
    dl.write("a.npy", np.eye(3))
    assert main(["denoise", "a.npy", "-o", "b.npy", "--device", "cuda"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(dl.InputError, match=r"pip install 'delineo\[gpu\]'"):
        dl.denoise([0, 0, 9], device="cuda")


def test_the_default_never_loads_cuda():
    script = "import sys, delineo; delineo.denoise([0, 1]); print('numba.cuda' in sys.modules)"
    assert python("-c", script).strip() == "False"
