"""How long `Fit.check` takes on one core, from 56 rows to a million, and how many refits it chooses."""

import resource
import time

import mmreport as mm


def large(family: str, groups: int, size: int) -> mm.Fit:
    """Fit a true random-slope model."""
    data = mm.crossed(g=groups, x=[i / size for i in range(size)])
    stated = {"coefficients": [0.5, 0.3], "sds": [0.5, 0.3], "sigma": 1 if family == "gaussian" else None}
    data["y"] = mm.simulate("~ x + (x | g)", data, family, **stated, seed=1)
    return mm.fit("y ~ x + (x | g)", data, family)


CASES = {
    "cbpp": lambda: mm.fit("cbind(incidence, size - incidence) ~ period + (1 | herd)", mm.dataset("cbpp"), "binomial"),
    "sleepstudy": lambda: mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy")),
    "grouseticks": lambda: mm.fit(
        "TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)", mm.dataset("grouseticks"), "poisson"
    ),
    "Poisson, 5,000 groups": lambda: large("poisson", 5000, 10),
    "Gaussian, 50,000 groups": lambda: large("gaussian", 50_000, 20),
    "Poisson, 50,000 groups": lambda: large("poisson", 50_000, 20),
}

if __name__ == "__main__":
    CASES["sleepstudy"]().residual_tests()  # loads scipy.stats
    for name, make in CASES.items():
        fit, began = make(), time.process_time()
        checks = fit.check(workers=1)
        seconds, refits = time.process_time() - began, sum(found.refits for found in checks.influence.values())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name}: {fit.nobs:,} rows, {seconds:.2f} s, {refits} refits, peak {peak:.2f} GB, {checks.flagged}")
