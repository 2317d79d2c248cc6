"""Which threads the work runs on.

BLAS is kept to one for work too small to share. Its threads wait by spinning: on small matrices they gain
nothing, and when another program holds a core they make a fit ten times slower.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import LibController, ThreadpoolController

_WORTH_SHARING = 800  # the order of a dense factorisation from which more threads pay
_NEVER_SHARED = 20_000  # multiplications that BLAS does on one thread anyway

Result = TypeVar("Result")


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _OneThread:
    """The limit is process-wide, so the last of any nested or concurrent users restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._counts = threading.Lock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._counts = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, count in zip(_libraries(), self._counts, strict=True):
                    library.set_num_threads(count)


_ONE_THREAD, _AS_IT_IS = _OneThread(), nullcontext()


def blas_threads(order: int = 0, work: float = math.inf) -> AbstractContextManager[None]:
    """A context with as many threads as suit dense matrices of the given order, and so many multiplications."""
    may_share = order > 0 or work > _NEVER_SHARED  # OpenBLAS shares out the inverse of even the smallest matrix
    return _ONE_THREAD if may_share and order < _WORTH_SHARING else _AS_IT_IS


def interruptibly(work: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function on another thread and wait for it, so that Ctrl-C need not wait for a long kernel."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=__name__, daemon=True).start()
    return outcome.result()


def kernel_is_running() -> bool:
    """Whether an interrupted call has left its kernel running. BLAS would then hang or crash as the process exits."""
    return any(thread.name == __name__ for thread in threading.enumerate())
