"""The observed Hessian at an optimum, by differences of the exact gradient, and the covariances that follow."""

from typing import NamedTuple

import numpy as np

from mmreport.core.gaussian import Gaussian
from mmreport.core.objective import Objective
from mmreport.core.structures import lower_root
from mmreport.core.views import Batch, Matrix, Vector

_FLAT = 1e-7  # relative curvature below which the data say nothing about a direction


class Wobble(NamedTuple):
    """How a Gaussian model's covariance of β would vary from sample to sample."""

    vcov: Matrix
    changes: Batch  # its change for one standard error along each independent direction of (θ, σ)
    adjusted: Matrix  # the covariance to test with


def _inverse_root(hessian: Matrix) -> Matrix:
    """R with RᵀR = 2H⁻¹, leaving out the directions in which the deviance is flat."""
    scale = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-100))
    values, axes = np.linalg.eigh(np.nan_to_num((hessian + hessian.T) / 2 * scale * scale[:, None]))
    curved = values > _FLAT
    return axes.T[curved] * scale * np.sqrt(2 / values[curved])[:, None]


def covariance(objective: Objective, unbounded: Matrix) -> Matrix:
    """The covariance of β at the last point, with β held still in the unbounded directions.

    Unless β is profiled out, it comes from the joint Hessian in β and the other parameters.
    """
    if isinstance(objective, Gaussian):
        return objective.vcov
    p, hessian = len(objective.problem.x), objective.point.curvature
    if objective.problem.terms:
        hessian = np.array([row for _, row in objective.nearby(objective.point)])
    root = _inverse_root(hessian[p:, p:]) @ (hessian[p:, :p] + hessian[:p, p:].T) / 2
    profiled = (hessian[:p, :p] + hessian[:p, :p].T - root.T @ root) / 2
    free = np.linalg.svd(unbounded)[2][len(unbounded) :] if len(unbounded) else np.eye(p)
    values, axes = np.linalg.eigh(np.nan_to_num(free @ profiled @ free.T))
    root = axes.T @ free / np.sqrt(np.maximum(values, 1e-12))[:, None]  # a flat direction gets a huge variance
    return 2 * objective.scale**2 * root.T @ root


def wobble(objective: Gaussian) -> Wobble:
    """What Satterthwaite's method needs. Along the profile θ and σ are independent, so σ adds one direction."""
    vcov, size = objective.vcov, len(objective.point.x)
    hessian, slopes = np.empty((size, size)), np.empty((size, *vcov.shape))
    for i, (step, row) in enumerate(objective.nearby(objective.point)):
        hessian[i], slopes[i] = row, (objective.vcov - vcov) / step
    changes = np.tensordot(_inverse_root(hessian), slopes, 1)
    return Wobble(vcov, np.concatenate([changes, [vcov * np.sqrt(2 / objective.dof) * (not objective.known)]]), vcov)


def expected_wobble(objective: Gaussian) -> Wobble:
    """What Kenward and Roger's method needs, at a REML optimum.

    The variance parameters are V's own size, and the amounts of vvᵀ in each Σ. V is linear in these, and the result
    is the same for any such choice.
    """
    vcov, scores = objective.vcov, objective.scores
    root = objective.scale * objective.root[:-1, :-1]  # vcov = root.T @ root
    hessian = _expected_hessian(objective)
    hessian[0] = hessian[:, 0] = hessian[0] * (not objective.known)
    directions = _inverse_root(hessian)
    changes, inflation = np.empty((len(directions), *vcov.shape)), np.zeros(vcov.shape)
    for d, direction in enumerate(directions):
        moved = _times_change(objective, direction[1:], scores)
        changes[d] = moved @ scores.T
        inflation += objective.inner_products(moved) - changes[d] @ changes[d]
        changes[d] += direction[0] * np.eye(len(vcov))
    return Wobble(vcov, root.T @ changes @ root, vcov + 2 * root.T @ inflation @ root)


def _times_change(objective: Gaussian, amounts: Vector, vectors: Matrix) -> Matrix:
    """Multiply vectors by the change in Σ that has the given amount of each vvᵀ."""
    out, at = np.empty(vectors.shape), 0
    for term in objective.problem.terms:
        v = term.structure.spanning(term.width)
        blocks = vectors[:, term.effects].reshape(-1, term.width, term.levels)
        out[:, term.effects] = (v.T * amounts[at : at + len(v)] @ v @ blocks).reshape(
            len(vectors), term.width * term.levels
        )
        at += len(v)
    return out


def _expected_hessian(objective: Gaussian) -> Matrix:
    """tr(P V_i P V_j) for each pair of parameters: minus the derivative of tr(P V_i), which is known exactly."""
    terms, lambdas = objective.problem.terms, [lambda_.copy() for lambda_ in objective.lambdas]
    spanning = [term.structure.spanning(term.width) for term in terms]

    def traces() -> Vector:
        scores, found = objective.scores, []
        for term, v, slope in zip(terms, spanning, objective.slopes, strict=True):
            blocks = scores[:, term.effects].reshape(-1, term.width, term.levels)
            found += np.einsum("ia,ab,ib->i", v, slope.s - (blocks @ blocks.mT).sum(axis=0), v).tolist()
        return np.array(found)

    base, sums = traces(), [slope.s / slope.levels for slope in objective.slopes]
    rows = [np.append(objective.dof, base)]
    for t, v in [(i, row) for i, vectors in enumerate(spanning) for row in vectors]:
        step = 1e-6 / (v @ sums[t] @ v)
        larger = lower_root(np.column_stack([lambdas[t], np.sqrt(step) * v]))
        objective.move([*lambdas[:t], larger, *lambdas[t + 1 :]], base)
        rows.append(np.append(base[len(rows) - 1], (base - traces()) / step))
    objective.move(lambdas, base)
    return np.array(rows)
