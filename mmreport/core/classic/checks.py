"""lme4's finite differences, and the checks that it makes on them. The texts are lme4's own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from mmreport.core.classic.surface import Surface
from mmreport.core.views import Matrix, Vector

_HELP = "\n  See ?lme4::convergence and ?lme4::troubleshooting."
SINGULAR = "boundary (singular) fit: see help('isSingular')"
FALLBACK = (
    "variance-covariance matrix computed from finite-difference Hessian is\n"
    "not positive definite or contains NA values: falling back to var-cov estimated from RX"
)
SCALES = (
    "Some predictor variables are on very different scales: consider rescaling. \n"
    "You may also use (g)lmerControl(autoscale = TRUE) to improve numerical stability."
)


class Derivatives(NamedTuple):
    """Central differences with one absolute step for every parameter."""

    gradient: Vector
    hessian: Matrix
    iterations: NDArray[np.int64]  # inner iterations a step below, at, and a step above each parameter

    @property
    def scaled_gradient(self) -> Vector:
        """The solution of Rs = g, where H = RᵀR; NaN if H has no such factor."""
        root, failed = lapack.dpotrf(self.hessian)
        return np.full(len(root), np.nan) if failed else lapack.dtrtrs(root, self.gradient)[0]

    @property
    def criterion(self) -> Vector:
        """What the gradient check takes the largest of."""
        return np.minimum(np.abs(self.scaled_gradient), np.abs(self.gradient))


def differences(surface: Surface, x: Vector, step: float) -> Derivatives:
    """The gradient and Hessian from 2d² + 1 evaluations."""
    size, moves = len(x), step * np.eye(len(x))
    i, j = np.nonzero(np.tri(size, k=-1))
    corners = [a * moves[i] + b * moves[j] for a in (1, -1) for b in (1, -1)]
    values, iterations = surface.each(x + np.concatenate([np.zeros((1, size)), -moves, moves, *corners]))
    below, above = values[1 : 2 * size + 1].reshape(2, size)
    hessian = np.diag((above - 2 * values[0] + below) / step**2)
    hessian[i, j] = hessian[j, i] = [1, -1, -1, 1] @ values[2 * size + 1 :].reshape(4, -1) / (4 * step**2)
    counts = np.column_stack(
        [iterations[1 : size + 1], np.full(size, iterations[0]), iterations[size + 1 : 2 * size + 1]]
    )
    return Derivatives((above - below) / (2 * step), hessian, counts)


def judge(derivatives: Derivatives, gradient_tolerance: float, tolerance: float) -> Iterator[tuple[str, str]]:
    """The kind and text of each message of the gradient and Hessian checks."""
    if np.isnan(derivatives.gradient).any():
        yield "gradient", "Gradient contains NAs"
        return
    largest = derivatives.criterion.max()
    if np.isnan(largest):
        yield "degenerate_hessian", "unable to evaluate scaled gradient"
    elif largest > gradient_tolerance:
        text = f"Model failed to converge with max|grad| = {largest:g} (tol = {gradient_tolerance:g}, component 1)"
        yield "gradient", text + _HELP
    if not np.isfinite(derivatives.hessian).all():
        yield "degenerate_hessian", "Problem with Hessian check (infinite or missing values?)"
        return
    values = np.linalg.eigvalsh(derivatives.hessian)
    if negative := np.count_nonzero(values < -tolerance):
        text = f"Model failed to converge: degenerate  Hessian with {negative} negative eigenvalues"
        yield "degenerate_hessian", text + _HELP
    elif values[0] < tolerance or np.isnan(largest):
        yield "degenerate_hessian", " Hessian is numerically singular: parameters are not uniquely determined"
    else:
        if values[-1] > 1 / tolerance:
            yield "rescale", "Model is nearly unidentifiable: very large eigenvalue\n - Rescale variables?"
        if values[0] / values[-1] < tolerance:
            yield "rescale", "Model is nearly unidentifiable: large eigenvalue ratio\n - Rescale variables?"


def hessian_vcov(hessian: Matrix, thetas: int) -> Matrix | None:
    """The coefficients' block of 2H⁻¹, or None where lme4 would not use it."""
    if not np.isfinite(hessian).all() or np.linalg.cond(hessian, 1) * np.finfo(float).eps > 1:
        return None
    block = np.linalg.inv(hessian)[thetas:, thetas:]
    return block + block.T if (np.linalg.eigvalsh(block + block.T) > 0).all() else None


def on_different_scales(x: Matrix) -> bool:
    """Whether the columns that are not indicators have an SD, or a ratio of SDs, beyond a thousand."""
    sds = x[((x != 0) & (x != 1)).any(axis=1)].std(axis=1, ddof=1)
    return bool(len(sds)) and (max(sds.max(), 1) > 1000 * min(sds.min(), 1))
