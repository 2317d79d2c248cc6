"""Time `read_table` on CSV files of a million rows: ``python benchmarks/reading.py``."""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mmreport as mm

ROWS = 1_000_000


def trials() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "subject": np.char.add("s", rng.integers(0, 5000, ROWS).astype(str)),
            "item": rng.integers(0, 400, ROWS),
            "condition": rng.choice(["related", "unrelated"], ROWS),
            "frequency": rng.normal(size=ROWS).round(4),
            "time": rng.lognormal(6, 0.3, ROWS),
        }
    )


def main() -> None:
    table = trials()
    forms = {
        "commas": {"index": False},
        "semicolons and decimal commas": {"index": False, "sep": ";", "decimal": ","},
        "quoted text and row names": {"quoting": csv.QUOTE_NONNUMERIC},
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.csv")
        for name, form in forms.items():
            table.to_csv(path, **form)
            clock, processor = time.perf_counter(), time.process_time()
            frame = mm.read_table(path)
            clock, processor = time.perf_counter() - clock, time.process_time() - processor
            assert frame["time"].equals(table["time"])
            print(f"{name}: {path.stat().st_size / 1e6:.0f} MB in {clock:.2f} s ({processor:.2f} s of processor time)")


if __name__ == "__main__":
    main()
