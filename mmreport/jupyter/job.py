"""A render in a process of its own, so that it can be cancelled at any moment and blocks nobody.

The child reads one request from its standard input, and writes a line of JSON for each change of status. When that
input closes, because the render is cancelled or the parent has died, it stops as it would on Ctrl-C.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mmreport.errors import RenderError
from mmreport.jupyter.drafts import failure, read_draft
from mmreport.jupyter.memory import RESTORE, remembered
from mmreport.publish.render import render

Status = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """What to render. `source` stands in for the file's contents, when an editor holds newer ones."""

    page: str
    output: str
    parameters: dict[str, Any] = field(default_factory=dict)
    source: str | None = None


class Job:
    """A render under way. Its ``status["state"]`` is "running", and then "done", "failed" or "cancelled"."""

    def __init__(self, request: Request, watch: Callable[[Status], None] | None = None) -> None:
        self.request, self._watch = request, watch
        self.status: Status = {"state": "running", "cell": 0, "cells": 0, "label": ""}
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Ask the render to stop."""
        self._cancelled.set()

    def wait(self) -> Status:
        """Return the last status, once every process of the render has gone."""
        self._thread.join()
        return self.status

    def _run(self) -> None:
        last: Status = {"state": "failed", "message": "The render stopped without a result. Try it again."}
        try:
            command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child:
                threading.Thread(target=self._feed, args=(child.stdin,), daemon=True).start()
                for status in map(json.loads, child.stdout or ()):
                    if status["state"] == "running":
                        self._update(status)
                    else:
                        last = status
        finally:
            self._update({"state": "cancelled"} if self._cancelled.is_set() and last["state"] != "done" else last)
            self._cancelled.set()

    def _feed(self, stream: Any) -> None:
        with contextlib.suppress(OSError, ValueError), stream:  # the child may end first
            stream.write(json.dumps(asdict(self.request), default=str).encode() + b"\n")
            stream.flush()
            self._cancelled.wait()

    def _update(self, status: Status) -> None:
        self.status = status
        if self._watch:
            self._watch(status)


def _serve() -> None:
    def tell(state: str, **details: Any) -> None:
        os.write(sys.stdout.fileno(), json.dumps({"state": state, **details}).encode() + b"\n")

    def interrupt_when_input_closes() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGINT)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    request = Request(**json.loads(sys.stdin.readline()))
    threading.Thread(target=interrupt_when_input_closes, daemon=True).start()
    try:
        os.environ[RESTORE] = json.dumps(remembered(request.source))
        render(
            read_draft(Path(request.page), request.source),
            request.output,
            parameters=request.parameters,
            progress=lambda cell, cells, label: tell("running", cell=cell, cells=cells, label=label),
        )
        tell("done")
    except (RenderError, OSError) as error:
        tell("failed", **failure(str(error)))


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        _serve()
