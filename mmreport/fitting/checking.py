"""A fit's methods that check it against its data."""

from typing import Any

import pandas as pd

from mmreport.inference.collinearity import collinearity
from mmreport.inference.influence import Influence, influence, leverage
from mmreport.inference.quantiles import SEED, simulated_residuals
from mmreport.inference.record import Fitted
from mmreport.inference.residual_tests import residual_tests
from mmreport.inference.result_frame import ResultFrame
from mmreport.present.checks import Checks
from mmreport.present.components import PCA
from mmreport.replicate import Progress


class Checking(Fitted):
    """Part of `Fit`."""

    def check(self, *, seed: Any = SEED, workers: int | None = None, progress: Progress = None) -> Checks:
        """Run every check: residual tests, leverage, influence by group and collinearity.

        Parameters
        ----------
        seed : int or numpy.random.Generator
            For the simulated residuals. The default is fixed, so that a report reproduces.
        workers, progress
            As for `influence`.

        Returns
        -------
        Checks
            Printing it gives a plain reading of each. It holds `residual_tests`, `leverage`, `collinearity`, and
            `influence` by grouping factor.
        """
        return Checks.of(self, seed, workers, progress)

    def simulated_residuals(self, *, seed: Any = SEED) -> pd.DataFrame:
        """Residuals that are independent and standard normal if the model is true, in every family.

        Returns
        -------
        DataFrame
            By row: one draw of the `linear_predictor` given the data, its `mean`, and the quantile `residual`.
        """
        return simulated_residuals(self, seed)

    def residual_tests(self, *, seed: Any = SEED) -> pd.DataFrame:
        """Test the residuals' dispersion, zeros, skewness, tails, spread and curvature.

        Returns
        -------
        DataFrame
            By test: `observed`, `expected`, a two-sided `p_value`, and a `note` where the test does not apply.
        """
        return ResultFrame(residual_tests(self, seed))

    def leverage(self) -> pd.Series:
        """How far each row's fitted value follows its own response, from 0 to 1."""
        return leverage(self)

    def influence(
        self, group: str | None = None, *, refits: Any = None, workers: int | None = None, progress: Progress = None
    ) -> Influence:
        """Leave out each level of a grouping factor in turn, for Cook's distances and DFBETAS.

        Parameters
        ----------
        group : str, optional
            By default, the first in the formula.
        refits : int or "all", optional
            The most levels to refit without; by default, as many as take a few seconds. The others keep the
            one-step approximation by which the most influential were chosen.
        workers : int, optional
            The most processes to use.
        progress : callable or bool, optional
            False hides the progress bar, and a function is called as ``progress(done, total)`` instead.
        """
        return influence(self, group, refits, workers, progress)

    def collinearity(self) -> pd.DataFrame:
        """By term: its `df`, its generalised variance inflation factor `vif`, and `se_factor`, vif^(1 / 2 df)."""
        return collinearity(self)

    def pca(self) -> PCA:
        """The principal components of each grouping factor's covariance: how many dimensions the data support."""
        return PCA(self)
