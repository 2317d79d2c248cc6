"""The time to render each tutorial with its defaults. Run with ``python benchmarks/tutorials.py [NAME ...]``."""

import sys
import tempfile
import time
from pathlib import Path

import mmreport as mm

if __name__ == "__main__":
    print("| Tutorial | First render | Second render |\n|---|--:|--:|")
    for name in sys.argv[1:] or [tutorial.name for tutorial in mm.list_tutorials()]:
        times = []
        for _ in range(2):  # the first may also compile the kernels and fetch Quarto
            with tempfile.TemporaryDirectory() as folder:
                began = time.perf_counter()
                mm.render(name, Path(folder, "page.html"))
                times.append(time.perf_counter() - began)
        print(f"| {name} | {times[0]:.1f} s | {times[1]:.1f} s |")
