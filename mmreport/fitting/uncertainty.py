"""A fit's methods for intervals and distributions of its parameters."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from mmreport.inference.bootstrap import Bootstrap, bootstrap
from mmreport.inference.intervals import confint
from mmreport.inference.parameters import Selection
from mmreport.inference.process_estimates import process_table
from mmreport.inference.profile import Profile, profile
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.replicate import Progress

if TYPE_CHECKING:
    from mmreport.inference.sampling.posterior import Posterior


class Uncertainty(Fitted):
    """Part of `Fit`."""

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
        found = confint(self, method, level, parameters, reml=reml, n=n, seed=seed, workers=workers, progress=progress)
        return ResultFrame(found)

    def profile(
        self, parameters: Selection = None, *, level: float = 0.99, reml: bool = False, progress: Progress = None
    ) -> Profile:
        """Trace the profile likelihood of each parameter out to a confidence `level`. See `confint` for the rest."""
        return profile(self, parameters, level, reml, progress)

    def bootstrap(
        self,
        n: int = 1000,
        statistic: Callable[[Any], Any] | None = None,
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

    @cached_property
    def gp(self) -> pd.DataFrame:
        """By Gaussian process: `sd`, `length_scale` and `relative_length_scale`, with limits `_low` and `_high`."""
        return ResultFrame(process_table(self))
