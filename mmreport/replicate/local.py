"""A job on this machine. The calling process works from the start, and workers join it once that would pay."""

import threading
import time
import warnings
from collections.abc import Generator
from contextlib import suppress
from queue import Empty, SimpleQueue

from mmreport.replicate.attempt import Batch, Work, attempt, conditions, described
from mmreport.replicate.backlog import Backlog
from mmreport.replicate.parcel import as_unpacked, pack
from mmreport.replicate.worker import Worker, WorkerError

_START_SECONDS = 1.0  # the work that must be left for each worker that is started
_GLANCE_SECONDS = 0.02  # how often the caller looks up from its replicates, and the need for workers is reviewed


def run_locally(work: Work, count: int, processes: int) -> Generator[Batch | None, None, None]:
    """Yield each batch once, as it is finished, and None now and then while waiting."""
    backlog, copy = Backlog(count, processes), as_unpacked(work)
    crew, began = _Crew(work, backlog, processes - 1), time.monotonic()
    try:
        with conditions:
            while count:
                if crew.finished.empty() and (span := backlog.take(_GLANCE_SECONDS) or crew.relieve()):
                    batch: Batch | None = attempt(copy, span)
                else:
                    batch = crew.wait()
                if batch:
                    backlog.time(batch)
                    count -= len(batch.span)
                yield batch
    finally:
        crew.dismiss(at_once=count > 0)
    if crew.trouble and time.monotonic() - began > _START_SECONDS:
        warnings.warn(f"The job used fewer cores than it could have: {crew.trouble}.", stacklevel=4)


class _Crew:
    """The workers of one job, each served by a thread."""

    def __init__(self, work: Work, backlog: Backlog, size: int) -> None:
        self.finished = SimpleQueue[Batch]()
        self.trouble: str | None = None
        self._work, self._backlog, self._size = work, backlog, size
        self._lock, self._over, self._aborted = threading.Lock(), threading.Event(), False
        self._workers = set[Worker]()
        self._first_spans: dict[Worker, range] = {}
        if size:
            threading.Thread(target=self._recruit, daemon=True).start()

    def wait(self) -> Batch | None:
        """A batch from a worker, if one comes soon."""
        with suppress(Empty):
            return self.finished.get(timeout=_GLANCE_SECONDS)
        return None

    def relieve(self) -> range:
        """Take over a new worker's first replicate, if that is quicker than waiting for it to load the kernels."""
        with self._lock:
            quick = self._first_spans and self._backlog.measured and self._backlog.cost < _START_SECONDS / 4
            return self._first_spans.popitem()[1] if quick else range(0)

    def dismiss(self, at_once: bool) -> None:
        """End the job. Unless it was cut short, a worker that is still starting is kept for the next."""
        with self._lock:
            self._over.set()
            self._aborted = at_once
            for worker in self._workers if at_once else ():
                worker.kill()

    def _recruit(self) -> None:
        hired, parcel = 0, b""
        try:
            while hired < self._size and not self._over.wait(_GLANCE_SECONDS):
                while hired < min(self._size, len(self._backlog)) and (worker := self._hire(hired + 1)):
                    try:
                        parcel = parcel or pack(self._work)
                    except Exception:
                        worker.rest()
                        raise
                    threading.Thread(target=self._serve, args=(worker, parcel), daemon=True).start()
                    hired += 1
        except Exception as error:
            self.trouble = f"it could not be sent to a worker ({described(error)})"

    def _hire(self, number: int) -> Worker | None:
        """A worker that is already running, or else a new one if it would have enough to do and a core to do it on."""
        if self._over.is_set():
            return None
        worthwhile = len(self._backlog) * self._backlog.cost / number > _START_SECONDS
        return Worker.rested() or (Worker() if worthwhile and Worker.count() < self._size else None)

    def _serve(self, worker: Worker, parcel: bytes) -> None:
        with self._lock:
            self._workers.add(worker)
        try:
            if self._aborted:
                raise WorkerError
            worker.load(parcel)
            self._first_replicate(worker)
            while not self._over.is_set() and (span := self._backlog.take()):
                try:
                    self.finished.put(worker.attempt(span))
                except Exception:
                    self._backlog.give_back(span)
                    raise
            with self._lock:
                self._workers.remove(worker)
            worker.rest()
        except Exception as error:
            self.trouble = str(error)
            worker.kill()

    def _first_replicate(self, worker: Worker) -> None:
        """Run one replicate that the caller may take over, and whose time says nothing about the others."""
        with self._lock:
            span = self._first_spans[worker] = self._backlog.take(0)
        batch = None
        try:
            batch = worker.attempt(span)
        finally:
            with self._lock:
                still_ours = self._first_spans.pop(worker, None)
            if still_ours and batch:
                self.finished.put(batch._replace(seconds=self._backlog.cost))
            elif still_ours:
                self._backlog.give_back(span)
