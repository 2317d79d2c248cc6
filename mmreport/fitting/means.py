"""A fit's methods for marginal means, predictions and explained variance."""

from typing import Any

import pandas as pd

from mmreport.inference import means
from mmreport.inference.explained import icc, r_squared, variance_partition
from mmreport.inference.forecast import predict_intervals
from mmreport.inference.grid import Names
from mmreport.inference.means import At
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame


class Means(Fitted):
    """Part of `Fit`."""

    def marginal_means(
        self,
        of: Names = None,
        *,
        by: Names = None,
        at: At = None,
        scale: str = "response",
        df: str = "satterthwaite",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate means, averaged equally over the other factors, with covariates at their means.

        Parameters
        ----------
        of, by : str or list of str, optional
            The predictors whose combinations make the rows.
        at : dict, optional
            Values for covariates, or a choice of levels for factors.
        scale : {"response", "link"}
            Averages are taken on the link's scale, with the random effects at zero, and by default transformed back.
        df, level
            As in `coef_table`.

        Returns
        -------
        DataFrame
            The predictors, then `estimate`, `std_error`, `df`, `conf_low`, `conf_high` and `status`: "ok", or
            "not estimable" or "unbounded" with NaN for the numbers.
        """
        return means.marginal_means(self, of, by=by, at=at, scale=scale, df=df, level=level).frame

    def marginal_slopes(
        self,
        slope: str,
        *,
        by: Names = None,
        at: At = None,
        scale: str = "link",
        df: str = "satterthwaite",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate and test the slope of the marginal mean in the covariate `slope`, per unit of its column.

        The other parameters and the result are as in `marginal_means`, with `statistic` and `p_value` too.
        """
        return means.marginal_slopes(self, slope, by=by, at=at, scale=scale, df=df, level=level).frame

    def pairwise(
        self,
        of: Names,
        *,
        by: Names = None,
        at: At = None,
        slope: str | None = None,
        reverse: bool = False,
        adjust: str = "tukey",
        scale: str | None = None,
        df: str = "satterthwaite",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compare each pair of marginal means.

        Parameters
        ----------
        of, by, at, df, level
            As in `marginal_means`. Pairs are formed, and adjusted for, within each combination of `by`.
        slope : str, optional
            A covariate whose slopes are compared instead of the means.
        reverse : bool
            Whether to compare each later level with the earlier one, as a coefficient does with the first level. By
            default the earlier comes first, as in emmeans.
        adjust : {"tukey", "holm", "bonferroni", "none"}
            For both p-values and intervals. Holm's method takes Bonferroni's intervals.
        scale : {"response", "link", "difference"}, optional
            "response", the default for means, gives ratios under a log link and odds ratios under a logit link, and
            otherwise stays on the link's scale. "difference" subtracts the means after transforming them back.

        Returns
        -------
        DataFrame
            The `by` predictors, `contrast`, the columns of `coef_table`, and `status`.
        """
        return means.pairwise(
            self, of, by=by, at=at, slope=slope, reverse=reverse, adjust=adjust, scale=scale, df=df, level=level
        ).frame

    def predict_intervals(
        self,
        newdata: Any = None,
        random: bool = True,
        *,
        level: float = 0.95,
        weights: Any = None,
        trials: Any = None,
        memberships: Any = None,
    ) -> pd.DataFrame:
        """Predict, with a confidence interval for the mean and a prediction interval for one new response.

        Parameters
        ----------
        newdata : frame, dict or path, optional
            By default, the rows that were fitted. A row with a missing value gets NaN.
        random : bool
            If True, both intervals are for the row's own groups, and an unseen group adds its whole variance. If
            False, the confidence interval is for a typical group, and the new response comes from unseen groups.
        level : float
        weights, trials : number or array_like, optional
            The precision of each new Gaussian response, or the trials behind each new binomial proportion. New rows
            have 1 by default, and the fitted rows their own.
        memberships : optional
            As for `predict`.

        Returns
        -------
        DataFrame
            Indexed like the rows given, on the response scale: `estimate`, `std_error`, `conf_low`, `conf_high`,
            `pred_low`, `pred_high`, and whether the row is in a `new_group`.
        """
        return ResultFrame(predict_intervals(self, newdata, random, level, weights, trials, memberships))

    def variance_partition(self, *, offset: float = 0.0) -> pd.DataFrame:
        """Split the variance on the scale of the link among the fixed effects, each grouping factor and the residual.

        Parameters
        ----------
        offset : float
            For counts, the offset at which to take the residual variance. 0 is one unit of exposure.

        Returns
        -------
        DataFrame
            Columns `source` ("fixed", "random" or "residual"), `group`, `variance` and `share`.
        """
        return variance_partition(self, offset)

    def r_squared(self, *, offset: float = 0.0) -> pd.Series:
        """Nakagawa's R²: the `marginal` share of the fixed effects, and the `conditional` one with the random too."""
        return r_squared(self, offset)

    def icc(self, *, by_group: bool = False, offset: float = 0.0) -> pd.Series:
        """The random effects' share of the variance: `adjusted` leaves out the fixed effects', `unadjusted` does not.

        With `by_group`, each grouping factor's part of the adjusted share.
        """
        return icc(self, by_group, offset)
