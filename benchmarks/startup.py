"""Times the command from an empty kernel cache, and then from a warm one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mmreport as mm

SETS = Path(mm.__file__).parent / "data" / "sets"
SLEEP = [SETS / "sleepstudy.csv", "Reaction ~ Days + (Days | Subject)"]
WARBLERS = [SETS / "warblers.csv", "count ~ year + dist + (1 | wood)", "--family", "poisson"]
COMMANDS = {
    "The first `mmreport fit`": ["fit", *SLEEP],
    "The first Poisson fit after it": ["fit", *WARBLERS],
    "`mmreport fit` in a later process": ["fit", *SLEEP],
    "`mmreport --help`": ["--help"],
    "The first `mmreport report` after it": ["report", *SLEEP],
    "`mmreport report` in a later process": ["report", *SLEEP],
}

if __name__ == "__main__":
    print("| Command | Seconds |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in COMMANDS.items():
            began, command = time.perf_counter(), [sys.executable, "-m", "mmreport", *arguments]
            subprocess.run(
                command, cwd=folder, env=os.environ | {"NUMBA_CACHE_DIR": folder}, capture_output=True, check=True
            )
            print(f"| {name} | {time.perf_counter() - began:.2f} |", flush=True)
