"""The covariance structure of a Gaussian process: one effect, correlated across its levels."""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from mmreport.core.covariance import NUGGET, correlation, spectrum, squared_gaps
from mmreport.core.search import Point
from mmreport.core.structures import DIAGONAL, Diagonal, Slope, Structure, Views
from mmreport.core.views import Batch, Matrix, Vector
from mmreport.errors import ModelError

LONGEST = 12.0  # the log of a length scale is held within this of 0, the log of the largest distance


class Correlation(NamedTuple):
    """R between a process's levels."""

    matrix: Matrix
    slopes: Batch  # its derivative in each log length scale
    root: Matrix  # R = root @ root.T, with columns in order of size
    dual: Matrix  # the inverse of root.T


class Process(Structure):
    """Σ = sd² R(ℓ), with Λ = [[sd]]. θ is asinh(sd), which is linear at 0 and logarithmic far from it, then log ℓ.

    Parameters
    ----------
    points : ndarray
        A row for each level, and a column for each input.
    """

    joint = True
    entries = np.zeros((1, 2), np.intp)  # of Λ, among θ
    straight = False  # whether θ begins with sd itself
    whiten = staticmethod(Diagonal.whiten)
    empty_directions = staticmethod(Diagonal.empty_directions)

    def __init__(self, points: Matrix, smoothness: float, isotropic: bool) -> None:
        self.points, self.smoothness = points, smoothness
        self.first_lengths = np.full(1 if isotropic else points.shape[1], math.log(0.2))
        self._last: tuple[Vector, Correlation] | None = None

    def count(self, width: int) -> int:
        """The standard deviation and the length scales."""
        return 1 + len(self.first_lengths)

    def spanning(self, width: int) -> Matrix:
        """There are no such vectors, since Σ is not linear in its parameters."""
        raise ModelError("Kenward and Roger's method does not cover gp() terms. Use Satterthwaite's, the default.")

    def around(self, lambda_: Matrix, lengths: Vector) -> tuple[Structure, Vector]:
        """Keep the one parameterisation."""
        sd = abs(lambda_.item())
        return self, np.concatenate([[sd if self.straight else math.asinh(sd)], lengths])

    def straightened(self) -> Structure:
        """The same process with sd itself as its first parameter."""
        copy = self.fresh()
        copy.straight = True
        return copy

    def _sd(self, t: float) -> tuple[float, float]:
        """The standard deviation, and its derivative in the first parameter."""
        return (t, 1.0) if self.straight else (math.sinh(t := min(max(t, -40), 40)), math.cosh(t))

    def fresh(self) -> "Process":
        """A copy with a cache of its own, which a fit then does not keep alive."""
        return type(self)(self.points, self.smoothness, len(self.first_lengths) == 1)

    def correlation(self, lengths: Vector) -> Correlation:
        """R at the given log length scales."""
        if self._last is None or not np.array_equal(self._last[0], lengths):
            every = np.broadcast_to(np.exp(lengths.clip(-LONGEST, LONGEST)), self.points.shape[1])
            found = self._correlation(every)
            slopes = found.slopes.sum(axis=0, keepdims=True) if len(lengths) < len(every) else found.slopes
            slopes[np.abs(lengths) > LONGEST] = 0.0
            self._last = lengths.copy(), found._replace(slopes=slopes)
        return self._last[1]

    @abstractmethod
    def _correlation(self, lengths: Vector) -> Correlation:
        """R, with a slope for each input."""

    def lambda_at(self, theta: Vector) -> Matrix:
        """The standard deviation."""
        return np.array([[self._sd(theta[0])[0]]])

    def expand(self, theta: Vector, views: Views) -> None:
        """Write the root and its dual too, since finding them from Σ would cost more and be less exact."""
        found, (sd, stretch) = self.correlation(theta[1:]), self._sd(theta[0])
        views.lambda_[0, 0] = sd
        np.multiply(found.root, max(abs(sd), 1e-15), out=views.root)
        np.divide(found.dual, max(abs(sd), 1e-15), out=views.dual)
        np.multiply(found.matrix, 2 * sd * stretch, out=views.derivatives[0])
        np.multiply(found.slopes, sd * sd, out=views.derivatives[1:])

    def pull_back(self, slope: Slope, point: Point, at: int) -> None:
        """Only the standard deviation gets the second-order term, which it needs at its boundary."""
        assert self._last is not None
        found, (sd, stretch) = self._last[1], self._sd(point.x[at])
        by_variance = np.vdot(slope.g, found.matrix)
        point.gradient[at] += 2 * sd * stretch * by_variance
        point.gradient[at + 1 :][: len(found.slopes)] += sd * sd * np.einsum("iab,ab->i", found.slopes, slope.g)
        point.curvature[at, at] += 2 * by_variance
        point.scale[at] = (abs(sd) + 1 / math.sqrt(abs(np.vdot(slope.s, found.matrix)) + 1e-30)) / stretch

    def score(self, lambda_: Matrix, slope: Slope, share: float, floor: float) -> tuple[Matrix, float]:
        """Step the variance alone, as that of so many independent effects with the same information."""
        assert self._last is not None
        matrix = self._last[1].matrix
        weighted = slope.s @ matrix
        total, information = weighted.trace(), np.vdot(weighted, weighted.T)
        scalar = Slope(np.array([[np.vdot(slope.g, matrix)]]), np.array([[total]]), total**2 / (information + 1e-100))
        return DIAGONAL.score(lambda_, scalar, share, floor)


