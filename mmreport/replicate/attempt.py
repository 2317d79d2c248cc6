"""One replicate, run under the same conditions in every process."""

import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

Work = Callable[[int], Any]
_RECORDED = (UserWarning, RuntimeWarning)  # the other kinds speak of the code, not of a replicate


class Outcome(NamedTuple):
    """What a replicate returned, or else the exception that it raised, and the first warning that it gave."""

    value: Any
    error: str | None = None
    warning: str | None = None


class Batch(NamedTuple):
    """The outcomes of consecutive replicates, and the time that they took."""

    span: range
    outcomes: list[Outcome]
    seconds: float


class _Running(threading.local):
    heard: list[str] | None = None  # the warnings of this thread's replicate, while one runs


_running = _Running()


def inside_replicate() -> bool:
    """Whether this thread is running a replicate, in which case the other cores are taken."""
    return _running.heard is not None


def attempt(work: Work, span: range) -> Batch:
    """Run some replicates. Call it under `conditions`."""
    start, outer = time.perf_counter(), _running.heard
    try:
        return Batch(span, [_outcome(work, position) for position in span], time.perf_counter() - start)
    finally:
        _running.heard = outer


def _outcome(work: Work, position: int) -> Outcome:
    heard = _running.heard = list[str]()
    try:
        value, error = work(position), None
    except Exception as failure:
        value, error = None, described(failure)
    return Outcome(value, error, heard[0] if heard else None)


def described(error: BaseException) -> str:
    """An exception's kind and text."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


class _Conditions:
    """The settings are process-wide, so the last of any nested or concurrent jobs restores them."""

    def __init__(self) -> None:
        self._lock, self._users, self._settings = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._settings.enter_context(_settings())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._settings.close()


conditions = _Conditions()


@contextmanager
def _settings() -> Iterator[None]:
    """Warnings are recorded, BLAS has one thread (more would change the rounding), and compiling goes by turns."""
    import scipy.linalg  # noqa: F401 (a BLAS can be limited only once it is loaded)

    from mmreport.core.threads import blas_threads
    from mmreport.replicate.compiling import taking_turns

    show = warnings.showwarning

    def record(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if _running.heard is None:
            show(message, category, *where, **more)
        elif issubclass(category, _RECORDED) and not _running.heard:
            _running.heard.append(f"{category.__name__}: {message}")

    with warnings.catch_warnings(), blas_threads(), taking_turns():
        for category in _RECORDED:
            warnings.simplefilter("always", category)
        warnings.showwarning = record
        yield
