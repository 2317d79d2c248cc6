"""The result of sampling: ArviZ data that can also summarise itself and predict."""

from typing import Any, Self

import arviz
import numpy as np
import pandas as pd

from mmreport.errors import ModelError, confidence_level
from mmreport.inference.messages import Message
from mmreport.inference.result_frame import ResultFrame
from mmreport.inference.sampling import diagnostics
from mmreport.inference.sampling.coordinates import Coordinates
from mmreport.inference.sampling.forecast import Draws, Forecast
from mmreport.inference.sampling.layout import Layout
from mmreport.inference.sampling.priors import Prior
from mmreport.replicate.repetition import generator


class Posterior(arviz.InferenceData):
    """Draws from a posterior distribution, with the groups `posterior`, `sample_stats` and `observed_data`.

    Attributes
    ----------
    messages : tuple of Message
        What a reader should know. The kinds are "r_hat", "effective_size", "divergences" and "approximate", and the
        fit's "nugget" and "small_k".
    priors : dict
        The prior that each parameter had.
    seed : int
        The seed that gives these draws again.
    """

    messages: tuple[Message, ...]
    priors: dict[str, Prior]
    seed: int
    _layout: Layout

    @classmethod
    def of(
        cls,
        coordinates: Coordinates,
        points: np.ndarray,
        effects: np.ndarray | None,
        statistics: dict[str, np.ndarray],
        priors: dict[str, Prior],
        direct: bool,
        seed: int,
    ) -> Self:
        """Name the sampler's points and the whitened effects, and judge the chains."""
        fitted, layout = coordinates.fitted, Layout(coordinates)
        values = coordinates.natural(points[..., : len(coordinates.parameters)])
        self = cls(
            posterior=layout.dataset(values, effects),
            sample_stats=arviz.dict_to_dataset(statistics),
            observed_data=arviz.dict_to_dataset({"y": fitted.model.y}, dims={"y": ["row"]}, default_dims=[]),
            attrs={"formula": fitted.model.formula, "family": fitted.model.family.name},
        )
        self._layout, self.priors, self.seed = layout, priors, seed
        chains = diagnostics.about_the_chains(diagnostics.mixing(values, layout.names), statistics["diverging"], direct)
        self.messages = (*chains, *diagnostics.about_the_model(fitted, direct))
        return self

    @property
    def converged(self) -> bool:
        """Whether R-hat and the effective sizes are satisfactory, and no transition diverged."""
        return not any(message.kind in diagnostics.FAILURES for message in self.messages)

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each chain and draw, and a column for each parameter, named as by `confint`."""
        data = self["posterior"]
        index = pd.MultiIndex.from_product([data["chain"].values, data["draw"].values], names=["chain", "draw"])
        return pd.DataFrame(self._layout.values(data).reshape(len(index), -1), index, self._layout.names)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By parameter: `mean`, `sd`, `median`, the interval `low` to `high`, `ess_bulk`, `ess_tail`, `r_hat`."""
        confidence_level(level)
        table, draws = diagnostics.mixing(self._layout.values(self["posterior"]), self._layout.names), self.draws
        quantiles = draws.quantile([0.5, (1 - level) / 2, (1 + level) / 2]).to_numpy()
        columns = np.vstack([draws.mean(), draws.std(), quantiles, table.T]).T
        return ResultFrame(columns, table.index, ["mean", "sd", "median", "low", "high", *table])

    def predict(
        self,
        newdata: Any = None,
        random: bool = True,
        *,
        level: float = 0.95,
        weights: Any = None,
        trials: Any = None,
        memberships: Any = None,
        seed: Any = None,
    ) -> pd.DataFrame:
        """Summarise the posterior of each row's mean, and that of one new response.

        Parameters
        ----------
        newdata, random, level, weights, trials
            As for `Fit.predict_intervals`.
        memberships : optional
            As for `Fit.predict`.
        seed : int or numpy.random.Generator, optional
            For new responses and unseen groups. By default it follows from the seed of the draws.

        Returns
        -------
        DataFrame
            Indexed like the rows given, on the response scale: the `mean`, `sd`, `low` and `high` of the mean, and
            `pred_low` and `pred_high` for a new response.
        """
        confidence_level(level)
        return self._forecast(newdata, random, memberships, seed).table(level, weights, trials)

    def predict_draws(
        self, newdata: Any = None, random: bool = True, *, memberships: Any = None, seed: Any = None
    ) -> pd.DataFrame:
        """Each row's mean under each draw, with a row for each row given and a column for each draw. See `predict`."""
        return self._forecast(newdata, random, memberships, seed).means()

    def _forecast(self, newdata: Any, random: bool, memberships: Any, seed: Any) -> Forecast:
        layout, effects = self._layout, self._layout.effects(self["posterior"])
        if random and effects is None:
            raise ModelError("The random effects were omitted. Predict with random=False, or sample with them.")
        draws = Draws(layout.coordinates, self.draws.to_numpy(), effects)
        return Forecast(draws, newdata, random, memberships, generator(self.seed if seed is None else seed))

    def __repr__(self) -> str:
        sizes, whole = self["posterior"].sizes, "{:.0f}".format
        heading = f"Posterior of {self.attrs['formula']}: {sizes['chain']} chains of {sizes['draw']:,} draws"
        formats: Any = {"ess_bulk": whole, "ess_tail": whole, "r_hat": "{:.3f}".format}
        table = self.summary().rename_axis(None).to_string(formatters=formats, float_format="{:.4g}".format)
        return "\n".join([heading, table, *(f"- {message.text}" for message in self.messages)])

    def _repr_html_(self) -> Any:
        """Show the summary in a notebook too. ArviZ's HTML would bring scripts from other sites into a page."""
