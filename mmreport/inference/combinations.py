"""Wald tests of linear combinations of the whitened coefficients, with their degrees of freedom."""

from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.core.gaussian import Gaussian
from mmreport.core.uncertainty import Wobble, expected_wobble, wobble
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError, confidence_level, one_of
from mmreport.inference.engine import is_gaussian
from mmreport.inference.record import Fitted

SATTERTHWAITE, KENWARD_ROGER, ASYMPTOTIC = METHODS = ("satterthwaite", "kenward-roger", "asymptotic")

# A report makes many tests, and on a large model each wobble takes several factorisations.
_KNOWN: WeakKeyDictionary[Fitted, dict[str, Wobble]] = WeakKeyDictionary()


class JointTest(NamedTuple):
    """An F test; or, where `den_df` is infinite, a chi-square test."""

    num_df: int
    den_df: float = np.nan
    statistic: float = np.nan
    p_value: float = np.nan


def df_method(fitted: Fitted, df: str) -> str:
    """The method that `df` stands for in this model. Only a Gaussian model has finite degrees of freedom."""
    method = one_of(df.lower() if isinstance(df, str) else df, METHODS, "df")
    if method == KENWARD_ROGER and not is_gaussian(fitted.model):
        raise ModelError(
            f"Kenward and Roger's method is for Gaussian models, not the {fitted.model.family.name} family. "
            "Leave df out for Wald tests, or use compare() with bootstrap=1000."
        )
    if method == KENWARD_ROGER and not fitted.reml:
        raise ModelError("Kenward and Roger's method needs a REML fit. Fit again without reml=False, or leave df out.")
    if method == KENWARD_ROGER and any(term.process for term in fitted.model.design.random):
        raise ModelError("Kenward and Roger's method cannot allow for the length scale of gp(). Leave df out.")
    estimates_variance = fitted.model.family.has_scale or fitted.model.design.random
    return method if is_gaussian(fitted.model) and estimates_variance else ASYMPTOTIC


def wobble_of(fitted: Fitted, method: str) -> Wobble:
    """The covariance of the whitened coefficients, and its own uncertainty according to a method."""
    if method == ASYMPTOTIC:
        vcov = fitted.whitened_vcov
        return Wobble(vcov, np.empty((0, *vcov.shape)), vcov)
    known = _KNOWN.setdefault(fitted, {})
    if method not in known:
        known[method] = (wobble if method == SATTERTHWAITE else expected_wobble)(cast(Gaussian, fitted.objective()))
    return known[method]


def satterthwaite(wobble: Wobble, contrasts: Matrix) -> Vector:
    """The degrees of freedom of each row's combination. For a single one, Kenward and Roger's formula is the same."""
    variances = _variances(wobble.vcov, contrasts)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = sum(((_variances(change, contrasts) / variances) ** 2 for change in wobble.changes), 0 * variances)
        return 2 / spread


def _variances(vcov: Matrix, rows: Matrix) -> Vector:
    return np.einsum("ia,ia->i", rows @ vcov, rows)


def is_unbounded(fitted: Fitted, rows: Matrix) -> NDArray[np.bool_]:
    """Mark the combinations that have no finite estimate, because of separation."""
    return np.linalg.norm(rows @ fitted.optimum.unbounded.T, axis=1) > 1e-6 * np.linalg.norm(rows, axis=1)


def t_tests(fitted: Fitted, rows: Matrix, estimate: Vector, method: str, level: float, null: Any = 0.0) -> pd.DataFrame:
    """Test estimates against `null`, given their derivatives in the whitened coefficients, one to a row."""
    confidence_level(level)
    found, unbounded = wobble_of(fitted, method), is_unbounded(fitted, rows)
    error, df = np.sqrt(np.where(unbounded, np.inf, _variances(found.adjusted, rows))), satterthwaite(found, rows)
    with np.errstate(invalid="ignore", divide="ignore"):  # the model may fix a combination at zero
        statistic = (estimate - null) / error
    margin = np.where(error == 0, 0, special.stdtrit(df, (1 + level) / 2) * error)
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": error,
            "df": df,
            "statistic": statistic,
            "p_value": 2 * special.stdtr(df, -abs(statistic)),
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
        }
    )


def joint_test(fitted: Fitted, rows: Matrix, method: str, null: Any = 0.0) -> JointTest:
    """Test that independent combinations all equal `null`. If one is unbounded there is no Wald test."""
    q = len(rows)
    if not q or is_unbounded(fitted, rows).any():
        return JointTest(q)
    found = wobble_of(fitted, method)
    axes, triangle = np.linalg.qr(rows.T)  # the rows may be in very different units
    distance = np.linalg.solve(triangle.T, rows @ fitted.optimum.beta - null)
    wald = float(distance @ np.linalg.solve(axes.T @ found.adjusted @ axes, distance))
    if not found.changes.any():
        return JointTest(q, np.inf, wald, special.chdtrc(q, wald))
    # These combinations are uncorrelated and have variance 1.
    root = np.linalg.cholesky(axes.T @ found.vcov @ axes)
    standard = np.linalg.solve(root, axes.T)
    if method == KENWARD_ROGER:
        df, scale = _kenward_roger(standard @ found.changes @ standard.T)
    else:
        principal = np.linalg.svd(triangle.T @ root)[2]
        df, scale = _pooled(satterthwaite(found, principal @ standard)), 1.0
    return JointTest(q, df, scale * wald / q, special.fdtrc(q, df, scale * wald / q))


def _pooled(dfs: Vector) -> float:
    """Fai and Cornelius's rule: the F distribution whose mean is that of the average of the squared t statistics."""
    if np.ptp(dfs) < 1e-4 * dfs.min():
        return float(dfs.mean())
    return 2.0 if dfs.min() <= 2 else float(2 + 1 / np.mean(1 / (dfs - 2)))


def _kenward_roger(changes: NDArray) -> tuple[float, float]:
    """The denominator df and the multiplier of F, from the changes in a covariance matrix that is the identity."""
    q = changes.shape[1]
    a1, a2 = np.square(np.einsum("dii->d", changes)).sum(), np.square(changes).sum()
    if a1 > (1 - 1e-7) * q * a2:  # the test is exact, and at 2 df the general formula would be 0 / 0
        return 2 * q / a2, 1.0
    g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
    b = (a1 + 6 * a2) / (2 * q) / (3 * q + 2 * (1 - g))
    mean = 1 / (1 - a2 / q)
    variance = 2 / q * (1 + g * b) / ((1 - (q - g) * b) ** 2 * (1 - (q + 2 - g) * b))
    df = 4 + (q + 2) / (q * variance / (2 * mean**2) - 1)
    scale = df / (mean * (df - 2))
    return (df, scale) if df > 0 and scale > 0 else (np.nan, np.nan)
