"""From a formula and a table to a model, or to a refusal that says why."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor, label_text
from mmreport.data.reading import as_table
from mmreport.data.table import Rows, Table
from mmreport.errors import DataError, ModelError
from mmreport.model.blueprint import Blueprint, learn_design
from mmreport.model.design import Design, RandomTerm
from mmreport.model.expressions import Evaluator
from mmreport.model.family import Family, make_family
from mmreport.model.formula import Formula, Use, columns_used, parse_formula
from mmreport.model.record import Model
from mmreport.model.response import Response, make_response, read_weights
from mmreport.model.sample import Sample, complete_rows, read_columns, refuse_infinities
from mmreport.model.syntax import Node


def build_model(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    link: str | None = None,
    weights: Any = None,
    contrasts: Any = None,
    memberships: Any = None,
) -> Model:
    """Apply a formula to a table.

    Parameters
    ----------
    formula : str
        In lme4's notation, such as ``"y ~ x + (x | g)"``.
    data : frame, dict or path
        A pandas or polars frame, a dict of columns or a file. It is neither changed nor kept.
    family, link : str
        The distribution of the response, and its link if not the default.
    weights : str or array_like, optional
        Prior weights, or the trials of a binomial proportion.
    contrasts : dict, optional
        For each factor, "treatment", "sum", "helmert", "difference", "polynomial", a matrix or a DataFrame.
    memberships : optional
        The weights of a ``members()`` term, or a dict of them by name.

    Returns
    -------
    Model

    Raises
    ------
    ModelError, DataError
        With the cause and the remedy.
    """
    parsed, table = _read(formula, data)
    distribution = make_family(family, link, known_errors=parsed.response.calls("se"))
    columns = read_columns(table, {use: use[1] for use in parsed.uses}, memberships)
    prior = None if weights is None else read_weights(weights, table)
    usable = _usable_rows(table.rows, columns, prior)
    sample, rows, response = _observe(parsed.response, distribution, columns, prior, usable)
    ones = np.ones(len(sample))
    trials = ones if response.trials is None else response.trials
    distribution.validate(response.y, trials, parsed.response.label, sample)
    blueprint, design = learn_design(parsed, rows, len(sample), contrasts, sample.losses)
    for term in design.random:
        _check_random_term(term, distribution, sample.losses)
    return Model(
        formula=formula,
        response=(parsed.response.args[0] if parsed.response.calls("se") else parsed.response).label,
        family=distribution,
        y=response.y,
        trials=trials,
        weights=ones if response.weights is None else response.weights,
        weighted=response.weights is not None,
        design=design,
        notes=tuple(table.notes),
        dates=tuple(table.dates),
        _outcomes=response.outcomes,
        _sample=sample,
        _blueprint=blueprint,
        _columns=_detach(rows.columns, response, blueprint, design),
    )


def build_design(formula: str, data: Any, contrasts: Any = None, memberships: Any = None) -> tuple[Design, Sample]:
    """Apply the right side of a formula to the complete rows of a table, which needs no response."""
    parsed, table = _read(formula, data)
    columns = read_columns(table, {use: use[1] for use in parsed.predictor_uses}, memberships)
    sample = _usable_rows(table.rows, columns, None)
    return learn_design(parsed, _evaluator(columns, sample), len(sample), contrasts, sample.losses)[1], sample


def build_unobserved(formula: str, data: Any, family: str, link: str | None, contrasts: Any) -> Model:
    """Apply a formula to a table that has no response yet. `Model.with_response` supplies one."""
    (parsed, table), distribution = _read(formula, data), make_family(family, link)
    columns = read_columns(table, {use: use[1] for use in parsed.predictor_uses}, None)
    sample = _usable_rows(table.rows, columns, None)
    rows, ones = _evaluator(columns, sample), np.ones(len(sample))
    blueprint, design = learn_design(parsed, rows, len(sample), contrasts, sample.losses)
    for term in design.random:
        _check_random_term(term, distribution, sample.losses)
    unobserved = formula, parsed.response.label, distribution, np.nan * ones, ones, ones, False
    return Model(*unobserved, design, (), tuple(table.dates), None, sample, blueprint, dict(rows.columns))


def _read(formula: str, data: Any) -> tuple[Formula, Table]:
    if not isinstance(formula, str):
        raise ModelError(f"The formula comes first and is text like 'y ~ x + (1 | g)', not {type(formula).__name__}.")
    parsed, table = parse_formula(formula), as_table(data)
    if not table.rows.count:
        raise DataError("The table is empty: it has no rows. Check how it was read or filtered.")
    table.responses = tuple(name for name, _ in columns_used([parsed.response]))
    return parsed, table


def _evaluator(columns: dict[Use, Column], sample: Sample) -> Evaluator:
    if not len(sample):
        raise DataError(
            f"No complete rows are left ({sample.reasons}). Fill in the values, or leave those columns out."
        )
    return Evaluator(sample.take_all(columns), {}, sample.describe)


def _usable_rows(rows: Rows, columns: dict[Use, Column], weights: NDArray | None) -> Sample:
    named = [(name, column) for (name, _), column in columns.items()]
    sample, doubtful = complete_rows(rows, named if weights is None else [*named, ("weight", weights)])
    if weights is not None:
        used = weights[sample.positions]
        sample.require(used >= 0, used, "The weight", "Weights cannot be negative; 0 leaves a row out.")
        sample = sample.without(used == 0, "zero weight")
    refuse_infinities(sample, doubtful)
    return sample


def _observe(
    left: Node, family: Family, columns: dict[Use, Column], weights: NDArray | None, sample: Sample
) -> tuple[Sample, Evaluator, Response]:
    """Compute the response, and again without any rows that turn out to have no trials."""
    rows = _evaluator(columns, sample)
    response = make_response(left, family, None if weights is None else weights[sample.positions], rows, sample)
    if response.trials is None or response.trials.all():
        return sample, rows, response
    return _observe(left, family, columns, weights, sample.without(response.trials == 0, "zero trials"))


def _check_random_term(term: RandomTerm, family: Family, losses: str) -> None:
    levels, (effects, rows) = term.n_levels, term.values.shape
    if term.membership and levels < 2:
        raise DataError(
            f"{term.group} has {levels} distinct members, and needs at least 2.{losses} Check what separates them."
        )
    if levels < 2:
        raise DataError(
            f"The grouping factor {term.group} has only one level, {label_text(term.levels[0])!r}, in the rows used, "
            f"so no variance between groups can be estimated.{losses} Remove its random term, or add more groups."
        )
    if term.is_grouping and family.has_scale and levels >= rows:
        raise ModelError(
            f"The grouping factor {term.group} has a level for each of the {rows} rows, so its variance cannot be told "
            f"from the residual variance.{losses} Remove its random term, or group by a column whose values repeat."
        )
    if term.is_grouping and family.has_scale and not term.independent and levels * effects >= rows:
        raise ModelError(
            f"The term for {term.group} has {levels * effects} random effects ({effects} for each of {levels} levels) "
            f"and there are only {rows} rows, so they cannot be told from the residual.{losses} "
            "Remove a slope, or use ||."
        )
    for position in range(effects):
        column = term.values[position]
        if not (column[0] or column[:64].any() or column.any()):  # the first rows nearly always settle it
            raise DataError(
                f"{term.columns[position]} is 0 in every row used, so it cannot vary by {term.group}.{losses} "
                "Remove it from the random term."
            )


def _detach(columns: dict[Use, Column], response: Response, blueprint: Blueprint, design: Design) -> dict[Use, Column]:
    """Return columns that share no memory with the user's table, copying only those that the model does not hold."""
    held: dict[tuple[str, str], Column] = {}
    if blueprint.formula.response.kind == "name" and response.trials is None:
        held[blueprint.formula.response.value, "any"] = response.y
    for term in blueprint.fixed:
        if len(term.variables) == 1 and (node := term.variables[0].node).kind == "name":
            held[node.value, "any"] = design.x[term.columns.start]
    for bar, random in zip(blueprint.formula.bars, design.random, strict=False):
        if len(bar.group) == 1 and bar.group[0].kind == "name":
            held[bar.group[0].value, "identifier"] = Factor(random.codes, random.levels)

    def detached(use: Use, column: Column) -> Column:
        if use in held and (use[1] == "identifier" or (not isinstance(column, Factor) and column.dtype.kind == "f")):
            return held[use]
        return Factor(column.codes.copy(), column.levels) if isinstance(column, Factor) else column.copy()

    return {use: detached(use, column) for use, column in columns.items()}
