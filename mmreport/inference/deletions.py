"""Likelihood-ratio tests, and the deletion of single terms."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from mmreport.inference.anova import contains
from mmreport.inference.record import Fitted
from mmreport.replicate.progress import Progress, with_progress


def by_maximum_likelihood(fitted: Fitted) -> Fitted:
    """The fit itself, or the same model fitted again without REML."""
    if not fitted.reml:
        return fitted
    return fitted.search(fitted.model, replace(fitted.method, reml=False), fitted.problem)


def likelihood_ratio(small: Fitted, large: Fitted) -> dict[str, float]:
    """Test a model against one that it is nested in."""
    statistic, df = max(2 * (large.loglik - small.loglik), 0.0), large.n_parameters - small.n_parameters
    if df <= 0:
        return {"statistic": np.nan, "df": 0, "p_value": np.nan}
    return {"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic)}


def drop1(fitted: Fitted, progress: Progress = None) -> pd.DataFrame:
    """Refit without each fixed term that no interaction contains, and test the loss of likelihood."""
    full, terms, rows = by_maximum_likelihood(fitted), fitted.model.terms.values(), {}
    free = [term for term in terms if term.variables and not any(contains(other, term) for other in terms)]
    for term in with_progress(free, progress, "Deletions"):
        written = ":".join(variable.node.code for variable in term.variables)
        less = full.with_formula(f"{full.model.formula} - {written}")
        changes = {"aic_change": less.aic - full.aic, "bic_change": less.bic - full.bic}
        rows[term.label] = likelihood_ratio(less, full) | changes | {"converged": less.converged and full.converged}
    columns = ["statistic", "df", "p_value", "aic_change", "bic_change", "converged"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), columns)
