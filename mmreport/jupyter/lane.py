"""Background work of which only the newest counts."""

import threading
from collections.abc import Callable

_MOST_THREADS = 2  # so that one slow job that is no longer wanted does not hold up the next


class SupersededError(Exception):
    """Newer work was asked for, so this work should stop."""


class Turn:
    """One job's right to show its results. Change a widget only in ``with turn:``, which stops a stale job."""

    def __init__(self, lane: "Lane", work: Callable[["Turn"], None]) -> None:
        self._lane, self.work = lane, work

    def check(self, *_: object) -> None:
        """Stop the job if it is stale. It serves as a progress callback."""
        if self._lane.newest is not self:
            raise SupersededError

    def __enter__(self) -> None:
        self._lane.changed.acquire()
        if self._lane.newest is not self:
            self._lane.changed.release()
            raise SupersededError

    def __exit__(self, *_: object) -> None:
        self._lane.changed.release()


class Lane:
    """Runs jobs off the kernel's thread. A new job makes all earlier ones stale, and those not yet begun never run."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.changed = threading.Condition()
        self.newest: Turn | None = None
        self._waiting: Turn | None = None
        self._on_error, self._threads = on_error, 0

    def submit(self, work: Callable[[Turn], None]) -> None:
        """Start `work` as soon as a thread is free."""
        with self.changed:
            self.newest = self._waiting = Turn(self, work)
            if self._threads < _MOST_THREADS:
                self._threads += 1
                threading.Thread(target=self._serve, daemon=True).start()

    def cancel(self) -> None:
        """Make every job stale."""
        with self.changed:
            self.newest = self._waiting = None
            self.changed.notify_all()

    def wait(self) -> None:
        """Return when the newest job has ended."""
        with self.changed:
            self.changed.wait_for(lambda: self.newest is None)

    def _serve(self) -> None:
        while turn := self._next():
            error = None
            try:
                turn.work(turn)
            except Exception as caught:
                error = caught
            with self.changed:
                if self.newest is turn:
                    self.cancel()
                    if error:
                        self._on_error(error)

    def _next(self) -> Turn | None:
        with self.changed:
            turn, self._waiting = self._waiting, None
            self._threads -= turn is None
            return turn
