"""Tests and intervals for the coefficients."""

import pandas as pd

from mmreport.inference.combinations import SATTERTHWAITE, df_method, t_tests
from mmreport.inference.record import Fitted


def coef_table(fitted: Fitted, level: float = 0.95, df: str = SATTERTHWAITE) -> pd.DataFrame:
    """Test each coefficient: by t in a Gaussian model, and by Wald's z otherwise."""
    table = t_tests(fitted, fitted.to_user.T, fitted.fixef.to_numpy(), df_method(fitted, df), level)
    return table.set_axis(fitted.fixef.index)
