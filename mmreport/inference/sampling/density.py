"""The log posterior density, and the change of axes that makes it nearly a standard normal one."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError
from mmreport.inference.engine import is_gaussian
from mmreport.inference.record import Fitted
from mmreport.inference.sampling.beliefs import Beliefs
from mmreport.inference.sampling.coordinates import Coordinates
from mmreport.inference.sampling.direct import Direct
from mmreport.inference.sampling.integrated import Approximate, Exact

_STEPS = 1e-3, 0.3  # for differences: in the first guess at the posterior SDs, and then in the better one
_WIDEST = 3.0  # how much each pass may stretch an axis


class Density:
    """A function of the coordinates followed by any latent values. It has buffers, so each chain needs its own."""

    def __init__(self, fitted: Fitted, beliefs: Beliefs, direct: bool = False) -> None:
        self.coordinates, self._beliefs = Coordinates(fitted), beliefs
        self.likelihood = (
            Direct(fitted) if direct else Exact(fitted) if is_gaussian(fitted.model) else Approximate(fitted)
        )
        self.size = len(self.coordinates.parameters)

    def __call__(self, point: Vector) -> tuple[float, Vector]:
        """The log density, less a constant, and its gradient. Where the arithmetic fails the density is zero."""
        x, coordinates = point[: self.size], self.coordinates
        try:
            with np.errstate(all="ignore"):
                value, slopes, by_latent = self.likelihood.log_density(coordinates.values(x), point[self.size :])
                gradient = np.concatenate([coordinates.pull_back(slopes), by_latent])
                value += self._beliefs.add_to(gradient, x)
                if math.isfinite(value + gradient @ gradient):
                    return value, gradient
        except (ArithmeticError, ValueError):  # a step far into a tail: overflow, the log of 0 or a singular matrix
            pass
        return -math.inf, np.zeros(len(point))

    def effects(self, point: Vector, rng: np.random.Generator) -> Vector:
        """The whitened random effects that go with a point."""
        return self.likelihood.effects(self.coordinates.values(point[: self.size]), point[self.size :], rng)


class Axes(NamedTuple):
    """The coordinates are ``centre + standard @ root``. Latent values are standard already."""

    centre: Vector
    root: Matrix

    def point(self, standard: np.ndarray) -> np.ndarray:
        """The point, or points, that standard values stand for."""
        point, size = standard.copy(), len(self.centre)
        point[..., :size] = self.centre + standard[..., :size] @ self.root
        return point

    def evaluate(self, density: Density, standard: Vector) -> tuple[float, Vector]:
        """The density and its gradient on these axes."""
        value, gradient = density(self.point(standard))
        gradient[: len(self.centre)] = self.root @ gradient[: len(self.centre)]
        return value, gradient


def standard_axes(density: Density) -> Axes:
    """Axes from the posterior's mode and curvature, which leave the sampler little to learn in its warm-up."""
    coordinates = density.coordinates
    start, sizes = max(coordinates.starts(), key=lambda x: density(x)[0]), np.ones(density.size)
    spreads = [np.abs(factor).max() for factor in coordinates.values(start).factors]
    sizes[: coordinates.p] = max([coordinates.fitted.optimum.scale, *spreads])
    axes = Axes(start, np.diag(sizes))
    if not math.isfinite(density(axes.centre)[0]):
        raise ModelError("The posterior density cannot be computed at the estimates. Check the scale of the priors.")
    for step in _STEPS:
        axes = _rounded(density, _at_the_mode(density, axes), step)
    return axes


def _at_the_mode(density: Density, axes: Axes) -> Axes:
    def cost(standard: Vector) -> tuple[float, Vector]:
        value, gradient = axes.evaluate(density, standard)
        return -value, -gradient

    with np.errstate(all="ignore"):
        found = optimize.minimize(cost, np.zeros(density.size), jac=True, method="BFGS", options={"gtol": 1e-2})
    return axes._replace(centre=axes.point(found.x)) if math.isfinite(found.fun) else axes


def _rounded(density: Density, axes: Axes, step: float) -> Axes:
    moves = step * np.eye(density.size)
    hessian = np.array([axes.evaluate(density, -move)[1] - axes.evaluate(density, move)[1] for move in moves])
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / (4 * step))
    # The symmetric root keeps each axis near to one parameter, whose scale the sampler can then adapt.
    stretch = directions / np.sqrt(np.maximum(np.abs(curvatures), _WIDEST**-2)) @ directions.T
    return axes._replace(root=stretch @ axes.root)
