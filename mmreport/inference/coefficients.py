"""Tests and intervals for the coefficients."""

from typing import cast

import numpy as np
import pandas as pd
from scipy import special

from mmreport.core.gaussian import Gaussian
from mmreport.core.uncertainty import Wobble, wobble
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError
from mmreport.inference.engine import is_gaussian
from mmreport.inference.record import Fitted


def satterthwaite(wobble: Wobble, contrasts: Matrix) -> Vector:
    """The degrees of freedom of each row's combination of the whitened coefficients."""
    variances = np.einsum("ia,ia->i", contrasts @ wobble.vcov, contrasts)
    changes = np.einsum("dia,ia->di", contrasts @ wobble.changes, contrasts)
    return 2 * variances**2 / np.square(changes).sum(axis=0)


def coef_table(fitted: Fitted, level: float = 0.95) -> pd.DataFrame:
    """Satterthwaite's t tests for a Gaussian model, and Wald's z tests otherwise."""
    if not 0 < level < 1:
        raise ModelError(f"The confidence level must lie between 0 and 1, such as 0.95, not {level!r}.")
    estimate, error = fitted.fixef, np.sqrt(np.diag(fitted.vcov))
    df = np.full(len(estimate), np.inf)
    if is_gaussian(fitted.model):
        df = satterthwaite(wobble(cast(Gaussian, fitted.objective())), fitted.to_user.T)
    margin = special.stdtrit(df, (1 + level) / 2) * error
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": error,
            "df": df,
            "statistic": estimate / error,
            "p_value": 2 * special.stdtr(df, -abs(estimate / error)),
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
        }
    )
