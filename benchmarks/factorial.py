"""The factorial study at its published size: 36,000 fits. Run with ``python benchmarks/factorial.py [REPLICATES]``.

The generator and the fits are the tutorial's own cell, so that the two cannot drift apart.
"""

import re
import sys
import time
from types import SimpleNamespace

import numpy as np
import psutil

import mmreport as mm


def processor_seconds() -> float:
    ours = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in [ours, *ours.children()])


if __name__ == "__main__":
    page = mm.read_page("random-structure")
    cell = {"__name__": "page", "np": np, "mm": mm, "p": SimpleNamespace(**page.values({}))}
    exec(re.findall(r"#\| label: design\n(.*?)```", page.body, re.DOTALL)[0], cell)
    cell["four_fits"](np.random.default_rng(0), 1, "maximal")  # leaves out any compiling
    began, used = time.perf_counter(), processor_seconds()
    fits = mm.study(cell["four_fits"], cell["CONDITIONS"], int(sys.argv[1]) if sys.argv[1:] else 1000, seed=1)
    print(f"{time.perf_counter() - began:.0f} s, and {processor_seconds() - used:.0f} s of processor time")
    uncertified = fits[fits["converged"].eq(False)]
    print(f"{len(fits):,} fits: {len(uncertified)} not certified, {fits['error'].notna().sum()} errors")
    if len(uncertified):
        print(uncertified[["factors", "truth", "replicate", "fitted"]].to_string(index=False))
    for criterion in ("aic", "bic"):
        best = fits.loc[fits.dropna(subset=criterion).groupby(["factors", "truth", "replicate"])[criterion].idxmin()]
        right = best["fitted"].astype(str) == best["truth"].astype(str)
        print(f"\n{criterion.upper()} chose the true structure in {right.mean():.1%}")
        print(right.groupby([best["factors"], best["truth"]]).mean().unstack().to_string())
