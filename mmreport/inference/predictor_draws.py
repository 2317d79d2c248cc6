"""Draws of the linear predictor from its distribution given the data, with the variance parameters held fixed.

If the model is true, such a draw and the data are distributed as the true predictor and the data are. Residuals
taken from it are therefore independent and follow the family exactly, as residuals from the shrunken modes do not.

The sampler updates one term at a time, and all its levels at once. A Newton step with the curvature at the modes
proposes, and Metropolis and Hastings' rule accepts, so nothing rests on Laplace's approximation. The effects of nested
terms trade off against each other only slowly, but their sum, which is all that is needed, mixes in a few sweeps.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mmreport.core.views import Batch, Matrix, Vector
from mmreport.inference.effects import Effects
from mmreport.inference.record import Fitted

_FIRST_SWEEPS = 8
_STRIDES = (1.0, 0.4)  # a whole step is exact for a Gaussian model; the short one escapes from a long tail


class RowState(NamedTuple):
    """Each row at one linear predictor."""

    eta: Vector
    loglik: Vector
    score: Vector


def draw_predictors(fitted: Fitted, rng: np.random.Generator) -> Iterator[Vector]:
    """Yield linear predictors without end. A separated fit's coefficients stay where they are."""
    state = evaluate_rows(fitted, fitted.linear_predictor.to_numpy())
    information = fitted.working_weights / fitted.optimum.scale**2
    varying = [each for each in fitted.effects if each.factor.any()]
    shared = [_Together.of_term(each, state, information) for each in varying if not each.term.is_grouping]
    blocks = [*shared, *(_Levels(each, state, information) for each in varying if each.term.is_grouping)]
    if len(fitted.fixef) and not fitted.unbounded:
        x = fitted.problem.basis.map @ fitted.model.design.x
        blocks.append(_Together(x.T, np.eye(len(x)), state, information, prior=0))
    for joint in shared:
        state = joint.scatter(fitted, state, rng)
    sweep = 0
    while True:
        for block in blocks:
            state = block.step(fitted, state, _STRIDES[sweep % 2], rng)
        sweep += 1
        if sweep >= _FIRST_SWEEPS:
            yield state.eta


def evaluate_rows(fitted: Fitted, eta: Vector) -> RowState:
    """Each row's log-likelihood and its slope. An impossible mean gives NaN, which is never accepted."""
    model, family, dispersion = fitted.model, fitted.model.family, fitted.dispersion
    y, weights = model.y / model.trials, model.weights * model.trials
    with np.errstate(all="ignore"):
        mean = family.link.inverse(eta)
        deviance = family.deviance(y, mean, dispersion) / (dispersion if family.has_scale else 1)
        slope = family.link.slope(eta) / np.maximum(family.variance(mean, dispersion), 1e-300)
        return RowState(eta, -weights * deviance / 2, weights * (y - mean) * slope)


class _Levels:
    """A term's effects, as (effects, levels), scaled so that beforehand they are standard normal."""

    prior = 1.0

    def __init__(self, each: Effects, state: RowState, information: Vector) -> None:
        self.z, self.codes = each.factor.T @ each.term.values, each.term.codes.astype(np.intp)
        self._start(state, np.array([self._collect(column * information) for column in self.z]).T)

    def _start(self, state: RowState, curvature: Batch) -> None:
        self.effects = self._collect(state.score)  # at the modes, the prior's pull balances the data's
        self.root = np.linalg.inv(np.linalg.cholesky(curvature + self.prior * np.eye(len(self.effects))))

    def step(self, fitted: Fitted, old: RowState, stride: float, rng: np.random.Generator) -> RowState:
        """Propose new effects for every level, and accept each on its own."""
        noise, spread = rng.standard_normal(self.effects.shape), np.sqrt(stride * (2 - stride))
        move = stride * self._pull(old, self.effects) + spread * noise
        change = np.einsum("lij,il->jl", self.root, move)
        effects, new = self.effects + change, evaluate_rows(fitted, old.eta + self._expand(change))
        with np.errstate(all="ignore"):
            back = (move + stride * self._pull(new, effects)) / spread
            costs = self.prior * (effects**2 - self.effects**2) + back**2 - noise**2
            gain = self._total(new.loglik - old.loglik) - costs.sum(axis=0) / 2
        accepted = gain > -rng.standard_exponential(len(gain))
        self.effects, rows = np.where(accepted, effects, self.effects), accepted[self.codes]
        return RowState(*(np.where(rows, after, before) for after, before in zip(new, old, strict=True)))

    def _pull(self, state: RowState, effects: Matrix) -> Matrix:
        """The gradient of the log density, in coordinates where its curvature is about 1."""
        return np.einsum("lij,jl->il", self.root, self._collect(state.score) - self.prior * effects)

    def _total(self, values: Vector) -> Vector:
        return np.asarray(np.bincount(self.codes, values), float)

    def _collect(self, values: Vector) -> Matrix:
        return np.array([self._total(column * values) for column in self.z])

    def _expand(self, effects: Matrix) -> Vector:
        return np.einsum("kn,kn->n", self.z, effects.take(self.codes, axis=1))


class _Together(_Levels):
    """Effects that share rows, and so move as one level: the coefficients, a membership or a process."""

    def __init__(self, design: Any, mixing: Matrix, state: RowState, information: Vector, prior: float) -> None:
        self.design, self.mixing, self.prior, self.codes = design, mixing, prior, np.zeros(1, np.intp)
        curvature = mixing.T @ ((design.T * information) @ design @ mixing)
        self._start(state, (curvature + 1e-12 * np.diag(curvature.diagonal()))[None])

    @classmethod
    def of_term(cls, each: Effects, state: RowState, information: Vector) -> "_Together":
        """A membership or a process."""
        from scipy import sparse

        term, root = each.term, each.across_levels
        design = sparse.hstack([term.weights * column[:, None] for column in term.values], format="csr")
        mixing = np.asarray(np.kron(each.factor, np.eye(term.n_levels) if root is None else root), float)
        return cls(design, mixing, state, information, prior=1)

    def scatter(self, fitted: Fitted, state: RowState, rng: np.random.Generator) -> RowState:
        """Start from Laplace's approximation, since a joint step away from the very top is seldom accepted."""
        change = (rng.standard_normal(len(self.effects)) @ self.root[0])[:, None]
        new = evaluate_rows(fitted, state.eta + self._expand(change))
        if not np.isfinite(new.loglik).all():
            return state
        self.effects = self.effects + change
        return new

    def _total(self, values: Vector) -> Vector:
        return values.sum(keepdims=True)

    def _collect(self, values: Vector) -> Matrix:
        return (values @ self.design @ self.mixing)[:, None]

    def _expand(self, effects: Matrix) -> Vector:
        return self.design @ (self.mixing @ effects[:, 0])
