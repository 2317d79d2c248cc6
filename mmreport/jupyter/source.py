"""The table that is being explored, and the code that names it."""

import ast
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython

from mmreport.data import read_table
from mmreport.data.factor import Factor, as_factor, label_text
from mmreport.data.reading import as_table
from mmreport.errors import DataError, ModelError
from mmreport.present.inline import count
from mmreport.present.table import Column, Table

_LINE = 100


@dataclass(frozen=True)
class Profile:
    """What a column holds, which decides the roles that it is offered for."""

    numeric: bool
    distinct: int
    missing: int
    values: str
    whole: bool = False


class Source:
    """A user's frame, or a file that is read once."""

    def __init__(self, data: Any) -> None:
        self.path = os.fspath(data) if isinstance(data, str | os.PathLike) else None
        self.data = data if self.path is None else read_table(self.path)
        self._table = as_table(self.data)
        self.variable = "data" if self.path else variable_for(data, "data")
        self.name = Path(self.path).name if self.path else self.variable
        self.rows = self._table.rows.count

    @cached_property
    def columns(self) -> dict[str, Profile]:
        """The columns that a formula can name."""
        return {name: self._profile(name) for name in self._table.names if isinstance(name, str) and "`" not in name}

    def table(self) -> Table:
        """A line on each column."""
        found = self.columns.values()
        columns = [
            Column("Column", list(self.columns), numeric=False),
            Column("Holds", ["numbers" if each.numeric else "labels" for each in found], numeric=False),
            Column("Distinct", [count(each.distinct) for each in found]),
            Column("Missing", [count(each.missing) for each in found]),
            Column("Values", [each.values for each in found], numeric=False),
        ]
        return Table(columns, f"{self.name}: {count(self.rows, 'row')}")

    def code(self, function: str, formula: str, options: dict[str, Any]) -> str:
        """Python that reads the table, if it is a file, and then calls `function` on it."""
        given = [literal(formula), self.variable]
        given += [f"{name}={literal(value) or variable_for(value, name)}" for name, value in options.items()]
        arguments = ", ".join(given)
        if len(arguments) > _LINE:
            arguments = "".join(f"\n    {each}," for each in given) + "\n"
        reading = f"data = mm.read_table({literal(self.path)})\n" * bool(self.path)
        return f"import mmreport as mm\n\n{reading}{function}({arguments})"

    def _profile(self, name: str) -> Profile:
        try:
            column = self._table.column(name, "any")
        except (DataError, ModelError) as error:  # it may still serve as an identifier
            return Profile(False, 0, 0, str(error))
        if isinstance(column, Factor):
            levels = as_factor(column).levels
            shown = ", ".join(label_text(level)[:24] for level in levels[:5]) + ", …" * (len(levels) > 5)
            return Profile(False, len(levels), int((column.codes < 0).sum()), shown)
        values = pd.unique(column[~np.isnan(column)])
        span = f"{values.min():.6g} to {values.max():.6g}" if len(values) else ""
        return Profile(True, len(values), int(np.isnan(column).sum()), span, bool((values == values.round()).all()))


def literal(value: Any) -> str:
    """Python for a plain value; nothing for any other."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    try:
        return repr(value) if ast.literal_eval(repr(value)) == value else ""
    except (ValueError, SyntaxError):
        return ""


def variable_for(value: Any, otherwise: str) -> str:
    """What the notebook calls an object."""
    namespace = dict(getattr(get_ipython(), "user_ns", {}))
    return next((name for name, held in namespace.items() if held is value and not name.startswith("_")), otherwise)
