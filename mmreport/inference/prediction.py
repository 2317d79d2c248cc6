"""From estimates back to rows: predictions, residuals and simulated responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.core.views import Matrix, Vector
from mmreport.data.reading import as_table
from mmreport.data.table import Table, suggest
from mmreport.errors import ModelError, one_of, whole_number
from mmreport.inference.effects import Effects
from mmreport.model import Family, Model
from mmreport.model.design import Design, RandomTerm
from mmreport.model.formula import parse_formula
from mmreport.replicate.repetition import generator


def linear_predictor(design: Design, coefficients: Vector, effects: Sequence[Effects]) -> Vector:
    """The offset and fixed part, plus the random part if `effects` is not empty."""
    eta = design.offset + np.einsum("i,in->n", coefficients, design.x)
    for term, each in zip(design.random, effects, strict=False):
        eta += each.contribution(term)
    return eta


def rows_to_predict(
    model: Model, newdata: Any, random: bool, memberships: Any, *, terms: bool = True
) -> tuple[Design, pd.Index, NDArray[np.bool_]]:
    """As `Model.design_for`, or the fitted rows without `newdata`. Unless `random`, every group is unseen.

    `terms` says whether the random terms are needed even so, for their variances.
    """
    if newdata is None:
        return model.design, model.index, np.ones(len(model.y), bool)
    table = as_table(newdata)
    if random:
        _require_groups(model, table, memberships)
    return model.design_for(table, random or terms, groups=random, memberships=memberships)


def _require_groups(model: Model, table: Table, memberships: Any) -> None:
    formula = parse_formula(model.formula)
    for name, role in formula.predictor_uses:
        given = name in table.names or (role == "members" and memberships is not None)
        if not given and (name, role) not in formula.effect_uses:
            weights = ", pass the new rows' weights as memberships=" * (role == "members")
            raise ModelError(
                f"The table has no column {name!r}, so the groups of its rows are unknown.{suggest(name, table.names)} "
                f"Add the column{weights}, or predict for a typical group with random=False."
            )


def predict(
    model: Model, coefficients: Vector, effects: Sequence[Effects], newdata: Any, memberships: Any = None
) -> pd.Series:
    """The mean response of new rows, or of the fitted ones."""
    design, index, complete = rows_to_predict(model, newdata, bool(effects), memberships, terms=False)
    mean = np.full(len(index), np.nan)
    mean[complete] = model.family.link.inverse(linear_predictor(design, coefficients, effects))
    return pd.Series(mean, index, name="predicted")


def residuals(model: Model, fitted: pd.Series, kind: str, dispersion: float) -> pd.Series:
    """Residuals as lme4 defines them."""
    y, mean, weights = model.y / model.trials, fitted.to_numpy(), model.weights * model.trials
    values = y - mean
    if one_of(kind, ("response", "pearson", "deviance"), "kind") == "pearson":
        values *= np.sqrt(weights / np.maximum(model.family.variance(mean, dispersion), 1e-300))
    elif kind == "deviance":
        values = np.sign(values) * np.sqrt(weights * model.family.deviance(y, mean, dispersion))
    return pd.Series(values, fitted.index, name="residual")


def simulate(
    model: Model,
    coefficients: Vector,
    effects: Sequence[Effects],
    dispersion: float,
    n: int,
    seed: Any,
    new_groups: bool,
) -> pd.DataFrame:
    """Draw responses from a fit, with fresh random effects or with its own."""
    known = linear_predictor(model.design, coefficients, [] if new_groups else effects)
    factors = [(each.term, each.factor, each.across_levels) for each in effects] if new_groups else []
    draws = draw_responses(model.family, known, factors, dispersion, model.weights, model.trials, n, seed)
    return pd.DataFrame(draws.T, model.index, copy=False)


def draw_responses(
    family: Family,
    known: Vector,
    factors: Sequence[tuple[RandomTerm, Matrix, Matrix | None]],
    dispersion: float,
    weights: Vector,
    trials: Vector,
    n: int,
    seed: Any,
) -> Matrix:
    """Draw responses one after another, so that the first few do not depend on how many are asked for.

    To the `known` part of the linear predictor each term adds effects whose covariance is ``factor @ factor.T``,
    independently for each level unless a root of their correlation is given too.
    """
    rng = generator(seed)
    draws = np.empty((whole_number(n, "The number of responses to simulate"), len(known)))
    for draw in draws:
        eta = known.copy()
        for term, factor, across_levels in factors:
            spherical = rng.standard_normal((factor.shape[1], term.n_levels))
            spherical = spherical if across_levels is None else spherical @ across_levels.T
            eta += term.times(np.einsum("ij,jk->ik", factor, spherical))
        if family.link.name == "inverse" and eta.min() <= 0:
            raise ModelError("Under the inverse link a drawn group has an impossible mean. Use the log link.")
        draw[:] = family.draw(rng, family.link.inverse(eta), dispersion, weights, trials)
    return draws
