"""How much the fit leans on each row, and how far its coefficients move when a group is left out."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mmreport.core.conditional import Conditional
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError, whole_number
from mmreport.inference.engine import is_gaussian, problem_for
from mmreport.inference.predictor_draws import evaluate_rows
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.inference.spread import as_given, predictor_variances
from mmreport.model.design import RandomTerm
from mmreport.model.resampling import grouping_factors, grouping_term, is_nested, take_rows
from mmreport.replicate import Progress, repeat

BUDGET = 4.0  # nominal seconds of refitting, reckoned from the model's size so that every machine chooses alike


@dataclass(frozen=True, eq=False, repr=False)
class Influence:
    """What leaving out each level of a grouping factor does to the coefficients.

    Attributes
    ----------
    group : str
    levels : DataFrame
        By level: its `rows`, `cooks_distance`, the `method` ("refit", "approximation" or "failed") and any `error`.
    dfbetas : DataFrame
        By level and coefficient: the estimate less the estimate without that level, in the fit's standard errors.
    fitted : Fit
        The fit to all the levels.
    """

    group: str
    levels: pd.DataFrame
    dfbetas: pd.DataFrame
    fitted: Fitted

    @property
    def refits(self) -> int:
        """How many refits were tried."""
        return int((self.levels["method"] != "approximation").sum())

    @property
    def failed(self) -> int:
        """How many of them failed. Their distances are missing."""
        return int((self.levels["method"] == "failed").sum())

    def __repr__(self) -> str:
        return f"Influence({self.group!r}, {len(self.levels)} levels, {self.refits} refits, {self.failed} failed)"


def leverage(fitted: Fitted) -> pd.Series:
    """How far each row's fitted value follows its own response, through the fixed and the random effects."""
    values = predictor_variances(fitted) * fitted.working_weights / fitted.optimum.scale**2
    return pd.Series(values, fitted.model.index, name="leverage")


def obstacle(fitted: Fitted) -> str:
    """Why influence cannot be measured, if it cannot."""
    if not grouping_factors(fitted.model):
        return "the model has no ordinary grouping factor"
    if not len(fitted.fixef):
        return "the model has no fixed effects"
    if fitted.unbounded or fitted.separating_groups:
        return "the fit is separated, so some of its estimates are not finite"
    return ""


def influence(
    fitted: Fitted,
    group: str | None = None,
    refits: Any = None,
    workers: int | None = None,
    progress: Progress = None,
) -> Influence:
    """Refit without each level; or, of too many, without those that one Newton step finds most influential."""
    if reason := obstacle(fitted):
        raise ModelError(f"Influence by group cannot be measured, because {reason}. Use leverage instead.")
    term = grouping_term(fitted.model, grouping_factors(fitted.model)[0] if group is None else group)
    count = affordable_refits(fitted) if refits is None else refits
    count = term.n_levels if count == "all" else whole_number(count, 'refits, unless it is "all",', least=0)
    shifts = _one_step(fitted, term) if count < term.n_levels else np.zeros((term.n_levels, len(fitted.fixef)))
    chosen = np.argsort(-_distances(fitted, shifts), kind="stable")[:count]
    task = partial(_shift, fitted, term.group)
    outcomes = repeat(task, chosen.tolist(), seed=0, workers=workers, progress=progress, label="Influence").outcomes
    methods, errors = np.full(term.n_levels, "approximation", object), np.full(term.n_levels, None)
    for level, outcome in zip(chosen, outcomes, strict=True):
        methods[level], errors[level] = "refit" if outcome.error is None else "failed", outcome.error
        shifts[level] = outcome.value if outcome.error is None else np.nan
    columns = {"rows": np.bincount(term.codes), "cooks_distance": _distances(fitted, shifts)}
    index, standardised = pd.Index(term.levels, name=term.group), shifts @ fitted.to_user / np.diag(fitted.vcov) ** 0.5
    levels = ResultFrame(columns | {"method": methods, "error": errors}, index)
    return Influence(term.group, levels, pd.DataFrame(standardised, index, fitted.fixef.index), fitted)


def affordable_refits(fitted: Fitted, seconds: float = BUDGET) -> int:
    """How many refits take about so long on one core."""
    widths = [term.width for term in fitted.problem.terms]
    p, effects = len(fitted.fixef), sum(widths)
    steps, dense = min(fitted.evaluations, 12 + effects**2), 1e-10 * fitted.problem.pattern.largest_square**3
    if is_gaussian(fitted.model):
        rows = 2e-8 * (p + effects) + 2e-10 * p**2
    else:
        rows = steps * 2e-8 * (p / 4 + effects + 2 + fitted.method.nagq**effects / 4)
        dense *= 3
    classic = 30 if fitted.classic else 1
    return int(seconds / classic / (2e-3 + steps * (3e-4 + dense) + rows * fitted.nobs))


def _shift(fitted: Fitted, group: str, _: np.random.Generator, level: int) -> Vector:
    """The whitened coefficients, less those of the fit without a level."""
    model = take_rows(fitted.model, np.flatnonzero(grouping_term(fitted.model, group).codes != level))
    without = Fitted.search(model, fitted.method, problem_for(model), None if fitted.classic else fitted)
    if lost := [name for name in without.redundant if name not in fitted.redundant] or without.unbounded:
        raise ModelError(f"Without this level, {lost[0]} cannot be estimated.")
    if not without.converged:
        raise ModelError("Without this level, the fit did not converge.")
    return np.linalg.solve(fitted.to_user.T, (fitted.fixef - without.fixef[fitted.fixef.index]).to_numpy())


def _one_step(fitted: Fitted, term: RandomTerm) -> Matrix:
    """Each level's pull on the coefficients, with the variances held fixed. The effects nested in it leave with it."""
    x = _unabsorbed(fitted)
    weighted = x * fitted.working_weights / fitted.optimum.scale**2
    for each in fitted.effects:
        if each.term.is_grouping and is_nested(codes := each.term.codes, term.codes):
            for z in each.factor.T @ each.term.values:
                x += z * np.array([np.bincount(codes, z * row) for row in weighted])[:, codes]
    score = evaluate_rows(fitted, fitted.linear_predictor.to_numpy()).score
    pulls = np.array([np.bincount(term.codes, row * score) for row in x]).T
    # Laplace's determinant balances the sum of these pulls, and each level takes its share of that with it.
    remaining = 1 - np.bincount(term.codes) / fitted.nobs  # roughly the share of the information that is left
    return (pulls - pulls.mean(axis=0)) @ fitted.whitened_vcov / remaining[:, None]


def _unabsorbed(fitted: Fitted) -> Matrix:
    """What the random effects leave of each whitened fixed column."""
    problem = fitted.problem
    weights = np.ones(fitted.nobs) if is_gaussian(fitted.model) else problem.arrange(fitted.working_weights)
    conditional = Conditional(problem, weights, fitted.optimum.lambdas, fitted.optimum.lengths, len(problem.x))
    return as_given(problem, conditional.by_row(problem.x)[1])


def _distances(fitted: Fitted, shifts: Matrix) -> Vector:
    return np.einsum("la,la->l", shifts @ np.linalg.inv(fitted.whitened_vcov), shifts) / shifts.shape[1]
