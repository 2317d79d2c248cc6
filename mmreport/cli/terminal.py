"""How a command speaks to its user, and how it is stopped."""

import contextlib
import io
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from mmreport.errors import ConvergenceWarning, NuggetWarning


def tell(text: str) -> None:
    """Say something on standard error, which leaves standard output to the results."""
    print(f"mmreport: {text}", file=sys.stderr)


@contextlib.contextmanager
def cell_progress() -> Iterator[Callable[[int, int, str], None]]:
    """Keep one line of a terminal up to date, and clear it afterwards. A pipe or a file gets nothing."""
    try:
        yield lambda cell, cells, label: _show_status(f"Running cell {cell} of {cells} {label}")
    finally:
        _show_status("")


def _show_status(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text:60.60}\r", end="", file=sys.stderr, flush=True)


def prepare_process() -> None:
    """Set how this process writes, warns and ends."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being terminated, or losing the terminal, clears up as Ctrl-C does; a signal that nohup ignores stays ignored.
    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    for category in (ConvergenceWarning, NuggetWarning):  # each command shows the fit's own messages
        warnings.simplefilter("ignore", category)
    warnings.formatwarning = _format_warning


def _format_warning(message: Warning | str, *_: Any, **__: Any) -> str:
    return f"mmreport: warning: {message}\n"
