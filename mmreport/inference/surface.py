"""The deviance as a function of every parameter at once, which is what profiles and Wald intervals work on."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import cast

import numpy as np
from scipy.linalg import lapack

from mmreport.core.gaussian import Gaussian
from mmreport.core.search import Point
from mmreport.core.structures import Unstructured, lower_root
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError
from mmreport.inference.engine import is_gaussian
from mmreport.inference.record import Fitted


class Surface:
    """The deviance in x = (β, any log shape or log σ, θ), with β and Λ whitened and in units of `unit`.

    Attributes
    ----------
    origin : Point
        The estimates, in the parameterisation that `reset` chose last.
    starts : list of int
        Where each term's θ begins in x.
    """

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.objective, self.unit = fitted, fitted.objective(), fitted.optimum.scale
        self.coefficients = 0 if fitted.reml else len(fitted.optimum.beta)
        self.fixed = self.coefficients + (fitted.model.family.has_scale or fitted.shape is not None)
        self.starts = list(accumulate(self.objective.sizes, initial=self.fixed))
        self._own = self.objective.point.x[: self.objective.fixed]
        self.proportional = np.ones(self.starts[-1] - self.fixed, bool)  # the entries of θ that scale with Λ
        for stop, lengths in zip(self.starts[1:], fitted.optimum.lengths, strict=True):
            self.proportional[stop - self.fixed - len(lengths) : stop - self.fixed] = False
        self.origin = self._at_estimates(
            self.objective.point if self.proportional.all() else self.objective.straighten()
        )

    def __call__(self, x: Vector) -> Point:
        """Evaluate, with an approximate Hessian."""
        return self.objective(x)

    def exactly(self, x: Vector) -> Point:
        """Evaluate, with the observed Hessian."""
        return self.objective.exactly(x)

    def _at_estimates(self, point: Point) -> Point:
        return point

    def reset(self, t: int = -1, leading: Matrix | None = None) -> None:
        """Return to the estimates. The first rows of term `t`'s triangle then span the `leading` directions in turn."""
        objective, lambdas = self.objective, self.fitted.optimum.lambdas
        if leading is None:
            self.origin = self._at_estimates(objective.move(lambdas, self._own, self.fitted.optimum.lengths))
            return
        if not self.proportional.all():
            self.reset()
        axes, triangle = np.linalg.qr(leading.T, mode="complete")
        led = len(leading)
        axes[:, :led] *= np.sign(triangle.diagonal())
        axes[:, led:] = axes[:, led:] @ np.linalg.svd(lower_root(axes.T @ lambdas[t])[led:, led:])[0]
        entries = self.entries(t)
        theta = lower_root(axes.T @ lambdas[t])[entries[:, 0], entries[:, 1]]
        chart = Unstructured(entries, np.ascontiguousarray(axes))
        self.origin = self._at_estimates(objective.rechart(lambdas, self._own, t, chart, theta))

    def entries(self, t: int) -> np.ndarray:
        """The row and column in term `t`'s triangle of each of its θ."""
        return cast(Unstructured, self.objective.structures[t]).entries

    def place(self, position: int) -> int:
        """A term's place in the order of elimination, given its place in the formula."""
        return [term.position for term in self.fitted.problem.terms].index(position)

    def error_directions(self) -> Matrix:
        """Independent moves of one standard error in all but β, one to a row, leaving out those that are flat."""
        hessian, p = self.exactly(self.origin.x).curvature, self.coefficients
        scale = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-8 / self.origin.scale**2))
        values, axes = np.linalg.eigh(hessian * scale * scale[:, None])
        curved = values > 1e-6
        moves = axes.T[curved] * scale * np.sqrt(2 / values[curved])[:, None]
        # The triangle gives the same covariance, with no more moves than there are parameters beside β.
        return np.pad(np.linalg.qr(moves[:, p:], mode="r"), ((0, 0), (p, 0)))

    def lambdas(self, x: Vector) -> list[Matrix]:
        """Each term's Λ at `x`, with no evaluation."""
        pairs = zip(self.objective.structures, pairwise(self.starts), strict=True)
        return [structure.lambda_at(x[start:stop]) for structure, (start, stop) in pairs]

    def lengths(self, x: Vector) -> list[Vector]:
        """Each term's log length scales at `x`."""
        return [
            x[stop - len(own) : stop] for stop, own in zip(self.starts[1:], self.fitted.optimum.lengths, strict=True)
        ]


