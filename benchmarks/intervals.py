"""Times profile intervals and a 1,000-draw bootstrap beside lme4, each from a finished fit and on one core."""

from functools import partial

from cases import CASES, Case, generated
from timing import seconds, seconds_in_r

import mmreport as mm

DRAWS = 1000
MODELS = {  # with the number of draws that R is timed on; its time is then scaled to DRAWS
    "sleepstudy, 180 rows": (CASES["sleepstudy"], DRAWS),
    "warblers, Poisson, 300 rows": (
        Case("count ~ scale(year) + scale(dist) + (1 | wood)", partial(mm.dataset, "warblers"), "poisson"),
        100,
    ),
    "slopes, 20,000 rows": (Case("y ~ x + (x | g)", partial(generated, 20_000, 0.3, g=1000)), 20),
    "crossed, 20,000 rows": (Case("y ~ x + (1 | g) + (1 | h)", partial(generated, 20_000, g=1000, h=100)), 20),
}


def compare(name: str, case: Case, draws: int) -> None:
    data = case.data()
    fit = mm.fit(case.formula, data, case.family)
    call = f"lmer({case.formula}, d)" if case.family == "gaussian" else f"glmer({case.formula}, d, {case.family})"
    in_r = partial(seconds_in_r, data=data, prepare=f"m <- {call}")
    profile = seconds(lambda: fit.confint(progress=False)), in_r("confint(m)")
    bootstrap = (
        seconds(lambda: fit.confint("bootstrap", n=DRAWS, seed=1, workers=1, progress=False)),
        in_r(f'confint(m, method = "boot", nsim = {draws})') * DRAWS / draws,
    )
    for job, (ours, theirs) in {"profile": profile, "bootstrap": bootstrap}.items():
        scaled = f" (from {draws} draws)" * (job == "bootstrap" and draws < DRAWS)
        print(f"| {name} | {job} | {ours:.3f} | {theirs:.1f}{scaled} | {theirs / ours:.0f} |", flush=True)


if __name__ == "__main__":
    print("| Seconds | Intervals | mmreport | lme4 | lme4 ÷ mmreport |\n|---|---|--:|--:|--:|")
    for name, (case, draws) in MODELS.items():
        compare(name, case, draws)
