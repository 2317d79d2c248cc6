"""The functions that a formula may call. Each keeps in `state` what it learns from the fitted rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor, as_factor, label_text, locate

_MOST_BASIS_COLUMNS = 100


class OptionError(Exception):
    """An option of a function does not suit it or the data."""


def _log(state: dict, x: NDArray, base: float = np.e) -> NDArray:
    if not isinstance(base, int | float) or base <= 0 or base == 1:
        raise OptionError("the base must be a positive number other than 1")
    return np.log(x) if base == np.e else np.log(x) / np.log(base)


def _scale(state: dict, x: NDArray, center: float = True, scale: float = True) -> NDArray:
    if not state:
        if not isinstance(center, int | float) or not isinstance(scale, int | float):
            raise OptionError("center and scale must each be TRUE, FALSE or a number")
        state["center"] = np.mean(x) if center is True else float(center)
        spread = np.sqrt(np.sum((x - state["center"]) ** 2) / max(np.size(x) - 1, 1))
        state["scale"] = spread if scale is True else 1.0 if scale is False else scale
        if state["scale"] == 0 or (scale is True and center is True and np.ptp(x) == 0):
            raise OptionError("the values do not vary, so they cannot be scaled; remove the term")
    return (x - state["center"]) / state["scale"]


def _center(state: dict, x: NDArray) -> NDArray:
    return _scale(state, x, scale=False)


def _poly(state: dict, x: NDArray, degree: int = 1, raw: bool = False) -> NDArray:
    from formulaic.transforms import poly

    _check_count("degree", degree)
    if not state and not raw and degree >= (distinct := len(np.unique(x))):
        raise OptionError(f"the degree must be less than the number of distinct values, {distinct}")
    return np.asarray(poly(np.atleast_1d(x), degree, raw=bool(raw), _state=state)).T


def _bs(state: dict, x: NDArray, df: int | None = None, knots: Any = None, degree: int = 3) -> NDArray:
    from formulaic.transforms import basis_spline

    _check_count("degree", degree)
    knots = None if knots is None else knots if isinstance(knots, tuple) else (knots,)
    if df is not None:
        _check_count("df", df, degree)
    if not state and (not np.ptp(x) > 0 or (df is not None and knots is not None)):
        raise OptionError("it needs values that vary, and either df or knots but not both")
    if not state and not all(isinstance(knot, int | float) and x.min() < knot < x.max() for knot in knots or ()):
        raise OptionError(f"the knots must be numbers between {x.min():g} and {x.max():g}")
    basis = basis_spline(x, df=df, knots=knots and sorted(knots), degree=degree, extrapolation="extend", _state=state)
    return np.array(list(basis.values()))


def _check_count(name: str, value: Any, least: int = 1) -> None:
    if type(value) is not int or not least <= value <= _MOST_BASIS_COLUMNS:
        raise OptionError(f"{name} must be a whole number from {least} to {_MOST_BASIS_COLUMNS}")


def _factor(state: dict, x: Column, levels: Any = None) -> Factor:
    factor = as_factor(x)
    if levels is None:
        return factor
    order = locate(levels if isinstance(levels, tuple) else [levels], factor.levels)
    if unlisted := [label_text(level) for at, level in enumerate(factor.levels) if at not in order]:
        raise OptionError(f"levels must list every value, but {unlisted[0]!r} is left out")
    return factor.keep([at for at in dict.fromkeys(order) if at >= 0])


def _relevel(state: dict, x: Column, ref: Any) -> Factor:
    factor = as_factor(x)
    if state:  # new rows are matched to the fitted levels by label, and need not include the reference
        return factor
    state["first"] = first = int(locate([ref], factor.levels)[0])
    if first < 0:
        raise OptionError(f"ref must be one of the levels {', '.join(map(label_text, factor.levels[:20]))}")
    return factor.keep([first, *(at for at in range(len(factor.levels)) if at != first)])


def _elementwise(function: Callable) -> Callable:
    return lambda state, x: function(x)


def _summary(function: Callable) -> Callable:
    return lambda state, x: state["value"] if state else state.setdefault("value", float(function(x)))


ON_LABELS: dict[str, Callable] = {"factor": _factor, "as.factor": _factor, "C": _factor, "relevel": _relevel}
ON_NUMBERS: dict[str, Callable] = {
    "log": _log,
    **{
        name: _elementwise(getattr(np, name)) for name in ["log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"]
    },
    "scale": _scale,
    "center": _center,
    "poly": _poly,
    "bs": _bs,
    "mean": _summary(np.mean),
    "sd": _summary(lambda x: np.std(x, ddof=1) if np.size(x) > 1 else np.nan),
}
