"""The left of ``~``, with its weights and trials."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor, as_factor, label_text, locate
from mmreport.data.table import Rows, Table, convert
from mmreport.data.text import Text
from mmreport.errors import DataError, ModelError
from mmreport.model.expressions import Evaluator
from mmreport.model.family import Family, is_count
from mmreport.model.sample import Sample
from mmreport.model.syntax import Node

_ROUNDING = 0.02  # of a success: proportions are often stored to a few decimals


@dataclass(eq=False, slots=True)
class Response:
    """The response of the rows used. `outcomes` are the failure and the success of a two-level response."""

    y: NDArray[np.float64]
    trials: NDArray[np.float64] | None = None
    weights: NDArray[np.float64] | None = None
    outcomes: NDArray | None = None


def read_weights(weights: Any, table: Table) -> NDArray[np.float64]:
    """Return a copy of the weights of all the rows given, from a column's name or an array."""
    if isinstance(weights, str):
        column = table.column(weights, "number")
    elif hasattr(weights, "__len__") and len(weights) == table.rows.count:
        column = _read(weights, "weights", table.rows, numeric=True)
    else:
        raise DataError(f"weights must name a column or give one number for each of the {table.rows.count} rows.")
    return np.array(column.spread(column.levels.astype(float), np.nan) if isinstance(column, Factor) else column, float)


def make_response(node: Node, family: Family, weights: NDArray | None, rows: Evaluator, sample: Sample) -> Response:
    """Compute the response on the modelled scale, without validating it."""
    if node.calls("cbind"):
        if family.name != "binomial":
            raise ModelError(f"{node.code} counts successes and failures, so it needs family='binomial'.")
        successes, failures = (np.broadcast_to(rows.numbers(arg), len(sample)) for arg in node.args)
        return Response(successes.copy(), _trials(successes, failures, sample), weights)
    if node.calls("se"):
        if weights is not None:
            raise ModelError("se() already gives each row its precision. Leave weights out.")
        y, errors = (np.broadcast_to(rows.numbers(arg), len(sample)) for arg in node.args)
        sample.require(errors > 0, errors, "The standard error", "Standard errors must be above zero.")
        return Response(y.copy(), None, errors**-2.0)
    value = rows.single(node)
    if isinstance(value, Factor):
        return _from_labels(as_factor(value), node.label, family, weights, sample.losses)
    y = value.astype(np.float64)
    if family.name == "binomial" and weights is not None and is_count(weights).all():
        remedy = "With weights as trials, give proportions between 0 and 1 that make a whole number of successes."
        successes = np.rint(y * weights)
        valid = (y >= 0) & (y <= 1) & (np.abs(y * weights - successes) < _ROUNDING)
        sample.require(valid, y, f"The response {node.label}", remedy)
        return Response(successes, weights)
    return Response(y, None, weights)


def _trials(successes: NDArray, failures: NDArray, sample: Sample) -> NDArray[np.float64]:
    remedy = "Counts must be whole and not negative. Write cbind(successes, trials - successes)."
    sample.require(is_count(successes), successes, "The number of successes", remedy)
    sample.require(is_count(failures), failures, "The number of failures", remedy)
    return successes + failures


def _from_labels(factor: Factor, name: str, family: Family, weights: NDArray | None, losses: str) -> Response:
    levels = factor.levels
    if levels.dtype == bool:
        return Response(levels[factor.codes].astype(np.float64), None, weights, np.array([False, True]))
    listed = ", ".join(repr(label_text(level)) for level in levels[:5]) + (", ..." if len(levels) > 5 else "")
    if family.name != "binomial":
        remedy = "use family='binomial'" if len(levels) == 2 else "choose another response"
        raise DataError(
            f"The response {name} holds text or categories ({listed}), but the {family.name} family needs numbers. "
            f"Convert it to numbers, or {remedy}."
        )
    if len(levels) == 1:
        raise DataError(f"The response {name} is constant: it is {listed} in every row used.{losses} Check the column.")
    if len(levels) > 2:
        raise DataError(
            f"The response {name} has {len(levels)} levels ({listed}), but the binomial family needs two. "
            f"Recode it, or name the success: I({name} == {label_text(levels[-1])!r})."
        )
    return Response(factor.codes.astype(np.float64), None, weights, levels)


def replace_response(values: Any, family: Family, outcomes: NDArray | None, sample: Sample) -> Response:
    """Read a new response that has a value for each row used, or for each row given."""
    count = len(values) if hasattr(values, "__len__") and getattr(values, "shape", None) != () else 1
    if count not in (len(sample), sample.given.count):
        raise DataError(f"The new response has {count} values. Give one for each of the {len(sample)} fitted rows.")
    rows = slice(None) if count == len(sample) else sample.positions
    if family.name == "binomial" and np.shape(values)[1:] == (2,):
        successes, failures = (_numbers(column, count)[rows] for column in np.asarray(values).T)
        trials = _trials(successes, failures, sample)
        sample.require(trials > 0, trials, "The number of trials", "Every fitted row needs at least one.")
        return Response(successes, trials)
    return Response(_numbers(values, count, outcomes)[rows])


def _numbers(values: Any, count: int, outcomes: NDArray | None = None) -> NDArray[np.float64]:
    column = _read(values, "response", Rows(count), numeric=outcomes is None)
    if not isinstance(column, Factor):
        return column.astype(np.float64)
    if column.levels.dtype == bool or outcomes is None:
        return column.spread(column.levels.astype(np.float64), np.nan)
    successes = column.spread(locate(column.levels, outcomes), -1)
    if (successes < 0).any():
        raise DataError(f"The new response must use only the fitted levels {' and '.join(map(label_text, outcomes))}.")
    return successes.astype(np.float64)


def _read(values: Any, name: str, rows: Rows, numeric: bool) -> Column:
    column = convert(values, name, "number" if numeric else "any", rows)
    return column.read("number" if numeric else "category") if isinstance(column, Text) else column
