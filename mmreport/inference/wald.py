"""Wald intervals: symmetric for coefficients, and on the log and atanh scales for the other parameters."""

import math
from itertools import combinations

import numpy as np

from mmreport.core.views import Vector
from mmreport.inference.parameters import Parameter, parameters_of
from mmreport.inference.record import Fitted
from mmreport.inference.surface import Surface, surface_for

_STEP = 1e-5  # for differences, in standard errors
_EDGE = 10.0  # on the log or atanh scale, a standard error this large means that the estimate is on the boundary


def wald_errors(fitted: Fitted, chosen: list[Parameter]) -> dict[Parameter, float]:
    """Standard errors on the scale on which each interval is symmetric. A parameter on its boundary has none."""
    errors = np.sqrt(np.diag(fitted.vcov)).tolist()
    found = {each: errors[each.columns[0]] for each in chosen if each.kind == "coefficient"}
    if len(found) == len(chosen):
        return found
    surface = surface_for(fitted, fitted.reml)
    x, others = surface.origin.x, parameters_of(fitted)[len(errors) :]
    with np.errstate(all="ignore"):
        base = _transformed(surface, x)
        changes = [_transformed(surface, x + _STEP * move) - base for move in surface.error_directions()]
        spreads = np.linalg.norm(np.reshape(changes, (-1, len(base))), axis=0) / _STEP
    inside = (spreads > 0) & (spreads < _EDGE) & np.isfinite(base)
    return found | {each: spread for each, spread, known in zip(others, spreads.tolist(), inside, strict=True) if known}


def wald_limits(parameter: Parameter, estimate: float, margin: float) -> tuple[float, float]:
    """The limits that lie a margin away from the estimate, on the parameter's own scale."""
    if parameter.kind == "coefficient":
        return estimate - margin, estimate + margin
    if parameter.kind == "correlation":
        low, high = np.tanh(np.arctanh(np.clip(estimate, -1 + 1e-16, 1 - 1e-16)) + np.array([-margin, margin]))
        return low, high
    return estimate * math.exp(-margin), estimate * math.exp(margin)


def _transformed(surface: Surface, x: Vector) -> Vector:
    """The atanh of each correlation and the log of every other variance parameter, apart from constants."""
    lambdas, values = surface.lambdas(x), []
    for position, each in enumerate(surface.fitted.effects):
        factor = each.to_user @ lambdas[surface.place(position)]
        sds = np.linalg.norm(factor, axis=1)
        values += np.log(sds).tolist()
        for a, b in () if each.term.independent else combinations(factor / sds[:, None], 2):
            values.append(np.log(np.linalg.norm(a + b) / np.linalg.norm(a - b)))  # keeps its digits near ±1
        stop = surface.starts[surface.place(position) + 1]
        values += x[stop - len(each.lengths) : stop].tolist()
    return np.append(values, x[surface.coefficients : surface.fixed])
