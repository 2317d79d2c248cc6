"""Predictions under each draw of the parameters and random effects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmreport.core.covariance import NUGGET
from mmreport.core.process import ExactProcess
from mmreport.core.views import Matrix
from mmreport.inference.forecast import response_sizes
from mmreport.inference.prediction import rows_to_predict
from mmreport.inference.result_frame import ResultFrame
from mmreport.inference.sampling.coordinates import Coordinates, TermCoordinates
from mmreport.model.design import RandomTerm

_CHUNK = 5_000_000  # rows times draws worked on together


class Draws(NamedTuple):
    """The posterior in the user's units."""

    coordinates: Coordinates
    values: Matrix  # (draws, parameters)
    effects: list[list[Matrix]] | None  # for each term of the formula, each effect as (levels, draws)


class Forecast:
    """Some rows' linear predictors under every draw.

    What the fitted levels leave open, in an unseen group or between a process's positions, is drawn for each row
    independently. Each row's distribution is right, but such rows do not vary together as they should.
    """

    def __init__(self, draws: Draws, newdata: Any, random: bool, memberships: Any, rng: np.random.Generator) -> None:
        self._draws, self._random, self._rng, self._own = draws, random, rng, newdata is None
        self._model = draws.coordinates.fitted.model
        self._design, self._index, self._complete = rows_to_predict(self._model, newdata, random, memberships)

    def means(self) -> pd.DataFrame:
        """Each row's mean under each draw."""
        means, places = np.full((len(self._index), len(self._draws.values)), np.nan), np.flatnonzero(self._complete)
        for rows, eta, _ in self._predictors():
            means[places[rows]] = self._model.family.link.inverse(eta)
        return pd.DataFrame(means, self._index, copy=False)

    def table(self, level: float, weights: Any, trials: Any) -> pd.DataFrame:
        """Summarise each row's mean, and a new response."""
        sizes = response_sizes(self._model, weights, trials, len(self._index), self._own)[self._complete]
        table, places = np.full((len(self._index), 6), np.nan), np.flatnonzero(self._complete)
        ends = [(1 - level) / 2, (1 + level) / 2]
        for rows, eta, new in self._predictors():
            means, responses = self._model.family.link.inverse(eta), self._responses(new, sizes[rows, None])
            limits = np.quantile(means, ends, axis=1), np.quantile(responses, ends, axis=1, method="inverted_cdf")
            table[places[rows]] = np.vstack([means.mean(axis=1), means.std(axis=1, ddof=1), *limits]).T
        return ResultFrame(table, self._index, ["mean", "sd", "low", "high", "pred_low", "pred_high"])

    def _responses(self, eta: Matrix, sizes: Matrix) -> Matrix:
        family, last = self._model.family, self._draws.values[:, -1]
        kind = self._draws.coordinates.parameters[-1].kind
        dispersion: Any = last**2 if kind == "sigma" else 1 / last if kind == "shape" else 1.0
        means = family.link.inverse(eta)
        if family.name == "gaussian":
            return family.draw(self._rng, means, dispersion, sizes, sizes)
        # Under the inverse link, a predictor below zero stands for an infinite mean. NumPy's counts end near 1e18.
        endless = ~((means >= 0) & (means < 1e12))
        responses = family.draw(self._rng, np.where(endless, 1.0, means), dispersion, sizes, sizes) / sizes
        return np.where(endless, np.where(means > 0, means, np.inf), responses)

    def _predictors(self) -> Iterator[tuple[slice, Matrix, Matrix]]:
        """For some rows at a time, as (rows, draws): the predictor of the mean, and that of a new response."""
        design, (coordinates, values, effects) = self._design, self._draws
        kept, step = coordinates.fitted.problem.basis.kept, max(_CHUNK // len(values), 1)
        terms = [(each, term, term.weights) for each, term in zip(coordinates.in_formula, design.random, strict=True)]
        for first in range(0, len(design.offset), step):
            rows = slice(first, first + step)
            eta = design.offset[rows, None] + design.x[kept, rows].T @ values[:, : coordinates.p].T
            new = eta.copy()
            for position, (each, term, weights) in enumerate(terms):
                used = effects[position] if effects and self._random else None
                part = self._random_part(each, term, rows, weights[rows], used)
                new += part
                eta += part if used else 0.0
            yield rows, eta, new

    def _random_part(
        self, each: TermCoordinates, term: RandomTerm, rows: slice, weights: Any, effects: list[Matrix] | None
    ) -> Matrix:
        """A term's share of the predictor. Without its effects, every level is taken to be a new one."""
        columns, open_ = term.values[each.term.basis.kept, rows], term.unseen[rows, None]
        if effects is None:
            known, open_ = 0.0, np.ones(open_.shape) if term.process else open_ + weights.power(2).sum(axis=1)[:, None]
        elif isinstance(each.term.structure, ExactProcess) and not self._own:
            known, open_ = self._between_positions(each, term, weights, effects[0])
            known = columns.T * known
        else:
            known = sum(column[:, None] * (weights @ effect) for column, effect in zip(columns, effects, strict=True))
        if not open_.any():
            return known + np.zeros((1, 1))
        variances = open_ * self._variances(each, columns)
        return known + np.sqrt(variances.clip(0)) * self._rng.standard_normal(variances.shape)

    def _variances(self, each: TermCoordinates, columns: Matrix) -> Matrix:
        """The variance of one level's effects, for each row and draw."""
        sds, correlations = self._draws.values[:, each.sds].T, self._draws.values[:, each.partials].T
        one, other = np.array(each.pairs, int).reshape(-1, 2).T
        covariances = (columns[one] * columns[other]).T @ (correlations * sds[one] * sds[other])
        return np.square(columns.T) @ np.square(sds) + 2 * covariances

    def _between_positions(
        self, each: TermCoordinates, term: RandomTerm, weights: Any, field: Matrix
    ) -> tuple[Any, Matrix]:
        """An exact process's mean at new positions, given its fitted ones, and the share of its variance left."""
        structure: Any = each.term.structure.fresh()
        assert term.process is not None
        needed = np.unique(weights.indices)
        means, left = np.empty((2, len(needed), field.shape[1]))
        for draw, lengths in enumerate(np.log(self._draws.values[:, each.lengths] / term.process.reach)):
            known = structure.kriging(lengths, term.process.positions[needed])
            means[:, draw] = known @ (field[:, draw] @ structure.correlation(lengths).dual)
            left[:, draw] = 1 + NUGGET - np.einsum("ij,ij->i", known, known)
        return weights[:, needed] @ means, weights[:, needed] @ left
