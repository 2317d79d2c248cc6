"""How well each row's random part is known, given the data and the parameters."""

from collections.abc import Sequence

import numpy as np

from mmreport.core.factor import Factor, factorise, solve
from mmreport.core.jit import kernel
from mmreport.core.pattern import Pattern
from mmreport.core.problem import Problem
from mmreport.core.rows import Rows, assemble, collect, expand, row_variances
from mmreport.core.views import Batch, Matrix, Vector, loose, take_matrix
from mmreport.core.workspace import Workspace, invert_whole


class Conditional(Workspace):
    """The covariance K of the random effects, for given weights W in the problem's order of rows."""

    def __init__(
        self, problem: Problem, weights: Vector, lambdas: Sequence[Matrix], lengths: Sequence[Vector], vectors: int = 0
    ) -> None:
        super().__init__(problem, vectors)
        self._weights = weights
        for structure, views, *state in zip(self.structures, self.views, lambdas, lengths, strict=True):
            chart, theta = structure.around(*state)
            chart.expand(theta, views)
        with self.threads:
            _factorise(weights, self.squares.lambdas, problem.pattern, problem.rows, self.factor, self.scratch)
            invert_whole(self.squares, problem.pattern, self.factor, self.scratch)

    def by_level(self) -> list[Batch]:
        """For each term, the covariance of each level's effects."""
        pattern, blocks = self.problem.pattern, []
        dense = self.factor.inverse[len(self.factor.inverse) - pattern.remainder**2 :]
        for term, (*_, height, _, front, _, _) in zip(self.problem.terms, pattern.terms.tolist(), strict=True):
            k, levels, start = term.width, term.levels, term.effects.start
            if height:
                blocks.append(self.factor.inverse[front:][: height**2 * levels].reshape(height, height, -1)[:k, :k])
            else:
                at = start - pattern.size + pattern.remainder + np.arange(k * levels).reshape(k, levels)
                blocks.append(dense[at[:, None] * pattern.remainder + at])
        return blocks

    def by_row(self, x: Matrix) -> tuple[Vector, Matrix]:
        """The diagonal of ZKZᵀ, and what the random effects do not absorb of each of up to `vectors` columns."""
        variances, absorbed = np.empty(x.shape[1]), np.ascontiguousarray(x * self._weights)
        _by_row(variances, absorbed, self.problem.pattern, self.problem.rows, self.factor, self.scratch)
        return variances, x - absorbed


@kernel
def _factorise(weights: Vector, lambdas: Vector, pattern: Pattern, rows: Rows, factor: Factor, scratch: Vector) -> None:
    assemble(factor.cross, weights, pattern, rows, scratch)
    factorise(pattern, factor, lambdas, scratch)


@kernel
def _by_row(variances: Vector, x: Matrix, pattern: Pattern, rows: Rows, factor: Factor, scratch: Vector) -> None:
    row_variances(variances, factor.inverse, pattern, rows, scratch)
    b, scratch = take_matrix(scratch, len(x), pattern.size)
    a, scratch = take_matrix(scratch, len(x), pattern.size)
    collect(b, loose(x), pattern, rows, scratch)
    solve(b, a, b, pattern, factor, scratch)
    expand(loose(x), b, pattern, rows, scratch)
