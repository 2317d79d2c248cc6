"""Times `fit.sample()` with its defaults, from a finished fit. Run with ``python benchmarks/sampling.py``."""

import time
import warnings

import numpy as np
from cases import generated

import mmreport as mm


def low_noise() -> mm.Fit:
    x = np.linspace(0, 6, 15)
    return mm.fit("y ~ gp(x)", {"x": x, "y": np.sin(x) + np.random.default_rng(1).normal(0, 1e-3, 15)})


def cbpp() -> mm.Fit:
    return mm.fit("cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", mm.dataset("cbpp"), "binomial")


MODELS = [
    (
        "sleepstudy, 180 rows",
        lambda: mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy")),
        "integrate",
    ),
    ("Exact process, 15 rows, noise 0.001", low_noise, "integrate"),
    ("cbpp, binomial, 56 rows", cbpp, "integrate"),
    ("cbpp, binomial, 56 rows", cbpp, "sample"),
    ("Slopes, 20,000 rows", lambda: mm.fit("y ~ x + (x | g)", generated(20_000, 0.3, g=1000)), "integrate"),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore", mm.ConvergenceWarning)
    cbpp().sample(10, warmup=20)  # loads the libraries
    print("| Model | `latent` | CPU seconds | Seconds | Largest R-hat | Least effective size | Divergences |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, make, latent in MODELS:
        fit, cpu, began = make(), time.process_time(), time.perf_counter()
        posterior = fit.sample(latent=latent, seed=1, progress=False)
        times, table = f"{time.process_time() - cpu:.1f} | {time.perf_counter() - began:.1f}", posterior.summary()
        checks = f"{table['r_hat'].max():.3f} | {table[['ess_bulk', 'ess_tail']].min(axis=None):,.0f}"
        print(
            f"| {name} | {latent} | {times} | {checks} | {int(posterior.sample_stats['diverging'].sum())} |", flush=True
        )
