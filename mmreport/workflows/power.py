"""Power by simulation, for one term across numbers of groups."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmreport.data.table import suggest
from mmreport.errors import ModelError, confidence_level, significance_level, whole_number
from mmreport.inference.anova import term_tests
from mmreport.inference.engine import is_gaussian, problem_for
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.model import Model
from mmreport.model.resampling import grouping_factors, grouping_term
from mmreport.present import facts
from mmreport.present.power import Power
from mmreport.replicate import Outcome, Progress, repeat
from mmreport.workflows.scenario import Scenario, from_fit, from_statement
from mmreport.workflows.stated import stated_vector
from mmreport.workflows.summaries import exact_bounds

_MOST_FITS = 10_000_000


def power(
    model: Fitted | str,
    data: Any = None,
    *,
    term: str,
    effect: Any = None,
    groups: int | Iterable[int] | None = None,
    along: str | None = None,
    n: int = 500,
    alpha: float = 0.05,
    level: float = 0.95,
    seed: Any = 0,
    workers: int | None = None,
    progress: Progress = None,
    **stated: Any,
) -> Power:
    """Estimate how often a term's Type III test would be significant, with more or fewer groups.

    Parameters
    ----------
    model : Fit or str
        A fit, whose design and estimates are simulated from; or a formula, with `data` and stated parameters.
    data : frame, dict or path
        With a formula: the predictors and groups, such as a table from `crossed`.
    term : str
        The fixed term, as `Fit.anova` names it.
    effect : number, list or dict, optional
        The term's coefficients on the scale of the link, such as the smallest that would matter. By default they
        stay as fitted or stated.
    groups : int or list of int, optional
        The numbers of levels to try. By default, from half to three times as many as the design has.
    along : str, optional
        The grouping factor whose levels are counted. It is needed if there are several.
    n : int
        Simulations for each number of groups.
    alpha, level : float
        The test's significance level, and the confidence level of the limits on power.
    seed : int or numpy.random.Generator
    workers, progress
        As for `study`.
    **stated
        With a formula: `family`, `link`, `contrasts`, `coefficients`, `sds`, `correlations`, `sigma`, `shape` and
        `trials`, as for `simulate`.

    Returns
    -------
    Power

    Examples
    --------
    >>> import mmreport as mm
    >>> pilot = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))
    >>> power(pilot, term="Days", effect=5, groups=[6, 40], n=40).needed(0.8)
    40
    """
    scenario, n = _scenario(model, data, stated), whole_number(n, "n, the number of simulations,")
    alpha, level = significance_level(alpha), confidence_level(level)
    columns, group = _columns(scenario.model, term), _group(scenario.model, along)
    names, coefficients = scenario.model.design.columns[columns], scenario.coefficients.copy()
    if effect is not None:
        coefficients[columns] = stated_vector(effect, names, "effect")
    sizes = _sizes(groups, grouping_term(scenario.model, group).n_levels, n)
    scenario = replace(scenario, coefficients=coefficients)
    trials = {size: _Trial(scenario.resized(group, size, columns), term) for size in sizes}
    repeats = repeat(
        lambda rng, size: trials[size].run(rng),
        np.repeat(sizes, n).tolist(),
        seed=seed,
        workers=workers,
        progress=progress,
        label="Power",
    )
    errors = dict(Counter(repeats.errors.values()).most_common())
    if not repeats.values:
        raise ModelError(f"Every simulated fit failed, most often with {next(iter(errors))} Check the effect's scale.")
    rows = [_tally(repeats.outcomes[i * n : (i + 1) * n], alpha, level) for i in range(len(sizes))]
    table = ResultFrame(rows, pd.Index(sizes, name="groups"))
    table.insert(0, "rows", [len(trial.scenario.model.y) for trial in trials.values()])
    return Power(
        table=table,
        term=term,
        group=group,
        effect=pd.Series(coefficients[columns], names, name="effect"),
        observed=effect is None and isinstance(model, Fitted),
        scale=facts.link_scale(scenario.model),
        test="Satterthwaite's F test" if is_gaussian(scenario.model) else "Wald's test",
        alpha=alpha,
        level=level,
        errors=errors,
        seed=repeats.seed,
    )


class _Trial:
    """Simulates, fits and tests at one size. Each process lays out the design once."""

    def __init__(self, scenario: Scenario, term: str) -> None:
        self.scenario, self.term = scenario, term

    @cached_property
    def problem(self) -> Any:
        return problem_for(self.scenario.model)

    def run(self, rng: np.random.Generator) -> tuple[float, bool]:
        """The term's p-value, and whether the fit is singular."""
        model = self.scenario.model.with_response(self.scenario.draw(rng))
        fitted = Fitted.search(model, self.scenario.method, self.problem, with_vcov=True)
        if not fitted.converged:
            raise ModelError("The fit is separated." if fitted.unbounded else "The fit did not converge.")
        p_value = float(term_tests(fitted, [model.terms[self.term]])[0].p_value)
        if np.isnan(p_value):
            raise ModelError(f"{self.term} cannot be tested in this design.")
        return p_value, fitted.singular


def _tally(outcomes: list[Outcome], alpha: float, level: float) -> dict[str, float]:
    """A failed fit detects nothing, as it would not in a real study."""
    values, n = [each.value for each in outcomes if each.error is None], len(outcomes)
    hits = sum(p_value < alpha for p_value, _ in values)
    low, high = exact_bounds(hits, n, level)
    return {
        "simulations": n,
        "detected": hits,
        "failed": n - len(values),
        "singular": sum(singular for _, singular in values),
        "power": hits / n,
        "conf_low": low,
        "conf_high": high,
    }


def _scenario(model: Any, data: Any, stated: dict[str, Any]) -> Scenario:
    if isinstance(model, str) and data is not None:
        return from_statement(model, data, stated)
    if not isinstance(model, Fitted):
        raise ModelError("Give power a fit, or a formula with a table of predictors and stated parameters.")
    if data is not None or stated:
        extra = next(iter(stated), "data")
        raise ModelError(f"With a fit, power takes no {extra}. Use term= and effect=, or state a formula in its place.")
    return from_fit(model)


def _columns(model: Model, term: Any) -> slice:
    terms = [label for label, each in model.terms.items() if each.variables]
    if not isinstance(term, str) or term not in terms:
        raise ModelError(
            f"The model has no fixed term {term!r} to test.{suggest(str(term), terms)} "
            f"It has: {', '.join(terms) or 'none'}."
        )
    return model.fixed_terms[term]


def _group(model: Model, along: str | None) -> str:
    groups = grouping_factors(model)
    if not groups:
        raise ModelError("Power is found across numbers of groups, and this model has none. Add a random term.")
    if along is None and len(groups) > 1:
        raise ModelError(f"Say whose levels to count with along=, one of: {', '.join(groups)}.")
    return groups[0] if along is None else grouping_term(model, along).group


def _sizes(groups: Any, present: int, n: int) -> list[int]:
    if groups is None:
        groups = [max(round(present * times), 3) for times in (0.5, 1, 1.5, 2, 3)]
    listed = groups if isinstance(groups, Iterable) and not isinstance(groups, str) else [groups]
    sizes = sorted({whole_number(size, "Each number of groups", least=2) for size in listed})
    if not 0 < len(sizes) * n <= _MOST_FITS:
        raise ModelError(f"groups and n ask for {len(sizes) * n:,} fits. Ask for 1 to {_MOST_FITS:,}.")
    return sizes
