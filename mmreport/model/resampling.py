"""A model on some of its rows, or on repeats of them, with the fit's centres, knots and contrasts."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmreport.data.factor import as_factor
from mmreport.data.table import Rows, suggest
from mmreport.errors import ModelError
from mmreport.model.design import RandomTerm
from mmreport.model.expressions import Evaluator
from mmreport.model.formula import Use, columns_used
from mmreport.model.record import Model
from mmreport.model.sample import Sample


def grouping_factors(model: Model) -> list[str]:
    """The names of the factors that put each row in one level, which memberships and processes do not."""
    return list(dict.fromkeys(term.group for term in model.design.random if term.is_grouping))


def grouping_term(model: Model, group: str) -> RandomTerm:
    """The first random term of a grouping factor."""
    groups = grouping_factors(model)
    if not isinstance(group, str) or group not in groups:
        raise ModelError(
            f"The model has no ordinary grouping factor {group!r}.{suggest(str(group), groups)} "
            f"It has: {', '.join(groups) or 'none'}."
        )
    return next(term for term in model.design.random if term.group == group)


def is_nested(inner: NDArray, outer: NDArray) -> bool:
    """Whether rows that share an inner code always share an outer one."""
    parents = np.empty(inner.max() + 1, outer.dtype)
    parents[inner] = outer
    return bool((parents[inner] == outer).all())


def take_rows(model: Model, rows: NDArray[np.intp]) -> Model:
    """The model on the rows at the given positions, which may repeat. Groups left with no row are forgotten."""
    sample = Sample(Rows(len(rows), model.index[rows]), None, {})
    columns = {use: column[rows] for use, column in model._columns.items()}
    evaluator = Evaluator(columns, model._blueprint.states, sample.describe)
    blueprint, design = model._blueprint.regrouped(evaluator, len(rows))
    return replace(
        model,
        y=model.y[rows],
        trials=model.trials[rows],
        weights=model.weights[rows],
        design=design,
        _sample=sample,
        _blueprint=blueprint,
        _columns=columns,
    )


def take_groups(model: Model, group: str, levels: NDArray[np.intp]) -> Model:
    """The model on some levels of a grouping factor. A repeat is a new level, as is whatever is nested in it."""
    codes = grouping_term(model, group).codes
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    rows = np.concatenate([members[level] for level in levels])
    copy = np.repeat(np.arange(len(levels)), [len(members[level]) for level in levels])
    renamed = {}
    for use in _columns_within(model, group):
        factor = as_factor(model._columns[use])
        renamed[use] = as_factor(copy * len(factor.levels) + factor.codes[rows])
    taken = take_rows(model, rows)
    taken = take_rows(replace(taken, _columns=taken._columns | renamed), np.arange(len(rows)))
    for before, after in zip(model.design.random, taken.design.random, strict=True):
        if after.n_levels > before.n_levels and not is_nested(before.codes, codes):
            raise ModelError(f"{group} cannot gain levels unless {before.group} does. Vary {before.group} instead.")
    return taken


def _columns_within(model: Model, group: str) -> set[Use]:
    """The column that tells a group's levels apart, which in a crossing is the first, and those nested in it."""
    codes, columns = grouping_term(model, group).codes, model._columns
    bar = next(bar for bar in model._blueprint.formula.bars if bar.name == group)
    own = {(name, "identifier") for name, _ in columns_used(bar.group[:1])}
    identifiers = [use for use in columns if use[1] == "identifier"]
    return {use for use in identifiers if use in own or is_nested(as_factor(columns[use]).codes, codes)}
