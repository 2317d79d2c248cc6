"""Time and peak memory as the rows grow tenfold, and for large membership and process terms."""

import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from cases import generated
from timing import seconds

import mmreport as mm


def teams(rows: int, members: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    chosen = rng.integers(0, members, (rows, 5))
    y = rng.normal(rng.normal(size=members)[chosen].sum(axis=1))
    return pd.DataFrame({"y": y, "x": rng.normal(size=rows), "team": [",".join(map(str, team)) for team in chosen]})


def curve(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": rng.normal(np.sin(x), 0.3)})


def one_group(rows: int) -> pd.DataFrame:
    return generated(rows, 0.3, g=rows // 20)[["y", "x", "g"]]


def nested(rows: int) -> pd.DataFrame:
    return generated(rows, nested=True, g=rows // 10, h=rows // 200)[["y", "x", "g", "h"]]


JOBS = [
    *(("y ~ x + (x | g)", partial(one_group, rows)) for rows in (10**5, 10**6, 10**7)),
    *(("y ~ x + (1 | g) + (1 | h)", partial(nested, rows)) for rows in (10**5, 10**6, 10**7)),
    ("y ~ x + (1 | g) + (1 | h)", partial(generated, 10**6, g=6000, h=3700)),
    ("y ~ x + (1 | members(team))", partial(teams, 100_000, 2000)),
    ("y ~ gp(x)", partial(curve, 500)),
    ("y ~ gp(x, k=40)", partial(curve, 100_000)),
]


def measure(formula: str, make: Callable[[], pd.DataFrame]) -> str:
    """The best of repeated fits, and the process's peak memory, which includes making the table."""
    data = make()
    mm.fit("y ~ gp(x)", curve(40))  # loads the kernels
    best = seconds(lambda: mm.fit(formula, data))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"| `{formula.replace('|', chr(92) + '|')}` | {len(data):,} | {best:.3f} | {peak:.2f} |"


if __name__ == "__main__":
    print("| Model | Rows | Seconds | Peak GB |\n|---|--:|--:|--:|")
    for job in JOBS:
        with ProcessPoolExecutor(1) as pool:
            print(pool.submit(measure, *job).result(), flush=True)
