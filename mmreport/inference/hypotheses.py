"""Linear hypotheses about the coefficients, from text, weights by name or a matrix."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mmreport.core.views import Matrix, Vector
from mmreport.core.whiten import whiten
from mmreport.data.table import suggest
from mmreport.errors import ModelError
from mmreport.inference.combinations import SATTERTHWAITE, df_method, is_unbounded, joint_test, t_tests
from mmreport.inference.record import Fitted

_LONGEST = 2000  # characters in one equation
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def linear_test(
    fitted: Fitted, hypothesis: Any, rhs: Any = None, df: str = SATTERTHWAITE, joint: bool = True, level: float = 0.95
) -> pd.DataFrame:
    """Test equations in the coefficients, all together or one by one."""
    method, (labels, weights, null) = df_method(fitted, df), _read(hypothesis, rhs, list(fitted.fixef.index))
    rows = weights @ fitted.to_user.T
    if not joint:
        estimate = np.where(is_unbounded(fitted, rows), np.nan, rows @ fitted.optimum.beta)
        table = t_tests(fitted, rows, estimate, method, level, null).set_axis(pd.Index(labels, name="hypothesis"))
        table.insert(0, "null", null)
        return table
    independent = whiten(np.empty(weights.shape), weights).kept
    implied = np.linalg.lstsq(weights[independent].T, weights.T)[0].T @ null[independent]
    if not np.allclose(implied, null, atol=1e-9 * abs(null).max()):
        raise ModelError("These equations contradict each other. Remove one, or test them singly with joint=False.")
    test = joint_test(fitted, rows[independent], method, null[independent])
    return pd.DataFrame([test], pd.Index(["; ".join(labels)], name="hypothesis"))


def _read(hypothesis: Any, rhs: Any, names: list[str]) -> tuple[list[str], Matrix, Vector]:
    """Each equation's text, its weights on the coefficients, and its right side."""
    if isinstance(hypothesis, pd.DataFrame):
        hypothesis = hypothesis.to_dict("records")
    items: Any = [hypothesis] if isinstance(hypothesis, str | Mapping | pd.Series) else hypothesis
    if isinstance(items, Sequence) and items and all(isinstance(item, str) for item in items):
        if rhs is not None:
            raise ModelError("Text has its own right side, as in 'x = 10'. Leave rhs out.")
        equations = np.array([row for text in items for row in _equations(str(text), names)])
        weights, null = equations[:, :-1], 0 - equations[:, -1]
    else:
        weights, null = _numbers(items, rhs, names)
    if not (np.isfinite(weights).all() and np.isfinite(null).all() and weights.any(axis=1).all()):
        raise ModelError("Each equation needs finite numbers, and a weight other than 0 on some coefficient.")
    return [_written(row, value, names) for row, value in zip(weights, null, strict=True)], weights, null


def _numbers(items: Any, rhs: Any, names: list[str]) -> tuple[Matrix, Vector]:
    if isinstance(items, Sequence):
        items = [_by_name(item, names) if isinstance(item, Mapping | pd.Series) else item for item in items]
    try:
        weights = np.array(items, float, ndmin=2)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape[1:] != (len(names),) or not weights.size:
        raise ModelError(
            "Give a hypothesis as text such as 'x = 10', as a dict of weights by coefficient, or as a matrix of "
            f"numbers with a column for each coefficient. {_listed(names)}"
        )
    try:
        return weights, np.broadcast_to(np.array(0 if rhs is None else rhs, float), len(weights))
    except (TypeError, ValueError):
        raise ModelError(f"rhs must be one number, or one for each of the {len(weights)} equations.") from None


def _by_name(weights: Any, names: list[str]) -> list[Any]:
    for name in dict(weights):
        if name not in names:
            raise _unknown(str(name), names)
    return [weights.get(name, 0) for name in names]


def _equations(text: str, names: list[str]) -> list[Vector]:
    """Read equations such as ``a = b = 0; c = 2``. Each becomes weights and a constant that sum to zero."""
    known = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True)) or "(?!)"
    token = rf"`?({known})`?(?![\w.\[(:])|({_NUMBER})|([-+*/()=;,\s])|([^-+*/=;,\s]+)"

    def plain(match: re.Match) -> str:
        if match[4]:
            raise _unknown(match[4], names)
        return f" b{names.index(match[1])} " if match[1] else f" {float(match[2])} " if match[2] else match[3]

    found = []
    for equation in re.split("[;,\n]", re.sub(token, plain, text.strip().rstrip(";"))):
        sides = [_side(side, len(names), text) for side in re.split("==?", equation)]
        found += [side - sides[-1] for side in sides[:-1]] or sides
    return found


def _side(side: str, size: int, text: str) -> Vector:
    """Nothing is evaluated by Python: its parser only finds the structure of the arithmetic."""

    def value(node: ast.expr) -> Vector:
        match node:
            case ast.Constant(float(number)):
                return np.append(np.zeros(size), number)
            case ast.Name(name) if name != "inf":
                return (np.arange(size + 1) == int(name[1:])) * 1.0
            case ast.UnaryOp(sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else value(operand)
            case ast.BinOp(left, operator, right):
                return _combined(value(left), operator, value(right))
        raise SyntaxError

    try:
        if len(side) > _LONGEST:
            raise ModelError("This equation is too long to read as text. Give it as a dict of weights.")
        with np.errstate(all="ignore"):
            return value(ast.parse(side.strip(), mode="eval").body)
    except (SyntaxError, RecursionError):
        raise ModelError(
            f"{text!r} is not a linear equation. Add and subtract coefficients, and multiply or divide them by "
            "numbers, as in '(a + b) / 2 = 3 * c'."
        ) from None


def _combined(left: Vector, operator: ast.operator, right: Vector) -> Vector:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if not left[:-1].any():
            return left[-1] * right
        case ast.Mult() if not right[:-1].any():
            return left * right[-1]
        case ast.Div() if not right[:-1].any():
            return left / right[-1]
    raise SyntaxError


def _written(weights: Vector, null: float, names: list[str]) -> str:
    parts = [
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):g} * ' * bool(abs(weight) != 1)}{name}"
        for weight, name in zip(weights, names, strict=True)
        if weight
    ]
    return f"{' '.join(parts).removeprefix('+ ')} = {null:g}"


def _unknown(name: str, names: list[str]) -> ModelError:
    return ModelError(f"The fit has no coefficient {name!r}.{suggest(name, names)} {_listed(names)}")


def _listed(names: list[str]) -> str:
    return f"The coefficients are: {', '.join(names[:20]) or 'none'}{', ...' * (len(names) > 20)}."
