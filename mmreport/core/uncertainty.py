"""The observed Hessian at an optimum, by differences of the exact gradient, and the covariances that follow."""

from typing import NamedTuple

import numpy as np

from mmreport.core.gaussian import Gaussian
from mmreport.core.objective import Objective
from mmreport.core.views import Batch, Matrix

_FLAT = 1e-7  # relative curvature below which the data say nothing about a direction


class Wobble(NamedTuple):
    """How a Gaussian model's covariance of β would vary from sample to sample."""

    vcov: Matrix
    changes: Batch  # its change for one standard error along each independent direction of (θ, σ)


def _inverse_root(hessian: Matrix) -> Matrix:
    """R with RᵀR = 2H⁻¹, leaving out the directions in which the deviance is flat."""
    scale = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-100))
    values, axes = np.linalg.eigh((hessian + hessian.T) / 2 * scale * scale[:, None])
    curved = values > _FLAT
    return axes.T[curved] * scale * np.sqrt(2 / values[curved])[:, None]


def covariance(objective: Objective, unbounded: Matrix) -> Matrix:
    """The covariance of β at the last point, with β held still in the unbounded directions.

    Unless β is profiled out, it comes from the joint Hessian in β and the other parameters.
    """
    if isinstance(objective, Gaussian):
        return objective.vcov
    p, hessian = objective.fixed, objective.point.curvature
    if objective.problem.terms:
        hessian = np.array([row for _, row in objective.nearby(objective.point)])
    root = _inverse_root(hessian[p:, p:]) @ (hessian[p:, :p] + hessian[:p, p:].T) / 2
    profiled = (hessian[:p, :p] + hessian[:p, :p].T - root.T @ root) / 2
    free = np.linalg.svd(unbounded)[2][len(unbounded) :] if len(unbounded) else np.eye(p)
    return 2 * free.T @ np.linalg.solve(free @ profiled @ free.T, free)


def wobble(objective: Gaussian) -> Wobble:
    """What Satterthwaite's method needs. Along the profile θ and σ are independent, so σ adds one direction."""
    vcov, size = objective.vcov, len(objective.point.x)
    hessian, slopes = np.empty((size, size)), np.empty((size, *vcov.shape))
    for i, (step, row) in enumerate(objective.nearby(objective.point)):
        hessian[i], slopes[i] = row, (objective.vcov - vcov) / step
    changes = np.tensordot(_inverse_root(hessian), slopes, 1)
    return Wobble(vcov, np.concatenate([changes, [vcov * np.sqrt(2 / objective.dof)]]))
