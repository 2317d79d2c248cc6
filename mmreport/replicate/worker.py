"""A worker process, which outlives its job so that the next need not start another."""

import importlib
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from mmreport.replicate.attempt import Batch, Work, attempt, conditions, described
from mmreport.replicate.parcel import is_users

_IDLE_SECONDS = 300
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
_started: list["Worker"] = []
_idle: list["Worker"] = []


class WorkerError(RuntimeError):
    """A worker could not unpack the work or send its results, or it died."""


class Worker:
    """One of joblib's loky processes, which need no ``if __name__ == "__main__"`` in the user's script.

    joblib's pool is not used, because it cannot have a single worker and cannot leave one starting when a job ends.
    """

    def __init__(self) -> None:
        from joblib.externals.loky.backend import get_context

        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, os.getpid()), daemon=True, env=_ONE_THREAD)
        self._process.start()
        theirs.close()
        self._ended = False
        _started.append(self)

    @staticmethod
    def count() -> int:
        """How many workers there are, in all jobs together."""
        for worker in list(_started):
            if worker._ended or not worker._process.is_alive():
                with suppress(ValueError):
                    _started.remove(worker)
        return len(_started)

    @staticmethod
    def rested() -> "Worker | None":
        """Take a worker that an earlier job started, if one is free."""
        with suppress(IndexError):
            while not (worker := _idle.pop())._process.is_alive():
                worker._pipe.close()
            return worker
        return None

    def load(self, parcel: bytes) -> None:
        """Hand over the work."""
        self._ask((parcel, Path.cwd(), sys.path))

    def attempt(self, span: range) -> Batch:
        """Have some replicates run."""
        return self._ask(span)

    def rest(self) -> None:
        """Free the work's memory, and wait for another job."""
        self._ask(None)
        _idle.append(self)

    def kill(self) -> None:
        """End the process now, whatever it is doing."""
        self._ended = True
        with suppress(psutil.Error):
            if self._process.is_alive():
                psutil.Process(self._process.pid).kill()

    def _ask(self, request: Any) -> Any:
        try:
            self._pipe.send(request)
            reply = self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerError("a worker process ended, perhaps for lack of memory") from None
        if isinstance(reply, WorkerError):
            raise reply
        return reply


def _serve(pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    work: Any = None
    with conditions, suppress(EOFError, OSError):
        while pipe.poll(None if work else _IDLE_SECONDS):
            request, reply = pipe.recv(), None
            try:
                if isinstance(request, range):
                    reply = attempt(work, request)
                elif request is None:
                    work = None
                else:
                    work = _unpack(*request)
                answer = cloudpickle.dumps(reply)
            except Exception as error:
                answer = pickle.dumps(WorkerError(described(error)))
            pipe.send_bytes(answer)


def _unpack(parcel: bytes, folder: Path, path: list[str]) -> Work:
    """Catch up with the parent, which may have moved, or reloaded a module that the work imports as it runs."""
    os.chdir(folder)
    sys.path[:] = path
    for name in list(sys.modules):
        if name != "__main__" and is_users(name):
            del sys.modules[name]
    importlib.invalidate_caches()
    return pickle.loads(parcel)


def _end_with(parent: psutil.Process) -> None:
    """Leave no work running when the parent is killed outright."""
    with suppress(psutil.Error):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            threading.Event().wait(0.5)
    os._exit(1)
