"""How well each row's random part is known, given the data and the parameters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmreport.core.factor import Factor, factorise, solve
from mmreport.core.jit import kernel
from mmreport.core.pattern import TO_PARTS, Pattern, Term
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
        pattern, terms = self.problem.pattern, self.problem.terms
        blocks = [np.empty((term.width, term.width, term.levels)) for term in terms]
        rest, order = pattern.size - pattern.remainder, np.arange(pattern.size)
        if pattern.places.size:
            order[rest:] = pattern.places[TO_PARTS] + rest
        for part in [*pattern.terms[: pattern.tiers], *pattern.parts[pattern.parts["term"] >= pattern.tiers]]:
            t = part["term"]
            columns = part["start"] + np.arange(part["width"] * part["levels"]).reshape(terms[t].width, -1)
            blocks[t][:, :, order[columns[0]] - terms[t].effects.start] = self._diagonal_blocks(part, columns)
        return blocks

    def _diagonal_blocks(self, part: Term, columns: NDArray) -> Batch:
        pattern, store, height, k = self.problem.pattern, self.factor.inverse, part["height"], len(columns)
        if height:
            return store[part["front"] :][: height**2 * part["levels"]].reshape(height, height, -1)[:k, :k]
        square = pattern.squares[pattern.squares["start"].searchsorted(part["start"], "right") - 1]
        at = columns - square["start"]
        return store[square["at"] + at[:, None] * square["order"] + at]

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
