"""Times everything that follows a fit, on one small table and on large ones of awkward shapes.

    python benchmarks/features.py [FEATURE ...]

It prints a Markdown table of wall seconds, on one worker. Words on the command line choose the features that hold them.
"""

import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cases import Case, generated, named, skewed, wide

import mmreport as mm

QUIETLY = {"workers": 1, "progress": False}
SEEDED = QUIETLY | {"seed": 1}


def with_factor(make: Callable[..., pd.DataFrame], rows: int, *more: float, **levels: int) -> Callable:
    """Add a four-level factor `f` to a generated table."""
    return lambda: make(rows, *more, **levels).assign(f=np.random.default_rng(11).choice(list("abcd"), rows))


INPUTS = {
    "200 rows": Case("y ~ x + f + (x | g)", with_factor(generated, 200, 0.3, g=20)),
    "200 fixed effects, 10,000 rows": Case(
        f"y ~ x + f + {' + '.join(f'c{i}' for i in range(195))} + (1 | g)", with_factor(wide, 10_000, 195)
    ),
    "Three crossed factors, 50,000 rows": Case(
        "y ~ x + f + (1 | g) + (1 | h) + (1 | k)", with_factor(generated, 50_000, g=2000, h=300, k=50)
    ),
    "Crossed slopes, 10,000 rows": Case(
        "y ~ x + f + (x | g) + (x | h)", with_factor(generated, 10_000, 0.3, g=200, h=80)
    ),
    "Uneven groups, Poisson, 100,000 rows": Case("n ~ x + f + (1 | g)", with_factor(skewed, 100_000), "poisson"),
    "Text identifiers, 300,000 rows": Case("y ~ x + f + (1 | g)", with_factor(named, 300_000)),
}


class Job(NamedTuple):
    """What a feature works on."""

    fit: mm.Fit
    data: pd.DataFrame
    file: Path

    def again(self, formula: str | None = None, data: pd.DataFrame | None = None) -> mm.Fit:
        model = self.fit.model
        return mm.fit(formula or model.formula, self.data if data is None else data, model.family.name)

    def fresh(self) -> "Job":
        """The same job with nothing remembered but what `mm.fit` leaves."""
        fit = mm.Fit(self.fit.model, self.fit.method, self.fit.problem, self.fit.optimum)
        fit.whitened_vcov = self.fit.whitened_vcov
        return self._replace(fit=fit)


def one_replicate(job: Job, rng: np.random.Generator) -> pd.Series:
    return job.again(data=job.data.assign(**{job.fit.model.response: job.fit.simulate(seed=rng)[0]})).fixef


def command(job: Job, *options: str) -> None:
    model = job.fit.model
    arguments = ["fit", str(job.file), model.formula, "--family", model.family.name, *options]
    subprocess.run([sys.executable, "-m", "mmreport", *arguments], check=True, capture_output=True)


FEATURES: dict[str, Callable[[Job], object]] = {
    "`mm.fit`": Job.again,
    "`coef_table`": lambda job: job.fit.coef_table(),
    "`coef_table`, Kenward-Roger": lambda job: job.fit.coef_table("kenward-roger"),
    "`anova`": lambda job: job.fit.anova(),
    "`test`": lambda job: job.fit.test("f[T.b] = f[T.c] = 0"),
    "`drop1`": lambda job: job.fit.drop1(progress=False),
    "`mm.compare`, with the second fit": lambda job: mm.compare(job.again(f"{job.fit.model.formula} - x"), job.fit),
    "`confint`, Wald": lambda job: job.fit.confint("wald"),
    "`confint`, profile": lambda job: job.fit.confint(progress=False),
    "`bootstrap`, 10 draws": lambda job: job.fit.bootstrap(10, **SEEDED),
    "`marginal_means`": lambda job: job.fit.marginal_means("f"),
    "`pairwise`": lambda job: job.fit.pairwise("f"),
    "`predict`, every row": lambda job: job.fit.predict(job.data),
    "`predict_intervals`, 100 rows": lambda job: job.fit.predict_intervals(job.data[:100]),
    "`predict_intervals`, every row": lambda job: job.fit.predict_intervals(),
    "`ranef`": lambda job: job.fit.ranef,
    "`simulate`, 10 draws": lambda job: job.fit.simulate(10, seed=1),
    "`r_squared` and `icc`": lambda job: (job.fit.r_squared(), job.fit.icc()),
    "`residual_tests`": lambda job: job.fit.residual_tests(),
    "`leverage`": lambda job: job.fit.leverage(),
    "`influence`, 5 refits": lambda job: job.fit.influence(refits=5, **QUIETLY),
    "`check`": lambda job: job.fit.check(**QUIETLY),
    "`sample`, two chains of 20 + 20": lambda job: job.fit.sample(20, warmup=20, chains=2, **SEEDED),
    "`mm.diagnose`": lambda job: str(mm.diagnose(job.fit)),
    "`mm.all_fit`": lambda job: str(mm.all_fit(job.fit, progress=False)),
    "`mm.reduce`": lambda job: mm.reduce(job.fit),
    "`mm.study`, 5 replicates": lambda job: mm.study(lambda rng: one_replicate(job, rng), None, 5, **SEEDED),
    "`mm.power`, 5 simulations": lambda job: mm.power(
        job.fit, term="x", along="g", groups=job.data["g"].nunique(), n=5, **SEEDED
    ),
    "Pickle and unpickle": lambda job: pickle.loads(pickle.dumps(job.fit)),
    "`mm.read_table`": lambda job: mm.read_table(job.file),
    "`mmreport fit`": command,
    "`mmreport fit --json`": lambda job: command(job, "--json"),
}


def prepared(case: Case, file: Path) -> Job:
    data = case.data()
    data.to_csv(file, index=False, float_format="%.6g")
    return Job(mm.fit(case.formula, data, case.family), data, file)


def timed(feature: Callable[[Job], object], job: Job) -> str:
    """The best of as many runs as fit in a fifth of a second, or a dash if the feature does not apply."""
    times: list[float] = []
    while sum(times) < 0.2:
        fresh, began = job.fresh(), time.perf_counter()
        try:
            feature(fresh)
        except mm.ModelError:
            return "–"
        times.append(time.perf_counter() - began)
    return np.format_float_positional(min(times), 2, fractional=False, trim="-")


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore", mm.ConvergenceWarning)  # the chains are too short to trust
    with tempfile.TemporaryDirectory() as folder:
        jobs = [prepared(case, Path(folder, f"{i}.csv")) for i, case in enumerate(INPUTS.values())]
        print(f"| Seconds | {' | '.join(INPUTS)} |\n|---|{'--:|' * len(jobs)}")
        for name, feature in FEATURES.items():
            if not words or any(word in name for word in words):
                feature(jobs[0].fresh())  # loads libraries and kernels
                print(f"| {name} | {' | '.join(timed(feature, job) for job in jobs)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
