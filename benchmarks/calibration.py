"""How often the default intervals cover, and the residual tests reject, in true models and in spoilt ones.

Run ``python benchmarks/calibration.py [DATA SETS]``. It exits with 1 if a target is missed.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import mmreport as mm
from mmreport.replicate import repeat

GROUPS, SIZE, TRIALS, SLOPE = 40, 10, 8, 0.3
INTERCEPTS = {"gaussian": 1.0, "poisson": 1.0, "binomial": -0.5, "negative_binomial": 1.0, "gamma": 1.0}
FAULTS = [  # the family, what is planted, and the test that should find it
    ("poisson", "row effects, SD 0.3", "dispersion"),
    ("poisson", "10% extra zeros", "zeros"),
    ("binomial", "row effects, SD 0.5", "dispersion"),
    ("binomial", "10% extra zeros", "zeros"),
    ("negative_binomial", "20% extra zeros", "zeros"),
    ("gamma", "5% of values tripled", "dispersion"),
    ("gaussian", "t errors, 4 df", "tails"),
    ("gaussian", "error SD grows with x", "spread"),
    ("poisson", "omitted 0.15 x²", "curvature"),
]


def data_set(rng: np.random.Generator, family: str, fault: str) -> dict:
    """Draw from a random-slope model, without the package's own simulator."""
    group, x = np.repeat(np.arange(GROUPS), SIZE), rng.normal(size=GROUPS * SIZE)
    effects = rng.multivariate_normal([0, 0], [[0.5**2, 0.3 * 0.5 * 0.25], [0.3 * 0.5 * 0.25, 0.25**2]], GROUPS)
    eta = INTERCEPTS[family] + effects[group, 0] + (SLOPE + effects[group, 1]) * x + 0.15 * x**2 * ("x²" in fault)
    if fault.startswith("row effects"):
        eta += rng.normal(0, float(fault.split()[-1]), len(x))
    errors = rng.standard_t(4, len(x)) if "t errors" in fault else rng.normal(size=len(x))
    y = {
        "gaussian": eta + errors * np.exp(0.4 * x * ("grows" in fault)),
        "poisson": rng.poisson(np.exp(eta)),
        "binomial": rng.binomial(TRIALS, special.expit(eta)),
        "negative_binomial": rng.poisson(rng.gamma(3, np.exp(eta) / 3)),
        "gamma": rng.gamma(10, np.exp(eta) / 10),
    }[family]
    if "%" in fault:
        y = np.where(rng.random(len(x)) < int(fault.partition("%")[0]) / 100, y * 3 * ("tripled" in fault), y)
    return {"y": y, "x": x, "g": group}


def replicate(family: str, fault: str, rng: np.random.Generator) -> dict[str, float]:
    """Whether each interval covers and each test rejects. A fit that does not converge is a failure."""
    warnings.simplefilter("error", mm.ConvergenceWarning)
    response = f"cbind(y, {TRIALS} - y)" if family == "binomial" else "y"
    fit = mm.fit(f"{response} ~ x + (x | g)", data_set(rng, family, fault), family)
    table, truth = fit.coef_table(), [INTERCEPTS[family], SLOPE]
    covered = (table["conf_low"] <= truth) & (table["conf_high"] >= truth)
    return dict(covered) | dict(fit.residual_tests(seed=rng)["p_value"].dropna() < 0.05)


def rates(family: str, fault: str, count: int) -> pd.Series:
    """The percentage of data sets in which each thing happened, and the number of failed fits."""
    found = repeat(partial(replicate, family, fault), count, seed=1, label=family)
    return pd.concat([100 * pd.DataFrame(found.values).mean(), pd.Series({"failed": found.failed})])


def main(count: int = 1000) -> int:
    """Print both tables, and judge them."""
    true = pd.DataFrame({family: rates(family, "", count) for family in INTERCEPTS}).T
    print("True models: coverage of 95% intervals, then rejections at the 5% level (%)")
    print(true.round(1).to_string(na_rep="-"), flush=True)
    fewer = max(count // 5, 1)
    spoilt = pd.DataFrame({(family, fault, test): rates(family, fault, fewer) for family, fault, test in FAULTS}).T
    print(f"\nPlanted faults, in {fewer} data sets each: rejections at the 5% level (%)")
    print(spoilt.drop(columns=["Intercept", "x"]).round(1).to_string(na_rep="-"))
    coverage = true.loc[["gaussian", "poisson"], ["Intercept", "x"]].stack()
    targets = {
        "Gaussian and Poisson intervals cover 93% to 97%": coverage.between(93, 97).all(),
        "no test rejects over 7% of true models": true.drop(columns=["Intercept", "x", "failed"]).max(axis=None) <= 7,
        "overdispersed and zero-inflated Poisson counts are found 80% of the time": all(
            spoilt.loc[fault, fault[2]] >= 80 for fault in FAULTS[:2]
        ),
    }
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
