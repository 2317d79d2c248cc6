"""Summaries of a study's table, each with its Monte Carlo error.

A quantity is a column's name, an expression such as ``"p_value < 0.05"``, a function of the table, a Series or a
number. `by` names the columns that define the groups: by default the study's conditions, and the leading text
outputs that tell a replicate's rows apart. Every summary ends with `replicates`, the number that it rests on, and
`failed`, the number that raised an exception or gave no value.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from mmreport.errors import DataError, confidence_level
from mmreport.inference.result_frame import ResultFrame
from mmreport.workflows.tallies import groups, inputs_missing, numbers, quantity, subset

__all__ = ["bias", "coverage", "crosstab", "exact_bounds", "mean", "rate", "rmse", "subset"]

By = str | Sequence[str] | None


def exact_bounds(events: Any, trials: Any, level: float = 0.95) -> tuple[Any, Any]:
    """Clopper and Pearson's bounds on a proportion.

    Examples
    --------
    >>> [round(float(bound), 4) for bound in exact_bounds(0, 100)]
    [0.0, 0.0362]
    """
    tail, others = _tail(level), np.subtract(trials, events)
    low = np.where(np.equal(events, 0), 0.0, special.betaincinv(events, others + 1, tail))
    high = np.where(others == 0, 1.0, special.betaincinv(np.add(events, 1), others, 1 - tail))
    return low[()], high[()]


def rate(table: pd.DataFrame, event: Any, by: By = None, *, level: float = 0.95) -> pd.DataFrame:
    """How often something happened.

    Returns
    -------
    DataFrame
        The groups, `rate`, `mc_error`, the exact bounds `conf_low` and `conf_high` at the confidence `level`, `count`,
        `replicates` and `failed`.
    """
    values = numbers(table, event)
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise DataError("A rate needs values that are true or false. Write a comparison, such as 'p_value < 0.05'.")
    return _summarise(table, values, by, lambda used: _proportion("rate", used, level))


def coverage(
    table: pd.DataFrame,
    truth: Any,
    by: By = None,
    *,
    low: Any = "conf_low",
    high: Any = "conf_high",
    level: float = 0.95,
) -> pd.DataFrame:
    """How often the interval from `low` to `high` held the truth. `level` is that of the bounds on this rate.

    Returns
    -------
    DataFrame
        As from `rate`, with `coverage` in place of `rate`.
    """
    lower, true, upper = (numbers(table, each) for each in (low, truth, high))
    covered = np.where(np.isnan([lower, true, upper]).any(axis=0), np.nan, (lower <= true) & (true <= upper))
    return _summarise(table, covered, by, lambda used: _proportion("coverage", used, level))


def mean(table: pd.DataFrame, value: Any, by: By = None, *, level: float = 0.95) -> pd.DataFrame:
    """The mean of a quantity.

    Returns
    -------
    DataFrame
        The groups, `mean`, `mc_error`, Student's bounds `conf_low` and `conf_high`, `sd`, `replicates` and `failed`.
    """
    return _summarise(table, numbers(table, value), by, lambda used: _average("mean", used, level))


def bias(table: pd.DataFrame, estimate: Any, truth: Any, by: By = None, *, level: float = 0.95) -> pd.DataFrame:
    """The mean of the estimate less the truth.

    Returns
    -------
    DataFrame
        As from `mean`, with `bias` in place of `mean`.
    """
    return _summarise(table, _errors(table, estimate, truth), by, lambda used: _average("bias", used, level))


def rmse(table: pd.DataFrame, estimate: Any, truth: Any, by: By = None) -> pd.DataFrame:
    """The root of the mean squared difference between the estimate and the truth.

    Returns
    -------
    DataFrame
        The groups, `rmse`, `mc_error` (by the delta method), `replicates` and `failed`.
    """

    def statistics(errors: NDArray) -> dict[str, float]:
        square = _average("mean", errors**2, 0.95)
        root = np.sqrt(square["mean"])
        return {"rmse": root, "mc_error": square["mc_error"] / (2 * root or 1)}

    return _summarise(table, _errors(table, estimate, truth), by, statistics)


def crosstab(table: pd.DataFrame, message: Any, outcome: Any, by: By = None, *, level: float = 0.95) -> pd.DataFrame:
    """Count the outcomes that came with each message. A replicate with no message is counted under "none".

    Returns
    -------
    DataFrame
        A row for each group, message and outcome, with the columns of `rate`: how often that outcome came among the
        `replicates` that gave that message. `failed` is the whole group's. `DataFrame.pivot` makes it a wide table.
    """
    messages, outcomes = (quantity(table, each).astype(object) for each in (message, outcome))
    names = [each if isinstance(each, str) else name for each, name in ((message, "message"), (outcome, "outcome"))]
    messages = messages.mask(messages.isna() | messages.isin([""]), "none").to_numpy()
    usable = outcomes.notna().to_numpy() & ~inputs_missing(table, outcome)
    rows, seen = [], outcomes[usable].drop_duplicates().tolist()
    for labels, used, failed in groups(table, by, usable):
        for text in pd.unique(messages[used]) if len(used) else [None]:
            among = outcomes.to_numpy()[used[messages[used] == text]]
            for result in seen or [None]:
                counts = _proportion("rate", among == result, level) | {"replicates": len(among), "failed": failed}
                rows.append(_row(labels | dict(zip(names, (text, result), strict=True)), counts))
    return ResultFrame(rows)


def _summarise(table: pd.DataFrame, values: NDArray, by: By, statistics: Callable[[NDArray], dict]) -> pd.DataFrame:
    with np.errstate(invalid="ignore", over="ignore"):  # an infinite estimate shows as an infinite mean
        return ResultFrame(
            _row(labels, statistics(values[used]) | {"replicates": len(used), "failed": failed})
            for labels, used, failed in groups(table, by, ~np.isnan(values))
        )


def _row(labels: dict[str, Any], statistics: dict[str, Any]) -> dict[str, Any]:
    """A condition keeps its name, so a statistic of the same name, such as `sd`, takes a prefix."""
    return labels | {f"observed_{name}" if name in labels else name: value for name, value in statistics.items()}


def _errors(table: pd.DataFrame, estimate: Any, truth: Any) -> NDArray:
    with np.errstate(invalid="ignore"):
        return numbers(table, estimate) - numbers(table, truth)


def _proportion(name: str, events: NDArray, level: float) -> dict[str, float]:
    count, trials = int(events.sum()), len(events) or np.nan
    share, (low, high) = count / trials, exact_bounds(count, len(events), level)
    error = np.sqrt(share * (1 - share) / trials)
    return {name: share, "mc_error": error, "conf_low": low, "conf_high": high, "count": count}


def _average(name: str, values: NDArray, level: float) -> dict[str, float]:
    count = len(values)
    centre, sd = values.mean() if count else np.nan, values.std(ddof=1) if count > 1 else np.nan
    error = sd / np.sqrt(count or np.nan)
    margin = special.stdtrit(count - 1, 1 - _tail(level)) * error
    return {name: centre, "mc_error": error, "conf_low": centre - margin, "conf_high": centre + margin, "sd": sd}


def _tail(level: float) -> float:
    return (1 - confidence_level(level)) / 2
