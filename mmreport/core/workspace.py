"""The buffers that the kernels work in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.factor import Factor
from mmreport.core.inverse import invert
from mmreport.core.jit import kernel
from mmreport.core.memory import require
from mmreport.core.pattern import Pattern
from mmreport.core.problem import Problem, advice
from mmreport.core.structures import Slope, Views
from mmreport.core.threads import blas_threads
from mmreport.core.views import Vector

_UNCHECKED = 10**6  # buffers shorter than this are not worth a look at the free memory
_LONG_ORDER, _LONG_ROWS = 3000, 3 * 10**7  # from these sizes one kernel can take a second


class Squares(NamedTuple):
    """The (width, width) matrices of all terms, each kind in one flat buffer."""

    lambdas: Vector
    sums: Vector  # S, summed over the levels
    gradients: Vector  # G
    derivatives: Vector  # ∂Σ/∂θ, one for each parameter
    sizes: NDArray[np.int64]  # each term's number of parameters


class Workspace:
    """Room for one factorisation, and for work on a vector for each θ and so many more.

    Attributes
    ----------
    lambdas, views, slopes : list
        Each term's views of `squares`.
    threads : context manager
        Gives BLAS the threads that suit this problem.
    long : bool
        Whether a single kernel could keep Ctrl-C waiting.
    """

    def __init__(self, problem: Problem, vectors: int) -> None:
        self.problem = problem
        shapes = [(width, width) for width in problem.pattern.terms["width"].tolist()]
        self.structures = [term.structure.fresh() for term in problem.terms]
        self.sizes = [term.structure.count(term.width) for term in problem.terms]
        stacks = [(size, *shape) for size, shape in zip(self.sizes, shapes, strict=True)]
        flat, derivatives = np.empty((5, sum(a * b for a, b in shapes))), np.empty(sum(a * b * c for a, b, c in stacks))
        self.squares = Squares(flat[0], flat[1], flat[2], derivatives, np.array(self.sizes, np.int64))
        self.views, self.slopes, at = list[Views](), list[Slope](), 0
        for term, (k, _), stack in zip(problem.terms, shapes, _split(derivatives, stacks), strict=True):
            lambda_, s, g, root, dual = flat[:, at : at + k * k].reshape(5, k, k)
            self.views.append(Views(lambda_[: term.width, : term.width], stack, root, dual))
            self.slopes.append(Slope(g, s, float(term.levels)))
            at += k * k
        self.lambdas = [views.lambda_ for views in self.views]
        store, pivots, scratch = _buffer_sizes(problem, vectors + sum(self.sizes))
        if store + scratch > _UNCHECKED:
            require(8 * (4 * store + pivots + scratch), advice(problem.terms[problem.pattern.tiers :] or problem.terms))
        self.factor = Factor._make([*np.empty((4, store)), flat[3], flat[4], np.empty(pivots)])
        self.scratch = np.empty(scratch)
        order, size = problem.pattern.largest_square, problem.pattern.size + problem.x.shape[1]
        self.threads = blas_threads(order, work=order**3 + size * (vectors + sum(self.sizes)) ** 2)
        self.long = order > _LONG_ORDER or size * vectors > _LONG_ROWS


def _split(flat: Vector, shapes: Sequence[tuple[int, ...]]) -> list[NDArray]:
    parts, at = [], 0
    for shape in shapes:
        parts.append(np.ndarray(shape, buffer=flat, offset=at))
        at += parts[-1].nbytes
    return parts


def _buffer_sizes(problem: Problem, vectors: int) -> tuple[int, int, int]:
    """The lengths of a store, of the pivots, and of the scratch space."""
    pattern, (p, n) = problem.pattern, problem.x.shape
    store, pivots = sum(order * order for order in pattern.squares["order"].tolist()), 0
    work = pattern.largest_square * (pattern.largest_square + vectors)
    for _, width, levels, stride, _, _, _, height, edges, *_ in pattern.parts.tolist():
        store += height * (height * levels + edges)
        pivots += 2 * width * width * levels if height else 0
        work = max(work, (2 * vectors + 2 * width) * height * stride + width * edges)
    widest = max(pattern.terms["width"].tolist(), default=0)
    work += pattern.remainder + widest * (widest + 41)
    return store, pivots, work + vectors * (4 * pattern.size + 2 * vectors) + n * (p + 3)


@kernel
def invert_whole(squares: Squares, pattern: Pattern, factor: Factor, scratch: Vector) -> None:
    """Leave K in the factor, and set each G to its part from log|A|."""
    invert(squares.sums, pattern, factor, np.bool_(True), scratch)  # a literal would be compiled apart
    for i in range(len(squares.sums)):
        squares.gradients[i] = squares.sums[i]
