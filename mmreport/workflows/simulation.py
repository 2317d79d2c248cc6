"""Responses from a formula and stated parameters, with no fit."""

from typing import Any

import numpy as np
import pandas as pd

from mmreport.core.views import Vector
from mmreport.data.reading import as_table
from mmreport.errors import ModelError
from mmreport.inference.prediction import draw_responses, linear_predictor
from mmreport.model import Family
from mmreport.model.building import build_design
from mmreport.model.family import is_count, make_family
from mmreport.model.response import read_weights
from mmreport.model.sample import Sample
from mmreport.workflows.stated import stated_factors, stated_number, stated_processes, stated_vector


def simulate(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    coefficients: Any = None,
    sds: Any = None,
    correlations: Any = None,
    length_scales: Any = None,
    sigma: float | None = None,
    shape: float | None = None,
    trials: Any = None,
    link: str | None = None,
    contrasts: Any = None,
    seed: Any = None,
    n: int | None = None,
) -> pd.Series | pd.DataFrame:
    """Draw a response from a mixed model whose parameters are stated.

    Parameters
    ----------
    formula : str
        As for `fit`. Its left side is not used, and may be left out.
    data : frame, dict or path
        The predictors and groups, such as a table from `crossed`. It is not changed.
    family, link, contrasts
        As for `fit`.
    coefficients : dict, Series or list
        Every fixed effect on the scale of the link, by its name in `Fit.fixef` or in that order.
    sds : dict
        For each grouping factor, the standard deviations of its effects: a number, a list or a dict by name. A process
        goes by its name in `Fit.gp`, such as ``"gp(x)"``.
    correlations : dict, optional
        For a grouping factor, one number for all its correlations, a dict by pairs of effects, or a matrix.
        Those not stated are 0.
    length_scales : dict
        For each ``gp()`` term, its length scale in the input's units; with ``iso=FALSE``, one for each input.
    sigma : float
        The residual standard deviation, for the Gaussian family.
    shape : float
        For the negative binomial and gamma families, as in `Fit.shape`.
    trials : int, str or array_like, optional
        For the binomial family: a number, a column's name or a value for each row. The default is 1.
    seed : int or numpy.random.Generator, optional
    n : int, optional
        How many responses to draw, each with fresh random effects.

    Returns
    -------
    Series or DataFrame
        One response, or with `n` a column for each, indexed like `data`. Binomial draws are successes. A row with a
        missing predictor gets NaN.

    Examples
    --------
    >>> import mmreport as mm
    >>> plots = mm.crossed(wood=30, year=range(10))
    >>> plots["count"] = simulate("~ year + (1 | wood)", plots, "poisson", coefficients=[1, 0.1], sds=0.5, seed=1)
    >>> round(float(mm.fit("count ~ year + (1 | wood)", plots, "poisson").fixef["year"]), 1)
    0.1
    """
    distribution, (design, sample) = make_family(family, link), build_design(with_left_side(formula), data, contrasts)
    known = linear_predictor(design, stated_vector(coefficients, design.columns, "coefficients"), [])
    roots = stated_processes(design.random, length_scales)
    factors = [(term, own, roots.get(term.group)) for term, own in stated_factors(design.random, sds, correlations)]
    dispersion = stated_dispersion(distribution, sigma, shape)
    noise = dispersion, np.ones(len(sample)), stated_trials(distribution, trials, data, sample)
    try:
        with np.errstate(over="raise"):
            draws = draw_responses(distribution, known, factors, *noise, 1 if n is None else n, seed)
    except ModelError:
        raise
    except (FloatingPointError, ValueError):
        draws = None
    if draws is None or not np.isfinite(draws).all():
        raise ModelError(
            f"Some means are too large or impossible: the fixed effects alone run from {known.min():.3g} to "
            f"{known.max():.3g} on the {distribution.link.name} scale. State coefficients and sds on that scale, and "
            "centre large predictors."
        )
    rows = np.full((sample.given.count, len(draws)), np.nan)
    rows[sample.positions] = draws.T
    if n is None:
        return pd.Series(rows[:, 0], sample.given_index, name="simulated", copy=False)
    return pd.DataFrame(rows, sample.given_index, copy=False)


def with_left_side(formula: str) -> str:
    """Name the response of a formula that leaves it out."""
    return f"simulated.response {formula}" if isinstance(formula, str) and formula.lstrip().startswith("~") else formula


def stated_dispersion(family: Family, sigma: float | None, shape: float | None) -> float:
    """The dispersion, from whichever of `sigma` and `shape` the family has."""
    needed = {"gaussian": "sigma", "negative_binomial": "shape", "gamma": "shape"}.get(family.name)
    for name, value in (("sigma", sigma), ("shape", shape)):
        if value is not None and name != needed:
            remedy = f"State its {needed}." if needed else "For extra variation, add a random term by row."
            raise ModelError(f"The {family.name} family has no {name}. {remedy}")
    if needed == "shape":
        return 1 / stated_number(shape, "shape", low=1e-6)
    return stated_number(sigma, "sigma, the residual standard deviation,", low=0) ** 2 if needed else 1.0


def stated_trials(family: Family, trials: Any, data: Any, sample: Sample) -> Vector:
    """The binomial trials of each row used; ones for other families."""
    if trials is None:
        return np.ones(len(sample))
    if family.name != "binomial":
        raise ModelError(f"The {family.name} family has no trials. Leave them out, or use family='binomial'.")
    if not hasattr(trials, "__len__"):
        values = np.full(len(sample), stated_number(trials, "trials"))
    elif isinstance(trials, str) or len(trials) == sample.given.count:
        values = read_weights(trials, as_table(data))[sample.positions]
    else:
        raise ModelError(f"trials has {len(trials)} values for {sample.given.count} rows. Give one, or one for each.")
    sample.require(is_count(values), values, "The number of trials", "Trials must be whole and not negative.")
    return values
