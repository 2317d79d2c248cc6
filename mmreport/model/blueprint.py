"""What a fit learns about its predictors, so that new rows get the same columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import Factor, as_factor, label_text, locate
from mmreport.data.table import suggest
from mmreport.errors import DataError, ModelError
from mmreport.model.contrasts import make_contrast
from mmreport.model.design import Design, RandomTerm
from mmreport.model.expressions import Evaluator
from mmreport.model.formula import Bar, Formula
from mmreport.model.groups import Grouping, cross
from mmreport.model.special import Processes, member_cells, membership_of
from mmreport.model.syntax import Node
from mmreport.model.variables import Term, Variable, code_terms, fill_columns, name_columns

MAX_FIXED_COLUMNS = 2000
MAX_RANDOM_COLUMNS = 100


@dataclass(eq=False, slots=True)
class _Block:
    bar: Bar
    terms: tuple[Term, ...]
    columns: tuple[str, ...]
    grouping: Grouping


@dataclass(eq=False, slots=True)
class Blueprint:
    """The coded terms of a formula, with the levels, centres and knots of the fitted rows."""

    formula: Formula
    variables: dict[str, Variable]
    states: dict[str, dict]
    fixed: tuple[Term, ...]
    columns: tuple[str, ...]
    blocks: list[_Block]
    processes: list[Processes]

    def apply(self, rows: Evaluator, count: int, random: bool, groups: bool = True) -> Design:
        """Return the design of new rows. Without `groups`, every row is in a level that the fit has not seen."""
        blocks = self.blocks if random else []
        terms = [*self.fixed, *(term for block in blocks for term in block.terms)]
        links = [_locate(block, rows, count) if groups else _strange(block, count) for block in blocks]
        design = self.assemble(variable_values(terms, rows, count), links, rows, count)
        return self.with_processes(design, rows, count, new=True) if random else design

    def regrouped(self, rows: Evaluator, count: int) -> tuple["Blueprint", Design]:
        """Return the blueprint and design of other rows, with this coding but with their own groups and positions."""
        levels = [_learn_levels(block.bar, rows) for block in self.blocks]
        blocks = [replace(block, grouping=grouping) for block, (grouping, _) in zip(self.blocks, levels, strict=True)]
        processes = [Processes.learn(node, rows, count) for node in self.formula.processes]
        new = replace(self, blocks=blocks, processes=processes)
        values = variable_values([*self.fixed, *(term for block in blocks for term in block.terms)], rows, count)
        design = new.assemble(values, [link for _, link in levels], rows, count)
        return new, new.with_processes(design, rows, count, new=False)

    def assemble(
        self, values: Mapping[str, NDArray], links: list[dict[str, Any]], rows: Evaluator, count: int
    ) -> Design:
        """Return a design with a random term for each entry of `links`, which ties its rows to its levels."""
        x = fill_columns(self.fixed, values, count)
        offset = np.zeros(count)
        for node in self.formula.offsets if count else ():
            offset += rows.numbers(node)
        random = []
        for block, link in zip(self.blocks, links, strict=False):
            bar = block.bar
            leads_fixed = block.terms == self.fixed[: len(block.terms)]
            z = x[: len(block.columns)] if leads_fixed else fill_columns(block.terms, values, count)
            random.append(RandomTerm(bar.name, block.columns, bar.independent, block.grouping, values=z, **link))
        return Design(self.columns, x, offset, tuple(random))

    def with_processes(self, design: Design, rows: Evaluator, count: int, new: bool) -> Design:
        """Add the Gaussian processes after the bar terms."""
        terms = [term for processes in self.processes for term in processes.terms(rows, count, new)]
        return replace(design, random=(*design.random, *terms)) if terms else design


def variable_values(terms: Iterable[Term], rows: Evaluator, count: int) -> dict[str, NDArray]:
    """Return the numbers, or the codes of the fitted levels, of each variable in some terms."""
    needed = {variable.node.code: variable for term in terms for variable in term.variables}
    return {code: _recode(variable, rows, count) for code, variable in needed.items()}


def learn_design(
    formula: Formula, rows: Evaluator, count: int, contrasts: Any, losses: str = ""
) -> tuple[Blueprint, Design]:
    """Return the design of the fitted rows, and the blueprint that repeats it. `losses` tells of rows dropped."""
    values = {code: rows.rowwise(node) for code, node in formula.variables.items() if node.kind != "column"}
    choices = _contrast_choices(contrasts, formula, values) if contrasts is not None else {}
    variables: dict[str, Variable] = {}
    arrays: dict[str, NDArray] = {}
    for code, node in formula.variables.items():
        if node.kind == "column":
            whole = variables[node.args[0].code]
            variables[code], arrays[code] = Variable(node, whole=whole), whole.pick(node.value, arrays[whole.node.code])
        else:
            variables[code], arrays[code] = _learn_variable(node, values[code], choices.get(code, "treatment"), losses)
    fixed = code_terms(formula.fixed, variables)
    columns = name_columns(fixed, count, MAX_FIXED_COLUMNS, "the fixed effects")
    blocks, links = [], []
    for bar in formula.bars:
        if bar.terms == formula.fixed[: len(bar.terms)]:  # the same terms, so that their columns can be shared
            terms = fixed[: len(bar.terms)]
        else:
            terms = code_terms(bar.terms, variables)
        grouping, link = _learn_levels(bar, rows)
        blocks.append(_Block(bar, terms, name_columns(terms, count, MAX_RANDOM_COLUMNS, "a random term"), grouping))
        links.append(link)
    processes = [Processes.learn(node, rows, count) for node in formula.processes]
    blueprint = Blueprint(formula, variables, rows.states, fixed, columns, blocks, processes)
    return blueprint, blueprint.with_processes(blueprint.assemble(arrays, links, rows, count), rows, count, new=False)


def _learn_levels(bar: Bar, rows: Evaluator) -> tuple[Grouping, dict[str, Any]]:
    if not bar.group[0].calls("members"):
        grouping, codes = cross(_group_factors(bar, rows))
        return grouping, {"codes": codes}
    membership = membership_of(bar.group[0])
    weights, labels = membership.weights(member_cells(bar.group[0], rows), bar.name)
    return Grouping.of(labels), {"codes": None, "members": weights, "membership": membership}


def _locate(block: _Block, rows: Evaluator, count: int) -> dict[str, Any]:
    bar = block.bar
    if not bar.group[0].calls("members"):
        return {"codes": block.grouping.locate(_group_factors(bar, rows)) if count else np.empty(0, np.int32)}
    membership = membership_of(bar.group[0])
    weights, strangers = membership.locate(member_cells(bar.group[0], rows), bar.name, block.grouping.labels)
    return {"codes": None, "members": weights, "membership": membership, "strangers": strangers}


def _strange(block: _Block, count: int) -> dict[str, Any]:
    """Put every row in one level that the fit has not seen."""
    if not block.bar.group[0].calls("members"):
        return {"codes": np.full(count, -1, np.int32)}
    from scipy.sparse import csr_array

    return {"codes": None, "members": csr_array((count, len(block.grouping))), "strangers": np.ones(count)}


def _group_factors(bar: Bar, rows: Evaluator) -> list[Factor]:
    return [as_factor(rows.single(part, "identifier")) for part in bar.group]


def _learn_variable(node: Node, value: Any, choice: Any, losses: str) -> tuple[Variable, NDArray]:
    if not isinstance(value, Factor):
        if value.ndim == 1:
            return Variable(node), value
        return Variable(node, tuple(f"[{number + 1}]" for number in range(len(value)))), value
    factor = as_factor(value)
    if len(factor.levels) < 2:
        raise DataError(
            f"The factor {node.label} has only one level, {label_text(factor.levels[0])!r}, in the rows used.{losses} "
            f"Remove {node.label} from the formula, or add rows with another level."
        )
    # A factor too wide to use is refused with its term, so do not first build its square matrix.
    contrast = make_contrast(
        "treatment" if len(factor.levels) > MAX_FIXED_COLUMNS + 1 else choice, node.label, factor.levels
    )
    return Variable(node, contrast.suffixes, factor.levels, contrast), factor.codes


def _contrast_choices(contrasts: Any, formula: Formula, values: Mapping[str, Any]) -> dict[str, Any]:
    """Match each key to factors, by the name in results or by the column inside ``factor()``."""
    if not isinstance(contrasts, Mapping):
        raise ModelError("contrasts must map factors to codings, such as contrasts={'condition': 'sum'}.")
    factors = [Variable(node) for code, node in formula.variables.items() if isinstance(values.get(code), Factor)]
    choices: dict[str, Any] = {}
    for key, choice in contrasts.items():
        matches = [factor for factor in factors if key in (factor.name, factor.node.code)]
        matches = matches or [factor for factor in factors if factor.sources == (key,)]
        if not matches:
            names = [factor.name for factor in factors]
            raise ModelError(
                f"contrasts names {key!r}, which is not a factor among the predictors.{suggest(str(key), names)} "
                f"The factors are: {', '.join(names) or 'none'}. A numeric column becomes one with factor()."
            )
        choices |= {factor.node.code: choice for factor in matches}
    return choices


def _recode(variable: Variable, rows: Evaluator, count: int) -> NDArray:
    if not count:
        return np.empty(0, np.int32) if variable.is_factor else np.empty((len(variable.suffixes), 0))
    if variable.whole:
        return variable.whole.pick(variable.node.value, _recode(variable.whole, rows, count))
    value: Any = rows.rowwise(variable.node)
    if variable.levels is None:
        return rows.numbers(variable.node) if isinstance(value, Factor) else value
    factor = as_factor(value)
    codes = locate(factor.levels, variable.levels)[factor.codes]
    if codes.min() < 0:
        row = int(codes.argmin())
        raise DataError(
            f"{variable.name} is {label_text(factor.levels[factor.codes[row]])!r} in {rows.describe_row(row)}, a level "
            f"that the fit has not seen. Use one of: {', '.join(map(label_text, variable.levels[:20]))}."
        )
    return codes
