"""The `device` option."""

from importlib import util
from typing import TYPE_CHECKING, Literal

from delineo.core.checks import one_of
from delineo.core.errors import InputError

if TYPE_CHECKING:
    from delineo.runtime.cuda import Gpu

DeviceName = Literal["cpu", "cuda"]


def gpu_for(device: DeviceName, needed_bytes: int = 0) -> Gpu | None:
    """None for the CPU. Refuses a GPU that is not there, or has not that much memory free."""
    if one_of("device", device, ("cpu", "cuda")) == "cpu":
        return None
    if util.find_spec("numba_cuda") is None:
        raise InputError(
            "device is 'cuda' and numba-cuda is not installed: "
            "run pip install 'delineo[gpu]', or use the device cpu"
        )
    from delineo.runtime import cuda  # slow to import, and it probes the driver

    if not cuda.is_available():
        raise InputError(
            "device is 'cuda' and no NVIDIA GPU was found: "
            "check that nvidia-smi lists one, or use the device cpu"
        )
    gpu = cuda.Gpu()
    if needed_bytes and needed_bytes > (free := gpu.free_bytes()):
        raise InputError(
            f"the job needs about {needed_bytes / 1e9:,.1f} GB on the GPU and {free / 1e9:,.1f} GB "
            "is free: crop or downsample the input, or use the device cpu"
        )
    return gpu
