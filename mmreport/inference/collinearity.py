"""Fox and Monette's generalised variance inflation factors."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.inference.record import Fitted


def collinearity(fitted: Fitted) -> pd.DataFrame:
    """By term: `df`, `vif` and `se_factor`. Redundant and unbounded coefficients are left out, as is the intercept."""
    usable, columns = set(fitted.fixef.index) - set(fitted.unbounded), fitted.model.design.columns
    owners = {
        name: label
        for label, term in fitted.model.terms.items()
        for name in columns[term.columns]
        if term.variables and name in usable
    }
    vcov = fitted.vcov.loc[list(owners), list(owners)].to_numpy()
    errors = np.sqrt(vcov.diagonal())
    correlations = vcov / errors / errors[:, None]
    inverse, rows = np.linalg.inv(correlations), {}
    for label in dict.fromkeys(owners.values()):
        own = np.flatnonzero([owner == label for owner in owners.values()])
        # The determinant of the other terms' block, over that of the whole, is that of this block of the inverse.
        log_vif = max(_log_determinant(correlations, own) + _log_determinant(inverse, own), 0.0)
        rows[label] = len(own), np.exp(log_vif), np.exp(log_vif / (2 * len(own)))
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), ["df", "vif", "se_factor"], float)
    return table.astype({"df": int})


def _log_determinant(matrix: NDArray, block: NDArray) -> float:
    return float(np.linalg.slogdet(matrix[np.ix_(block, block)])[1])
