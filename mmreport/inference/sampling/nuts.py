"""Runs nutpie's No-U-Turn sampler on a density."""

import math
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from mmreport.core.views import Vector
from mmreport.inference.sampling.density import Axes, Density

_SLOW_SECONDS = 1e-3  # in a quicker evaluation the chains would spend their time waiting for the GIL
_GLANCE_SECONDS = 0.1
_STATISTICS = {  # with ArviZ's names
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
    "maxdepth_reached": "reached_max_treedepth",
}


class Settings(NamedTuple):
    """How long and how carefully to sample."""

    draws: int
    warmup: int
    chains: int
    target_accept: float
    workers: int | None


def run_chains(
    make_density: Callable[[], Density], axes: Axes, settings: Settings, seed: int, report: Callable[[int], None]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The points, as (chain, draw, coordinate), and the sampler's statistics. `report` hears of the draws made."""
    density, made = make_density(), [0] * settings.chains
    size = density.size + density.likelihood.latents

    def record(chain: int, standard: Vector) -> dict[str, Vector]:
        made[chain] += 1
        return {"point": axes.point(standard)}

    model = from_pyfunc(
        size,
        lambda: partial(axes.evaluate, make_density()),
        lambda _seed, _other_seed, chain: partial(record, chain),
        [np.dtype(float)],
        [(size,)],
        ["point"],
        make_initial_point_fn=partial(_start, density.size, size),
    )
    sampler: Any = nutpie.sample(
        model,
        draws=settings.draws,
        tune=settings.warmup,
        chains=settings.chains,
        cores=min(settings.workers or _threads(density, axes, size), settings.chains),
        seed=seed,
        target_accept=settings.target_accept,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    trace = _wait(sampler, lambda: report(sum(made)))
    return trace.posterior["point"].values, {new: trace.sample_stats[old].values for old, new in _STATISTICS.items()}


def _start(coordinates: int, size: int, seed: int) -> Vector:
    """Starts lie further apart than draws would, as R-hat assumes. Effects start small, to keep every mean possible."""
    return np.random.default_rng(seed).uniform(-2, 2, size) * np.where(np.arange(size) < coordinates, 1.0, 0.1)


def _threads(density: Density, axes: Axes, size: int) -> int:
    quickest = math.inf
    for _ in range(3):
        began = time.thread_time()
        axes.evaluate(density, np.zeros(size))
        quickest = min(quickest, time.thread_time() - began)
    return (os.cpu_count() or 1) if quickest > _SLOW_SECONDS else 1


def _wait(sampler: Any, glance: Callable[[], None]) -> Any:
    """Wait in short spells, so that progress shows and Ctrl-C stops the chains."""
    while True:
        try:
            glance()
            return sampler.wait(timeout=_GLANCE_SECONDS)
        except TimeoutError:
            continue
        except BaseException:
            sampler.cancel()
            raise
