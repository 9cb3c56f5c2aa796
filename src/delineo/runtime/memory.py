"""How much memory a job may still take."""

from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def available_bytes() -> int:
    """Free memory, or what is left of the container's allowance if that is less."""
    free = int(psutil.virtual_memory().available)
    try:
        allowed = int((_CGROUP / "memory.max").read_text())
    except OSError, ValueError:  # no container, or "max"
        return free
    return min(free, allowed - int(psutil.Process().memory_info().rss))
