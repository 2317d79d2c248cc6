"""The surface that lme4 searches, and the stages in which it is set up."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.core.classic.deviance import BEGUN, ETA, LINEAR, START, WORKING, Settings, System, evaluate_each
from mmreport.core.likelihood import SCORE, WEIGHT, Response, differentiate_each
from mmreport.core.problem import Problem
from mmreport.core.views import Matrix, Vector
from mmreport.core.workspace import Workspace

_WORK = 4e6  # roughly the operations between two chances to press Ctrl-C, in rows visited


class Surface(Workspace):
    """The deviance as a function of θ with β solved for or, after `free_coefficients`, of θ and β.

    Parameters
    ----------
    mixing : ndarray
        The matrix that turns θ into the terms' whitened Λ, flattened.
    coded : ndarray
        The columns of X in the units that the coefficients are searched in.
    """

    def __init__(self, problem: Problem, response: Response, settings: Settings, mixing: Matrix, coded: Matrix) -> None:
        (p, n), q = problem.x.shape, problem.pattern.size
        super().__init__(problem, p + 1)
        self.response, self.settings, self.evaluations = response, settings, 0
        self.batch = 1 + int(_WORK / (n + problem.pattern.largest_square**3 / 1000))
        buffers = [
            np.zeros(shape)
            for shape in ((WORKING + p + 1, n), (p + 1, q), (2 * p + 6, q), (p + 1, p + 1), (p + 1, p + 1))
        ]
        self.system = System(mixing, coded, problem.x, self.squares.lambdas, *buffers)

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What the kernels need, after the parameters."""
        problem = self.problem
        return self.settings, self.system, self.response, problem.pattern, problem.rows, self.factor, self.scratch

    def begin_at(self, eta: Vector) -> None:
        """Set the linear predictor from which every evaluation begins."""
        by_row = self.system.by_row
        self.began = by_row[START] = eta.copy()
        self.system.plain[0, 0] = np.nan
        if self.response.code == LINEAR:
            by_row[BEGUN + SCORE], by_row[BEGUN + WEIGHT] = self.response.y - eta, 1.0
        else:
            differentiate_each(by_row[BEGUN:START, None], by_row[START : START + 1], self.response)

    def free_coefficients(self) -> None:
        """From now on take β among the parameters, and solve for the modes alone."""
        self.settings = self.settings._replace(columns=0, joint=False)

    def each(self, points: Matrix) -> tuple[Vector, NDArray[np.int64]]:
        """The deviance at each row, and the number of inner iterations."""
        values, iterations = np.empty(len(points)), np.empty(len(points), np.int64)
        for first in range(0, len(points), self.batch):
            some = slice(first, first + self.batch)
            evaluate_each(values[some], iterations[some], points[some], *self.arguments)
        self.evaluations += len(points)
        return values, iterations

    def __call__(self, parameters: Vector) -> float:
        """The deviance at one point."""
        return self.each(np.array(parameters, ndmin=2))[0].item()

    def settle(self, parameters: Vector) -> float:
        """Evaluate in a way that also leaves R_X, for the properties below."""
        settings, self.settings = self.settings, self.settings._replace(columns=len(self.problem.x))
        value, self.settings = self(parameters), settings
        return value

    @property
    def eta(self) -> Vector:
        """The linear predictor."""
        return self.system.by_row[ETA]

    @property
    def modes(self) -> Vector:
        """The whitened conditional modes."""
        return self.system.solved[-4]

    @property
    def beta(self) -> Vector:
        """The whitened coefficients, when they are solved for."""
        return self.system.gram[-1, :-1]

    @property
    def sigma(self) -> float:
        """The residual standard deviation; 1 unless the model is Gaussian."""
        if self.response.code != LINEAR:
            return 1.0
        penalised = np.square(self.response.y - self.eta).sum() + (self.modes * self.system.solved[-3]).sum()
        return math.sqrt(penalised / self.settings.dof)

    @property
    def vcov(self) -> Matrix:
        """The covariance of the whitened coefficients from R_X, which takes θ as known."""
        root = np.linalg.inv(np.tril(self.system.gram[:-1, :-1]))
        return self.sigma**2 * root.T @ root
