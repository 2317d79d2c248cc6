"""The maximal random-effect structure that a design allows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.names import quoted
from mmreport.errors import ModelError
from mmreport.inference.result_frame import ResultFrame
from mmreport.model import Model, RandomTerm, build_model
from mmreport.model.formula import parse_formula
from mmreport.model.syntax import without_bars
from mmreport.model.variables import code_terms, fill_columns
from mmreport.model.varying import plain_terms

_ENOUGH_LEVELS = 5  # in which a slope can be seen; or half of the levels, if that is fewer


def possible_slopes(
    formula: str, data: Any, groups: str | Iterable[str] | None = None, family: str = "gaussian", **options: Any
) -> pd.DataFrame:
    """Find which fixed terms can have a random slope for which grouping factor.

    The parameters are those of `maximal_formula`.

    Returns
    -------
    DataFrame
        Columns `group`, `term`, `levels` (in how many the term adds to those before it), `included` and `reason`.
    """
    model = _intercept_model(formula, data, groups, family, options)
    rows = [(term.group, *row) for _, term in plain_terms(model) for row in _slopes(model, term)]
    return ResultFrame(rows, columns=["group", "term", "levels", "included", "reason"])


def maximal_formula(
    formula: str, data: Any, groups: str | Iterable[str] | None = None, family: str = "gaussian", **options: Any
) -> str:
    """Give each grouping factor a correlated slope for every fixed term that varies within its levels.

    A slope is left out if there is only one row for each of its cells, which makes it the residual by another name.

    Parameters
    ----------
    formula : str
        The response and the fixed effects. Any random terms in it name grouping factors, and are replaced.
    data : frame, dict or path
    groups : str or list of str, optional
        The columns to group by, if the formula does not name them.
    family, **options
        As for `fit`: the family, `link`, `weights` and `contrasts`.

    Examples
    --------
    >>> import mmreport as mm
    >>> mm.maximal_formula("Reaction ~ Days", mm.dataset("sleepstudy"), "Subject")
    'Reaction ~ Days + (1 + Days | Subject)'
    """
    model = _intercept_model(formula, data, groups, family, options)
    terms = [without_bars(formula)]
    for varying, term in plain_terms(model):
        slopes = [code for code, _, included, _ in _slopes(model, term) if included]
        terms.append(f"({' + '.join(['1', *slopes])} | {varying.code})")
    return " + ".join(terms)


def _intercept_model(formula: str, data: Any, groups: Any, family: str, options: dict[str, Any]) -> Model:
    names = [groups] if isinstance(groups, str) else list(groups or ())
    if not isinstance(formula, str) or not all(isinstance(name, str) for name in names):
        raise ModelError("Give a formula, a table and the names of the groups: ('y ~ a * b', data, ['subject']).")
    bars = parse_formula(formula).bars
    rest = without_bars(formula)
    untouched = {bar.name for bar in parse_formula(rest).bars}
    codes = [":".join(part.code for part in bar.group) for bar in bars if bar.name not in untouched]
    if not (codes := list(dict.fromkeys([*codes, *map(quoted, names)]))):
        raise ModelError("Name the grouping factors, as groups=['subject', 'item'] or in the formula as (1 | subject).")
    return build_model(" + ".join([rest, *(f"(1 | {code})" for code in codes)]), data, family, **options)


def _slopes(model: Model, group: RandomTerm) -> Iterator[tuple[str, int, bool, str]]:
    """Go through the terms in order, keeping those that add something within enough levels."""
    enough = max(2, min(_ENOUGH_LEVELS, group.n_levels // 2))
    needs_replicates = model.family.has_scale or (model.family.name == "binomial" and model.trials.max() == 1)
    basis, _ = _extended([], np.ones((1, len(model.y))), group)
    rank, kept = group.n_levels, list[tuple[str, ...]]([()])
    for codes in _candidates(model, group, enough):
        wider, gains = _extended(basis, _columns(model, [*kept, codes]), group)
        levels, reason = int(np.count_nonzero(gains)), "varies within levels"
        if levels < enough:
            reason = "varies within too few levels" if levels else "between levels"
        elif needs_replicates and max(rank + gains.sum(), len(wider) * group.n_levels) >= len(model.y):
            reason = "too few rows in a level"
        else:
            basis, rank = wider, rank + gains.sum()
            kept.append(codes)
        yield ":".join(codes), levels, basis is wider, reason


def _candidates(model: Model, group: RandomTerm, enough: int) -> list[tuple[str, ...]]:
    """The fixed terms, and the within-level part of any that mixes within- and between-level predictors."""
    terms = [tuple(variable.node.code for variable in term.variables) for term in model.terms.values()]
    constant, _ = _extended([], np.ones((1, len(model.y))), group)
    within = {
        code
        for code in {code for term in terms for code in term}
        if np.count_nonzero(_extended(constant, _columns(model, [(), (code,)]), group)[1]) >= enough
    }
    parts = [tuple(code for code in term if code in within) for term in terms]
    return sorted((codes for codes in dict.fromkeys([*terms, *parts]) if codes), key=len)


def _columns(model: Model, products: list) -> NDArray:
    """The columns that the last of some terms has in a random term with the others."""
    variables = {variable.node.code: variable for term in model.terms.values() for variable in term.variables}
    last = code_terms(products, variables)[-1]
    alone = replace(last, columns=slice(0, last.columns.stop - last.columns.start))
    return fill_columns([alone], model.variable_values(), len(model.y))


def _extended(basis: list[NDArray], columns: NDArray, group: RandomTerm) -> tuple[list[NDArray], NDArray]:
    """Add columns to a basis that is orthonormal within every level. Also count the dimensions each level gains."""
    basis, gains, codes = list(basis), np.zeros(group.n_levels, int), group.codes
    for column in columns:
        left = column - column.mean() if basis else column
        size = np.bincount(codes, left * left)
        for earlier in basis:
            left = left - earlier * np.bincount(codes, earlier * left)[codes]
        remaining = np.bincount(codes, left * left)
        new = remaining > 1e-10 * size
        basis.append(left * (new / np.sqrt(np.where(new, remaining, 1)))[codes])
        gains += new
    return basis, gains
