"""Reading a study's table: its quantities, its groups, and the failures that belong to each group."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.table import suggest
from mmreport.errors import DataError

_NAME = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`|(\w+)""")


def quantity(table: pd.DataFrame, given: Any) -> pd.Series:
    """A value for each row, from a column's name, an expression, a function of the table or the values themselves."""
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"A summary's first argument is the table that a study returned, not {type(table).__name__}.")
    if isinstance(given, str):
        given = table[given] if given in table else _evaluate(table, given)
    try:
        return pd.Series(given(table) if callable(given) else given, table.index)
    except ValueError as error:
        raise DataError(f"A quantity needs one value for each of the table's rows ({error}).") from None


def numbers(table: pd.DataFrame, given: Any) -> NDArray[np.float64]:
    """A quantity as numbers, with NaN where there is none."""
    values = quantity(table, given)
    try:
        return np.where(inputs_missing(table, given), np.nan, values.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError):
        raise DataError(f"{values.name or 'The quantity'} holds text. Compare it with a value, using ==.") from None


def inputs_missing(table: pd.DataFrame, given: Any) -> NDArray[np.bool_]:
    """The rows in which an expression reads a missing number, since NaN < 0.05 would pass for a plain no."""
    if not isinstance(given, str) or given in table or re.search(r"\.(isna|notna|fillna)\(", given):
        return np.zeros(len(table), bool)
    return table[list(_names(table, given))].select_dtypes("number").isna().any(axis=1).to_numpy(bool)


def _names(table: pd.DataFrame, expression: str) -> set[str]:
    return {quoted or bare for quoted, bare in _NAME.findall(expression)} & {*table}


def _evaluate(table: pd.DataFrame, expression: str) -> Any:
    try:
        return table.eval(expression, engine="python")
    except Exception as error:
        raise _no_column(table, expression, f" or an expression in its columns ({error})") from None


def _no_column(table: pd.DataFrame, name: str, alternative: str = "") -> DataError:
    errors = table["error"].dropna() if "error" in table else []
    remedy = f"The columns are {', '.join(map(str, table.columns))}."
    if len(errors) == len(table) > 0:
        remedy = f"Every replicate failed, the first with {next(iter(errors))}"
    return DataError(f"{name!r} is not a column of the table{alternative}.{suggest(name, list(table))} {remedy}")


def groups(
    table: pd.DataFrame, by: str | Sequence[str] | None, usable: NDArray[np.bool_]
) -> Iterator[tuple[dict[str, Any], NDArray[np.intp], int]]:
    """Yield each group's labels, the positions of its usable rows, and how many of its replicates failed.

    A replicate that raised an exception has no outputs, so it counts against every group that shares its conditions.
    """
    columns = list(table.columns)
    conditions, raised = _conditions(table), _raised(table)
    by = _default_groups(table[~raised]) if by is None else [by] if isinstance(by, str) else list(by)
    if unknown := [name for name in by if name not in columns]:
        raise _no_column(table, str(unknown[0]))
    group, cell = _codes(table, by), _codes(table, [name for name in by if name in conditions])
    if "replicate" in columns:
        _refuse_repeats(_codes(table, [*dict.fromkeys([*by, *conditions, "replicate"])])[usable & ~raised])
    failures, succeeded = Counter(cell[raised].tolist()), set(cell[~raised].tolist())
    for rows in pd.Series(group).groupby(group).indices.values():
        first, ran = rows[0], rows[~raised[rows]]
        if len(ran) or cell[first] not in succeeded:
            labels = {name: table[name].iloc[first] for name in by}
            yield labels, ran[usable[ran]], failures[cell[first]] + int((~usable[ran]).sum())


def subset(table: pd.DataFrame, where: Any) -> pd.DataFrame:
    """Keep the rows for which something is true, and the failed replicates of their conditions.

    A failed replicate has no outputs, so ``table.query("term == 'year'")`` would hide it from a summary.
    """
    chosen, cell = numbers(table, where) == 1, _codes(table, _conditions(table))
    raised, about_outputs = _raised(table), not isinstance(where, str) or _names(table, where) - {*_conditions(table)}
    unknown = ~np.isin(cell, cell[~raised]) & bool(about_outputs)  # no replicate of the condition succeeded
    return table[chosen | (raised & (np.isin(cell, cell[chosen]) | unknown))]


def _conditions(table: pd.DataFrame) -> list[str]:
    return list(table.columns[: table.columns.get_loc("replicate")]) if "replicate" in table else []


def _raised(table: pd.DataFrame) -> NDArray[np.bool_]:
    return table["error"].notna().to_numpy() if {"replicate", "error"} <= {*table} else np.zeros(len(table), bool)


def _default_groups(table: pd.DataFrame) -> list[str]:
    """The conditions, and as many of the first text outputs as it takes to tell a replicate's rows apart."""
    by = _conditions(table)
    for name in table.columns[len(by) + 1 :] if "replicate" in table else ():
        if pd.api.types.is_numeric_dtype(table[name]) or not table.duplicated([*by, "replicate"]).any():
            break
        by.append(name)
    return by


def _codes(table: pd.DataFrame, by: list[str]) -> NDArray[np.intp]:
    """Number the groups as they appear, or in the order of their categories if all are categorical."""
    if not by:
        return np.zeros(len(table), np.intp)
    ordered = all(isinstance(table[name].dtype, pd.CategoricalDtype) for name in by)
    return table.groupby(by, sort=ordered, dropna=False, observed=True).ngroup().to_numpy()


def _refuse_repeats(codes: NDArray[np.intp]) -> None:
    if len(np.unique(codes)) < len(codes):
        raise DataError(
            "A replicate has several rows in one group. They are not independent, so the Monte Carlo error would be "
            "wrong. Add the column that tells them apart to by=, or keep one row for each replicate."
        )
