"""The reference grid: the values of the predictors at which marginal means are taken, and averages over it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.core.views import Matrix
from mmreport.data.factor import label_text, locate
from mmreport.data.table import suggest
from mmreport.errors import ModelError
from mmreport.model import Model
from mmreport.model.formula import columns_used, parse_formula

Names = str | Sequence[str] | None
MOST_ENTRIES = 25_000_000  # in the design matrix of a grid


@dataclass(frozen=True)
class Grid:
    """Values for each column that the fixed effects and offsets use.

    Attributes
    ----------
    values : dict
        A factor's levels; a covariate's mean, or both its values if it has only two; or what `at` gave.
    factors : tuple of str
        The columns that hold levels.
    """

    model: Model
    values: dict[str, NDArray]
    factors: tuple[str, ...]

    @classmethod
    def of(cls, model: Model, at: Mapping[str, Any] | None = None) -> Self:
        """The default grid, with the values in `at` for some columns."""
        uses, frame = parse_formula(model.formula).fixed_uses, model.frame
        factors = tuple(name for name, role in uses if role == "identifier" or frame[name].dtype == "category")
        grid = cls(model, {name: _usual_values(frame[name], name in factors) for name, _ in uses}, factors)
        if not isinstance(at, Mapping | None):
            raise ModelError("at must map predictors to their values, such as at={'x': [0, 10]}.")
        chosen = {grid.column(name): given for name, given in (at or {}).items()}
        return replace(grid, values=grid.values | {name: grid._checked(name, given) for name, given in chosen.items()})

    def column(self, name: Any) -> str:
        """The column that a name stands for: itself, or the one inside a predictor such as ``factor(year)``."""
        inside = {v.name: v.sources for term in self.model.terms.values() for v in term.variables}
        if isinstance(name, str) and (name in self.values or len(inside.get(name, ())) == 1):
            return name if name in self.values else inside[name][0]
        raise ModelError(f"{name!r} is not among the fixed predictors.{self._remedy(str(name))}")

    def _remedy(self, name: str) -> str:
        for term in self.model.design.random:
            if term.process and name in (term.group, *term.process.inputs):
                return (
                    f" Marginal means hold {term.group} at zero. For its curve, give fit.predict_intervals() a table "
                    "of positions, or draw it with mm.plots.process()."
                )
            if name == term.group:
                return " It is a grouping factor: fit.predict() gives its levels' means, and fit.ranef their effects."
        listed = f" They are: {', '.join(self.values)}. Give several as a list."
        return suggest(name, list(self.values)) + listed if self.values else " The model has none."

    def columns(self, names: Names) -> list[str]:
        """The columns that no name, one or several stand for."""
        listed = [] if names is None else names if isinstance(names, list | tuple) else [names]
        return list(dict.fromkeys(map(self.column, listed)))

    def cells(self, names: Sequence[str]) -> pd.DataFrame:
        """Every combination of some columns' values. The last changes fastest."""
        sizes = [len(self.values[name]) for name in names]
        if (count := math.prod(sizes)) * (len(self.model.design.columns) + len(self.values)) > MOST_ENTRIES:
            raise ModelError(f"{', '.join(names)} make {count:,} combinations, which is too many. Choose some with at.")
        positions = np.indices(sizes).reshape(len(sizes), count)
        return pd.DataFrame({n: self.values[n][at] for n, at in zip(names, positions, strict=True)}, range(count))

    def averages(self, kept: Sequence[str]) -> Matrix:
        """For each cell of `kept`, the design's columns and then the offset, averaged over the rest of the grid.

        A term is averaged over its own predictors alone, so the whole grid is never built.
        """
        width, offsets = len(self.model.design.columns), parse_formula(self.model.formula).offsets
        parts = [(t.columns, {n for v in t.variables for n in v.sources}) for t in self.model.terms.values()]
        parts.append((slice(width, width + 1), {name for name, _ in columns_used(offsets)}))
        alike: dict[tuple[str, ...], list[int]] = {}
        for columns, sources in parts:
            over = tuple(name for name in self.averaged(kept) if name in sources)
            alike.setdefault(over, []).extend(range(columns.start, columns.stop))
        rows = np.empty((len(self.cells(kept)), width + 1))
        for over, positions in alike.items():
            x = self._design(self.cells([*kept, *over]))[positions]
            rows[:, positions] = x.reshape(len(positions), len(rows), -1).mean(axis=2).T
        return rows

    def averaged(self, kept: Sequence[str]) -> list[str]:
        """The other columns that have several values."""
        return [name for name, values in self.values.items() if name not in kept and len(values) > 1]

    def _design(self, cells: pd.DataFrame) -> Matrix:
        if not self.values:
            return np.append(self.model.design.x[:, 0], self.model.design.offset[0])[:, None]
        held = {name: values[:1].repeat(len(cells)) for name, values in self.values.items()}
        design = self.model.design_for(held | dict(cells.items()), random=False)[0]
        return np.vstack([design.x, design.offset])

    def _checked(self, name: str, given: Any) -> NDArray:
        values = list(given) if np.ndim(given) == 1 else [given]
        if name in self.factors:
            levels = self.values[name]
            if values and (found := locate(values, levels)).min() >= 0:
                return levels[pd.unique(found)]
            raise ModelError(f"at must give {name} some of its levels: {', '.join(map(label_text, levels[:20]))}.")
        if values and all(isinstance(v, int | float | np.number) and np.isfinite(v) for v in values):
            return pd.unique(np.array(values, float))
        raise ModelError(f"at must give {name} one or more finite numbers, not {given!r}.")


def _usual_values(column: pd.Series, is_factor: bool) -> NDArray:
    if is_factor:
        return column.astype("category").cat.remove_unused_categories().cat.categories.to_numpy()
    values = column.to_numpy(float)
    ends = np.unique([values.min(), values.max()])
    return ends if np.isin(values, ends).all() else values.mean(keepdims=True)
