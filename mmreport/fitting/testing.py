"""A fit's methods that test its coefficients and terms."""

from typing import Any

import pandas as pd

from mmreport.errors import ModelError
from mmreport.inference.anova import anova
from mmreport.inference.coefficients import coef_table
from mmreport.inference.deletions import drop1
from mmreport.inference.hypotheses import linear_test
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.replicate import Progress


class Testing(Fitted):
    """Part of `Fit`."""

    def coef_table(self, df: str = "satterthwaite", *, level: float = 0.95) -> pd.DataFrame:
        """Test each coefficient: by t in a Gaussian model, and by Wald's z otherwise.

        Parameters
        ----------
        df : {"satterthwaite", "kenward-roger", "asymptotic"}
            How a Gaussian model's degrees of freedom are found. Kenward and Roger's method needs REML, and also
            enlarges the standard errors.
        level : float
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            By coefficient: `estimate`, `std_error`, `df`, `statistic`, `p_value`, `conf_low`, `conf_high`.
        """
        return ResultFrame(coef_table(self, level, df))

    def anova(self, type: int = 3, df: str = "satterthwaite") -> pd.DataFrame:
        """Test each fixed term, whatever its contrasts.

        Parameters
        ----------
        type : {3, 2}
            Type III averages equally over the factors that a term interacts with, and holds the covariates that it
            interacts with at zero. Type II tests a term as if the interactions that contain it were absent.
        df : str
            As in `coef_table`.

        Returns
        -------
        DataFrame
            By term: `num_df`, `den_df`, `statistic`, `p_value`. The statistic is F, or Wald's chi-square where
            `den_df` is infinite. It is NaN for a term that is confounded with others or separates the outcomes.
        """
        if isinstance(type, Fitted):
            raise ModelError("anova tests the terms of one fit. To compare fits, call mm.compare(first, second).")
        return ResultFrame(anova(self, type, df))

    def test(
        self, hypothesis: Any, rhs: Any = None, *, joint: bool = True, df: str = "satterthwaite", level: float = 0.95
    ) -> pd.DataFrame:
        """Test linear equations in the coefficients.

        Parameters
        ----------
        hypothesis : str, dict, list or matrix
            Text such as ``"Days = 10"`` or ``"f[T.b] = f[T.c] = 0"``; weights by coefficient; a list of either; or
            a matrix with a column for each entry of `fixef`.
        rhs : float or array_like, optional
            What the weighted sums equal, if not 0.
        joint : bool
            Whether to test the equations together, with the columns of `anova`, or singly, with those of `coef_table`.
        df, level
            As in `coef_table`.
        """
        return ResultFrame(linear_test(self, hypothesis, rhs, df, joint, level))

    def drop1(self, *, progress: Progress = None) -> pd.DataFrame:
        """Test each fixed term that no interaction contains, by refitting without it by maximum likelihood.

        Parameters
        ----------
        progress : callable or bool, optional
            As for `bootstrap`.

        Returns
        -------
        DataFrame
            By term: the likelihood-ratio `statistic`, `df`, `p_value`; the `aic_change` and `bic_change` that
            dropping it brings; and whether both fits `converged`.
        """
        return ResultFrame(drop1(self, progress))
