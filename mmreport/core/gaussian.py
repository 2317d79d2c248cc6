"""The ML or REML deviance of a Gaussian model, with β and σ profiled out."""

import math
from collections.abc import Sequence

import numpy as np

from mmreport.core.batched import copy, dot
from mmreport.core.factor import Factor, factorise, multiply, solve
from mmreport.core.inverse import invert
from mmreport.core.jit import kernel
from mmreport.core.lapack import cholesky, invert_lower, matmul
from mmreport.core.objective import Objective, add_outer, variance_steps
from mmreport.core.pattern import Pattern
from mmreport.core.problem import Problem
from mmreport.core.rows import Rows, assemble, collect, expand
from mmreport.core.views import Matrix, Vector, lane, loose, matrix, take_matrix
from mmreport.core.workspace import Squares
from mmreport.errors import DataError

_CANCELLED = 1e-4  # when the random effects leave less than this share of a sum of squares, take it from the rows
_EXACT = 1e-13  # residuals this small beside the response are rounding error


def criterion_constant(problem: Problem, reml: bool) -> tuple[int, float]:
    """The degrees of freedom of r², and the deviance less log|A|, dof · log r² and REML's log|XᵀV⁻¹X|."""
    p, n = problem.x.shape
    dof = n - p if reml else n
    constant = dof * (1 + math.log(2 * math.pi / dof))
    if problem.row_scales is not None:
        constant -= 2 * float(np.log(problem.row_scales).sum())
    if reml:  # the Jacobian of the whitening, since the criterion is defined on the user's X
        constant -= 2 * float(np.log(problem.basis.map[range(p), problem.basis.kept]).sum())
    return dof, constant


