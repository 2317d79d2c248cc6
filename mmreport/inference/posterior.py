"""Draws of the linear predictor from its distribution given the data, with the variance parameters held fixed.

If the model is true, such a draw and the data are distributed as the true predictor and the data are. Residuals
taken from it are therefore independent and follow the family exactly, as residuals from the shrunken modes do not.

The sampler updates one term at a time, and all its levels at once. A Newton step with the curvature at the modes
proposes, and Metropolis and Hastings' rule accepts, so nothing rests on Laplace's approximation. The effects of nested
terms trade off against each other only slowly, but their sum, which is all that is needed, mixes in a few sweeps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    state, information = evaluate_rows(fitted, fitted.linear_predictor.to_numpy()), fitted.working_weights
    information = information / fitted.optimum.scale**2
    blocks: list[_Levels] = [_Levels.of(each, information) for each in fitted.effects if each.factor.any()]
    if len(fitted.fixef) and not fitted.unbounded:
        blocks.append(_Coefficients.of_fit(fitted, information))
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

    def __init__(self, z: Matrix, codes: NDArray, effects: Matrix, curvature: Batch) -> None:
        self.z, self.codes, self.effects = z, codes, effects
        self.root = np.linalg.inv(np.linalg.cholesky(curvature + self.prior * np.eye(len(z))))

    @classmethod
    def of(cls, each: Effects, information: Vector) -> "_Levels":
        z, codes = each.factor.T @ each.term.values, each.term.codes.astype(np.intp)
        curvature = np.array([[np.bincount(codes, a * b * information) for a in z] for b in z])
        modes = np.linalg.pinv(each.to_user) @ each.modes  # whitened, so that no unit is mistaken for no variance
        return cls(z, codes, np.linalg.pinv(np.linalg.pinv(each.to_user) @ each.factor, 1e-10) @ modes, curvature.T)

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
        return np.bincount(self.codes, values)

    def _collect(self, values: Vector) -> Matrix:
        return np.array([self._total(column * values) for column in self.z])

    def _expand(self, effects: Matrix) -> Vector:
        return np.einsum("kn,kn->n", self.z, effects.take(self.codes, axis=1))


class _Coefficients(_Levels):
    """The fixed effects: a single level, with a flat prior."""

    prior = 0.0

    @classmethod
    def of_fit(cls, fitted: Fitted, information: Vector) -> "_Coefficients":
        x = fitted.problem.basis.map @ fitted.model.design.x
        curvature = (x * information) @ x.T
        curvature += 1e-12 * np.trace(curvature) * np.eye(len(x))
        return cls(x, np.zeros(1, np.intp), np.zeros((len(x), 1)), curvature[None])

    def _total(self, values: Vector) -> Vector:
        return values.sum(keepdims=True)

    def _collect(self, values: Vector) -> Matrix:
        return (self.z @ values)[:, None]

    def _expand(self, effects: Matrix) -> Vector:
        return effects[:, 0] @ self.z
