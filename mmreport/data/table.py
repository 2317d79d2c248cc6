"""One view of pandas frames, polars frames, dicts of columns and files."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.cells import Dialect, relabel, tidy
from mmreport.data.dates import iso_labels
from mmreport.data.factor import Column, Factor
from mmreport.data.names import quoted
from mmreport.data.text import Role, Text, style_notes
from mmreport.errors import DataError, ModelError

# read_table keeps here, in a frame's attrs, its notes and the dialect of each column that it left to the formula.
READING = "mmreport.reading"
_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


@dataclass(frozen=True, eq=False)
class Rows:
    """How many rows a table has and what its owner calls them."""

    count: int
    index: pd.Index | None = None
    source: str | None = None
    lines: NDArray | None = None

    def describe(self, position: int) -> str:
        """Name a row by its index label, or in a file by the number that a spreadsheet shows."""
        if self.lines is not None:
            return f"row {self.lines[position]} of {self.source}"
        return f"row {position if self.index is None else self.index[position]}"


@dataclass(frozen=True, eq=False)
class Measured:
    """A large file's column that is numbers already. Its text is read again only if labels are wanted."""

    values: NDArray
    style: str
    text: Callable[[], Text]

    def notes(self, name: str) -> list[str]:
        """The choices made in reading the numbers."""
        return style_notes(name, self.style)


@dataclass(eq=False)
class Table:
    """Named columns that are converted only when a formula asks for them.

    Attributes
    ----------
    notes : list of str
        The choices made in reading the file and the columns asked for so far.
    column_notes : dict
        Choices made earlier, which join `notes` if their column is asked for.
    dates : list of str
        The columns asked for so far that were dates, and became counts of days.
    hint : str
        Where else to look for a column that is not found.
    responses : tuple of str
        The columns on the left of the formula, for which factor() is no remedy.
    """

    names: list
    fetch: Callable[[int], Any]
    rows: Rows
    dialects: Mapping[str, Dialect] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    column_notes: Mapping[str, list[str]] = field(default_factory=dict)
    dates: list[str] = field(default_factory=list)
    hint: str = ""
    responses: tuple[str, ...] = ()

    def column(self, name: str, role: Role) -> Column:
        """Return a column as numbers, with NaN where missing, or as a factor. It may be a view of the user's data."""
        if self.names.count(name) != 1:
            raise self._not_unique(name)
        values, notes = self.fetch(self.names.index(name)), list(self.column_notes.get(name, ()))
        if isinstance(values, Measured):
            as_labels = role in ("identifier", "category")
            values, notes = (values.text(), []) if as_labels else (values.values, values.notes(name))
        column = convert(values, name, role, self.rows, self.dialects.get(name))
        if isinstance(column, Text):
            text, column = column, column.read(role, notes, name in self.responses)
            if not isinstance(column, Factor) and text.contents.is_mostly_dates:
                self.dates.append(name)
        self.notes += [note for note in notes if note not in self.notes]
        return column

    def typed(self, name: str) -> Any:
        """Return a column as its library holds it, or nothing if it is the text of a file."""
        values = self.fetch(self.names.index(name))
        return () if isinstance(values, Text | Measured) else values

    def _not_unique(self, name: str) -> ValueError:
        if name in self.names:
            return DataError(f"The table has more than one column named {name!r}. Rename or drop all but one.")
        shown = ", ".join(map(str, self.names[:20])) + (", ..." if len(self.names) > 20 else "")
        nearest = suggest_column(name, self.names)
        hint = f" {self.hint}" if self.hint and not nearest else ""
        return ModelError(f"The table has no column {name!r}.{nearest} Its columns are: {shown}.{hint}")


def suggest(name: str, choices: Sequence) -> str:
    """Return a sentence that offers the choice nearest to a mistyped name, or nothing if none is near."""
    nearest = _nearest(name, choices)
    return "" if nearest is None else f" Did you mean {nearest!r}?"


def suggest_column(name: str, columns: Sequence) -> str:
    """Offer the nearest column, with its back quotes if a formula needs them."""
    nearest = _nearest(name, columns)
    spelling = f" In a formula, write {quoted(nearest)}." if nearest and quoted(nearest) != nearest else ""
    return suggest(name, columns) + spelling


def _nearest(name: str, choices: Sequence) -> str | None:
    folded = {choice.casefold(): choice for choice in choices if isinstance(choice, str)}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return folded[nearest[0]] if nearest else None


