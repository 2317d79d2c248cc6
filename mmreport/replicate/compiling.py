"""Lets one process compile a kernel while the others wait to load it from the cache."""

import threading
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path

from filelock import FileLock
from numba.core import event

from mmreport.core import jit

_PATIENCE = 60  # seconds; the holder may have been suspended


class _Turns(event.Listener, threading.local):
    """numba takes its own lock, looks in the cache, compiles on a miss, saves, and lets go.

    The file lock is held only from a miss onwards, so that processes load from a warm cache side by side.
    """

    def __init__(self, path: Path) -> None:
        self._lock, self._depth = FileLock(path), 0

    def on_start(self, step: event.Event) -> None:
        with suppress(OSError):  # a time-out included: compiling twice is only slow
            if step.kind == "numba:compiler_lock":
                self._depth += 1
                if self._depth == 1:
                    self._lock.acquire(_PATIENCE)
                    self._lock.release()
            elif str(step.data["dispatcher"].py_func.__module__).startswith("mmreport.") and self._depth:
                self._lock.acquire(blocking=False)

    def on_end(self, step: event.Event) -> None:
        if step.kind == "numba:compiler_lock" and self._depth:
            self._depth -= 1
            if not self._depth:
                self._lock.release(force=True)


def taking_turns() -> AbstractContextManager[object]:
    """A context in which this process waits for any other that is compiling the same kernels."""
    if jit._CACHE is None:
        return nullcontext()
    turns, listening = _Turns(Path(jit._CACHE, "compiling.lock")), ExitStack()
    for kind in ("numba:compiler_lock", "numba:compile"):
        listening.enter_context(event.install_listener(kind, turns))
    return listening
