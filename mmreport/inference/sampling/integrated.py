"""Likelihoods with the random effects integrated out, which can draw those effects afterwards."""

import math

import numpy as np

from mmreport.core.gaussian import Gaussian
from mmreport.core.laplace import Laplace
from mmreport.core.latent import perturbed
from mmreport.core.likelihood import WEIGHT
from mmreport.core.objective import Objective
from mmreport.core.process import Process
from mmreport.core.views import Matrix, Vector
from mmreport.inference.engine import Method, objective_for
from mmreport.inference.record import Fitted
from mmreport.inference.sampling.coordinates import Values
from mmreport.inference.surface import precision_root


class Exact(Gaussian):
    """A Gaussian model's likelihood, at any β and σ."""

    latents = 0
    curved = False  # the sampler needs only the gradient

    def __init__(self, fitted: Fitted) -> None:
        model = fitted.model
        y, known = model.y - model.design.offset, not model.family.has_scale
        super().__init__(fitted.problem, y, False, known, fitted.optimum.lambdas)

    def _go_to(self, values: Values) -> tuple[float, float, list[Matrix]]:
        """The profiled deviance, σ, and each relative Λ."""
        sigma = math.exp(values.extra)
        lambdas = [factor / sigma for factor in values.factors]
        return self.move(lambdas, values.beta, values.lengths).value, sigma, lambdas

    def log_density(self, values: Values, latent: Vector) -> tuple[float, Values, Vector]:
        """The log-likelihood, with its derivatives in the parameters and in the latent values, of which it has none."""
        profiled, sigma, lambdas = self._go_to(values)
        to_errors = precision_root(self) / sigma
        u = (self.beta - values.beta) @ to_errors  # β's distance from its best value, in standard errors
        r = math.sqrt(self.misfit) * self.scale / sigma  # the penalised residuals' length
        away = float(u @ u)
        excess = 0.0 if self.known else r * r - self.dof * (1 + math.log(r * r / self.dof))

        a = np.append(u, r) @ self.root @ self._a  # ZᵀV⁻¹(y − Xβ) / σ
        gs = []
        for term, slope in zip(self.problem.terms, self.slopes, strict=True):
            block = a[term.effects].reshape(len(slope.s), -1)
            gs.append(slope.s - block @ block.T)
        by_factors, by_lengths = _through_covariances(self, gs, lambdas, values.lengths, sigma)
        by_sigma = away + r * r - self.dof - sum(map(np.vdot, by_factors, values.factors))
        return -(profiled + away + excess) / 2, Values(to_errors @ u, by_sigma, by_factors, by_lengths), latent

    def effects(self, values: Values, latent: Vector, rng: np.random.Generator) -> Vector:
        """A draw of the whitened effects from their conditional distribution."""
        with self.values_only():
            sigma = self._go_to(values)[1]
        residuals = self._unit * self._y + (self._least_squares - values.beta) @ self.problem.x
        return sigma * perturbed(self, residuals / sigma + rng.standard_normal(len(residuals)), rng)


class Approximate:
    """Another family's likelihood, by Laplace's method or quadrature as in the fit."""

    latents = 0

    def __init__(self, fitted: Fitted) -> None:
        objective = objective_for(fitted.model, Method(False, fitted.method.nagq), fitted.problem)
        assert isinstance(objective, Laplace)
        objective.curved = False
        objective.evaluations = 2  # so that the modes are found in full each time, and the density has no memory
        self._objective = objective

    def _go_to(self, values: Values) -> tuple[float, Vector, list[Matrix]]:
        unit = self._objective.scale
        lambdas = [factor / unit for factor in values.factors]
        point = self._objective.move(lambdas, np.append(values.beta / unit, values.extra), values.lengths)
        return point.value, point.gradient, lambdas

    def log_density(self, values: Values, latent: Vector) -> tuple[float, Values, Vector]:
        """As for `Exact`."""
        objective, p = self._objective, len(values.beta)
        deviance, gradient, lambdas = self._go_to(values)
        gs = [slope.g for slope in objective.slopes]
        by_terms = _through_covariances(objective, gs, lambdas, values.lengths, objective.scale)
        by_shape = -gradient[p] / 2 if objective.fixed > p else 0.0
        return -deviance / 2, Values(gradient[:p] / (-2 * objective.scale), by_shape, *by_terms), latent

    def effects(self, values: Values, latent: Vector, rng: np.random.Generator) -> Vector:
        """A draw of the whitened effects from the normal distribution at their modes."""
        self._go_to(values)
        objective, weights = self._objective, self._objective.state.by_row[WEIGHT]
        noise = np.sqrt(weights.clip(0)) * rng.standard_normal(len(weights))
        return objective.modes + objective.scale * perturbed(objective, noise, rng)


def _through_covariances(
    objective: Objective, gs: list[Matrix], lambdas: list[Matrix], lengths: list[Vector], unit: float
) -> tuple[list[Matrix], list[Vector]]:
    """From the deviance's gradient G in each Σ, the log-likelihood's in each ``unit * Λ`` and log length scale."""
    by_factors, by_lengths = [], []
    for structure, g, lambda_, logs in zip(objective.structures, gs, lambdas, lengths, strict=True):
        if isinstance(structure, Process):
            found = structure.correlation(logs)
            by_factors.append(lambda_ * (-np.vdot(g, found.matrix) / unit))
            by_lengths.append(found.slopes.reshape(len(logs), -1) @ g.ravel() * (-(lambda_.item() ** 2) / 2))
        else:
            by_factors.append(g @ lambda_ / -unit)
            by_lengths.append(logs)
    return by_factors, by_lengths
