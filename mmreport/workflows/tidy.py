"""From whatever a study's function returns to the rows of one table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mmreport.errors import ModelError
from mmreport.inference.result_frame import ResultFrame
from mmreport.replicate import Outcome
from mmreport.workflows.conditions import Condition

RESERVED = ("replicate", "error", "warning")
_PLAIN = (float, int, str, bool, type(None))
_COLUMNS = (list, tuple, range, np.ndarray, pd.Series, pd.Index)


def as_rows(result: Any, labels: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One replicate's rows, of values that JSON can hold. There is always at least one."""
    if result is None:
        raise ModelError("The function returned nothing. End it with a line such as return {'estimate': estimate}.")
    rows = [{str(name): _plain(name, value) for name, value in row.items()} for row in _records(result)]
    for row in rows:
        for name in row:
            if name in RESERVED or (name in labels and row[name] != labels[name]):
                raise ModelError(f"The function returned {name!r}, but the table already has that column. Rename it.")
    return rows or [{}]


def _records(result: Any) -> Sequence[Mapping[Any, Any]]:
    if isinstance(result, pd.DataFrame):
        if any(result.index.names) or not pd.api.types.is_integer_dtype(result.index):
            result = result.reset_index(names=[name or "term" for name in result.index.names])
        return result.to_dict("records")
    if isinstance(result, list | tuple) and all(isinstance(row, Mapping) for row in result):
        return result
    if isinstance(result, pd.Series):
        return [result.to_dict()]
    if not isinstance(result, Mapping):
        return [result._asdict() if hasattr(result, "_asdict") else {"value": result}]
    columns = {name: list(value) for name, value in result.items() if isinstance(value, _COLUMNS) and np.ndim(value)}
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise ModelError(
            f"The outputs {', '.join(map(str, columns))} differ in length. Give each a value for each row."
        )
    count = lengths.pop() if lengths else 1
    return [{**result, **{name: column[row] for name, column in columns.items()}} for row in range(count)]


def _plain(name: Any, value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if value is pd.NA:
        return None
    if isinstance(value, _PLAIN):
        return value
    raise ModelError(f"The output {name} is a {type(value).__name__}. Return named numbers, text or truth values.")


def tidy_table(cells: Sequence[Condition], found: Sequence[Mapping[int, Outcome]]) -> pd.DataFrame:
    """A row for each row of each replicate, in the order of the conditions."""
    rows, places = list[dict[str, Any]](), []
    for position, outcomes in enumerate(found):
        for number, (value, error, warning) in sorted(outcomes.items()):
            rows += value or [{}]
            places += [(position, number, error, warning)] * len(value or [{}])
    positions, numbers, errors, warnings = zip(*places, strict=True) if places else [()] * 4
    labels = pd.DataFrame([cell.labels for cell in cells], range(len(cells)))
    outputs = dict.fromkeys(name for row in rows for name in row if name not in labels)
    return ResultFrame(
        {
            **labels.take(list(positions)).reset_index(drop=True),
            "replicate": np.array(numbers, int),
            **{name: _column([row.get(name) for row in rows]) for name in outputs},
            "error": pd.Series(errors, dtype="string"),
            "warning": pd.Series(warnings, dtype="string"),
        }
    )


def _column(values: list[Any]) -> pd.Series:
    """Truth values stay truth values when some are missing."""
    kinds = set(map(type, values))
    return pd.Series(values, dtype="boolean" if kinds == {bool, type(None)} else None)
