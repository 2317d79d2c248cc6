"""The `memberships` argument: a matrix or a long table of weights, turned into a column of cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mmreport.data.factor import Factor
from mmreport.data.table import Rows, suggest
from mmreport.errors import DataError, ModelError
from mmreport.model.members import cells_of

_FORMS = "a DataFrame with a column for each member, a pair (matrix, labels), or a table of row, member and weight"


def read_memberships(given: Any, names: Sequence[str], rows: Rows) -> dict[str, Factor]:
    """Return the cells for each name in ``members()`` that `given` has weights for."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(names) != 1:
            raise ModelError(
                "memberships needs one members(name) in the formula, or a dict from each name to its weights."
            )
        given = {names[0]: given}
    if unknown := [key for key in given if key not in names]:
        raise ModelError(
            f"memberships names {unknown[0]!r}, which is in no members() term.{suggest(str(unknown[0]), names)}"
        )
    return {name: _cells(weights, name, rows) for name, weights in given.items()}


def _cells(given: Any, name: str, rows: Rows) -> Factor:
    if hasattr(given, "to_dict") and not isinstance(given, pd.DataFrame | pd.Series):  # polars
        given = pd.DataFrame(given.to_dict(as_series=False))
    is_long = isinstance(given, pd.DataFrame) and {"row", "member"} <= set(given.columns)
    owners, members, weights = _from_long(given, name, rows) if is_long else _from_matrix(given, name, rows)
    cells: list[dict] = [{} for _ in range(rows.count)]
    for owner, member, weight in zip(owners.tolist(), members.tolist(), weights.tolist(), strict=True):
        cells[owner][member] = cells[owner].get(member, 0.0) + weight
    return cells_of(cells)


def _row_labels(rows: Rows) -> pd.Index:
    return pd.RangeIndex(rows.count) if rows.index is None else rows.index


def _from_long(table: pd.DataFrame, name: str, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = _row_labels(rows)
    if not labels.is_unique:
        raise DataError(
            f"The memberships of {name} name rows by label, but labels repeat. Reset the data's index first."
        )
    owners = labels.get_indexer(table["row"])
    if (owners < 0).any():
        raise DataError(
            f"The memberships of {name} name the row {table['row'].tolist()[owners.argmin()]!r}, which the data lack. "
            f"Their {rows.count} rows are labelled from {labels[0]} to {labels[-1]}."
        )
    if extra := [column for column in table.columns if column not in ("row", "member", "weight")]:
        raise DataError(f"The memberships of {name} have a column {extra[0]!r}. Keep only row, member and weight.")
    if table["member"].isna().any():
        raise DataError(f"The memberships of {name} have a blank member. Remove that line.")
    return owners, table["member"].to_numpy(object), _numbers(table.get("weight", np.ones(len(table))), name)


def _from_matrix(given: Any, name: str, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from scipy import sparse

    if isinstance(given, pd.DataFrame):
        frame = _aligned(given, name, rows)
        given = frame.to_numpy(), frame.columns
    matrix, labels = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    matrix = matrix if sparse.issparse(matrix) else _numbers(matrix, name)
    if matrix.ndim != 2:
        raise DataError(f"The memberships of {name} must be {_FORMS}.")
    labels = np.arange(matrix.shape[1]) if labels is None else np.asarray(labels, object)
    if matrix.shape != (rows.count, len(labels)):
        raise _misfit(name, matrix.shape, (rows.count, len(labels)))
    if len(set(labels.tolist())) < len(labels):
        raise DataError(f"The memberships of {name} have two columns with one label. Merge or rename them.")
    entries = sparse.coo_array(matrix)
    return entries.row, labels[entries.col], _numbers(entries.data, name)


def _aligned(frame: pd.DataFrame, name: str, rows: Rows) -> pd.DataFrame:
    """Match a frame's rows to the data's: by label, unless it has no labels of its own."""
    labels = _row_labels(rows)
    if frame.index.equals(labels):
        return frame
    if frame.index.is_unique and labels.isin(frame.index).all():
        return frame.loc[labels]
    if frame.columns.equals(labels):  # members by rows, as lmerMultiMember has it
        return frame.T
    if len(frame) != rows.count:
        raise _misfit(name, frame.shape, (rows.count, frame.shape[1]))
    if not frame.index.equals(pd.RangeIndex(rows.count)):
        raise DataError(
            f"The rows of the memberships of {name} are not labelled like the data's. Give them the same index."
        )
    return frame


def _misfit(name: str, found: tuple[int, ...], wanted: tuple[int, int]) -> DataError:
    remedy = (
        "Transpose it." if found[1] == wanted[0] else "Give it a row for each row of the data, missing values included."
    )
    wanted = (wanted[0], found[0]) if found[1] == wanted[0] != found[0] else wanted
    return DataError(f"The memberships of {name} have shape {found}, but the data and labels need {wanted}. {remedy}")


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise DataError(f"The memberships of {name} must hold numbers, and be {_FORMS}.") from None
    if not np.isfinite(numbers).all():
        raise DataError(f"The memberships of {name} have a missing or infinite weight. Use 0 for a row's non-members.")
    return numbers
