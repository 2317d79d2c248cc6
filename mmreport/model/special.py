"""The terms that are not grouping factors: how ``members()`` and ``gp()`` are checked, learnt and applied."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import Factor, as_factor, label_text, locate
from mmreport.errors import DataError
from mmreport.model.design import RandomTerm
from mmreport.model.expressions import Evaluator, check_expression, constant
from mmreport.model.groups import Grouping
from mmreport.model.members import Membership
from mmreport.model.process import Process, Settings
from mmreport.model.syntax import MisplacedError, Node


def membership_of(node: Node) -> Membership:
    """Check a call of ``members()``, and return its options."""
    options: dict[str, Any] = {name: constant(option) for name, option in node.options.items()}
    kinds = {"sep": str, "average": bool}
    if not node.args or any(arg.kind != "name" for arg in node.args):
        raise MisplacedError("Give members() one or more columns, as in (1 | members(team)).", node.at)
    if any(type(value) is not kinds.get(name) for name, value in options.items()):
        raise MisplacedError('The options of members() are sep="," and average=TRUE.', node.at)
    return Membership(options.get("sep"), options.get("average", False))


def settings_of(node: Node) -> Settings:
    """Check a call of ``gp()``, and return its options other than ``by``."""
    known = [field.name for field in fields(Settings)]
    if not node.args or any(arg.kind == "constant" for arg in node.args) or set(node.options) - {"by", *known}:
        raise MisplacedError(f"Give gp() its inputs, and then any of by=, {'=, '.join(known)}=.", node.at)
    for part in (*node.args, *([node.options["by"]] if "by" in node.options else [])):
        check_expression(part)
    settings = Settings(**{name: constant(option) for name, option in node.options.items() if name != "by"})
    if problem := settings.problem():
        raise MisplacedError(f"In gp(), {problem}", node.at)
    return settings


def member_cells(node: Node, rows: Evaluator) -> list[Any]:
    """The columns of a ``members()`` term."""
    return [rows.columns[arg.value, "members"] for arg in node.args]


@dataclass(frozen=True, eq=False)
class Processes:
    """One call of ``gp()``: a process, or one for each of the `levels` of a factor given as ``by``."""

    node: Node
    levels: NDArray | None
    fitted: tuple[Process, ...]

    @classmethod
    def learn(cls, node: Node, rows: Evaluator, count: int) -> "Processes":
        """Find the positions of the fitted rows."""
        by = rows.single(node.options["by"]) if "by" in node.options else None
        levels = as_factor(by).levels if isinstance(by, Factor) else None
        inputs, unnamed = tuple(arg.label for arg in node.args), cls(node, levels, ())
        name = f"gp({', '.join(inputs)})" + ("" if by is None else f":{node.options['by'].label}")
        names = [name] if levels is None else [f"{name}[{label_text(level)}]" for level in levels.tolist()]
        x, settings = unnamed._inputs(rows, count), settings_of(node)
        pairs = zip(names, unnamed._multipliers(rows, count), strict=True)
        return cls(node, levels, tuple(Process.learn(name, inputs, settings, x, by != 0) for name, by in pairs))

    def terms(self, rows: Evaluator, count: int, new: bool) -> Iterator[RandomTerm]:
        """The random terms of the fitted rows, or of `new` ones."""
        for process, by in zip(self.fitted, self._multipliers(rows, count), strict=True):
            yield process_term(process.over(self._inputs(rows, count), by != 0) if new else process, by[None])

    def _inputs(self, rows: Evaluator, count: int) -> NDArray:
        if not count:
            return np.empty((0, len(self.node.args)))
        return np.column_stack([np.broadcast_to(rows.numbers(arg), count) for arg in self.node.args])

    def _multipliers(self, rows: Evaluator, count: int) -> list[NDArray]:
        by = self.node.options.get("by")
        if by is None or not count:
            return [np.ones(count)] * (1 if self.levels is None else len(self.levels))
        if self.levels is None:
            return [rows.numbers(by).copy()]
        factor = as_factor(rows.single(by))
        codes = locate(factor.levels, self.levels)[factor.codes]
        if codes.min() < 0:
            level = label_text(factor.levels[factor.codes[codes.argmin()]])
            raise DataError(f"{self.node.code} has no process for the level {level!r}. Use a level that was fitted.")
        return [(codes == code) * 1.0 for code in range(len(self.levels))]


def process_term(process: Process, values: NDArray) -> RandomTerm:
    """A process as a random term with one effect."""
    weights = process.weights()
    return RandomTerm(
        process.name, ("process",), True, Grouping.of(process.labels()), None, values, weights, process=process
    )
