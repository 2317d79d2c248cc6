"""Grids: the rows of a crossed design, and the conditions of a study."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmreport.errors import ModelError, whole_number

MAX_ROWS = 100_000_000
MAX_CONDITIONS = 100_000


def crossed(factors: Mapping[str, Any] | None = None, /, **named: Any) -> pd.DataFrame:
    """Make a table with a row for every combination of levels. The first column changes slowest.

    Parameters
    ----------
    factors, **named
        Each column's levels, or a number n for the levels 1 to n. Text keeps its order, so the first is the baseline.

    Examples
    --------
    >>> crossed(subject=2, prime=["unrelated", "related"])
       subject      prime
    0        1  unrelated
    1        1    related
    2        2  unrelated
    3        2    related
    """
    levels = {name: _levels(name, given) for name, given in {**(factors or {}), **named}.items()}
    if not levels:
        raise ModelError("Name at least one column, as in crossed(subject=20, item=10).")
    sizes = [len(each) for each in levels.values()]
    if math.prod(sizes) > MAX_ROWS:
        raise ModelError(f"The design has {math.prod(sizes):,} rows and the limit is {MAX_ROWS:,}. Use fewer levels.")
    positions = np.unravel_index(np.arange(math.prod(sizes)), sizes)
    return pd.DataFrame({name: _column(levels[name], at) for name, at in zip(levels, positions, strict=True)})


def _levels(name: str, given: Any) -> Any:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return range(1, whole_number(given, f"{name}, unless it is a list of levels,") + 1)
    levels = given if isinstance(given, range) else sorted(given) if isinstance(given, set) else list(given)
    if not levels:
        raise ModelError(f"{name} has no levels. Give it at least one.")
    return levels


def _column(levels: Any, positions: np.ndarray) -> Any:
    if all(isinstance(level, str) for level in levels):
        return pd.Categorical(levels, list(dict.fromkeys(levels))).take(positions)
    return np.asarray(levels)[positions]


class Condition(NamedTuple):
    """One cell of a study: what the table shows, and what the function is given."""

    labels: dict[str, Any]
    arguments: dict[str, Any]

    @property
    def key(self) -> int:
        """A number that depends on the labels alone: not on their order, nor on whether 2 is written as 2.0."""
        text = json.dumps({name: _canonical(label) for name, label in self.labels.items()}, sort_keys=True)
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16])


def conditions_of(grid: Any) -> list[Condition]:
    """The cells of a dict of levels to cross, or of a table or list with a row for each."""
    if grid is None or isinstance(grid, Mapping):
        cells = _cross(grid or {})
    else:
        rows = grid.to_dict("records") if isinstance(grid, pd.DataFrame) else grid
        if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
            raise ModelError("Give conditions as a dict of lists to cross, a DataFrame, or a list of dicts.")
        if any(row.keys() != rows[0].keys() for row in rows):
            raise ModelError("Every condition must have the same names. Use None where one does not apply.")
        cells = [Condition({name: _label(name, row[name]) for name in rows[0]}, dict(row)) for row in rows]
    if not cells:
        raise ModelError("There are no conditions. Give every factor at least one level.")
    seen: dict[int, Condition] = {}
    for cell in cells:
        if seen.setdefault(cell.key, cell) is not cell:
            raise ModelError(f"The condition {cell.labels} is listed twice, and would only repeat itself. Remove one.")
    return cells


def _cross(grid: Mapping[str, Any]) -> list[Condition]:
    choices = [_choices(name, levels) for name, levels in grid.items()]
    if (count := math.prod(map(len, choices))) > MAX_CONDITIONS:
        raise ModelError(f"The grid has {count:,} conditions and the limit is {MAX_CONDITIONS:,}. Use fewer levels.")
    return [
        Condition(*({name: pair[side] for name, pair in zip(grid, cell, strict=True)} for side in (0, 1)))
        for cell in product(*choices)
    ]


def _choices(name: str, levels: Any) -> list[tuple[Any, Any]]:
    if isinstance(levels, Mapping):
        return [(_label(name, label), value) for label, value in levels.items()]
    several = isinstance(levels, Iterable) and not isinstance(levels, str | pd.DataFrame)
    return [(_label(name, level), level) for level in (levels if several else [levels])]


def _label(name: str, level: Any) -> Any:
    if isinstance(level, tuple | list):
        return tuple(_label(name, part) for part in level)
    level = level.item() if isinstance(level, np.generic) else level
    if level is None or isinstance(level, str | int | float):
        return level
    raise ModelError(
        f"A level of {name} is a {type(level).__name__}, which a table cannot show. Give the levels names, as in "
        f"{{{name!r}: {{'first': ..., 'second': ...}}}}."
    )


def _canonical(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_canonical(part) for part in label]
    if isinstance(label, float) and not label.is_integer():
        label = float(f"{label:.14g}")  # 0.1 * 3 is 0.3
    return int(label) if isinstance(label, float) and label.is_integer() else label
