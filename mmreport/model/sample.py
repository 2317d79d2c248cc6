"""The rows of a table that a model can use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor
from mmreport.data.table import Rows, Table
from mmreport.data.text import Role
from mmreport.errors import DataError
from mmreport.model.formula import Use
from mmreport.model.members import read_cells
from mmreport.model.memberships import read_memberships


@dataclass(frozen=True, eq=False)
class Sample:
    """Which of the rows given are used, and why the others are not. `kept` is None when all are used."""

    given: Rows
    kept: NDArray[np.intp] | None
    dropped: dict[str, int]

    def __len__(self) -> int:
        return self.given.count if self.kept is None else len(self.kept)

    @cached_property
    def positions(self) -> NDArray[np.intp]:
        """The positions of the rows used among the rows given."""
        return np.arange(self.given.count) if self.kept is None else self.kept

    @cached_property
    def given_index(self) -> pd.Index:
        """The labels of all the rows given."""
        return pd.RangeIndex(self.given.count) if self.given.index is None else self.given.index.copy()

    @cached_property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        return self.given_index if self.kept is None else self.given_index[self.kept]

    def describe(self, row: int) -> str:
        """Name one of the rows used as its owner would."""
        return self.given.describe(self.positions[row])

    @property
    def reasons(self) -> str:
        """Each reason for dropping rows, with its count."""
        return ", ".join(f"{reason}: {count}" for reason, count in self.dropped.items())

    @property
    def losses(self) -> str:
        """What a refusal for too little data must add, after a space, if rows were dropped."""
        if not self.dropped:
            return ""
        count, reasons = self.given.count - len(self), self.reasons
        text = f" Of the {self.given.count} rows given, {count} {'was' if count == 1 else 'were'} dropped ({reasons})."
        # Labels written once for each block leave at least half of their column empty.
        if any(why.startswith("missing") and 2 * n >= self.given.count for why, n in self.dropped.items()):
            text += " If a value is written only once for a block of rows, repeat it in every row."
        return text

    def without(self, unusable: NDArray[np.bool_], reason: str) -> "Sample":
        """Drop some of the rows used."""
        count = int(np.count_nonzero(unusable))
        dropped = self.dropped | {reason: self.dropped.get(reason, 0) + count}
        return Sample(self.given, self.positions[~unusable], dropped) if count else self

    def take(self, column: Column) -> Column:
        """Return the rows used of a column that covers the rows given."""
        return column if self.kept is None else column[self.kept]

    def take_all(self, columns: Mapping[Use, Column]) -> dict[Use, Column]:
        """Return the rows used of each column."""
        return {use: self.take(column) for use, column in columns.items()}

    def require(self, valid: NDArray[np.bool_], values: NDArray, subject: str, remedy: str) -> None:
        """Refuse the first row that is not `valid`, quoting its value."""
        if not valid.all():
            row, count = int(valid.argmin()), len(valid) - np.count_nonzero(valid)
            others = f" ({count} such rows in all)" if count > 1 else ""
            raise DataError(f"{subject} is {values[row]:.12g} in {self.describe(row)}{others}. {remedy}")


def read_columns(table: Table, uses: Mapping[Use, Role], memberships: Any = None) -> dict[Use, Column]:
    """Read each column in the role given for it. The cells of a ``members()`` term may come from `memberships`."""
    given = read_memberships(memberships, [name for name, role in uses if role == "members"], table.rows)

    def read(name: str, role: Role) -> Column:
        if role != "members":
            return table.column(name, role)
        return given[name] if name in given else read_cells(table, name)

    return {use: read(use[0], role) for use, role in uses.items()}


def complete_rows(rows: Rows, columns: Iterable[tuple[str, Column]]) -> tuple[Sample, list[tuple[str, NDArray]]]:
    """Drop each row for the first column that it lacks; also return the columns that may hold infinities."""
    sample, doubtful = Sample(rows, None, {}), []
    for name, column in columns:
        if isinstance(column, Factor):
            if rows.count and column.codes.min() < 0:
                sample = sample.without(column.codes[sample.positions] < 0, f"missing {name}")
        elif column.dtype.kind == "f" and not np.isfinite(column).all():
            sample = sample.without(np.isnan(column[sample.positions]), f"missing {name}")
            doubtful.append((name, column))
    return sample, doubtful


def refuse_infinities(sample: Sample, columns: Iterable[tuple[str, NDArray]]) -> None:
    """Refuse an infinite value in a row that is used."""
    for name, column in columns:
        values = column[sample.positions]
        sample.require(np.isfinite(values), values, name, "Correct the infinite value, or mark it as missing.")