class Gaussian(Objective):
    """The deviance as a function of θ alone.

    The response is reduced to its least-squares residuals, scaled like a column of X. The work is then done on the
    cross-products of Z with [X y], so an evaluation never visits the rows.

    Attributes
    ----------
    known : bool
        Whether σ is known to be 1, and so is not profiled out.
    misfit : float
        r² / σ².
    root : ndarray
        The inverse Cholesky factor of [X y]ᵀV⁻¹[X y].
    """

    large, scan = 30.0, (0.3, 3.0, 100.0, 1e4)

    def __init__(self, problem: Problem, y: Vector, reml: bool, known: bool, lambdas: Sequence[Matrix]) -> None:
        super().__init__(problem, 0, lambdas)
        p, self.reml, self.known = len(problem.x), reml, known
        self._y, self._least_squares = problem.arrange(y).copy(), np.zeros(p)
        self._size, self._unit = _residualise(self._y, self._least_squares, problem.x)
        if self._unit <= _EXACT * self._size:
            raise DataError(
                "The fixed effects fit the response exactly, so no variance is left to estimate. "
                "Remove the predictor that the response was computed from, or add more rows."
            )
        self.dof, constant = criterion_constant(problem, reml)
        self._constant = constant + self.dof * (math.log(self.dof) - 1 if known else 2 * math.log(self._unit))
        self._cross, self._b, self._a = np.empty((3, p + 1, problem.pattern.size))
        self.root = np.empty((p + 1, p + 1))
        _cross_products(self._cross, problem.x, self._y, problem.pattern, problem.rows, self.factor, self.scratch)

    def _evaluate(self, x: Vector, gradient: Vector, curvature: Matrix) -> float:
        problem, b, a, root = self.problem, self._b, self._a, self.root
        system = problem.pattern, self.factor, self.scratch
        logdet, left = _project(root, b, a, self._cross, len(self._y), self.squares.lambdas, *system)
        self._base = self._least_squares + self._gram_from_rows() if left < _CANCELLED else self._least_squares
        logdet_x, r2 = _invert_root(root)
        self.misfit = squares = self._unit**2 * r2 if self.known else float(self.dof)
        if self.sloped:
            information = curvature if self.curved else curvature[:0]
            _differentiate(information, root, a, squares, self.reml, self.known, self.squares, *system)
        fit = squares if self.known else self.dof * math.log(r2)
        return self._constant + logdet + fit + (logdet_x if self.reml else 0.0)

    def _working_model(self) -> tuple[Vector, Matrix, Vector, Matrix]:
        b, a = self.scratch[-2 * self._b.size :].reshape(2, *self._b.shape)  # beyond the reach of a solve
        gram = np.empty(self.root.shape)
        system = self.problem.pattern, self.factor, self.scratch
        _project(gram, b, a, self._cross, len(self._y), self.squares.lambdas, *system)
        residual = np.append(self._least_squares - self.beta, self._unit) / self.scale  # of [X y], in units of σ
        return gram[:-1] @ residual, gram[:-1, :-1], residual @ b, -b[:-1]

    def _gram_from_rows(self) -> Vector:
        """Form the same matrix from the residuals and the penalty, where nothing cancels.

        The response is first moved to its present fit, and the change in the coefficients is returned.
        """
        problem, b, a = self.problem, self._b, self._a
        residuals = np.empty((len(b), len(self._y)))
        _expand(residuals, b, problem.rows, problem.pattern, self.scratch)
        residuals[:-1] -= problem.x
        residuals[-1] -= self._y
        gram = residuals @ residuals.T + a @ b.T
        if not (np.isfinite(gram).all() and np.linalg.slogdet(gram[:-1, :-1])[0] > 0):
            self.root.fill(np.nan)
            return self.root[-1, :-1]
        shift = np.linalg.solve(gram[:-1, :-1], gram[-1, :-1])
        for vectors in (residuals, a, b):
            vectors[-1] -= shift @ vectors[:-1]
        self.root[:] = residuals @ residuals.T + a @ b.T
        return shift * self._unit

    @property
    def beta(self) -> Vector:
        """The generalised least-squares coefficients."""
        return self._base - self.root[-1, :-1] * (self._unit / self.root[-1, -1])

    @property
    def modes(self) -> Vector:
        """The conditional modes."""
        return np.einsum("i,ij->j", self.root[-1] * (self._unit / self.root[-1, -1]), self._b)

    @property
    def scale(self) -> float:
        """The residual standard deviation."""
        return 1.0 if self.known else self._unit / float(self.root[-1, -1]) / math.sqrt(self.dof)

    @property
    def may_fit_exactly(self) -> bool:
        """Whether there are as many effects as rows, and σ is free."""
        return not self.known and self.problem.is_saturated

    @property
    def fits_exactly(self) -> bool:
        """Whether the random effects leave nothing but rounding error."""
        return not self.known and self.scale <= _EXACT * self._size and not any(s.joint for s in self.structures)

    @property
    def vcov(self) -> Matrix:
        """The covariance of β."""
        return self.scale**2 * self.root[:-1, :-1].T @ self.root[:-1, :-1]

    @property
    def scores(self) -> Matrix:
        """ZᵀV⁻¹X as rows, for the basis of X in which XᵀV⁻¹X = I. Taking their outer products from S projects X out."""
        return self.root[:-1, :-1] @ self._a[:-1]

    @property
    def residual_scores(self) -> Vector:
        """ZᵀV⁻¹(y − Xβ) / r, the row that completes `scores`."""
        return self.root[-1] @ self._a

    def inner_products(self, vectors: Matrix) -> Matrix:
        """``vectors @ S @ vectors.T``, for at most as many vectors as X has columns."""
        moved, left = np.empty((2, *vectors.shape))
        _times_s(left, moved, vectors, self.problem.pattern, self.factor, self.scratch)
        return vectors @ left.T


@kernel
def _times_s(out: Matrix, moved: Matrix, x: Matrix, pattern: Pattern, factor: Factor, scratch: Vector) -> None:
    multiply(loose(moved), loose(x), pattern, factor, scratch)
    solve(loose(moved), loose(out), loose(moved), pattern, factor, scratch)


