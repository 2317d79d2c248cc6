"""Parameters that a user states, matched to the columns and terms of a design."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd

from mmreport.core.process import Process
from mmreport.core.views import Matrix, Vector
from mmreport.data.table import suggest
from mmreport.errors import ModelError
from mmreport.inference.engine import block_for
from mmreport.inference.parameters import length_names
from mmreport.model.design import RandomTerm

_ROUNDING = 1e-8


def stated_number(value: Any, subject: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number within its limits."""
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        limits = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}" * (low > -math.inf)
        raise ModelError(f"{subject} must be a finite number{limits}, not {value!r}.")
    return float(value)


def stated_vector(given: Any, names: Sequence[str], subject: str, low: float = -math.inf) -> Vector:
    """A number for each name, from a mapping or from a list in the same order."""
    if given is None or isinstance(given, Mapping | pd.Series):
        values = _by_name({} if given is None else dict(given.items()), names, subject)
    else:
        values = list(given) if isinstance(given, Sequence | np.ndarray) and not isinstance(given, str) else [given]
    if len(values) != len(names):
        raise ModelError(f"{subject} needs {len(names)} values, for {', '.join(names)}, but has {len(values)}.")
    pairs = zip(names, values, strict=True)
    return np.array([stated_number(value, f"In {subject}, {name}", low) for name, value in pairs])


def _by_name(given: Mapping[Any, Any], names: Sequence[str], subject: str) -> list[Any]:
    _refuse_unknown(given, names, subject)
    if missing := [name for name in names if name not in given]:
        raise ModelError(f"{subject} has no value for {', '.join(missing)}. State one for each, even if it is 0.")
    return [given[name] for name in names]


def _refuse_unknown(given: Any, names: Sequence[str], subject: str) -> None:
    for name in given:
        if name not in names:
            raise ModelError(
                f"{subject} names {name!r}, which the formula does not have.{suggest(str(name), names)} "
                f"It has: {', '.join(names) or 'none'}."
            )


def stated_factors(terms: Sequence[RandomTerm], sds: Any, correlations: Any) -> Iterator[tuple[RandomTerm, Matrix]]:
    """Each term with a factor of its covariance. The terms of one group share that group's entry."""
    groups = list(dict.fromkeys(term.group for term in terms))
    spreads = _by_name(_by_group(sds, groups, "sds"), groups, "sds")
    links = _by_group(correlations, groups, "correlations")
    _refuse_unknown(links, groups, "correlations")
    for group, spread in zip(groups, spreads, strict=True):
        own = [term for term in terms if term.group == group]
        names = [name for term in own for name in term.columns]
        sd = stated_vector(spread, names, f"sds[{group!r}]", low=0)
        # Effects may be correlated only if they have the same owner: one term with a single bar.
        owners = [(id(term), name * term.independent) for term in own for name in term.columns]
        free = np.array([[first == second for first in owners] for second in owners])
        matrix = _correlations(links.get(group), names, free, f"correlations[{group!r}]")
        start = 0
        for term in own:
            part = slice(start, start := start + len(term.columns))
            yield term, sd[part, None] * _root(matrix[part, part], group)


def stated_processes(terms: Sequence[RandomTerm], length_scales: Any) -> dict[str, Matrix]:
    """For each process, a root of the correlation between its levels."""
    processes = [(term, term.process) for term in terms if term.process]
    names, roots = [term.group for term, _ in processes], {}
    given = _by_name(_by_group(length_scales, names, "length_scales", "process"), names, "length_scales")
    for (term, process), own in zip(processes, given, strict=True):
        lengths = stated_vector(own, length_names(process), f"length_scales[{term.group!r}]", low=0)
        with np.errstate(divide="ignore"):  # zero stands for the shortest that a process allows
            logs = np.log(lengths / process.reach)
        roots[term.group] = cast(Process, block_for(term).structure).correlation(logs).root
    return roots


def _by_group(given: Any, groups: Sequence[str], subject: str, key: str = "grouping factor") -> Mapping[str, Any]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    if len(groups) == 1:
        return {groups[0]: given}
    raise ModelError(f"{subject} must be a dict by {key}. The formula has: {', '.join(groups) or 'none'}.")


def _correlations(given: Any, names: list[str], free: np.ndarray, subject: str) -> Matrix:
    matrix = np.eye(len(names))
    if given is None:
        return matrix
    if isinstance(given, Mapping):
        for pair, value in given.items():
            if not isinstance(pair, tuple) or len(pair) != 2 or pair[0] == pair[1]:
                raise ModelError(f"{subject} is keyed by pairs of effects, such as ('Intercept', 'x'), not {pair!r}.")
            _refuse_unknown(pair, names, subject)
            if given.get(pair[::-1], value) != value and value == value:
                raise ModelError(f"{subject} gives two values for {pair[0]} with {pair[1]}. Keep one.")
            first, second = map(names.index, pair)
            matrix[first, second] = matrix[second, first] = stated_number(value, f"In {subject}, {pair}", -1, 1)
    elif isinstance(given, Real | str):
        value = stated_number(given, subject, -1, 1)
        if value and free.sum() == len(names):
            raise ModelError(f"{subject} has nothing to apply to. Correlated effects share one bar: (1 + x | g).")
        matrix[free & (matrix == 0)] = value
    else:
        matrix = _whole_matrix(given, names, subject)
    if matrix[~free].any():
        raise ModelError(
            f"{subject} correlates effects that the formula keeps independent. Put them before a single |."
        )
    return matrix


def _whole_matrix(given: Any, names: list[str], subject: str) -> Matrix:
    try:
        matrix = np.array(given.loc[names, names] if isinstance(given, pd.DataFrame) else given, float)
    except (KeyError, TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (len(names),) * 2 or not np.abs([*(matrix - matrix.T), matrix.diagonal() - 1]).max() < _ROUNDING:
        raise ModelError(f"{subject} must be symmetric, with ones on its diagonal and a row for {', '.join(names)}.")
    return matrix


def _root(correlations: Matrix, group: str) -> Matrix:
    """The symmetric root, which is unique and exists for perfect correlations too."""
    sizes, axes = np.linalg.eigh(correlations)
    if sizes[0] < -_ROUNDING:
        raise ModelError(
            f"The correlations for {group} cannot all hold at once: their matrix has the negative eigenvalue "
            f"{sizes[0]:.2g}. Bring them closer to 0."
        )
    return axes * np.sqrt(sizes * (sizes > _ROUNDING**1.5)) @ axes.T
