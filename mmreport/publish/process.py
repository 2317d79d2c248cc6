"""Run another program so that nothing of it outlives the call."""

import contextlib
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil


def run(
    command: Sequence[str | Path],
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    watch: Callable[[str], None] | None = None,
) -> tuple[bool, str]:
    """Run `command` in `folder`, and return whether it succeeded and all that it printed.

    Whenever it prints, `watch` is called with all that it has printed so far.
    """
    # In a session of its own the program misses the terminal's Ctrl-C, so its family is still whole when we end it.
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    ) as process:
        try:
            printed = b""
            while process.stdout and (more := process.stdout.read(1 << 16)):
                printed += more
                if watch:
                    watch(printed.decode(errors="replace"))
            process.wait()
        except BaseException:
            _end_family(process.pid)
            raise
    return process.returncode == 0, printed.decode(errors="replace")


def _end_family(pid: int) -> None:
    """Kill a process and its descendants. A Jupyter kernel leaves the process group, so the tree must be walked."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend()  # or it could start another child behind our back
        for child in process.children():
            _end_family(child.pid)
        process.kill()
