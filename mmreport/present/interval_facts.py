"""What the tables and sentences on intervals share."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mmreport.inference.intervals import confint
from mmreport.inference.parameters import parameters_of
from mmreport.inference.record import Fitted
from mmreport.inference.surface import obstacle
from mmreport.present import inline
from mmreport.present.memory import remembered

Intervals = bool | str

_METHODS = {"profile": "profile likelihood", "restricted profile": "profile of the restricted likelihood"}
_KINDS = {
    "coefficient": "coefficients",
    "sd": "standard deviations",
    "correlation": "correlations",
    "sigma": "the residual",
    "shape": "the shape",
}


@dataclass(frozen=True)
class Limits:
    """An estimate and its interval, rounded alike."""

    estimate: str
    interval: str


def rounded(row: Any) -> Limits:
    """Round one row of `confint`. A bound that is reached exactly is written 0, 1 or ∞."""
    values = (row.estimate, row.conf_low, row.conf_high)
    if row.kind == "correlation":
        nearest = min((1 - abs(value) for value in values if abs(value) < 1 - 1e-12), default=1.0)
        place = min(max(2, inline.decimals_for(nearest, 1)), 8)  # raw years leave a correlation of −0.999998
        shown = [inline.fixed(value, place) for value in values]
    else:
        width, size = row.conf_high - row.conf_low, abs(row.estimate)
        place = inline.decimals_for(width / 4, 3)  # a quarter of the width is about a standard error
        if row.kind != "coefficient":
            place = max(inline.decimals_for(width, 2), inline.decimals_for(size, 3))
        even = width < (math.inf if row.kind == "coefficient" else 10 * size)
        shown = [inline.to_place(value, place) if even and value else inline.significant(value) for value in values]
    return Limits(shown[0].replace("NA", "undefined"), f"{shown[1]} to {shown[2]}".replace("NA", "not found"))


def has_none(fitted: Fitted, intervals: Intervals) -> bool:
    """Whether the variances can have no intervals by the method asked for."""
    return not (fitted.converged or fitted.classic) if intervals == "bootstrap" else obstacle(fitted) is not None


def shows_correlations(fitted: Fitted) -> bool:
    """Whether the variance components have one column of correlations, and so room for their intervals."""
    correlations = [each for each in parameters_of(fitted) if each.kind == "correlation"]
    firsts = {term.group: position for position, term in reversed(list(enumerate(fitted.model.design.random)))}
    return all(each.columns == (0, 1) and each.position == firsts[each.group or ""] for each in correlations)


@remembered
def variance_intervals(fitted: Fitted, intervals: Intervals, level: float) -> pd.DataFrame:
    """The intervals that go with the variance components, by the method named or else by "auto"."""
    kinds = ["sd", "sigma", "shape", *["correlation"] * shows_correlations(fitted)]
    names = [each.name for each in parameters_of(fitted) if each.kind in kinds]
    return confint(fitted, "auto" if intervals is True else str(intervals), level, names, seed=0, progress=False)


def method_note(fitted: Fitted, found: pd.DataFrame) -> str:
    """Say which method gave which intervals."""
    if found.empty:
        return ""
    if "failed" in found:
        return f"Intervals are percentiles from {draws_made(found['draws'].iloc[0], found['failed'].iloc[0])}."
    parts, by_method = [], dict(list(found.groupby("method", sort=False)))
    for method, rows in by_method.items():
        whole = not (found["kind"].isin(rows["kind"]) & (found["method"] != method)).any()
        subject = inline.join(_KINDS[kind] for kind in rows["kind"].unique())
        subject = subject if whole else "the others" if method == "wald" else "estimates on a boundary"
        parts.append(f"by {_name(fitted, str(method), rows)}" + f" for {subject}" * (len(by_method) > 1))
    return f"Intervals are {', and '.join(sorted(parts, key=lambda part: 'Wald' in part))}."


def draws_made(draws: int, failed: int) -> str:
    """Count a bootstrap's refits and failures."""
    fate = f"{inline.count(failed)} failed and {'was' if failed == 1 else 'were'} left out" if failed else "none failed"
    return f"{inline.count(draws, 'parametric bootstrap refit')}, of which {fate}"


def _name(fitted: Fitted, method: str, rows: pd.DataFrame) -> str:
    if method != "wald":
        return _METHODS[method] + " (ML)" * (fitted.reml and method == "profile")
    scales = {"correlation": "atanh", "coefficient": ""}
    used = [scale for scale in dict.fromkeys(scales.get(kind, "log") for kind in rows["kind"]) if scale]
    which = " for variance parameters" * bool((rows["kind"] == "coefficient").any())
    return "Wald's method" + f" (on the {inline.join(used)} scale{'s' * (len(used) > 1)}{which})" * bool(used)
