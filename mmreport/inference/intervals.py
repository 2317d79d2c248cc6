"""Confidence intervals for every parameter, by the method that was asked for or by the best one that is quick."""

from typing import Any

import pandas as pd

from mmreport.errors import ModelError, one_of
from mmreport.inference.bootstrap import bootstrap
from mmreport.inference.engine import is_gaussian
from mmreport.inference.parameters import Parameter, Selection, interval_table, select
from mmreport.inference.profile import Profiler, normal_quantile
from mmreport.inference.record import Fitted
from mmreport.inference.wald import wald_errors, wald_limits
from mmreport.replicate.progress import Progress, with_progress

METHODS = ("profile", "wald", "bootstrap", "auto")

_BUDGET = 10.0  # seconds of profiling that "auto" allows, as judged from the model's size alone


def confint(
    fitted: Fitted,
    method: str = "profile",
    level: float = 0.95,
    parameters: Selection = None,
    *,
    reml: bool = False,
    n: int | None = None,
    seed: Any = None,
    workers: int | None = None,
    progress: Progress = None,
) -> pd.DataFrame:
    """Tabulate the chosen parameters with their limits, and the method behind each."""
    z, chosen = normal_quantile(level), select(fitted, parameters)
    method = one_of(str(method).lower(), METHODS, "method")
    if n is not None and method != "bootstrap":
        raise ModelError('n is the number of bootstrap draws. Add method="bootstrap", or leave n out.')
    if reml and method != "profile":
        raise ModelError('reml chooses the likelihood to profile. Use method="profile", or leave reml out.')
    if method == "bootstrap":
        found = bootstrap(fitted, 1000 if n is None else n, seed=seed, workers=workers, progress=progress)
        limits = found.summary(level).loc[[each.name for each in chosen], ["conf_low", "conf_high"]]
        return interval_table(chosen, limits.to_numpy().tolist(), method).assign(draws=found.n, failed=found.failed)
    profiled = list(chosen) if method == "profile" else _affordable(fitted, list(chosen)) if method == "auto" else []
    table = _limits(fitted, chosen, profiled, z, reml, progress)
    if method == "auto" and fitted.reml:
        _centre_on_reml(fitted, table, level)
    return table


def _limits(
    fitted: Fitted, chosen: dict[Parameter, float], profiled: list[Parameter], z: float, reml: bool, progress: Progress
) -> pd.DataFrame:
    """Profile some parameters, and any other that is on its boundary, where Wald's method has nothing to say."""
    others = [each for each in chosen if each not in profiled]
    errors = wald_errors(fitted, others) if others else {}
    limits = {each: wald_limits(each, chosen[each], z * errors[each]) for each in others if each in errors}
    methods = ["wald" if each in limits else "restricted profile" if reml else "profile" for each in chosen]
    if left := [each for each in chosen if each not in limits]:
        profiler = Profiler(fitted, reml)
        limits |= {each: profiler.limits(each, z) for each in with_progress(left, progress, "Profiles")}
    return interval_table(chosen, [limits[each] for each in chosen], methods)


def _centre_on_reml(fitted: Fitted, table: pd.DataFrame, level: float) -> None:
    """With many coefficients ML shrinks the variances so far that its limits can miss the REML estimates."""
    rows = table[(table["method"] == "profile") & (table["kind"] != "coefficient")]
    if (rows["estimate"] > rows["conf_high"]).any() or (rows["estimate"] < rows["conf_low"]).any():
        table.loc[rows.index] = confint(fitted, "profile", level, list(rows.index), reml=True, progress=False)


def _affordable(fitted: Fitted, chosen: list[Parameter]) -> list[Parameter]:
    """The parameters to profile within the budget, in order of how badly Wald's method does for their kind."""
    most, profiled = _BUDGET / _profile_seconds(fitted), list[Parameter]()
    for kinds in (("sd", "sigma", "shape"), ("correlation",), ("coefficient",)):
        more = [each for each in chosen if each.kind in kinds]
        if len(profiled) + len(more) > most:
            break
        profiled += more
    return profiled


def _profile_seconds(fitted: Fitted) -> float:
    """A rough cost of one parameter's limits. It is not a timing, so every machine chooses the same method."""
    problem, pattern = fitted.problem, fitted.problem.pattern
    (p, n), thetas = problem.x.shape, sum(term.structure.count(term.width) for term in problem.terms)
    width = sum(term.width for term in problem.terms)
    evaluation = 2e-4 + 2e-11 * pattern.largest_square**3 + 5e-9 * pattern.size * (p + thetas + 2) * width
    evaluation += 1e-10 * p**2 * (5 * p + pattern.size)
    if not is_gaussian(fitted.model):
        nodes = fitted.method.nagq**width
        evaluation = 2 * evaluation + n * (1e-7 * nodes + 2e-9 * (p + width) ** 2)
    return evaluation * (15 + thetas / 10)