class ExactProcess(Process):
    """The levels are the distinct positions."""

    def rounding(self, lambda_: Matrix) -> float:
        """With noise near the nugget, the last digits of R's smallest eigenvalues show in the deviance."""
        variance = lambda_.item() ** 2
        return min(1e-17 * len(self.points) ** 2 * variance / (1 + NUGGET * variance), 0.02)

    def _correlation(self, lengths: Vector) -> Correlation:
        gaps = squared_gaps(self.points / lengths, self.points / lengths)
        matrix, steepness = correlation(self.smoothness, gaps.sum(axis=0))
        gaps *= steepness
        matrix[np.diag_indices(len(matrix))] += NUGGET
        return Correlation(matrix, gaps, *_graded_root(matrix))

    def kriging(self, lengths: Vector, points: Matrix) -> Matrix:
        """The correlations of new positions with the levels' independent parts: times ``dual.T`` they are weights."""
        scales = np.exp(lengths.clip(-LONGEST, LONGEST))
        squared = squared_gaps(points / scales, self.points / scales).sum(axis=0)
        return (correlation(self.smoothness, squared)[0] + NUGGET * (squared == 0)) @ self.correlation(lengths).dual


class BasisProcess(Process):
    """The levels are the coefficients of a Hilbert-space basis, and `points` holds their frequencies."""

    def _correlation(self, lengths: Vector) -> Correlation:
        variances, slopes = spectrum(self.smoothness, self.points, lengths)
        sds = np.sqrt(variances)
        return Correlation(
            np.diag(variances), np.array([np.diag(variances * s) for s in slopes]), np.diag(sds), np.diag(1 / sds)
        )


def _graded_root(matrix: Matrix) -> tuple[NDArray, NDArray]:
    """A Cholesky factor that takes the position with the most variance left each time, which keeps rounding small."""
    lower, order, rank, _ = lapack.dpstrf(matrix, tol=NUGGET / 10, lower=True)
    lower = np.tril(lower)
    lower[rank:, rank:] = math.sqrt(NUGGET) * np.eye(len(matrix) - rank)  # where rounding has eaten the nugget
    rows = np.argsort(order)
    return lower[rows], lapack.dtrtri(lower, lower=True)[0].T[rows]
