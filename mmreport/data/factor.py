"""Columns of labels, held as integer codes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Stricter than float(), which would read the identifier 1_1 as eleven.
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[Ii]nf)")
_NUMERALS = re.compile(r"[-+.0-9eE]*")


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of labels.

    Attributes
    ----------
    codes : ndarray of int
        Each row's position in `levels`; -1 where the label is missing.
    levels : ndarray
        The distinct labels, in order.
    """

    codes: NDArray
    levels: NDArray

    def __getitem__(self, rows: NDArray) -> "Factor":
        return Factor(self.codes[rows], self.levels)

    def spread(self, by_level: NDArray, missing: Any) -> NDArray:
        """Give each row the entry of `by_level` that belongs to its level."""
        return np.append(by_level, np.array(missing, by_level.dtype))[self.codes]

    def keep(self, positions: Sequence[int] | NDArray) -> "Factor":
        """Keep the levels at `positions`, in that order; the other rows become missing."""
        recoded = np.full(len(self.levels), -1, np.int32)
        recoded[positions] = np.arange(len(positions))
        return Factor(self.spread(recoded, -1), self.levels[positions])

    def sorted(self) -> "Factor":
        """Order the levels as numbers if all are numbers, and otherwise as text, ignoring case."""
        if self.levels.dtype != object:
            return self.keep(np.argsort(self.levels))
        texts = [level if type(level) is str else label_text(level) for level in self.levels.tolist()]
        keys: list = list(map(str.casefold, texts))
        if len(set(keys)) < len(keys):
            keys = list(zip(keys, map(str.swapcase, texts), strict=True))
        if len(keys) and not isnan(label_number(self.levels[0])):  # the first label nearly always settles it
            numbers = label_numbers(self.levels)
            keys = keys if np.isnan(numbers).any() else list(zip(numbers.tolist(), keys, strict=True))
        return self.keep(np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp))


Column = NDArray | Factor


def as_factor(column: Column) -> Factor:
    """Return a column that has no missing rows as a factor with fresh int32 codes and no unused level."""
    if isinstance(column, Factor):
        codes, present = _renumber(column.codes)
        return Factor(codes, column.levels[present])
    if column.dtype.kind == "i" and len(column):
        low, high, reach = int(column.min()), int(column.max()), 4 * len(column) + 1024
        if high - low < reach:  # counting is several times faster than hashing
            shift = 0 if low >= 0 and high < reach else low
            codes, present = _renumber(column.astype(np.int64) - shift if shift else column)
            return Factor(codes, present + shift)
    codes, levels = pd.factorize(column, sort=True)
    whole = levels.dtype.kind == "f" and (np.abs(levels) < 2**53).all() and (levels == np.rint(levels)).all()
    return Factor(codes.astype(np.int32), levels.astype(np.int64) if whole else levels)


def _renumber(codes: NDArray) -> tuple[NDArray[np.int32], NDArray]:
    counts = np.bincount(codes)
    (present,) = counts.nonzero()
    if len(present) == len(counts):
        return codes.astype(np.int32), present
    return (np.cumsum(counts > 0, dtype=np.int32) - 1).take(codes), present


def label_text(label: Any) -> str:
    """Write a label so that 308, 308.0 and "308" agree."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def label_number(label: Any) -> float:
    """Return the number that a label spells, or NaN."""
    if isinstance(label, str):
        return float(label) if _NUMBER.fullmatch(label) else nan
    try:
        return float(label)
    except (TypeError, ValueError, OverflowError):
        return nan


def label_numbers(labels: NDArray) -> NDArray[np.float64]:
    """Return the numbers that labels spell, with NaN for those that spell none."""
    items = labels.tolist()
    with suppress(TypeError, ValueError):
        if _NUMERALS.fullmatch("".join(items)):  # the usual column of a file, converted in one call
            return np.array(items, np.float64)
    return np.array([label_number(label) for label in items], np.float64)


def locate(labels: Sequence | NDArray, levels: NDArray) -> NDArray[np.int32]:
    """Find each label's position among `levels`, or -1.

    A number matches text that spells it, so 7 finds "007". Two texts must be equal, so "7" does not.
    """
    by_text = {label_text(level): position for position, level in enumerate(levels)}
    found = np.array([by_text.get(label_text(label), -1) for label in labels], np.int32)
    if (found < 0).any():
        by_number: dict[float, int] = {}
        for position, number in enumerate(label_numbers(levels).tolist()):
            if not isnan(number):
                by_number[number] = -1 if number in by_number else position
        for lost in np.flatnonzero(found < 0).tolist():
            position = by_number.get(label_number(labels[lost]), -1)
            if position >= 0 and _kind(labels[lost]) != _kind(levels[position]):
                found[lost] = position
    return found


def _kind(label: Any) -> tuple[bool, bool]:
    return isinstance(label, str), isinstance(label, bool | np.bool_)
