"""Progress: a bar for someone who is waiting, or calls to a function."""

import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from mmreport.errors import ModelError
from mmreport.replicate.attempt import inside_replicate
from mmreport.surroundings import in_notebook, in_quarto

Progress = Callable[[int, int], object] | bool | None
Item = TypeVar("Item")
_QUIET_SECONDS = 2.0  # a shorter job shows nothing
_INTERVAL_SECONDS = 0.1


@contextmanager
def reporting(progress: Progress, start: int, total: int, label: str) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number done. The first and last calls always reach `progress`."""
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise ModelError(f"progress must be True, False or a function of (done, total), not {progress!r}.")
    watched = progress is not False and not in_quarto() and not inside_replicate()
    bar, latest = _Bar(start, label), -_INTERVAL_SECONDS
    show = progress if callable(progress) else bar.show if watched else None

    def report(done: int) -> None:
        nonlocal latest
        if show and (done == total or time.monotonic() - latest >= _INTERVAL_SECONDS):
            latest = time.monotonic()
            show(done, total)

    try:
        report(start)
        yield report
    finally:
        bar.erase()


def with_progress(items: Collection[Item], progress: Progress, label: str) -> Iterator[Item]:
    """Yield each item, and report on those that are done."""
    with reporting(progress, 0, len(items), label) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done)


class _Bar:
    """One line that is redrawn, and in the end erased so that no saved notebook keeps it."""

    def __init__(self, start: int, label: str) -> None:
        self._start, self._label, self._began = start, label, time.monotonic()
        self._display: Any = None
        self._width = 0

    def show(self, done: int, total: int) -> None:
        elapsed = time.monotonic() - self._began
        if elapsed > _QUIET_SECONDS and done < total:
            from tqdm import tqdm

            layout = "{desc} |{bar:20}| {n:,}/{total:,}, {remaining} left"
            self._draw(
                tqdm.format_meter(done, total, elapsed, prefix=self._label, bar_format=layout, initial=self._start)
            )

    def erase(self) -> None:
        if self._width:
            self._draw("")

    def _draw(self, line: str) -> None:
        if in_notebook():
            from IPython.display import DisplayHandle

            redraw = self._display is not None
            self._display = self._display or DisplayHandle()
            (self._display.update if redraw else self._display.display)({"text/plain": line}, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r{line:{self._width}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)
