"""Checking and evaluating the expressions in a formula, such as ``log(x + 1)``."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor, label_text, locate
from mmreport.data.table import suggest
from mmreport.data.text import Role
from mmreport.errors import DataError, ModelError
from mmreport.model.syntax import MisplacedError, Node, UnknownCallError
from mmreport.model.transforms import ON_LABELS, ON_NUMBERS, OptionError

FACTOR_FUNCTIONS = tuple(ON_LABELS)
_FUNCTIONS: dict[str, Callable] = {"I": lambda state, x: x} | ON_NUMBERS | ON_LABELS
_OPERATORS: dict[str, Callable] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "%%": np.mod},
    **{"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal},
    **{"&": np.logical_and, "|": np.logical_or},
}
_PREFIXES: dict[str, Callable] = {"+": np.positive, "-": np.negative, "!": np.logical_not}
_OUT_OF_PLACE = {
    "members": "members() must be the whole right side of a bar: y ~ x + (1 | members(team)).",
    "gp": "gp() must be added as a term of its own: y ~ gp(x). For a curve in each level of f, write gp(x, by=f).",
    "se": "se() must be the whole response: se(y, errors) ~ x.",
    "offset": "offset() takes one expression and must be added as a term of its own: y ~ x + offset(log(t)).",
    "cbind": "cbind() must be the whole response: cbind(successes, failures) ~ x.",
}
_REMEDIES = {
    "log": "Logarithms need positive values: correct or drop the row, use log1p(), or for counts family='poisson'.",
    "sqr": "Square roots need values of 0 or more: correct or drop the row.",
}


def check_expression(node: Node) -> None:
    """Refuse any function, option or operator that is not listed, before any data are read."""
    if node.code == ".":
        raise MisplacedError("The shorthand . is not supported. Name the columns.", node.at)
    if node.kind == "column":
        raise MisplacedError(
            "Square brackets pick one column of a factor, and only before a bar: (1 + f[T.b] || g). If they are in a "
            "name, put the name in `back quotes`.",
            node.at,
        )
    if node.kind == "chain" and (unknown := set(node.value) - set(_OPERATORS)):
        raise MisplacedError(f"{unknown.pop()} cannot be used inside a function or a response.", node.at)
    if node.kind == "call":
        _check_call(node)
    for arg in node.args[:1] if node.kind == "call" else node.args:
        check_expression(arg)


def _check_call(node: Node) -> None:
    name = node.value
    if name in _OUT_OF_PLACE:
        raise MisplacedError(_OUT_OF_PLACE[name], node.at)
    if name in ("s", "te"):  # mgcv's smooths
        raise MisplacedError(f"A formula cannot call {name}(). For a smooth curve or surface, write gp().", node.at)
    if name not in _FUNCTIONS:
        raise UnknownCallError(
            f"A formula cannot call {name}().{suggest(name, list(_FUNCTIONS))} It can call {', '.join(_FUNCTIONS)}. "
            "Compute anything else as a column of the table.",
            node.at,
        )
    parameters = signature(_FUNCTIONS[name])
    try:
        parameters.bind({}, node.args[0], *node.args[1:], **node.options)
    except (TypeError, IndexError):
        usage = ", ".join(list(parameters.parameters)[1:])
        raise MisplacedError(f"These are not the arguments of {name}. Write {name}({usage}).", node.at) from None
    for option in (*node.args[1:], *node.options.values()):
        constant(option)


def constant(node: Node) -> Any:
    """Return the value of an option."""
    if node.kind == "constant":
        return node.value
    if node.kind == "prefix" and node.value == "-" and isinstance(number := constant(node.args[0]), int | float):
        return -number
    if node.calls("c") and node.args and not node.options:
        return tuple(map(constant, node.args))
    hint = " Set contrasts with contrasts={'column': 'sum'}." if "contr" in node.code or "Sum" in node.code else ""
    raise MisplacedError(f"An option must be a number, quoted text, TRUE, FALSE or c(...) of those.{hint}", node.at)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Computes expressions on complete rows.

    Attributes
    ----------
    columns : dict
        Each column, by name and role.
    states : dict
        What each call has learnt, by its code: empty for a fit, and the fit's for new rows.
    describe_row : callable
        Names the row at a position, for errors.
    """

    columns: dict[tuple[str, Role], Column]
    states: dict[str, dict]
    describe_row: Callable[[int], str]

    def value(self, node: Node, role: Role = "any") -> Any:
        """Return a factor, or numbers with the rows on the last axis. Truth values are a factor, as in R."""
        if node.kind == "name":
            return self.columns[node.value, role]
        if node.kind == "constant":
            return node.value
        if node.kind == "brackets" or node.calls("I"):
            return self.value(node.args[0])
        with np.errstate(all="ignore"):
            result = self._call(node) if node.kind == "call" else self._operate(node)
        if isinstance(result, Factor):
            return result
        if np.ndim(result) and result.dtype == bool:
            return Factor(result.astype(np.int8), np.array([False, True]))
        self._check_finite(node, result)
        return result

    def numbers(self, node: Node) -> NDArray[np.float64]:
        """Return one number per row, or a single number for all."""
        return _as_numbers(self.value(node), node)

    def rowwise(self, node: Node, role: Role = "any") -> Column:
        """Return a value that differs from row to row."""
        value = self.value(node, role)
        if not isinstance(value, Factor) and np.ndim(value) == 0:
            raise ModelError(f"{node.code} is one value, not one per row. Use it in a term like I(x - mean(x)).")
        return value

    def _call(self, node: Node) -> Any:
        first, *rest = node.args
        x = self.single(first, "identifier") if node.value in ON_LABELS else self.numbers(first)
        options = {name: constant(option) for name, option in node.options.items()}
        try:
            return _FUNCTIONS[node.value](self.states.setdefault(node.code, {}), x, *map(constant, rest), **options)
        except OptionError as error:
            raise ModelError(f"Cannot compute {node.code}: {error}.") from None

    def single(self, node: Node, role: Role = "any") -> Column:
        """Return exactly one number or label per row."""
        value = self.rowwise(node, role)
        return value if isinstance(value, Factor) or value.ndim == 1 else _as_numbers(value, node)

    def _operate(self, node: Node) -> Any:
        if node.kind == "prefix":
            return _PREFIXES[node.value](self.numbers(node.args[0]))
        if node.value in (("==",), ("!=",)):
            left, right = map(self.value, node.args)
            if _is_text(left) or _is_text(right):
                return _same_labels(left, right, node) == (node.value == ("==",))
            return _OPERATORS[node.value[0]](*map(_as_numbers, (left, right), node.args))
        result = self.numbers(node.args[0])
        for mark, arg in zip(node.value, node.args[1:], strict=True):
            result = _OPERATORS[mark](result, self.numbers(arg))
        return result

    def _check_finite(self, node: Node, result: NDArray) -> None:
        finite = np.isfinite(result)
        if not finite.all():
            rows = np.flatnonzero(~np.atleast_2d(finite).all(axis=0))
            remedy = _REMEDIES.get(
                node.code[:3] if node.kind == "call" else "", "Correct or drop it, or change the term."
            )
            others = f" ({len(rows)} rows in all)" if len(rows) > 1 else ""
            raise DataError(f"{node.code} is infinite or undefined in {self.describe_row(rows[0])}{others}. {remedy}")


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and value.levels.dtype != bool)


def _same_labels(left: Any, right: Any, node: Node) -> NDArray[np.bool_]:
    factor, other = (left, right) if isinstance(left, Factor) else (right, left)
    if not isinstance(factor, Factor) or np.ndim(other):
        raise ModelError(f"{node.code} compares numbers with text. Remove the quotes, or wrap the numbers in factor().")
    if isinstance(other, Factor):
        return factor.codes == locate(other.levels, factor.levels)[other.codes]
    return factor.codes == locate([other], factor.levels)[0]


def _as_numbers(value: Any, node: Node) -> NDArray[np.float64]:
    if _is_text(value):
        example = value if isinstance(value, str) else label_text(value.levels[value.codes[0]])
        raise DataError(
            f"{node.code} must be numeric here, but it holds text or categories such as {example!r}. "
            "Convert it to numbers, or use another column."
        )
    numbers = np.asarray(value.levels[value.codes] if isinstance(value, Factor) else value, np.float64)
    if numbers.ndim > 1:
        raise ModelError(f"{node.code} makes several columns, so it can only be a predictor, outside other functions.")
    return numbers