class GaussianSurface(Surface):
    """Puts back the β and σ that a Gaussian objective profiles out. Under REML there is no β.

    Leaving their best values costs |u|² + dof (ρ − 1 − log ρ), where u is β's distance in standard errors and
    ρ = σ̂² / σ². Here Λ is absolute, not relative to σ, so that holding an SD holds a single entry.
    """

    objective: Gaussian

    def __call__(self, x: Vector) -> Point:
        """Evaluate, with an approximate Hessian."""
        return self._complete(x, self.objective(self._relative(x)))

    def exactly(self, x: Vector) -> Point:
        """Evaluate, with a Hessian that is the observed one wherever β and σ are at their best."""
        theta = self._relative(x)
        hessian = self.objective.exactly(theta).curvature.reshape(len(theta), len(theta))
        return self._complete(x, self.objective(theta)._replace(curvature=hessian))

    def _at_estimates(self, point: Point) -> Point:
        beta = self.objective.beta[: self.coefficients] / self.unit
        return self._complete(np.concatenate([beta, np.zeros(self.fixed - len(beta)), point.x]), point)

    def _relative(self, x: Vector) -> Vector:
        return x[self.fixed :] * np.exp(-self.log_sigma(x) * self.proportional)

    def log_sigma(self, x: Vector) -> float:
        """The log of σ in units of its estimate; 0 where σ is known."""
        return 0.0 if self.objective.known else float(x[self.coefficients])

    def _complete(self, x: Vector, profiled: Point) -> Point:
        p, at, size = self.coefficients, self.fixed, len(x)
        if not math.isfinite(profiled.value):
            return Point(x, math.nan, np.zeros(size), np.eye(size), np.ones(size))
        point = Point(np.append(x[:at], profiled.x), 0.0, np.zeros(size), np.zeros((size, size)), np.ones(size))
        point.gradient[at:], point.curvature[at:, at:] = profiled.gradient, profiled.curvature
        value = profiled.value + self._add_excess(point)

        if self.objective.known:
            return point._replace(x=x, value=value)

        # The chain rule, from relative to absolute θ.
        shrink, slope = np.exp(-x[p] * self.proportional), point.gradient[at:] * self.proportional
        jacobian, curvature = np.diag(np.append(1.0, shrink)), point.curvature  # β is left as it is
        jacobian[1:, 0] = -profiled.x * self.proportional
        curvature[p:] = jacobian.T @ curvature[p:]
        curvature[:, p:] = curvature[:, p:] @ jacobian
        curvature[p, p] += slope @ profiled.x
        curvature[p, at:] -= shrink * slope
        curvature[at:, p] -= shrink * slope
        point.scale[at:] /= shrink
        point.gradient[p:] = point.gradient[p:] @ jacobian
        return point._replace(x=x, value=value)

    def _add_excess(self, point: Point) -> float:
        """Add the derivatives of the cost of leaving β̂ and σ̂, and return that cost."""
        gaussian, p, x = self.objective, self.coefficients, point.x
        dof, sigma = gaussian.misfit, self.unit * math.exp(self.log_sigma(x))
        ratio, root = (gaussian.scale / sigma) ** 2, gaussian.root[:p, :p]
        r, to_errors = math.sqrt(dof * ratio), precision_root(gaussian)[:p, :p].T / sigma
        u = to_errors @ (gaussian.beta[:p] - self.unit * x[:p])

        moves = np.zeros((len(x), p + 1))  # of −u and −log ρ, with each parameter
        moves[:p, :p], moves[p : self.fixed] = self.unit * to_errors.T, np.append(u, 2.0)
        scores = np.vstack([gaussian.scores[:p], gaussian.residual_scores])
        for t, term in enumerate(gaussian.problem.terms):
            blocks = scores[:, term.effects].reshape(p + 1, len(gaussian.slopes[t].g), -1)
            a = np.einsum("i,ikj->kj", np.append(u, r), blocks)
            slope = gaussian.slopes[t]._replace(g=dof * blocks[p] @ blocks[p].T - a @ a.T)
            gaussian.structures[t].pull_back(slope, point, self.starts[t])
            shared = np.einsum("sab,iab->si", gaussian.views[t].derivatives, blocks @ blocks[p].T)
            moves[self.starts[t] : self.starts[t + 1]] = shared
        moves[self.fixed :, :p] *= r
        point.gradient[: self.fixed] -= moves[: self.fixed] @ np.append(2 * u, dof * (ratio - 1))
        point.curvature[:] += moves * np.append(np.full(p, 2.0), dof * ratio * (not gaussian.known)) @ moves.T
        point.scale[:p] = np.sqrt(dof * np.square(root).sum(axis=0))
        return float(u @ u) + dof * (ratio - 1 - math.log(ratio))


def precision_root(gaussian: Gaussian) -> Matrix:
    """The lower Cholesky factor of XᵀV⁻¹X at the last point."""
    return lapack.dtrtri(gaussian.root, lower=True)[0][:-1, :-1]


def obstacle(fitted: Fitted) -> str | None:
    """Why a fit has no maximum to measure from, if it has none. Some unbounded coefficients are no obstacle."""
    if groups := fitted.separating_groups:
        return (
            f"The data are separated by {groups[0]}: no level has both outcomes, so its variance has no finite "
            f"estimate and no interval. Use one row for each {groups[0]}, with no term for it."
        )
    if len(fitted.optimum.unbounded) == len(fitted.optimum.beta) > 0:
        return "The data are completely separated: the predictors give every outcome. Take out the one that does so."
    if not (fitted.optimum.certified or fitted.unbounded or fitted.classic):
        return "The fit did not converge, so there is no maximum to measure from. Simplify the model."
    return None


def surface_for(fitted: Fitted, reml: bool) -> Surface:
    """The surface around the maximum of the likelihood or the restricted one, refitting if the fit is not there."""
    if fitted.classic or reml != fitted.reml:
        fitted = Fitted.search(fitted.model, replace(fitted.method, reml=reml, procedure=None), fitted.problem, fitted)
    if reason := obstacle(fitted):
        raise ModelError(reason)
    return (GaussianSurface if is_gaussian(fitted.model) else Surface)(fitted)
