"""The parameters that intervals are given for: their names, order and values."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmreport.core.views import Vector
from mmreport.data.table import suggest
from mmreport.errors import ModelError
from mmreport.inference.engine import is_gaussian
from mmreport.inference.record import Fitted
from mmreport.model.process import Process

Selection = str | Iterable[str] | None

_RANGES = {"coefficient": (-math.inf, math.inf), "correlation": (-1.0, 1.0)}
_SETS = {
    "fixed": ("coefficient",),
    "variance": ("sd", "correlation", "sigma", "shape"),
    "sd": ("sd",),
    "correlation": ("correlation",),
    "length_scale": ("length_scale",),
}


class Parameter(NamedTuple):
    """One estimated quantity, in the user's units."""

    name: str
    kind: str  # coefficient, sd, correlation, length_scale, sigma or shape
    group: str | None = None
    term: str | None = None
    term2: str | None = None
    position: int = -1  # of its random term in the formula
    columns: tuple[int, ...] = ()  # among the coefficients, or among that term's effects

    @property
    def range(self) -> tuple[float, float]:
        """The values that it can take."""
        return _RANGES.get(self.kind, (0.0, math.inf))


def parameters_of(fitted: Fitted) -> list[Parameter]:
    """The coefficients, then the rows of `varcorr` with any length scales after their process, then any shape."""
    names = list(fitted.fixef.index)
    found = [Parameter(name, "coefficient", term=name, columns=(i,)) for i, name in enumerate(names)]
    for position, term in enumerate(fitted.model.design.random):
        group, effects = term.group, term.columns
        found += [Parameter(f"sd({e} | {group})", "sd", group, e, None, position, (i,)) for i, e in enumerate(effects)]
        for (i, a), (j, b) in () if term.independent else combinations(enumerate(effects), 2):
            found.append(Parameter(f"cor({a}, {b} | {group})", "correlation", group, a, b, position, (i, j)))
        if process := term.process:
            for i, along in enumerate(length_names(process)):
                found.append(
                    Parameter(f"length_scale({along} | {group})", "length_scale", group, along, None, position, (i,))
                )
    if is_gaussian(fitted.model) and fitted.model.family.has_scale:
        found.append(Parameter("(sigma)" if "sigma" in names else "sigma", "sigma", "Residual", ""))
    elif fitted.shape is not None:
        found.append(Parameter("(shape)" if "shape" in names else "shape", "shape"))
    return found


def length_names(process: Process) -> Sequence[str]:
    """What each of a process's length scales runs along."""
    return [", ".join(process.inputs)] if process.settings.iso else process.inputs


def values_of(fitted: Fitted) -> Vector:
    """The estimates, in the order of `parameters_of`. A correlation with an effect that has no variance is NaN."""
    values = fitted.coefficients[fitted.problem.basis.kept].tolist()
    for each in fitted.effects:
        covariance = (each.factor @ each.factor.T).tolist()
        sds = [math.sqrt(row[i]) for i, row in enumerate(covariance)]
        values += sds
        for i, j in () if each.term.independent else combinations(range(len(sds)), 2):
            values.append(max(-1.0, min(covariance[i][j] / (sds[i] * sds[j]), 1.0)) if sds[i] * sds[j] else math.nan)
        if each.term.process:
            values += (np.exp(each.lengths) * each.term.process.reach).tolist()
    if fitted.model.family.has_scale or fitted.shape is not None:
        values.append(fitted.shape or fitted.sigma)
    return np.array(values)


def select(fitted: Fitted, wanted: Selection) -> dict[Parameter, float]:
    """The parameters with the given names or of the given sets, in the usual order, with their estimates."""
    found = dict(zip(parameters_of(fitted), values_of(fitted).tolist(), strict=True))
    if wanted is None:
        return found
    words = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    names = [parameter.name for parameter in found]
    for word in words:
        if word not in [*names, *_SETS]:
            raise ModelError(
                f"The fit has no parameter {word!r}.{suggest(str(word), [*names, *_SETS])} Give names such as "
                f"{', '.join(map(repr, dict.fromkeys(names[:1] + names[-2:])))}, or one of {', '.join(_SETS)}."
            )
    kinds = {kind for word in words if word not in names for kind in _SETS[word]}
    return {each: value for each, value in found.items() if each.name in words or each.kind in kinds}


def refuse_separated(fitted: Fitted, consequence: str) -> None:
    """Refuse a fit in which a coefficient or a variance has no finite estimate."""
    if separated := fitted.unbounded or fitted.separating_groups:
        raise ModelError(
            f"The data are separated by {separated[0]}, so {consequence}. "
            "Merge or drop the levels that have only one outcome, or take that term out of the formula."
        )


def interval_table(
    chosen: dict[Parameter, float], limits: Sequence[tuple[float, float]], method: str | Sequence[str]
) -> pd.DataFrame:
    """The table that every method of interval returns."""
    rows = [(*each[1:5], value, *ends) for (each, value), ends in zip(chosen.items(), limits, strict=True)]
    columns = ["kind", "group", "term", "term2", "estimate", "conf_low", "conf_high"]
    return pd.DataFrame(rows, pd.Index([each.name for each in chosen], name="parameter"), columns).assign(method=method)
