"""A design in the form that the objectives work on: whitened, sorted and laid out for elimination."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmreport.core.memory import require
from mmreport.core.ordering import lay_out, longest_chain, sort_rows
from mmreport.core.parts import Shape
from mmreport.core.pattern import Pattern
from mmreport.core.rows import Rows
from mmreport.core.structures import Structure
from mmreport.core.threads import blas_threads
from mmreport.core.views import Indices, Matrix, Vector
from mmreport.core.whiten import Basis, whiten
from mmreport.errors import ModelError

MOST_CROSSED = 15_000  # random effects in the remainder, of which up to five square matrices are held
_FEW_LEVELS = 50  # with more, uneven sizes very seldom give the likelihood a second maximum


class Block(NamedTuple):
    """A random term: a sparse block of Z, and the structure of its covariance."""

    name: str
    codes: Any  # each row's level as an int32, unless there are members
    levels: int
    columns: Matrix  # (effects, rows)
    structure: Structure
    members: Any = None  # a sparse array of each row's weight on each level

    @property
    def size(self) -> int:
        """The number of its random effects."""
        return self.levels * len(self.columns)


class Term(NamedTuple):
    """A random term as the core holds it."""

    name: str
    position: int  # among the blocks given
    levels: int
    structure: Structure
    basis: Basis
    effects: slice  # its part of a vector over all random effects
    imbalance: float  # the mean size of its levels over their harmonic mean; 1 if there are many levels

    @property
    def width(self) -> int:
        """The number of effects for each level."""
        return len(self.basis.kept)

    @property
    def size(self) -> int:
        """The number of its random effects."""
        return self.effects.stop - self.effects.start


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything about a model that depends on neither the response nor the parameters. Refits share it."""

    order: Indices | None  # the data's row in each of ours, if they differ
    row_scales: Vector | None  # the square roots of Gaussian weights, in our order
    x: Matrix  # (columns, rows), with x @ x.T = rows * I
    basis: Basis
    terms: tuple[Term, ...]  # in order of elimination
    pattern: Pattern
    rows: Rows

    @property
    def is_saturated(self) -> bool:
        """Whether the fixed and random effects are at least as many as the rows."""
        return len(self.x) + self.pattern.size >= self.x.shape[1]

    def arrange(self, values: NDArray) -> NDArray:
        """Put values for the data's rows in our order, and apply the weights."""
        return _arrange(values, self.order, self.row_scales)

    def restore(self, values: Vector) -> Vector:
        """Put values for our rows back in the data's order."""
        restored = np.empty(len(values))
        restored[slice(None) if self.order is None else self.order] = values
        return restored


def _arrange(values: NDArray, order: Indices | None, scales: Vector | None = None) -> NDArray:
    if order is not None:
        values = values.take(order, axis=-1)
    return values if scales is None else values * scales


def _unit_rows(block: Block) -> Block:
    """Move the size of each row's weights into its columns, so that whitening frees the fit of their units too."""
    members = block.members.copy()
    sizes = np.sqrt(members.power(2).sum(axis=1))
    members.data /= np.where(sizes > 0, sizes, 1).repeat(np.diff(members.indptr))
    return block._replace(columns=block.columns * sizes, members=members)


def _shape(block: Block) -> Shape:
    codes = block.codes.view(np.uint32) if block.members is None else None
    return Shape(codes, block.levels, len(block.columns), block.members, block.structure.joint)


def _imbalance(block: Block) -> float:
    if block.levels > _FEW_LEVELS or block.members is not None:
        return 1.0
    sizes = np.bincount(block.codes).tolist()
    return sum(sizes) * sum(1 / size for size in sizes) / len(sizes) ** 2


def _reordered(shape: Shape, order: Indices) -> Shape:
    if shape.members is None:
        return shape._replace(codes=shape.codes[order])
    return shape._replace(members=shape.members[order])


def _refuse_too_large(x: Matrix, blocks: Sequence[Block], dense: Sequence[Block]) -> None:
    """The dense remainder is held five times over, and a process about fifteen."""
    order = sum(block.size for block in dense)
    if order > MOST_CROSSED:
        raise ModelError(
            f"The model is too large: {order:,} random effects are crossed with the largest term, which can need "
            f"{40 * order**2 / 2**30:,.0f} GB, and the limit is {MOST_CROSSED:,}. {advice(dense)}"
        )
    squares = 5 * order**2 + sum(10 * block.size**2 for block in dense if block.structure.joint)
    columns = x.shape[1] * (len(x) + sum(len(block.columns) for block in blocks))
    require(8 * (squares + columns), advice(dense) if squares > columns else advice(()))


def advice(terms: Sequence["Block | Term"]) -> str:
    """Name the largest of some terms, with the remedy."""
    if not terms:
        return "Use fewer fixed columns or fewer rows."
    largest = max(terms, key=lambda term: term.size)
    remedy = "Give it a small k=" if largest.structure.joint else "Drop slopes from it, or fit a sample of its levels"
    return f"The largest part is the {largest.size:,} effects for {largest.name}. {remedy}."


def prepare(x: Matrix, blocks: Sequence[Block], weights: Vector | None = None) -> Problem:
    """Whiten and lay out a design. `weights` are the precisions of a Gaussian response."""
    blocks = [block if block.members is None else _unit_rows(block) for block in blocks]
    shapes = [_shape(block) for block in blocks]
    chain, parents = longest_chain(shapes)
    _refuse_too_large(x, blocks, [block for t, block in enumerate(blocks) if t not in chain])
    order, start = sort_rows(shapes[chain[0]]) if chain else (None, np.zeros(1, np.uint32))
    scales = None if weights is None else np.sqrt(_arrange(weights, order))

    white = np.empty((len(x) + sum(shape.width for shape in shapes), x.shape[1]))
    with blas_threads(work=x.size * len(x)):
        basis = whiten(white, _arrange(x, order, scales))
    x, z = white[: len(basis.kept)], white[len(basis.kept) :]
    terms, ordered, height, size = [], [], 0, 0
    for position in chain + [t for t in range(len(blocks)) if t not in chain]:
        block = blocks[position]
        term_basis = block.structure.whiten(z[height:], _arrange(block.columns, order, scales))
        width = len(term_basis.kept)
        effects = slice(size, size + width * block.levels)
        terms.append(Term(block.name, position, block.levels, block.structure, term_basis, effects, _imbalance(block)))
        shape = shapes[position]._replace(width=width)
        ordered.append(shape if len(chain) == len(blocks) or order is None else _reordered(shape, order))
        height, size = height + width, size + width * block.levels
    return Problem(order, scales, x, basis, tuple(terms), *lay_out(ordered, len(chain), parents, start, z[:height]))
