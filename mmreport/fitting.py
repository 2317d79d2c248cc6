"""`fit` and `Fit`: the front over the model, the core, inference and presentation."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from mmreport.errors import ConvergenceWarning, ModelError, NuggetWarning
from mmreport.inference import means
from mmreport.inference.anova import anova
from mmreport.inference.bootstrap import Bootstrap, bootstrap
from mmreport.inference.classic import Classic
from mmreport.inference.coefficients import coef_table
from mmreport.inference.collinearity import collinearity
from mmreport.inference.deletions import drop1
from mmreport.inference.engine import choose_method, problem_for
from mmreport.inference.explained import icc, r_squared, variance_partition
from mmreport.inference.forecast import predict_intervals
from mmreport.inference.grid import Names
from mmreport.inference.hypotheses import linear_test
from mmreport.inference.influence import Influence, influence, leverage
from mmreport.inference.intervals import confint
from mmreport.inference.means import At
from mmreport.inference.parameters import Selection
from mmreport.inference.process_checks import at_the_nugget
from mmreport.inference.process_estimates import process_table
from mmreport.inference.profile import Profile, profile
from mmreport.inference.quantiles import SEED, simulated_residuals
from mmreport.inference.record import Fitted
from mmreport.inference.residual_tests import residual_tests
from mmreport.model import build_model
from mmreport.present.checks import Checks
from mmreport.present.components import PCA
from mmreport.present.summary import summary
from mmreport.present.text import Block
from mmreport.replicate import Progress

if TYPE_CHECKING:
    from mmreport.inference.sampling.posterior import Posterior


class Fit(Fitted):
    """A fitted mixed model, as `fit` returns it. Printing it shows its summary."""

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
        return coef_table(self, level, df)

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
        return anova(self, type, df)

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
        return linear_test(self, hypothesis, rhs, df, joint, level)

    def drop1(self) -> pd.DataFrame:
        """Test each fixed term that no interaction contains, by refitting without it by maximum likelihood.

        Returns
        -------
        DataFrame
            By term: the likelihood-ratio `statistic`, `df`, `p_value`; the `aic_change` and `bic_change` that
            dropping it brings; and whether both fits `converged`.
        """
        return drop1(self)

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
        return means.pairwise(self, of, by=by, at=at, slope=slope, adjust=adjust, scale=scale, df=df, level=level).frame

    def confint(
        self,
        method: str = "profile",
        *,
        level: float = 0.95,
        parameters: Selection = None,
        reml: bool = False,
        n: int | None = None,
        seed: Any = None,
        workers: int | None = None,
        progress: Progress = None,
    ) -> pd.DataFrame:
        """Find confidence intervals for the coefficients, SDs, correlations, and σ or the shape.

        Parameters
        ----------
        method : {"profile", "wald", "bootstrap", "auto"}
            "auto" profiles as much as is quick for a model of this size, and uses Wald's method for the rest.
        level : float
        parameters : str or list of str, optional
            Names as in the result's index, or the sets "fixed", "variance", "sd" and "correlation".
        reml : bool
            Whether to profile the restricted likelihood. As in lme4, the default is ML even for a REML fit.
        n, seed, workers, progress
            As for `bootstrap`. A long profile shows progress too.

        Returns
        -------
        DataFrame
            By parameter: `kind`, `group`, `term`, `term2`, `estimate`, `conf_low`, `conf_high` and `method`; for the
            bootstrap also the numbers of `draws` and of refits that `failed`.
        """
        return confint(self, method, level, parameters, reml=reml, n=n, seed=seed, workers=workers, progress=progress)

    def profile(
        self, parameters: Selection = None, *, level: float = 0.99, reml: bool = False, progress: Progress = None
    ) -> Profile:
        """Trace the profile likelihood of each parameter out to a confidence `level`. See `confint` for the rest."""
        return profile(self, parameters, level, reml, progress)

    def bootstrap(
        self,
        n: int = 1000,
        statistic: Callable[["Fit"], Any] | None = None,
        *,
        seed: Any = None,
        workers: int | None = None,
        progress: Progress = None,
    ) -> Bootstrap:
        """Refit the model to responses drawn from it, each with fresh random effects.

        Parameters
        ----------
        n : int
            The number of draws.
        statistic : callable, optional
            From a fit to a number, or to a list, dict or Series of them. By default, every parameter.
        seed : int or numpy.random.Generator, optional
            The results depend on this, and not on the number of workers.
        workers : int, optional
            The most processes to use; by default every core, if the job is long enough to gain.
        progress : callable or bool, optional
            False hides the bar. A function is called as ``progress(done, total)``.

        Returns
        -------
        Bootstrap
            With the `draws`, their `summary()`, and how many refits `failed`.
        """
        return bootstrap(self, n, statistic, seed=seed, workers=workers, progress=progress)

    def sample(
        self,
        draws: int = 1000,
        *,
        warmup: int = 500,
        chains: int = 4,
        priors: dict[str, Any] | None = None,
        latent: str = "integrate",
        target_accept: float = 0.9,
        seed: Any = None,
        workers: int | None = None,
        progress: Progress = None,
    ) -> "Posterior":
        """Draw from the posterior distribution with the No-U-Turn sampler. This needs ``mmreport[sample]``.

        Parameters
        ----------
        draws, warmup, chains : int
            Each chain adapts for `warmup` draws, and then keeps `draws`.
        priors : dict, optional
            Distributions from `mmreport.priors`, to replace the defaults: by a parameter's name, or for the sets
            "slopes", "sd", "correlation" and "length_scale".
        latent : {"integrate", "sample", "omit"}
            Integrate the random effects out and draw them afterwards, which is exact only for a Gaussian response;
            sample them with the parameters, which is always exact; or integrate them out and do not draw them.
        target_accept : float
            Nearer to 1, the steps are shorter and fewer of them diverge.
        seed, workers, progress
            As for `bootstrap`. The workers are threads.

        Returns
        -------
        Posterior
            ArviZ data, with `summary()`, `predict()` and `messages` too.

        Warns
        -----
        ConvergenceWarning
            If R-hat or an effective size is poor, or a transition diverged.
        """
        from mmreport.inference.sampling.running import sample

        return sample(self, draws, warmup, chains, priors, latent, target_accept, seed, workers, progress)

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
        return predict_intervals(self, newdata, random, level, weights, trials, memberships)

    @cached_property
    def gp(self) -> pd.DataFrame:
        """By Gaussian process: `sd`, `length_scale` and `relative_length_scale`, with limits `_low` and `_high`."""
        return process_table(self)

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
        return residual_tests(self, seed)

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

    def refit(self, y: Any) -> "Fit":
        """Fit the same design to a new response, without building the design again.

        Parameters
        ----------
        y : array_like
            One value for each row used, on the modelled scale, such as a column from `simulate`. For the binomial
            family: successes, two columns of successes and failures, or the two original levels.
        """
        return _warned(self.refitted(y))

    def summary(self) -> Block:
        """The verdict, estimates and messages, as text in a terminal and as Markdown in a notebook or page."""
        return summary(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_markdown_(self) -> str:
        return self.summary()._repr_markdown_()


def fit(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    link: str | None = None,
    reml: bool | None = None,
    weights: Any = None,
    nagq: int = 1,
    contrasts: Any = None,
    memberships: Any = None,
    procedure: Classic | None = None,
    start: Fitted | None = None,
) -> Fit:
    """Fit a mixed model.

    Parameters
    ----------
    formula : str
        In lme4's notation, such as ``"y ~ x + (x | g)"``.
    data : frame, dict or path
        A pandas or polars frame, a dict of columns, or a delimited file. It is not changed.
    family : {"gaussian", "poisson", "binomial", "negative_binomial", "gamma"}
    link : str, optional
        Binomial: "logit" (the default), "probit" or "cloglog". Gamma: "log" (the default) or "inverse".
    reml : bool, optional
        Whether to maximise the restricted likelihood, which is the default for a Gaussian model.
    weights : str or array_like, optional
        Prior weights, or the trials of a binomial proportion.
    nagq : int
        Points of adaptive quadrature along each random effect of a single grouping factor. 1 is Laplace's method.
    contrasts : dict, optional
        For each factor, "treatment", "sum", "helmert", "difference", "polynomial", a matrix or a DataFrame.
    memberships : optional
        The weights of a ``members(name)`` term: a DataFrame with a column for each member, a pair of a dense or sparse
        matrix and its labels, or a table with columns `row`, `member` and `weight`. For several terms, a dict by name.
    procedure : Classic, optional
        Search and judge as lme4 does, instead of by the default method.
    start : Fit, optional
        An earlier fit, whose variances start the search in the random terms that the two models share.

    Returns
    -------
    Fit

    Raises
    ------
    ModelError, DataError
        With the cause and the remedy.

    Warns
    -----
    ConvergenceWarning
        If the fit is not `converged`.
    NuggetWarning
        If the noise is too small for an exact Gaussian process to tell from its nugget.

    Examples
    --------
    >>> import mmreport as mm
    >>> fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))
    >>> fit.fixef.round(2).to_dict()
    {'Intercept': 251.41, 'Days': 10.47}
    """
    model = build_model(formula, data, family, link=link, weights=weights, contrasts=contrasts, memberships=memberships)
    method = choose_method(model, reml, nagq, procedure)
    if start is not None and not isinstance(start, Fitted):
        raise ModelError(f"start must be an earlier fit, not {type(start).__name__}. Most fits need none.")
    return _warned(Fit.search(model, method, problem_for(model), start, with_vcov=True))


def _warned(fit: Fit) -> Fit:
    if not fit.converged:
        warnings.warn(fit.messages[0].text, ConvergenceWarning, stacklevel=3)
    for text in at_the_nugget(fit):
        warnings.warn(text, NuggetWarning, stacklevel=3)
    return fit
