"""The design: how the groups are arranged, and each variable's range, centring and contrasts."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import label_text
from mmreport.inference.record import Fitted
from mmreport.model import Model
from mmreport.model.formula import parse_formula
from mmreport.model.resampling import is_nested
from mmreport.model.variables import Variable
from mmreport.present import facts, labels
from mmreport.present.inline import count, decimals_for, join, percent, significant
from mmreport.present.table import Column, Table
from mmreport.present.text import Text, code

_MOST_RELATIONS = 6
_CONTRASTS = {
    "sum": "sum contrasts: each level against the mean of levels",
    "helmert": "Helmert contrasts: each level against those before it",
    "difference": "successive differences between levels",
    "polynomial": "orthogonal polynomial contrasts",
}


class _Row(NamedTuple):
    name: str
    values: str
    coding: str
    sources: tuple[str, ...] = ()


def grouping(fitted: Fitted) -> Text:
    """Say which grouping factors are nested and which are crossed, as the data have them."""
    groups = _groups(fitted)
    inside = {(a, b) for a in groups for b in groups if a != b and is_nested(groups[a], groups[b])}
    said = [
        f"{code(a)} is nested in {code(b)}"
        for a in groups
        for b in groups
        if (a, b) in inside and not any((a, c) in inside and (c, b) in inside for c in groups)
    ]
    for a, b in combinations(groups, 2):
        if (a, b) not in inside and (b, a) not in inside:
            filled = _pairs(groups[a], groups[b]) / (int(groups[a].max()) + 1) / (int(groups[b].max()) + 1)
            how = "fully crossed" if filled == 1 else f"crossed, with data for {percent(filled)} of the pairs"
            said.append(f"{code(a)} and {code(b)} are {how}")
    more = f"; and {count(len(said) - _MOST_RELATIONS)} more such relations" * (len(said) > _MOST_RELATIONS)
    relations = [f"{'; '.join(said[:_MOST_RELATIONS])}{more}."] * bool(said)
    extra = "the variation beyond the known errors" if fitted.model.family.name == "gaussian" else "overdispersion"
    by_row = [f"{code(group)} has a level for each row, so it models {extra}." for group in facts.by_row(fitted)]
    return Text(" ".join(relations + by_row))


def variables(fitted: Fitted, *, label: str | None = "variables") -> Table:
    """Tabulate the response and each predictor: its values, its centring or contrasts, and where it is constant."""
    model, groups = fitted.model, _groups(fitted)
    rows = [_response(fitted), *_predictors(model)]
    columns = [
        Column("Variable", [row.name for row in rows], numeric=False),
        Column("Values", [row.values for row in rows], numeric=False),
        Column("Coding", [row.coding for row in rows], numeric=False),
    ]
    sources = {name: pd.factorize(model.frame[name])[0] for row in rows for name in row.sources}
    steady = {group: {name for name in sources if is_nested(codes, sources[name])} for group, codes in groups.items()}
    within = [", ".join(g for g in groups if row.sources and steady[g].issuperset(row.sources)) for row in rows]
    columns += [Column("Constant within", within, numeric=False)] * any(within)
    note = "Numbers are in the units of the data."
    if facts.INTERCEPT in model.terms and (far := _far_from_zero(model)):
        note += f" Zero is outside the range of {join(far)}, so the intercept is an extrapolation."
    return Table(columns, "Variables, with their centring and contrasts", note, label)


def _groups(fitted: Fitted) -> dict[str, NDArray]:
    by_row = facts.by_row(fitted)
    return {t.group: t.codes for t in fitted.model.design.random if t.is_grouping and t.group not in by_row}


def _pairs(first: NDArray, second: NDArray) -> int:
    return len(pd.unique(first.astype(np.int64) * (int(second.max()) + 1) + second))


def _response(fitted: Fitted) -> _Row:
    model, name = fitted.model, facts.response(fitted)
    if model.family.name != "binomial":
        return _Row(name, _range(model.y), "response")
    successes, trials = model.y.sum(), model.trials.sum()
    values = f"{count(successes, 'success')} in {count(trials, 'trial')} ({percent(successes / trials)})"
    return _Row(name, values, "response" if model.success is None else f"response; {model.success} is a success")


def _predictors(model: Model) -> list[_Row]:
    """The variables of the fixed terms, and then any other column that an offset or a random term uses."""
    computed, rows = model.variable_values(), []
    for variable in _fixed_variables(model):
        if variable.levels is not None:
            values, coding = _levels(variable.levels), _contrasts(model, variable)
        else:
            values, coding = _measured(model, variable, np.atleast_2d(computed[variable.node.code]))
        rows.append(_Row(labels.short_name(variable), values, coding, variable.sources))
    listed = {name for row in rows for name in row.sources}
    for name in dict(parse_formula(model.formula).effect_uses):
        if name not in listed:
            column = model.frame[name]
            values = _levels(column.cat.categories.to_numpy()) if column.dtype == "category" else _range(column)
            scheme = model.contrasts.get(name)
            coding = f"; {scheme if isinstance(scheme, str) else 'custom'} contrasts" * (scheme is not None)
            rows.append(_Row(name, values, f"only in an offset or a random term{coding}", (name,)))
    return rows


def _fixed_variables(model: Model) -> list[Variable]:
    return list({variable.name: variable for term in model.terms.values() for variable in term.variables}.values())


def _levels(levels: NDArray) -> str:
    names = [label_text(level) for level in levels[:5].tolist()]
    separator = "; " if any("," in name for name in names) else ", "
    return f"{count(len(levels), 'level')}: {separator.join(names + ['…'] * (len(levels) > len(names)))}"


def _contrasts(model: Model, variable: Variable) -> str:
    assert variable.levels is not None and variable.contrast is not None
    uses = [full for t in model.terms.values() for v, full in zip(t.variables, t.full, strict=True) if v is variable]
    if all(uses):
        return "a column for each level"
    if variable.contrast.name == "treatment":
        return f"treatment contrasts; reference {label_text(variable.levels.tolist()[0])}"
    if variable.contrast.name in _CONTRASTS:
        return _CONTRASTS[variable.contrast.name]
    weights = (", ".join(map(_number, column)) for column in variable.contrast.matrix.T)
    return "custom contrasts" + f": ({'), ('.join(weights)})" * (len(variable.levels) <= 5)


def _measured(model: Model, variable: Variable, columns: NDArray) -> tuple[str, str]:
    source = facts.numeric_source(model, variable)
    values = _range(columns[0]) if source is None else _range(source)
    if variable.name in model.dates:
        first, last = (np.datetime64(int(day), "D") for day in (columns.min(), columns.max()))
        return f"{first} to {last}", "days since 1970-01-01"
    if variable.node.kind == "name" and set(np.unique(columns)) == {0, 1}:
        return f"0 or 1; {percent(columns.mean())} are 1", "indicator; reference 0"
    if variable.node.kind == "name":
        centred = abs(columns.mean()) < 0.01 * columns.std()
        return values, f"as recorded, {'already' if centred else 'not'} centred"
    if source is None:
        return values, "computed as written"
    name = variable.sources[0]
    if len(columns) > 1:
        basis = "B-spline" if variable.node.calls("bs") else "polynomial" if variable.node.calls("poly") else ""
        return f"{name}: {values}", f"{len(columns)} {basis} columns".replace("  ", " ")
    if (linear := facts.rescaling(source, columns[0])) is None:
        return f"{name}: {values}", "computed as written"
    centre, unit = linear
    steps = [f"centred at {_number(centre)}" if centre else "not centred", f"divided by {_number(unit)}" * (unit != 1)]
    return f"{name}: {values}", ", ".join(filter(None, steps))


def _far_from_zero(model: Model) -> list[str]:
    plain = [v.sources[0] for v in _fixed_variables(model) if v.node.kind == "name" and not v.is_factor]
    return [name for name in plain if not model.frame[name].min() <= 0 <= model.frame[name].max()]


def _range(column: NDArray | pd.Series) -> str:
    values = np.asarray(column, float)
    mean, sd = values.mean(), values.std(ddof=1)
    middle = _number(round(mean, decimals_for(sd, 3)) if sd > 0 else mean)
    return f"{_number(values.min())} to {_number(values.max())}; mean {middle}, SD {significant(sd)}"


def _number(value: float) -> str:
    """Four significant digits at most, with no trailing zeros, and no separator in what may be a year."""
    text = str(significant(value, 4))
    text = text.rstrip("0").rstrip(".") if "." in text and "×" not in text else text
    return text.replace(",", "") if abs(value) < 10_000 else text