def frame_table(data: Any) -> Table:
    """View a pandas frame, a polars frame or a dict of columns as a table."""
    if isinstance(data, pd.DataFrame):
        reading = data.attrs.get(READING, {})
        dialects = {name: Dialect(*dialect) for name, dialect in reading.get("dialects", {}).items()}
        notes = list(reading.get("notes", ())), reading.get("column_notes", {})
        # The public way builds a Series, which for a small table costs more than the rest of the design.
        fetch = getattr(data, "_get_column_array", None) or (lambda position: data.iloc[:, position])
        return Table(np.asarray(data.columns).tolist(), fetch, Rows(len(data.index), data.index), dialects, *notes)
    if _is_polars(data) and hasattr(data, "to_series"):
        return Table(data.columns, data.to_series, Rows(data.height))
    if isinstance(data, Mapping):
        return _dict_table(data)
    remedy = "Call .collect() on it first." if hasattr(data, "collect") else "Convert it with pandas.DataFrame."
    raise DataError(
        f"The data must be a pandas or polars frame, a dict of columns or a path, not {type(data).__name__}. {remedy}"
    )


def _dict_table(data: Mapping) -> Table:
    """Repeat single values, so that ``{"Days": [0, 5], "Subject": 308}`` describes two rows."""
    lengths = {name: len(values) for name, values in data.items() if pd.api.types.is_list_like(values)}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise DataError(f"The columns differ in length: {listed}. Give each column one value per row.")
    count = max(lengths.values(), default=min(len(data), 1))
    columns = [values if name in lengths else [values] * count for name, values in data.items()]
    return Table(list(data), columns.__getitem__, Rows(count))


def convert(values: Any, name: str, role: Role, rows: Rows, dialect: Dialect | None = None) -> Column | Text:
    """Make numbers, a factor or text of one column from any library."""
    if isinstance(values, Text):
        return values
    if type(values) is not np.ndarray and not isinstance(values, pd.Categorical):
        values = _unwrap(values)
    if isinstance(values, pd.Categorical):
        factor = Factor(values.codes, np.asarray(values.categories))
        if role not in ("number", "date"):
            return factor
        return Text(name, factor.keep(np.unique(factor.codes[factor.codes >= 0])), None, rows.describe)
    if values.ndim != 1:
        raise DataError(f"Column {name!r} must hold one value per row, but its shape is {values.shape}.")
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return values if values.dtype.kind != "f" else np.asarray(values, np.float64)
    if isinstance(values, np.ndarray) and values.dtype.kind == "b":
        return Factor(values.astype(np.int8), np.array([False, True]))
    return _convert_objects(values, name, role, rows, dialect)


def _convert_objects(values: Any, name: str, role: Role, rows: Rows, dialect: Dialect | None) -> Column | Text:
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise DataError(f"Column {name!r} holds lists or other containers. Give it one value per row.") from None
    factor = Factor(codes, np.asarray(pd.Index(distinct, tupleize_cols=False), object))
    kind = pd.api.types.infer_dtype(factor.levels)
    if kind == "boolean":
        return Factor(factor.spread(factor.levels.astype(np.int8), -1), np.array([False, True]))
    if kind in ("date", "datetime", "datetime64"):
        return Text(name, relabel(factor, iso_labels(factor.levels).tolist()), None, rows.describe)
    if kind in ("string", "mixed", "mixed-integer") and dialect is not None:
        return Text(name, relabel(factor, [tidy(level) for level in factor.levels]), dialect, rows.describe)
    if kind in ("string", "mixed", "mixed-integer"):
        return Text(name, factor, None, rows.describe)
    if role in ("identifier", "category"):
        return factor.sorted()
    if kind in _NUMERIC_OBJECTS:
        with suppress(OverflowError):
            return factor.spread(factor.levels.astype(np.float64), np.nan)
        raise DataError(
            f"Column {name!r} holds a number above 1e308. Correct it, or write factor({quoted(name)}) for labels."
        )
    raise DataError(
        f"Column {name!r} holds {kind} values, not plain numbers or labels. Convert it to numbers (for durations, a "
        f"count of days or seconds), or write factor({quoted(name)}) to treat each value as a category."
    )


def _unwrap(values: Any) -> Any:
    if isinstance(values, pd.Series | pd.Index):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    elif _is_polars(values):
        if type(values.dtype).__name__ == "Enum":
            return pd.Categorical(values.to_list(), values.dtype.categories.to_list())
        whole = values.dtype.is_integer() and "128" not in str(values.dtype)  # NumPy has no integers so wide
        exact = values.dtype.is_float() or (whole and not values.null_count())
        values = values.to_numpy() if exact else values.to_list()
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    objects = np.fromiter(values, object)  # np.asarray would turn a NaN among words into the word "nan"
    plain = pd.api.types.infer_dtype(objects, skipna=False) in ("integer", "floating")
    return np.array(objects.tolist()) if plain else objects


def _is_polars(data: Any) -> bool:
    return type(data).__module__.startswith("polars")
