"""Note what a page's code reads, writes and lists, and trim the start-up of each Python process.

A render copies this file to the front of the Python path as ``sitecustomize``, so that it starts with the kernel and
with every worker. It may therefore use the standard library only.
"""

import contextlib
import gc
import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

LOG = "touched.jsonl"
_ACTS = {
    "open": "read",
    "sqlite3.connect": "read",
    "os.listdir": "list",
    "os.scandir": "list",
    "http.client.connect": "fetch",
}


def stamp(path: str | Path) -> list[int] | None:
    """Return what changes when a file is saved, or None if there is no such file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return [status.st_mtime_ns, status.st_size]


def _watch(log: int) -> None:
    seen = set()
    installed = tuple(prefix + os.sep + "lib" for prefix in (sys.prefix, sys.base_prefix))

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if not (act := _ACTS.get(event)):
            return
        with contextlib.suppress(TypeError, ValueError, OSError):  # a descriptor, or a name that no file can have
            if act == "list" and "importlib" in sys._getframe(1).f_code.co_filename:
                return
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC):
                act = "write"
            path = "" if act == "fetch" else os.path.abspath(os.fsdecode(arguments[0] or "."))  # noqa: PTH100
            if not path.startswith(installed) and (act, path) not in seen:
                seen.add((act, path))
                path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
                os.write(log, json.dumps([act, path, stamp(path)]).encode() + b"\n")

    sys.addaudithook(note)


def _start_quickly() -> None:
    gc.set_threshold(100_000)  # at Python's default, the collector runs again and again through the imports
    if any(Path(word).parts[-2:] == ("jupyter", "jupyter.py") for word in sys.orig_argv):
        # Quarto's driver loads jsonschema, which would spend a second on a grammar that notebooks never use.
        sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]


if __name__ == "sitecustomize":
    _start_quickly()
    _here = Path(__file__).parent
    _watch(os.open(_here / LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT))
    _hidden = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if Path(path) != _here])
    if _hidden and _hidden.loader:  # the installation's own, which this file stands in front of
        _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