@kernel
def _residualise(y: Vector, coefficients: Vector, x: Matrix) -> tuple[float, float]:
    """Reduce `y` to residuals with a mean square of 1. Return the size of the response, and that of the residuals."""
    n = len(y)
    original = before = after = dot(y, y) / n
    for _ in range(3):
        for c in range(len(x)):
            weight = dot(lane(x[c]), y) / n
            coefficients[c] += weight
            for i in range(n):
                y[i] -= weight * x[c, i]
        before, after = after, dot(y, y) / n
        if after > _CANCELLED * before:
            break
    scale = 1 / np.sqrt(after)
    for i in range(n):
        y[i] *= scale
    return np.sqrt(original), np.sqrt(after)


@kernel
def _cross_products(
    out: Matrix, x: Matrix, y: Vector, pattern: Pattern, rows: Rows, factor: Factor, scratch: Vector
) -> None:
    n = len(y)
    collect(loose(out)[:-1], loose(x), pattern, rows, scratch)
    collect(loose(out)[-1:], matrix(y, 0, 1, n), pattern, rows, scratch)
    for i in range(n):
        scratch[i] = 1.0
    assemble(factor.cross, scratch[:n], pattern, rows, scratch[n:])


@kernel
def _project(
    gram: Matrix,
    b: Matrix,
    a: Matrix,
    cross: Matrix,
    n: int,
    lambdas: Vector,
    pattern: Pattern,
    factor: Factor,
    scratch: Vector,
) -> tuple[float, float]:
    """Form [X y]ᵀV⁻¹[X y]. Return log|A|, and the least share of a column's squares that the projection leaves."""
    logdet = factorise(pattern, factor, lambdas, scratch)
    solve(loose(b), loose(a), loose(cross), pattern, factor, scratch)
    matmul(loose(gram), loose(cross), loose(b).T, -1.0, 0.0)
    left = 1.0
    for i in range(len(gram)):
        gram[i, i] += n
        left = min(left, gram[i, i] / n)
    return logdet, left


@kernel
def _expand(out: Matrix, b: Matrix, rows: Rows, pattern: Pattern, scratch: Vector) -> None:
    expand(loose(out), loose(b), pattern, rows, scratch)


@kernel
def _invert_root(gram: Matrix) -> tuple[float, float]:
    """Overwrite the matrix by its inverse Cholesky factor. Return log|XᵀV⁻¹X| and r², or NaN if it has none."""
    logdet = cholesky(loose(gram))
    r2 = gram[-1, -1] ** 2 + 0.0 * logdet
    invert_lower(loose(gram))
    return logdet - np.log(r2), r2 if r2 > 0 else np.nan


@kernel
def _differentiate(
    information: Matrix,
    root: Matrix,
    a: Matrix,
    weight: float,
    reml: bool,
    known: bool,
    squares: Squares,
    pattern: Pattern,
    factor: Factor,
    scratch: Vector,
) -> None:
    """Write G, and the average information unless it has no rows. `weight` is r² / σ²."""
    p, size, q = len(root) - 1, len(information), pattern.size
    invert(squares.sums, pattern, factor, np.bool_(False), scratch)

    # Rows of ZᵀV⁻¹[X y], orthonormalised: the last is a / r, and the others project X out.
    scores, scratch = take_matrix(scratch, p + 1, q)
    matmul(scores, loose(root), loose(a), 1.0, 0.0)
    copy(matrix(squares.gradients, 0, 1, len(squares.sums)), matrix(squares.sums, 0, 1, len(squares.sums)))
    add_outer(squares.gradients, scores[p:], scores[p:], -weight, pattern)
    if reml:
        add_outer(squares.gradients, scores[:p], scores[:p], -1.0, pattern)
    if not size:
        return

    steps, scratch = take_matrix(scratch, size, q)
    moved, scratch = take_matrix(scratch, size, q)
    left, scratch = take_matrix(scratch, size, q)
    shared, scratch = take_matrix(scratch, size, p + 1)
    variance_steps(steps, scores[p:], squares, pattern)
    multiply(moved, steps, pattern, factor, scratch)
    solve(moved, left, moved, pattern, factor, scratch)
    matmul(shared, steps, scores.T, 1.0, 0.0)
    matmul(loose(information), steps, left.T, weight, 0.0)
    estimated = shared[:, : p if known else p + 1]
    matmul(loose(information), estimated, estimated.T, -weight, 1.0)
