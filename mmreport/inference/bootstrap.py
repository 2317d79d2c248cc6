"""The parametric bootstrap: refits to responses drawn from the fitted model."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mmreport.core.views import Vector
from mmreport.errors import ModelError, confidence_level, whole_number
from mmreport.inference.parameters import parameters_of, refuse_separated, values_of
from mmreport.inference.prediction import draw_responses, linear_predictor
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.replicate import Progress, repeat


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """A statistic's values over parametric bootstrap refits.

    Attributes
    ----------
    estimate : Series
        Its value in the original fit.
    draws : DataFrame
        A row for each refit that succeeded, indexed by the number of its draw.
    errors : dict
        Why each of the others failed, by the number of its draw.
    singular : int
        How many refits were singular. They are not failures.
    seed : int
        The seed that gives these results again.
    """

    estimate: pd.Series
    draws: pd.DataFrame
    errors: dict[int, str]
    singular: int
    seed: int

    @property
    def failed(self) -> int:
        """How many refits failed, and were left out."""
        return len(self.errors)

    @property
    def n(self) -> int:
        """How many responses were drawn."""
        return len(self.draws) + self.failed

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Columns `estimate`, `bias`, `std_error`, the percentile limits `conf_low` and `conf_high`, and `draws`.

        `draws` counts the refits in which the value is defined. A correlation is not where an SD is zero.
        """
        confidence_level(level)
        low, high = (self.draws.quantile((1 + side * level) / 2) for side in (-1, 1))
        spread = {"estimate": self.estimate, "bias": self.draws.mean() - self.estimate, "std_error": self.draws.std()}
        return ResultFrame(spread | {"conf_low": low, "conf_high": high, "draws": self.draws.count()})

    def __repr__(self) -> str:
        heading = f"Parametric bootstrap: {self.n:,} draws, {self.failed:,} failed, {self.singular:,} singular"
        return f"{heading}\n{self.summary().to_string()}"


def bootstrap(
    fitted: Fitted,
    n: int = 1000,
    statistic: Callable[[Any], Any] | None = None,
    *,
    seed: Any = None,
    workers: int | None = None,
    progress: Progress = None,
) -> Bootstrap:
    """Refit to `n` simulated responses, each with fresh random effects."""
    whole_number(n, "The number of bootstrap draws", least=2)
    refuse_separated(fitted, "responses drawn from the fit would be too")
    estimate = _estimate(fitted, statistic)
    known = linear_predictor(fitted.model.design, fitted.coefficients, [])
    task = partial(_replicate, fitted, known, statistic, list(estimate.index))
    repeats = repeat(task, n, seed=seed, workers=workers, progress=progress, label="Bootstrap")
    errors = repeats.errors
    if len(errors) == n:
        raise ModelError(f"All {n:,} refits failed, most often with {Counter(errors.values()).most_common(1)[0][0]}")
    values, singular = zip(*repeats.values, strict=True)
    index = pd.Index([draw for draw in range(n) if draw not in errors], name="draw")
    return Bootstrap(
        estimate, pd.DataFrame(np.array(values), index, estimate.index), errors, sum(singular), repeats.seed
    )


def _estimate(fitted: Fitted, statistic: Callable[[Any], Any] | None) -> pd.Series:
    if statistic is None:
        return pd.Series(values_of(fitted), pd.Index([each.name for each in parameters_of(fitted)], name="parameter"))
    if not callable(statistic):
        raise ModelError(f"The statistic must be a function of a fit, such as lambda f: f.sigma, not {statistic!r}.")
    value = statistic(fitted)
    try:
        return pd.Series({"statistic": float(value)} if np.isscalar(value) or value is None else value, dtype=float)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        kind = type(value).__name__
        raise ModelError(
            f"The statistic must return a number, or a list, dict or Series of them, not {kind}."
        ) from None


def _replicate(
    fitted: Fitted, known: Vector, statistic: Callable[[Any], Any] | None, names: list[Any], rng: np.random.Generator
) -> tuple[Vector, bool]:
    model, factors = fitted.model, [(each.term, each.factor, each.across_levels) for each in fitted.effects]
    y = draw_responses(model.family, known, factors, fitted.dispersion, model.weights, model.trials, 1, rng)[0]
    refit = fitted.refitted(y)
    if not (refit.converged or refit.classic):  # the classic checks often warn falsely, so lme4 keeps such refits too
        raise ModelError(refit.messages[0].text)
    value = (statistic or values_of)(refit)
    values = np.array([value[name] for name in names] if isinstance(value, Mapping) else value, float)
    return values.reshape(len(names)), refit.singular
