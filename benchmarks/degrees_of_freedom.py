"""Times Kenward-Roger tests beside lmerTest and pbkrtest, and measures both methods on lme4's InstEval. Needs R."""

import io
import resource
import subprocess
import sys
from functools import partial

import pandas as pd
from cases import CASES, Case, generated
from timing import seconds, seconds_in_r

import mmreport as mm

MODELS = {
    "sleepstudy": CASES["sleepstudy"],
    "crossed, 1,500 rows": Case("y ~ x + z + v + (x | g) + (1 | h)", partial(generated, 1500, 0.3, g=60, h=40)),
}


def ours(fit: mm.Fit, df: str) -> float:
    """Each run takes a new record, because a fit remembers its degrees of freedom."""
    return seconds(lambda: mm.Fit(fit.model, fit.method, fit.problem, fit.optimum).coef_table(df))


def insteval() -> pd.DataFrame:
    command = ["Rscript", "-e", "write.csv(lme4::InstEval, row.names = FALSE)"]
    return pd.read_csv(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


if __name__ == "__main__":
    fit = mm.fit("y ~ service * factor(dept) + (1 | s) + (1 | d)", insteval())
    for df in ("satterthwaite", "kenward-roger"):
        print(f"InstEval, {df}: {ours(fit, df):.2f} s")
    print(f"InstEval, Type III table given the above: {seconds(fit.anova):.2f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory of this process: {peak / 2**20:,.0f} MB")
    print("\n| Kenward-Roger table, ms | mmreport | lmerTest with pbkrtest | Ratio |\n|---|--:|--:|--:|")
    for name, case in MODELS.items():
        data = case.data()
        here = ours(mm.fit(case.formula, data), "kenward-roger")
        prepare = f"library(pbkrtest); m <- lmerTest::lmer({case.formula}, d)"
        there = seconds_in_r('coef(summary(m, ddf = "Kenward-Roger"))', data, prepare)
        print(f"| {name} | {here * 1000:,.2f} | {there * 1000:,.0f} | {there / here:,.0f} |", flush=True)
