"""Comparing fits to the same data: information criteria, likelihood-ratio tests and the parametric bootstrap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mmreport.errors import ModelError, whole_number
from mmreport.inference.deletions import by_maximum_likelihood, likelihood_ratio
from mmreport.inference.engine import is_gaussian
from mmreport.inference.nesting import fixed_within, is_nested, random_within
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.replicate import Progress, repeat
from mmreport.replicate.repetition import root_seed

_TIE = 1e-5  # deviances this close are equal; under the null many statistics are 0
_DENSITIES = ("gaussian", "gamma")
_COLUMNS = ["formula", "family", "n_parameters", "loglik", "aic", "bic", "converged"]
_COLUMNS += ["against", "statistic", "df", "p_value", "boundary"]


def compare(
    *fits: Fitted,
    names: Sequence[str] | None = None,
    reml: bool = True,
    bootstrap: int = 0,
    seed: Any = None,
    workers: int | None = None,
    progress: Progress = None,
) -> pd.DataFrame:
    """Compare fits to the same rows, testing each against the largest of the others that is nested in it.

    Parameters
    ----------
    *fits : Fit
        Two or more. They are not changed.
    names : sequence of str, optional
        What to call them; by default "model 1", "model 2" and so on, in the order given.
    reml : bool
        Whether REML fits that share their fixed effects are compared as they are. Otherwise, and whenever the fixed
        effects differ, REML fits are refitted by maximum likelihood.
    bootstrap : int
        How many responses to simulate from the smaller model of each test, for a p-value that does not rely on the
        chi-square distribution.
    seed, workers, progress : optional
        For the bootstrap, as in `mmreport.replicate.repeat`. The result does not depend on `workers`.

    Returns
    -------
    DataFrame
        By model, from the fewest parameters: `formula`, `family`, `n_parameters`, `loglik`, `aic`, `bic`,
        `converged`; and, where a smaller model is nested in it, `against`, `statistic`, `df`, `p_value`, and
        `boundary`, which says that a variance is tested and so `p_value` is too large. The bootstrap adds
        `p_bootstrap`, `draws` and `failed`. ``attrs`` holds `reml`, `refitted` and `seed`.

    Raises
    ------
    ModelError
        If the fits differ in their rows or their response.

    Examples
    --------
    >>> import mmreport as mm
    >>> data = mm.dataset("sleepstudy")
    >>> flat, rising = (mm.fit(f"Reaction ~ {x} + (Days | Subject)", data) for x in ("1", "Days"))
    >>> mm.compare(flat, rising)["statistic"].round(2).tolist()
    [nan, 23.54]
    """
    given = _named(fits, names)
    draws = whole_number(bootstrap, "bootstrap, the number of draws,", least=0)
    root = root_seed(seed) if draws else None
    restricted = bool(reml) and all(_same_restriction(fits[0], fit) for fit in fits)
    ordered = sorted(given.items(), key=lambda item: item[1].n_parameters)
    models = {name: fit if restricted else by_maximum_likelihood(fit) for name, fit in ordered}
    rows = []
    for fit in models.values():
        described = fit.model.formula, fit.model.family.name, fit.n_parameters, fit.loglik, fit.aic, fit.bic
        row = dict(zip(_COLUMNS, (*described, fit.converged), strict=False)) | {"boundary": False}
        against = next((other for other in reversed(models) if _can_test(models[other], fit)), None)
        if against is not None:
            small = models[against]
            row |= likelihood_ratio(small, fit) | {"against": against, "boundary": _on_boundary(small, fit)}
            if draws:
                row |= _bootstrap(small, fit, draws, seed=root, workers=workers, progress=progress)
        rows.append(row)
    columns = _COLUMNS + ["p_bootstrap", "draws", "failed"] * bool(draws)
    table = ResultFrame(rows, pd.Index(list(models), name="model"), columns)
    table.attrs = {"reml": restricted, "refitted": not restricted and any(fit.reml for fit in fits), "seed": root}
    return table


def _named(fits: Sequence[Fitted], names: Sequence[str] | None) -> dict[str, Fitted]:
    if len(fits) < 2 or not all(isinstance(fit, Fitted) for fit in fits):
        raise ModelError("compare() takes two or more fits, as in compare(small, large). For one, use fit.drop1().")
    names = [f"model {i + 1}" for i in range(len(fits))] if names is None else names
    if isinstance(names, str) or not len(names) == len({*names}) == len(fits):
        raise ModelError(f"names must be a list with a different name for each of the {len(fits)} fits.")
    for name, fit in zip(names[1:], fits[1:], strict=True):
        if fault := _incomparable(fits[0], fit):
            raise ModelError(f"Cannot compare {names[0]} with {name}: {fault}")
    return dict(zip(map(str, names), fits, strict=True))


def _incomparable(first: Fitted, second: Fitted) -> str | None:
    """Say why two likelihoods are not of the same data."""
    a, b = first.model, second.model
    same_response = np.array_equal(a.y, b.y) and np.array_equal(a.trials, b.trials)
    # Labels may have been reset, so other labels mean other rows only if both fits drew on the same table.
    if not a.index.equals(b.index) and (not same_response or (a.rows_given == b.rows_given > len(a.y))):
        return (
            f"they were fitted to different rows ({len(a.y):,} and {len(b.y):,}). Drop the rows that either model "
            "cannot use, as with data.dropna(subset=[...]), and fit both to that table."
        )
    if not same_response:
        return f"their responses differ ({a.response} and {b.response}). Fit both to the same values, in one order."
    if (a.family.name in _DENSITIES) != (b.family.name in _DENSITIES):
        return f"a {a.family.name} likelihood and a {b.family.name} one are a density and a probability. Use one kind."
    if not np.array_equal(a.weights, b.weights) and not (is_gaussian(a) and is_gaussian(b)):
        return "their weights differ, so they count the rows differently. Fit both with the same weights."
    return None


def _same_restriction(first: Fitted, second: Fitted) -> bool:
    """Whether two REML criteria are likelihoods of the same residuals. They depend even on the units of X."""
    a, b = first.model, second.model
    if not (first.reml and second.reml and np.array_equal(a.weights, b.weights)):
        return False
    volumes = [np.log(abs(fit.to_user.diagonal())).sum() for fit in (first, second)]
    return a is b or (abs(volumes[0] - volumes[1]) < 1e-7 and fixed_within(a, b) and fixed_within(b, a))


def _can_test(small: Fitted, large: Fitted) -> bool:
    """Likelihoods approximated in different ways would differ even if the models did not."""
    alike = small.method.nagq == large.method.nagq or not small.model.design.random
    return small.n_parameters < large.n_parameters and alike and is_nested(small.model, large.model)


def _on_boundary(small: Fitted, large: Fitted) -> bool:
    """Whether the larger model has a variance that the smaller sets to zero, and not only more correlations."""
    effects = [sum(term.width for term in fit.problem.terms) for fit in (small, large)]
    more_effects = effects[0] < effects[1] and not random_within(large.model, small.model)
    return more_effects or small.model.family.name != large.model.family.name


def _bootstrap(small: Fitted, large: Fitted, draws: int, **options: Any) -> dict[str, float]:
    """Count the observed statistic among the simulated ones, so that the p-value is never 0."""
    found = repeat(partial(_null_statistic, small, large), draws, label="Bootstrap", **options)
    statistics, observed = np.array(found.values), likelihood_ratio(small, large)["statistic"]
    p = (1 + (statistics >= observed - _TIE).sum()) / (1 + len(statistics)) if len(statistics) else np.nan
    return {"p_bootstrap": p, "draws": draws, "failed": found.failed}


def _null_statistic(small: Fitted, large: Fitted, rng: np.random.Generator) -> float:
    y = small.simulate(seed=rng).to_numpy()[:, 0]
    refits = [
        Fitted.search(fit.model.with_response(y), replace(fit.method, procedure=None), fit.problem)
        for fit in (small, large)
    ]
    # Under separation the likelihood still has its limit, and leaving those draws out would bias the test.
    if not all(refit.converged or refit.unbounded for refit in refits):
        raise ModelError("A refit did not converge.")
    return likelihood_ratio(*refits)["statistic"]
