"""Fits random awkward models, and checks that lme4's estimates never beat a converged fit under our own likelihood.

    python benchmarks/awkward.py [COUNT [FIRST_SEED]]

It needs Rscript with lme4 and jsonlite.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import mmreport as mm
from mmreport.inference.effects import whitened_lambda

TOLERANCE = 1e-3
BARS = {
    "(1 | g)": {"g": 1},
    "(a | g)": {"g": 2},
    "(a + b + c | g)": {"g": 4},
    "(1 | g) + (1 | h)": {"g": 1, "h": 1},
    "(a + b | g) + (a | h)": {"g": 3, "h": 2},
    "(1 | g) + (1 | s)": {"g": 1, "s": 1},
    "(a + b || g) + (1 | h)": {"g": 3, "h": 1},
}
LME4 = """
suppressMessages(library(lme4))
folder <- commandArgs(TRUE)[1]
one <- function(job) tryCatch(suppressMessages(suppressWarnings({
  d <- read.csv(file.path(folder, paste0(job$seed, ".csv")))
  m <- if (job$family == "gaussian") lmer(job$formula, d, REML = job$reml, control = lmerControl(calc.derivs = FALSE))
       else glmer(job$formula, d, job$family, control = glmerControl(calc.derivs = FALSE))
  terms <- Map(function(group, columns, root) list(group = group, columns = I(columns), root = root),
               names(m@cnms), m@cnms, getME(m, "Tlist"))
  list(beta = I(fixef(m)), terms = unname(terms))
})), error = function(e) NULL)
jobs <- jsonlite::read_json(file.path(folder, "jobs.json"))
jsonlite::write_json(lapply(jobs, one), file.path(folder, "lme4.json"), digits = NA, null = "null")
"""


def awkward(seed: int) -> tuple[dict, pd.DataFrame]:
    """Tiny or uneven groups, correlations near 1, variances up to a million, rare events or huge counts."""
    rng = np.random.default_rng(seed)
    family = str(rng.choice(["gaussian", "poisson", "binomial"], p=[0.6, 0.2, 0.2]))
    bars, levels = str(rng.choice(list(BARS))), rng.choice([3, 4, 6, 10, 25])
    g = np.arange(levels).repeat(
        1 + rng.poisson(rng.choice([2, 5, 12]) * rng.lognormal(0, rng.choice([0, 1.2]), levels))
    )
    n = len(g)
    groups = {"g": g, "h": rng.integers(0, rng.choice([3, 5, 12]), n), "s": 3 * g + rng.integers(0, 3, n)}
    columns = np.column_stack([np.ones(n), rng.normal(size=n), rng.integers(0, 2, n), rng.normal(size=n)])
    eta = columns[:, 1:3] @ [0.3, 0.4]
    for name, width in BARS[bars].items():
        size = rng.choice([0, 0.01, 0.3, 1, 3, 30, 1000] if family == "gaussian" else [0, 0.1, 0.5, 1, 2])
        root = size * rng.normal(size=(width, width)) * np.append(1, rng.choice([0, 0.02, 0.5], width - 1))
        eta += ((rng.normal(size=(groups[name].max() + 1, width)) @ root.T)[groups[name]] * columns[:, :width]).sum(
            axis=1
        )
    match family:
        case "gaussian":
            y = rng.normal(eta)
        case "poisson":
            y = rng.poisson(np.exp(np.minimum(eta + rng.choice([-3, 0, 2, 12]), 20)))
        case _:
            y = rng.binomial(1, 1 / (1 + np.exp(-eta + rng.choice([0, 3]))))
    data = pd.DataFrame(columns[:, 1:] + [rng.choice([0, 3]), 0, 0], columns=list("abc")).assign(y=y, **groups)
    return {
        "seed": seed,
        "formula": f"y ~ a + b + {bars}",
        "family": family,
        "reml": family == "gaussian" and seed % 2 == 1,
    }, data


def loglik_at(fit: mm.Fit, estimates: dict) -> float:
    """Our likelihood at lme4's estimates."""
    lambdas = []
    for term in fit.problem.terms:
        names = fit.model.design.random[term.position].columns
        factor = np.zeros((len(names), len(names)))
        blocks = [each for each in estimates["terms"] if each["group"] == [term.name]]  # R's scalars arrive as lists
        assert blocks, f"lme4 gave no term for {term.name}"
        for theirs in blocks:
            places = [names.index(name.strip("()")) for name in theirs["columns"]]
            factor[np.ix_(places, places)] = theirs["root"]
        lambdas.append(whitened_lambda(term, factor))
    beta, objective = np.linalg.solve(fit.to_user.T, estimates["beta"]), fit.objective()
    return -objective(objective.move(lambdas, beta).x).value / 2


def lme4_estimates(models: list[tuple[dict, pd.DataFrame]]) -> list[dict | None]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for job, data in models:
            data.to_csv(folder / f"{job['seed']}.csv", index=False)
        (folder / "jobs.json").write_text(json.dumps([job for job, _ in models]))
        (folder / "fit.R").write_text(LME4)
        subprocess.run(["Rscript", folder / "fit.R", folder], check=True)
        return json.loads((folder / "lme4.json").read_text())


def judge(models: list[tuple[dict, pd.DataFrame]], estimates: list[dict | None]) -> Counter:
    outcomes, slowest = Counter[str](), 0.0
    for (job, data), theirs in zip(models, estimates, strict=True):
        began = time.process_time()
        try:
            fit = mm.fit(job["formula"], data, job["family"], reml=job["reml"])
        except (mm.DataError, mm.ModelError):
            outcomes["refused"] += 1
            continue
        slowest = max(slowest, (time.process_time() - began) * (outcomes.total() > 20))  # the first fits may compile
        if not fit.converged or not theirs:
            outcomes[fit.messages[0].kind if not fit.converged else "converged, where lme4 stopped"] += 1
            continue
        gap = loglik_at(fit, theirs) - fit.loglik
        outcomes["BEATEN" if gap > TOLERANCE else "better than lme4" if gap < -0.01 else "as good as lme4"] += 1
        if gap > TOLERANCE:
            print(f"beaten by {gap:.4f}: {job}, {len(data)} rows, singular: {fit.singular}")
    print(f"The slowest fit took {slowest:.2f} s.")
    return outcomes


if __name__ == "__main__":
    warnings.simplefilter("ignore", mm.ConvergenceWarning)
    count, first = int(sys.argv[1]) if sys.argv[1:] else 2000, int(sys.argv[2]) if sys.argv[2:] else 0
    generated = [awkward(seed) for seed in range(first, first + count)]
    found = judge(generated, lme4_estimates(generated))
    print(*(f"{count:5} {outcome}" for outcome, count in found.most_common()), sep="\n")
    sys.exit(found["BEATEN"] > 0)
