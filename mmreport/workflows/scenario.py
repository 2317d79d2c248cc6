"""A design with known parameters, from a fit or as stated, that can be grown to any number of groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError
from mmreport.inference.engine import Method, choose_method
from mmreport.inference.prediction import draw_responses, linear_predictor
from mmreport.inference.record import Fitted
from mmreport.model import Model
from mmreport.model.building import build_unobserved
from mmreport.model.resampling import grouping_term, take_groups
from mmreport.workflows.simulation import simulate, stated_dispersion, stated_trials, with_left_side
from mmreport.workflows.stated import stated_factors, stated_vector

_STATED = ("family", "link", "contrasts", "coefficients", "sds", "correlations", "sigma", "shape", "trials")
MOST_ROWS = 5_000_000


@dataclass(frozen=True, eq=False)
class Scenario:
    """A model, the method that would fit it, and the truth to simulate from."""

    model: Model
    method: Method
    coefficients: Vector
    factors: list[Matrix]  # of each random term's covariance
    dispersion: float

    def draw(self, rng: np.random.Generator) -> Vector:
        """A response, with fresh random effects."""
        model = self.model
        known = linear_predictor(model.design, self.coefficients, [])
        factors = [(term, factor, None) for term, factor in zip(model.design.random, self.factors, strict=True)]
        return draw_responses(model.family, known, factors, self.dispersion, model.weights, model.trials, 1, rng)[0]

    def resized(self, group: str, size: int, first: slice) -> "Scenario":
        """Repeat all the groups as often as they fit, and spread the remainder evenly over the kinds of group.

        Kinds are told by the groups' means of the fixed columns, above all the `first`, so that a treatment given to
        whole groups keeps its balance.
        """
        codes, x = grouping_term(self.model, group).codes, self.model.design.x
        rows = np.bincount(codes)
        if size * rows.mean() > MOST_ROWS:
            raise ModelError(f"{size:,} levels of {group} make over {MOST_ROWS:,} rows, the limit. Ask for fewer.")
        means = np.array([np.bincount(codes, column) / rows for column in x], np.float32)  # rounding breaks no tie
        order = np.lexsort([rows, *means[::-1], *means[first][::-1]])
        copies, rest = divmod(size, len(rows))
        levels = np.concatenate([np.tile(np.arange(len(rows)), copies), order[_spread(rest, len(rows))]])
        return replace(self, model=take_groups(self.model, group, levels))


def _spread(count: int, size: int) -> NDArray[np.intp]:
    return (2 * np.arange(count) + 1) * size // max(2 * count, 1)


def _require_plain_groups(model: Model) -> None:
    if special := [term.group for term in model.design.random if not term.is_grouping]:
        raise ModelError(f"Power cannot grow a design with {special[0]}. Simulate such designs with mm.study.")


def from_fit(fitted: Fitted) -> Scenario:
    """Take a fit's estimates as the truth."""
    if not fitted.converged and (not fitted.classic or fitted.unbounded or fitted.separating_groups):
        cause = "is separated" if fitted.unbounded or fitted.separating_groups else "did not converge"
        raise ModelError(f"The fit {cause}, so its estimates cannot stand for the truth. State the parameters instead.")
    _require_plain_groups(fitted.model)
    factors = [each.factor for each in fitted.effects]
    return Scenario(fitted.model, fitted.method, fitted.coefficients, factors, fitted.dispersion)


def from_statement(formula: str, data: Any, stated: dict[str, Any]) -> Scenario:
    """Take the parameters as `simulate` does."""
    if unknown := [name for name in stated if name not in _STATED]:
        raise ModelError(f"There is no option {unknown[0]!r}. A model is stated by {', '.join(_STATED)}.")
    given: dict[str, Any] = dict.fromkeys(_STATED) | {"family": "gaussian"} | stated
    model = build_unobserved(with_left_side(formula), data, given["family"], given["link"], given["contrasts"])
    _require_plain_groups(model)
    simulate(formula, data, **stated, seed=0)  # refuses whatever cannot be simulated
    model = replace(model, trials=stated_trials(model.family, given["trials"], data, model._sample))
    return Scenario(
        model,
        choose_method(model, None, 1, None),
        stated_vector(given["coefficients"], model.design.columns, "coefficients"),
        [factor for _, factor in stated_factors(model.design.random, given["sds"], given["correlations"])],
        stated_dispersion(model.family, given["sigma"], given["shape"]),
    )
