"""Times fits, from the formula to the standard errors, beside whichever of lme4, glmm and mixedlm are installed."""

import warnings
from importlib.util import find_spec

import pandas as pd
from cases import CASES, Case
from timing import seconds, seconds_in_r

import mmreport as mm


def ours(case: Case, data: pd.DataFrame) -> float:
    mm.fit(case.formula, data, case.family)  # compiles, if need be
    return seconds(lambda: mm.fit(case.formula, data, case.family).vcov)


def refit(case: Case, data: pd.DataFrame) -> float:
    fit = mm.fit(case.formula, data, case.family)
    return seconds(lambda: fit.refit(fit.model.y))


def lme4(case: Case, data: pd.DataFrame) -> float:
    call = f"lmer({case.formula}, d)" if case.family == "gaussian" else f"glmer({case.formula}, d, {case.family})"
    return seconds_in_r(f"vcov({call})", data)


def glmm(case: Case, data: pd.DataFrame) -> float:
    import glmm

    return seconds(lambda: glmm.fit(data, case.formula, family=case.family, satterthwaite=False, anova_test="Wald"))


def mixedlm(case: Case, data: pd.DataFrame) -> float:
    import mixedlm

    if case.family == "gaussian":
        return seconds(lambda: mixedlm.lmer(case.formula, data))
    return seconds(lambda: mixedlm.glmer(case.formula, data, family=getattr(mixedlm.families, case.family.title())()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peers = [lme4, *(peer for peer in (glmm, mixedlm) if find_spec(peer.__name__))]
    print(
        "| Milliseconds | mmreport | its `refit` |",
        *(f"{peer.__name__} |" for peer in peers),
        "Fastest peer ÷ mmreport |",
    )
    print("|---|" + "--:|" * (len(peers) + 3))
    for name, case in CASES.items():
        data = case.data()
        times = pd.Series([fitter(case, data) * 1000 for fitter in (ours, refit, *peers)])
        cells = (f"{time:,.{1 if time < 100 else 0}f} |" if time >= 1 else f"{time:.2f} |" for time in times)
        print(f"| {name} |", *cells, f"{times[2:].min() / times[0]:.1f} |", flush=True)
