"""Predictions with confidence intervals for the mean and prediction intervals for a new response."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.core.gaussian import Gaussian
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError, confidence_level
from mmreport.inference.engine import is_gaussian
from mmreport.inference.parameters import refuse_separated
from mmreport.inference.prediction import linear_predictor, rows_to_predict
from mmreport.inference.predictive import quantiles
from mmreport.inference.record import Fitted
from mmreport.inference.spread import predictor_variances
from mmreport.inference.surface import GaussianSurface, Surface, surface_for
from mmreport.model import Model
from mmreport.model.design import Design
from mmreport.model.family import is_count

_STEP = 1e-5  # for differences, in standard errors
_POISSON_SHAPE = 1e9  # a larger shape changes no quantile, and loses digits


def predict_intervals(
    fitted: Fitted,
    newdata: Any = None,
    random: bool = True,
    level: float = 0.95,
    weights: Any = None,
    trials: Any = None,
    memberships: Any = None,
) -> pd.DataFrame:
    """Tabulate each row's predicted mean with both kinds of interval."""
    model = fitted.model
    confidence_level(level)
    refuse_separated(fitted, "predictions have no standard errors")
    design, index, complete = rows_to_predict(model, newdata, random, memberships)
    sizes = response_sizes(model, weights, trials, len(index), own=newdata is None)[complete]
    columns = intervals_for(fitted, design, random, level, sizes)
    values, new_group = np.full((len(index), len(columns)), np.nan), np.zeros(len(index), bool)
    values[complete] = np.column_stack(columns)
    for term in design.random:
        new_group[complete] |= term.unseen > 0 if random else True
    names = ["estimate", "std_error", "conf_low", "conf_high", "pred_low", "pred_high"]
    return pd.DataFrame(values, index, names).assign(new_group=new_group)


def intervals_for(fitted: Fitted, design: Design, random: bool, level: float, sizes: Vector) -> list[Vector]:
    """The estimate, its standard error, and the limits for the mean and for a new response."""
    eta = linear_predictor(design, fitted.coefficients, fitted.effects if random else [])
    variances = partial(_variances, design=design, random=random, weights=sizes)
    df, drift = _allow_for_variances(fitted, variances, design if random else None)
    errors = np.sqrt(variances(fitted) + drift)
    margins = special.stdtrit(df, (1 + level) / 2) * errors
    if is_gaussian(fitted.model):
        return [eta, errors[0], *(eta + side * margin for margin in margins for side in (-1, 1))]
    return _generalised(fitted, eta, errors, margins[0], sizes, level)


def response_sizes(model: Model, weights: Any, trials: Any, rows: int, own: bool) -> Vector:
    """Each new response's precision or number of trials."""
    binomial = model.family.name == "binomial"
    if trials is not None and not binomial:
        raise ModelError(f"trials is for the binomial family. Leave it out for the {model.family.name} family.")
    if weights is not None and not is_gaussian(model):
        raise ModelError("weights are the precisions of new Gaussian responses. A binomial response takes trials.")
    given = trials if binomial else weights
    known = is_gaussian(model) and not model.family.has_scale  # a new row's error is then unknown, and left out
    if given is None:
        return (model.trials if binomial else model.weights) if own else np.full(rows, np.inf if known else 1.0)
    try:
        sizes = np.broadcast_to(np.asarray(given, float), rows)
    except (TypeError, ValueError):
        sizes = np.full(1, np.nan)
    if not ((sizes > 0) & (is_count(sizes) if binomial else np.isfinite(sizes))).all():
        subject = "trials must be one whole number" if binomial else "weights must be one number"
        raise ModelError(f"{subject} above zero, or one for each of the {rows:,} rows.")
    return sizes


def _variances(fitted: Fitted, design: Design, random: bool, weights: Vector) -> Matrix:
    """The error variance of each row's mean; and of a new Gaussian response, or else of its linear predictor."""
    if random and design.random and len(weights):
        mean = total = predictor_variances(fitted, None if design is fitted.model.design else design)
    else:
        x = fitted.problem.basis.map @ design.x
        mean = np.einsum("in,in->n", fitted.whitened_vcov @ x, x)
        pairs = zip(fitted.effects, design.random, strict=True)
        total = mean + sum(each.row_variances(term) for each, term in pairs)
    return np.array([mean, total + (fitted.dispersion / weights if is_gaussian(fitted.model) else 0.0)]).clip(0)


def _moved(surface: Surface, x: Vector) -> Fitted:
    """The fit with other variance parameters. A non-Gaussian one keeps its weights, coefficients and modes."""
    fitted, gaussian = surface.fitted, surface.objective
    ratio = math.exp(surface.log_sigma(x)) if isinstance(surface, GaussianSurface) else 1.0
    lambdas = [lambda_ / ratio for lambda_ in surface.lambdas(x)]
    optimum = replace(fitted.optimum, scale=surface.unit * ratio, lambdas=lambdas, lengths=surface.lengths(x))
    vcov = fitted.whitened_vcov
    if isinstance(gaussian, Gaussian):
        surface(x)
        optimum = replace(optimum, beta=gaussian.beta, modes=gaussian.modes)
        vcov = gaussian.vcov * (optimum.scale / gaussian.scale) ** 2
    moved = Fitted(fitted.model, fitted.method, fitted.problem, optimum)
    moved.working_weights, moved.whitened_vcov = fitted.working_weights, vcov
    return moved


def _allow_for_variances(
    fitted: Fitted, variances: Callable[[Fitted], Matrix], design: Design | None
) -> tuple[NDArray, Vector]:
    """Satterthwaite's degrees of freedom, from how each variance changes with one standard error in each direction.

    A process's curve itself depends much on its length scale, so there the variance of that change is returned too.
    """
    surface, curved = surface_for(fitted, fitted.reml), any(term.process for term in fitted.model.design.random)

    def at(x: Vector) -> Matrix:
        moved = _moved(surface, x)
        found = variances(moved)
        eta = linear_predictor(design, moved.coefficients, moved.effects) if design and curved else 0 * found[0]
        return np.vstack([found, eta])

    base, step = at(surface.origin.x), max(_STEP, math.sqrt(surface.objective.rounding))
    changes = (np.square((at(surface.origin.x + step * move) - base) / step) for move in surface.error_directions())
    squares = sum(changes, np.zeros(base.shape))
    df = np.divide(2 * base[:2] ** 2, squares[:2], out=np.full(base[:2].shape, np.inf), where=squares[:2] > 0)
    return df.clip(1), squares[2]


def _generalised(
    fitted: Fitted, eta: Vector, errors: Matrix, margin: Vector, trials: Vector, level: float
) -> list[Vector]:
    family = fitted.model.family
    size = np.full(len(eta), min(fitted.shape, _POISSON_SHAPE)) if fitted.shape else trials
    responses = [quantiles(family, (1 + side * level) / 2, eta, errors[1], size) for side in (-1, 1)]
    with np.errstate(over="ignore"):
        mean, low, high = family.link.inverse(np.array([eta, eta - margin, eta + margin]))
    if family.link.name == "inverse":
        low, high = high, np.where(np.isnan(low) & (eta > 0), np.inf, low)
    divisor = trials if family.name == "binomial" else 1.0
    return [mean, abs(family.link.slope(eta)) * errors[0], low, high, *(each / divisor for each in responses)]
