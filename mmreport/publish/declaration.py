"""Read the parameters that a page declares, without running any of its code."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from mmreport.errors import ParameterError
from mmreport.publish.parameter import TYPES, Parameter

_NOT_PYTHON = re.compile(r"^(\s*)[%!](?=[%\w]).*", re.MULTILINE)  # IPython's magics and shell escapes
_FORM = "mm.Parameter(type, default, description), with plain values that can be read without running the page"


def declared_in(cells: Iterable[str]) -> dict[str, Parameter]:
    """Return the parameters of the one call of ``mm.parameters`` in these cells of code."""
    calls = [call for cell in cells for call in _calls(cell)]
    if len(calls) > 1:
        raise ParameterError("mm.parameters is called more than once. Declare all the parameters in one call.")
    if any(call.args or not all(keyword.arg for keyword in call.keywords) for call in calls):
        raise ParameterError(f"Declare each parameter as name={_FORM}.")
    return {str(keyword.arg): _parameter(keyword) for call in calls for keyword in call.keywords}


def _calls(cell: str) -> list[ast.Call]:
    if "parameters(" not in cell:
        return []
    try:
        tree = ast.parse(_NOT_PYTHON.sub(r"\1pass", cell))
    except SyntaxError as error:
        line = (error.text or "").strip()
        raise ParameterError(f"A cell is not valid Python ({error.msg}) at: {line}") from None
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call) and _is_declaration(node)]


def _is_declaration(call: ast.Call) -> bool:
    """Know the call by what it is given too, since mmreport may be imported under any name."""
    called = ast.unparse(call.func)
    if called.rpartition(".")[2] != "parameters":
        return False
    given = [keyword.value for keyword in call.keywords]
    return called in ("mm.parameters", "mmreport.parameters") or any(map(_is_parameter, given))


def _is_parameter(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Parameter"


def _parameter(keyword: ast.keyword) -> Parameter:
    call = keyword.value
    unreadable = ParameterError(f"Declare {keyword.arg} as {_FORM}.")
    if not (isinstance(call, ast.Call) and _is_parameter(call)):
        raise unreadable
    try:
        return Parameter(*map(_value, call.args), **{str(option.arg): _value(option.value) for option in call.keywords})
    except ParameterError as error:
        raise ParameterError(f"{keyword.arg} is declared wrongly. {error}") from None
    except (TypeError, ValueError):
        raise unreadable from None


def _value(node: ast.expr) -> Any:
    return TYPES.get(ast.unparse(node).removeprefix("pathlib.")) or ast.literal_eval(node)
