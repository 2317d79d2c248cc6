"""The gain from a second core, and the cost of the machinery. Run with ``python benchmarks/studies.py``.

It waits for the machine to be idle, and repeats a run that another program disturbed.
"""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import psutil
from timing import seconds

import mmreport as mm
from mmreport.replicate import repeat
from mmreport.replicate.worker import Worker

FORMULA = "y ~ year + (year | wood)"
STATED = {"coefficients": [1, 0.05], "sds": [0.5, 0.05], "correlations": 0.3}
PLOTS = mm.crossed(wood=30, year=range(10))


def survey(rng: np.random.Generator, woods: int) -> pd.Series:
    plots = mm.crossed(wood=woods, year=range(10))
    plots["y"] = mm.simulate(FORMULA, plots, "poisson", **STATED, seed=rng)
    return mm.fit(FORMULA, plots, "poisson").fixef


def study(count: int, workers: int) -> None:
    mm.study(survey, {"woods": [30, 100]}, count // 2, seed=1, workers=workers, progress=False)


def bootstrap(count: int, workers: int) -> None:
    fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))
    repeat(lambda rng: fit.refit(fit.simulate(seed=rng)[0]).coefficients, count, workers=workers, progress=False)


def others_seconds() -> float:
    """The processor time that other programs have used."""
    ours, machine = psutil.Process(), psutil.cpu_times()
    return machine.user + machine.system - sum(sum(each.cpu_times()[:4]) for each in [ours, *ours.children()])


def timed(job: Callable[[int, int], None], count: int, workers: int, fresh: bool = False) -> float:
    """The time of the first run that had the machine to itself."""
    while True:
        while fresh and (worker := Worker.rested()):
            worker.kill()
        while psutil.cpu_percent(0.5) > 10:
            pass
        others, began = others_seconds(), time.perf_counter()
        job(count, workers)
        elapsed = time.perf_counter() - began
        if others_seconds() - others < 0.05 * elapsed + 0.03:
            return elapsed


def compare(job: Callable[[int, int], None], count: int) -> None:
    """Time one core, then two with a worker to start, then two with any worker that was started."""
    job(2, 1)
    one, first, later = timed(job, count, 1), timed(job, count, 2, fresh=True), timed(job, count, 2)
    print(
        f"| {job.__name__}, {count:,} fits | {one:.2f} s | {first:.2f} s ({one / first:.2f}x) "
        f"| {later:.2f} s ({one / later:.2f}x) |"
    )


if __name__ == "__main__":
    print("| Job | One core | Two, first job | Two, later job |\n|---|--:|--:|--:|")
    for job, count in [(bootstrap, 1000), (bootstrap, 10_000), (study, 1000), (study, 6000)]:
        compare(job, count)
    drawing = seconds(lambda: mm.simulate(FORMULA, PLOTS, "poisson", **STATED, seed=1))
    empty = seconds(lambda: mm.study(lambda rng: 0, replicates=10_000, workers=1)) / 10_000
    print(f"\nsimulate, 300 rows: {drawing * 1e3:.2f} ms. An empty replicate of a study: {empty * 1e6:.0f} µs.")
