"""The replicates that are left, handed out in batches that suit their cost."""

import threading
import time
from collections import deque

from mmreport.replicate.attempt import Batch

_BATCH_SECONDS = 0.2  # long beside the cost of sending a batch, and short beside a user's patience
_LOADING_SECONDS = 2.0  # what the first replicate may spend on imports and on loading kernels


class Backlog:
    """Safe to share between threads. `takers` is the number of processes that draw on it."""

    def __init__(self, count: int, takers: int) -> None:
        self._spans, self._left, self._takers = deque([range(count)]), count, takers
        self._lock, self._loaded_at = threading.Lock(), time.perf_counter() + _LOADING_SECONDS
        self._timed = self._seconds = 0.0

    def __len__(self) -> int:
        return self._left

    @property
    def cost(self) -> float:
        """The seconds that a recent replicate took; before any is timed, what the running one has taken so far."""
        if self._timed:
            return self._seconds / self._timed
        return max(time.perf_counter() - self._loaded_at, 0.0)

    @property
    def measured(self) -> bool:
        """Whether `cost` rests on a finished replicate."""
        return self._timed > 0

    def time(self, batch: Batch) -> None:
        """Learn from a batch, unless it is a quick first one, whose time is mostly loading."""
        self._loaded_at = min(self._loaded_at, time.perf_counter())
        if batch.span.start or batch.seconds > _LOADING_SECONDS:
            with self._lock:
                memory = 0.98 ** len(batch.span)
                self._timed = memory * self._timed + len(batch.span)
                self._seconds = memory * self._seconds + batch.seconds

    def take(self, seconds: float = _BATCH_SECONDS) -> range:
        """The next batch, or an empty one. Batches shrink towards the end, so that all takers finish together."""
        with self._lock:
            if not self._left:
                return range(0)
            fitting = int(seconds / max(self.cost, 1e-6)) if self._timed else 1
            size = max(min(fitting, self._left // (2 * self._takers)), 1)
            span = self._spans.popleft()
            if span[size:]:
                self._spans.appendleft(span[size:])
            self._left -= len(span[:size])
            return span[:size]

    def give_back(self, span: range) -> None:
        """Return a batch that its taker could not finish."""
        if span:
            with self._lock:
                self._spans.appendleft(span)
                self._left += len(span)
