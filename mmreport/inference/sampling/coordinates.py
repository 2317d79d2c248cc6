"""The unbounded coordinates that the sampler moves in, and the parameters that they stand for."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.problem import Term
from mmreport.core.structures import lower_root
from mmreport.core.views import Matrix, Vector
from mmreport.inference.parameters import Parameter, parameters_of
from mmreport.inference.record import Fitted
from mmreport.model.design import RandomTerm

_START_SD = 0.1, 1e6  # the range of a whitened relative SD at the start, since the log of 0 is no place to begin
_START_SHAPE = 100.0  # at most, since a negative binomial shape may be infinite


class Values(NamedTuple):
    """The parameters as a likelihood takes them, or its derivatives in each. The terms are in order of elimination."""

    beta: Vector  # whitened
    extra: float  # log σ or the log shape; 0 if the family has neither
    factors: list[Matrix]  # each term's whitened Λ, not divided by σ
    lengths: list[Vector]


class TermCoordinates:
    """A term's log SDs, the inverse tanh of its partial correlations, and its log relative length scales."""

    def __init__(self, term: Term, described: RandomTerm, at: int) -> None:
        self.term, self.described, k = term, described, term.width
        self.to_user = term.basis.map[:, term.basis.kept].T
        self._to_white = np.linalg.inv(self.to_user)
        self.pairs = [] if described.independent else list(combinations(range(k), 2))
        self.columns, self._rows = np.array(self.pairs, int).reshape(-1, 2).T
        self.sds, self.partials = slice(at, at + k), slice(at + k, at + k + len(self.pairs))
        self.lengths = slice(self.partials.stop, self.partials.stop + len(term.structure.first_lengths))

    def at(self, factor: Matrix, lengths: Vector) -> Vector:
        """The coordinates of a whitened factor, which may have any number of columns."""
        root = lower_root(self.to_user @ factor)
        left = np.sqrt(np.square(root)[:, ::-1].cumsum(axis=1)[:, ::-1])  # of each row, from each column on
        partials = np.arcsinh(root[self._rows, self.columns] / left[self._rows, self.columns + 1])
        return np.concatenate([np.log(left[:, 0]), partials, lengths])

    def _triangle(self, x: NDArray) -> tuple[NDArray, NDArray]:
        """The partial correlations, and what is left of each row's length before each. Their product is a root of R."""
        k, y = self.term.width, x[..., self.partials]
        partial, left = np.zeros((*x.shape[:-1], k, k)) + np.eye(k), np.ones((*x.shape[:-1], k, k))
        partial[..., self._rows, self.columns], left[..., self._rows, self.columns + 1] = np.tanh(y), 1 / np.cosh(y)
        return partial, left.cumprod(axis=-1)

    def factor(self, x: Vector) -> Matrix:
        """The whitened factor. `pull_back` then applies to this point."""
        self._sds = np.exp(x[self.sds])
        if not self.pairs:
            return self._to_white * self._sds
        self._partial, self._left = self._triangle(x)
        return self._to_white * self._sds @ (self._partial * self._left)

    def pull_back(self, by_factor: Matrix, by_lengths: Vector, gradient: Vector) -> None:
        """Write the derivatives in the coordinates."""
        by_root = (self._to_white * self._sds).T @ by_factor
        gradient[self.lengths] = by_lengths
        if not self.pairs:
            gradient[self.sds] = by_root.diagonal()
            return
        by_root *= self._left
        onwards = (by_root * self._partial)[:, ::-1].cumsum(axis=1)[:, ::-1]
        gradient[self.sds] = onwards[:, 0]
        gradient[self.partials] = (by_root - self._partial * onwards)[self._rows, self.columns]

    def natural(self, x: NDArray) -> NDArray:
        """The SDs, correlations and length scales in the user's units, along the last axis of many points."""
        root = np.multiply(*self._triangle(x))
        reach = self.described.process.reach if self.described.process else 1.0
        correlations = (root @ root.mT)[..., self._rows, self.columns]
        return np.concatenate([np.exp(x[..., self.sds]), correlations, reach * np.exp(x[..., self.lengths])], axis=-1)

    def parameters(self, listed: list[Parameter]) -> list[Parameter]:
        """The parameter behind each coordinate. A redundant effect has none."""
        mine, kept = (each for each in listed if each.position == self.term.position), set(self.term.basis.kept)
        return [each for each in mine if each.kind == "length_scale" or kept.issuperset(each.columns)]


class Coordinates:
    """Whitened β, then each term's coordinates in the order of the formula, then any log σ or log shape.

    Attributes
    ----------
    parameters : list of Parameter
        One for each coordinate.
    terms : list of TermCoordinates
        In order of elimination.
    """

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.p, listed = fitted, len(fitted.optimum.beta), parameters_of(fitted)
        self.parameters, self.in_formula = listed[: self.p], list[TermCoordinates]()
        for term in sorted(fitted.problem.terms, key=lambda term: term.position):
            each = TermCoordinates(term, fitted.model.design.random[term.position], len(self.parameters))
            self.in_formula.append(each)
            self.parameters += each.parameters(listed)
        self.terms = [self.in_formula[term.position] for term in fitted.problem.terms]
        extra = [each for each in listed if each.kind in ("sigma", "shape")]
        self.parameters, self.has_extra = self.parameters + extra, bool(extra)

    def starts(self) -> list[Vector]:
        """A plain point, which suits the priors if the estimates do not; and any finite estimates, off any boundary."""
        optimum = self.fitted.optimum
        terms = self.fitted.problem.terms
        plain = [0.3 * np.eye(term.width) for term in terms], [term.structure.first_lengths for term in terms]
        if len(optimum.unbounded) or self.fitted.separating_groups:
            return [self._at(np.zeros(self.p), *plain)]
        return [self._at(optimum.beta, *plain), self._at(optimum.beta, optimum.lambdas, optimum.lengths)]

    def _at(self, beta: Vector, lambdas: list[Matrix], lengths: list[Vector]) -> Vector:
        optimum, x = self.fitted.optimum, np.append(beta, np.zeros(len(self.parameters) - self.p))
        for each, lambda_, logs in zip(self.terms, lambdas, lengths, strict=True):
            axes, sds, _ = np.linalg.svd(lambda_)
            x[each.sds.start : each.lengths.stop] = each.at(optimum.scale * axes * sds.clip(*_START_SD), logs)
        if self.has_extra:
            x[-1] = math.log(min(optimum.shape, _START_SHAPE) if optimum.shape else optimum.scale)
        return x

    def values(self, x: Vector) -> Values:
        """What a likelihood takes."""
        factors, lengths = [each.factor(x) for each in self.terms], [x[each.lengths] for each in self.terms]
        return Values(x[: self.p], x.item(-1) if self.has_extra else 0.0, factors, lengths)

    def pull_back(self, slopes: Values) -> Vector:
        """Turn a likelihood's derivatives, at the last `values`, into a gradient."""
        gradient = np.full(len(self.parameters), slopes.extra)
        gradient[: self.p] = slopes.beta
        for each, by_factor, by_lengths in zip(self.terms, slopes.factors, slopes.lengths, strict=True):
            each.pull_back(by_factor, by_lengths, gradient)
        return gradient

    def natural(self, x: NDArray) -> NDArray:
        """The `parameters` in the user's units, along the last axis of many points."""
        extra = [np.exp(x[..., -1:])] if self.has_extra else []
        parts = [x[..., : self.p] @ self.fitted.to_user, *(each.natural(x) for each in self.in_formula), *extra]
        return np.concatenate(parts, axis=-1)
