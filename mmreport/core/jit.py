"""How kernels are compiled and cached."""

import gc
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba import extending
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they need no reference counts, which would double the compile time.
# The fastmath flags let sums vectorise but keep NaN and infinity, which mark a failed step.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}


def _cache_folder() -> str | None:
    """A folder for this exact version of the kernels, since numba misses a change in a called function's file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("mmreport"))  # type: ignore[attr-defined]
    folder = root / "kernels" / hashlib.sha256(sources).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


_CACHE = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    return _cached(function, nogil=True)


def shared(function: Function) -> Function:
    """Compile a large part that many kernels call. It is cached too, so that a later process can build on it."""
    return _cached(function, no_cpython_wrapper=True)


def _cached(function: Function, **options: bool) -> Function:
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, _CACHE
    try:
        return numba.njit(function, cache=_CACHE is not None, **options, **_OPTIONS)  # type: ignore[call-overload]
    finally:
        config.CACHE_DIR = previous


def part(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return extending.register_jitable(**_OPTIONS)(function)


def formula(function: Function) -> Function:
    """Compile a scalar part into each loop that calls it, with its arithmetic in the order written."""
    return extending.register_jitable(**_OPTIONS | {"fastmath": {"contract"}, "forceinline": True})(function)


def viewer(function: Function) -> Function:
    """Compile a part that returns an array, which numba allows only with reference counts.

    The array must come from `strided` or `lane`, whose results own nothing, since no caller will release it.
    """
    return extending.register_jitable(**_OPTIONS | {"_nrt": True})(function)


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by the LLVM code that it emits."""
    return extending.intrinsic(prefer_literal=True)(function)


class _Compilations(event.Listener):
    """Explains the pause when a kernel is missing from the cache, and shortens it."""

    def __init__(self) -> None:
        self._explained, self._before = False, list[tuple[Any, bool]]()

    def on_start(self, compilation: event.Event) -> None:
        config: Any = numba.config
        self._before.append((config.OPT, gc.isenabled()))
        if str(compilation.data["dispatcher"].py_func.__module__).startswith(__package__):
            config.OPT = type(config.OPT)(min(config.OPT, 2))  # level 3 takes a third longer to gain 3%
            gc.disable()  # the compiler makes millions of objects, and few of them are garbage
            if not self._explained:
                often = "once" if _CACHE else "in every session, because no cache folder is writable"
                print(f"mmreport: compiling the fitting code (up to 20 s, {often}).", file=sys.stderr)
            self._explained = True

    def on_end(self, compilation: event.Event) -> None:
        config: Any = numba.config
        config.OPT, collecting = self._before.pop()
        if collecting:
            gc.enable()


event.register("numba:compile", _Compilations())
