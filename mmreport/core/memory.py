"""Refuses a model that would not fit in memory, before anything is allocated."""

import contextlib
from pathlib import Path

from mmreport.errors import ModelError

_ALWAYS_FREE = 2**28  # bytes not worth asking the system about


def require(size: float, culprit: str) -> None:
    """Raise a ModelError unless so many bytes are free. `culprit` says what needs them, and what to do."""
    if size > _ALWAYS_FREE and size > (free := _free()):
        raise ModelError(
            f"The model needs {size / 2**30:.1f} GB of memory and {max(free, 0) / 2**30:.1f} GB is free. {culprit}"
        )


def _free() -> float:
    """The least that the machine, a container's limit and this process's own limit leave."""
    import psutil

    limits, process = [psutil.virtual_memory().available + psutil.swap_memory().free], psutil.Process()
    with contextlib.suppress(OSError, ValueError):  # no container, or no limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, held in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            limits += [limit - held for limit in process.rlimit(kind)[:1] if limit >= 0]
    return min(limits)
