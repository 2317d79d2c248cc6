"""The rows of a crossed design."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mmreport.errors import ModelError, whole_number

MAX_ROWS = 100_000_000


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
