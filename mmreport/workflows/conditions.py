"""The conditions of a study."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmreport.errors import ModelError

MAX_CONDITIONS = 100_000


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
