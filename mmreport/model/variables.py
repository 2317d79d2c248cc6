"""Variables, the terms made of them, and their columns, coded as R's ``model.matrix`` codes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import label_text
from mmreport.errors import ModelError
from mmreport.model.contrasts import Contrast
from mmreport.model.formula import Product, columns_used
from mmreport.model.syntax import Node

MAX_BYTES = 4 * 2**30


@dataclass(eq=False, slots=True)
class Variable:
    """One predictor as the formula writes it, such as ``x``, ``poly(x, 2)`` or ``factor(year)``.

    Attributes
    ----------
    suffixes : tuple of str
        What each column adds to `name`; for a factor, each column of its contrasts.
    levels, contrast
        A factor's levels in order, and its coding; None for numbers.
    whole : Variable or None
        For one column of a coding, such as ``f[T.b]``, the variable that it is taken from.
    """

    node: Node
    suffixes: tuple[str, ...] = ("",)
    levels: NDArray | None = None
    contrast: Contrast | None = None
    whole: "Variable | None" = None

    @property
    def name(self) -> str:
        """The name in results."""
        return self.node.label

    @property
    def is_factor(self) -> bool:
        """Whether the variable has levels."""
        return self.levels is not None

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns of the table that it is computed from."""
        return tuple(dict.fromkeys(name for name, _ in columns_used([self.node])))

    def column_names(self, full: bool) -> list[str]:
        """Name its columns: one per level if `full`."""
        if full and self.levels is not None:
            return [f"{self.name}[{label_text(level)}]" for level in self.levels.tolist()]
        return [self.node.label + suffix for suffix in self.suffixes]

    def subscripts(self, full: bool) -> list[str]:
        """What picks each column in square brackets. A level is marked with = if a contrast has its name."""
        coded = [suffix[1:-1] for suffix in self.suffixes if suffix]
        if not full or self.levels is None:
            return coded
        return ["=" * (label_text(level) in coded) + label_text(level) for level in self.levels.tolist()]

    def pick(self, subscript: str, value: NDArray) -> NDArray[np.float64]:
        """Return one column of the coding, or the indicator of one level."""
        coded, levels = self.subscripts(False), self.subscripts(True)
        if subscript in coded:
            at = coded.index(subscript)
            return value[at] if self.contrast is None else self.contrast.matrix[:, at].take(value)
        if subscript in levels:
            return (value == levels.index(subscript)).astype(np.float64)
        if not coded:
            raise ModelError(f"{self.name} is a single numeric column. Remove [{subscript}], or use factor().")
        known = ", ".join(f"[{name}]" for name in list(dict.fromkeys(coded + levels))[:20])
        raise ModelError(f"{self.name} has no column [{subscript}]. Check its contrasts, or choose from {known}.")

    def encode(self, value: NDArray, full: bool) -> NDArray:
        """Turn numbers or a factor's codes into columns, with the rows on the last axis."""
        if self.levels is None or self.contrast is None:
            return value
        if full or self.contrast.weights is None:
            return value == np.arange(0 if full else 1, len(self.levels), dtype=value.dtype)[:, None]
        return self.contrast.weights.T.take(value, axis=1)


@dataclass(eq=False, slots=True)
class Term:
    """The intercept, a main effect or an interaction.

    Attributes
    ----------
    variables : tuple of Variable
        Empty for the intercept.
    full : tuple of bool
        For each variable, whether it is a factor with a column per level instead of contrasts.
    columns : slice
        The term's place among the columns.
    """

    variables: tuple[Variable, ...]
    full: tuple[bool, ...]
    columns: slice

    @property
    def label(self) -> str:
        """Such as "Intercept", "a" or "a:x"."""
        return ":".join([variable.node.label for variable in self.variables]) or "Intercept"

    def column_names(self) -> list[str]:
        """Name the columns; the first variable changes fastest."""
        if self.columns.stop - self.columns.start == 1 and all(v.suffixes == ("",) for v in self.variables):
            return [self.label]
        parts = [variable.column_names(full) for variable, full in zip(self.variables, self.full, strict=True)]
        return [":".join(reversed(names)) for names in product(*reversed(parts))]

    def fill(self, out: NDArray, values: Mapping[str, NDArray]) -> None:
        """Write the term's columns into `out`."""
        blocks = [v.encode(values[v.node.code], full) for v, full in zip(self.variables, self.full, strict=True)]
        if len(blocks) < 2:
            out[...] = blocks[0] if blocks else 1.0
            return
        # Each variable gets an axis of its own, so that broadcasting forms every product in place.
        rows = out.shape[1]
        blocks = [block.reshape(len(np.atleast_2d(block)), *[1] * axis, rows) for axis, block in enumerate(blocks)]
        grid = out.reshape(*[len(block) for block in reversed(blocks)], rows)
        np.multiply(blocks[0], blocks[1], out=grid, dtype=np.float64)
        for block in blocks[2:]:
            grid *= block


def code_terms(products: Sequence[Product], variables: Mapping[str, Variable]) -> tuple[Term, ...]:
    """Choose each factor's coding: contrasts if an earlier term holds the rest of its term, else every level."""
    terms, start = [], 0
    spans_constant = () in products
    for position, codes in enumerate(products):
        members = tuple([variables[code] for code in codes])
        full, width = [], 1
        for code, variable in zip(codes, members, strict=True):
            every_level = False
            if variable.levels is not None:
                rest = set(codes) - {code}
                has_margin = not rest or any(rest.issubset(earlier) for earlier in products[:position])
                every_level, spans_constant = not (has_margin and spans_constant), True
            full.append(every_level)
            width *= len(variable.levels) if every_level and variable.levels is not None else len(variable.suffixes)
        terms.append(Term(members, tuple(full), slice(start, start + width)))
        start += width
    return tuple(terms)


def name_columns(terms: Sequence[Term], rows: int, most: int, where: str) -> tuple[str, ...]:
    """Name the columns of some terms, after refusing more than `most` of them or more than memory should hold."""
    width = terms[-1].columns.stop if terms else 0
    if width > most or 8 * width * rows > MAX_BYTES:
        raise _too_large(terms, rows, f"The limits for {where} are {most:,} columns and {MAX_BYTES / 2**30:g} GB.")
    names = tuple([name for term in terms for name in term.column_names()])
    if len(set(names)) < width:
        repeated = next(name for name in names if names.count(name) > 1)
        raise ModelError(f"Two coefficients would be named {repeated!r}. Rename a column, a level or a contrast.")
    return names


def fill_columns(terms: Sequence[Term], values: Mapping[str, NDArray], rows: int) -> NDArray[np.float64]:
    """Return the columns of some terms, with shape (columns, rows)."""
    try:
        matrix = np.empty((terms[-1].columns.stop if terms else 0, rows))
        for term in terms:
            term.fill(matrix[term.columns], values)
    except MemoryError:
        raise _too_large(terms, rows, "That is more memory than is free.") from None
    return matrix


def _too_large(terms: Sequence[Term], rows: int, limit: str) -> ModelError:
    widest = max(terms, key=lambda term: term.columns.stop - term.columns.start)
    width = terms[-1].columns.stop
    return ModelError(
        f"The design is too large: {width:,} columns of {rows:,} rows need {8 * width * rows / 2**30:.2g} GB, and the "
        f"term {widest.label} has {widest.columns.stop - widest.columns.start:,} of them. {limit} Drop the term, make "
        "it numeric, or use a factor with many levels as a group, as in (1 | g)."
    )
