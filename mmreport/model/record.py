"""A model that is ready to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor, as_factor
from mmreport.data.reading import as_table
from mmreport.data.text import Role
from mmreport.errors import ModelError
from mmreport.model.blueprint import Blueprint, learn_design, variable_values
from mmreport.model.design import Design
from mmreport.model.expressions import Evaluator
from mmreport.model.family import Family
from mmreport.model.formula import Use, parse_formula
from mmreport.model.response import replace_response
from mmreport.model.sample import Sample, complete_rows, read_columns, refuse_infinities
from mmreport.model.variables import Term


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A formula applied to a table. Its arrays share memory with each other, so treat them as read-only.

    Attributes
    ----------
    formula, response : str
        The formula as given, and its left side as shown in results.
    family : Family
    y : ndarray
        The response on the modelled scale; for the binomial family, the successes.
    trials, weights : ndarray
        Binomial trials and prior weights; ones where there are none.
    weighted : bool
        Whether there are prior weights. Weights that became trials do not count.
    design : Design
    notes : tuple of str
        Choices made in reading the file that its owner should know of.
    dates : tuple of str
        The columns of dates, which are held as days since 1970-01-01.
    """

    formula: str
    response: str
    family: Family
    y: NDArray[np.float64]
    trials: NDArray[np.float64]
    weights: NDArray[np.float64]
    weighted: bool
    design: Design
    notes: tuple[str, ...]
    dates: tuple[str, ...]
    _outcomes: NDArray | None
    _sample: Sample
    _blueprint: Blueprint
    _columns: dict[Use, Column]

    def __repr__(self) -> str:
        return f"Model({self.formula!r}, {self.family.name}, {len(self.y)} rows)"

    @property
    def success(self) -> Any:
        """The level counted as a success in a text or boolean response; otherwise None."""
        return None if self._outcomes is None else self._outcomes.tolist()[1]

    @cached_property
    def terms(self) -> dict[str, Term]:
        """The fixed terms by label, each with its variables and their levels and contrasts."""
        return {term.label: term for term in self._blueprint.fixed}

    @property
    def varying_terms(self) -> list[Term]:
        """The terms before each bar, in the order of the formula, each with its variables and their coding."""
        return [term for block in self._blueprint.blocks for term in block.terms]

    @cached_property
    def fixed_terms(self) -> dict[str, slice]:
        """Each fixed term's slice of ``design.columns``."""
        return {label: term.columns for label, term in self.terms.items()}

    @property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        return self._sample.index

    @property
    def used(self) -> NDArray[np.intp]:
        """The positions of the rows used among the rows given."""
        return self._sample.positions

    def describe_row(self, row: int) -> str:
        """Name the row used at a position: by its index label, or in a file by the number that a spreadsheet shows."""
        return self._sample.describe(row)

    @property
    def rows_given(self) -> int:
        """The number of rows before any were dropped."""
        return self._sample.given.count

    @property
    def dropped(self) -> dict[str, int]:
        """How many rows were dropped for each reason; a row counts under the first that applies."""
        return self._sample.dropped

    @property
    def source(self) -> str | None:
        """The name of the file, if the data came from one."""
        return self._sample.given.source

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The formula's columns as first given, for the rows used. Groups and factors are categorical."""
        columns: dict[str, Any] = {}
        for (name, role), column in self._columns.items():
            if isinstance(column, Factor) and role == "members":
                columns.setdefault(name, column.levels[column.codes])
            elif isinstance(column, Factor) or role == "identifier":
                factor = as_factor(column)
                columns.setdefault(name, pd.Categorical.from_codes(factor.codes, factor.levels.tolist()))
            else:
                columns[name] = column
        return pd.DataFrame(columns, index=self.index)

    def design_for(
        self, newdata: Any, random: bool = True, groups: bool = True, memberships: Any = None
    ) -> tuple[Design, pd.Index, NDArray[np.bool_]]:
        """Code new rows with the fit's levels, contrasts, centres and knots.

        Parameters
        ----------
        newdata : frame, dict or path
            The rows. The response is not needed.
        random : bool
            Whether to include the random terms. Without them the grouping columns are not needed.
        groups : bool
            Whether to read the grouping columns. If not, every row is in groups that the fit has not seen.
        memberships : optional
            The new rows' weights, for a ``members()`` term that has no column.

        Returns
        -------
        design : Design
            For the complete rows. A group that the fit has not seen has code -1.
        index : Index
            The labels of all the rows given.
        complete : ndarray of bool
            Which of the rows given have every value that is needed.
        """
        table, formula = as_table(newdata), self._blueprint.formula
        uses = formula.fixed_uses if not random else formula.predictor_uses if groups else formula.effect_uses
        columns = read_columns(table, {use: self._settled_role(use) for use in uses}, memberships if random else None)
        sample, doubtful = complete_rows(table.rows, [(name, column) for (name, _), column in columns.items()])
        refuse_infinities(sample, doubtful)
        rows = Evaluator(sample.take_all(columns), self._blueprint.states, sample.describe)
        complete = np.zeros(table.rows.count, bool)
        complete[sample.positions] = True
        return self._blueprint.apply(rows, len(sample), random, groups), sample.given_index, complete

    def variable_values(self) -> dict[str, NDArray]:
        """Return the fixed terms' variables in the rows used, as `Term.fill` takes them."""
        rows = Evaluator(self._columns, self._blueprint.states, self._sample.describe)
        return variable_values(self._blueprint.fixed, rows, len(self.y))

    def _settled_role(self, use: Use) -> Role:
        if use[1] == "any" and use[0] in self.dates:
            return "date"
        return use[1] if use[1] != "any" else "category" if isinstance(self._columns[use], Factor) else "number"

    def with_formula(self, formula: str, columns: Mapping[str, NDArray] | None = None) -> "Model":
        """Return the model with another right side, on the same rows and with the same response and contrasts.

        The formula may use this model's columns, and further numeric `columns` with a value for each row used.
        """
        parsed = parse_formula(formula)
        held = self._columns | {(name, "any"): column for name, column in (columns or {}).items()}
        if missing := [name for name, role in parsed.uses if (name, role) not in held]:
            raise ModelError(f"The fit does not hold the column {missing[0]!r} in that role. Fit the table again.")
        rows = Evaluator({use: held[use] for use in parsed.uses}, {}, self._sample.describe)
        contrasts = {code: coding for code, coding in self.contrasts.items() if code in parsed.variables}
        blueprint, design = learn_design(parsed, rows, len(self.y), contrasts)
        return replace(self, formula=formula, design=design, _blueprint=blueprint, _columns=dict(rows.columns))

    @property
    def numeric_predictors(self) -> list[str]:
        """The numeric columns that enter a fixed or random term as they are."""
        variables = self._blueprint.variables.values()
        return [
            variable.node.value for variable in variables if variable.node.kind == "name" and not variable.is_factor
        ]

    @cached_property
    def contrasts(self) -> dict[str, str | pd.DataFrame]:
        """Each factor's coding, in the form that `fit` accepts."""
        codings: dict[str, str | pd.DataFrame] = {}
        for code, variable in self._blueprint.variables.items():
            if contrast := variable.contrast:
                names = [suffix[1:-1] for suffix in contrast.suffixes]
                custom = contrast.name == "custom"
                codings[code] = pd.DataFrame(contrast.matrix, variable.levels, names) if custom else contrast.name
        return codings

    def with_response(self, y: Any) -> "Model":
        """Return the model with the same design and another response.

        Parameters
        ----------
        y : array_like
            One value per row used or per row given, on the modelled scale. For the binomial family: successes, two
            columns of successes and failures, or the two original levels.
        """
        new = replace_response(y, self.family, self._outcomes, self._sample)
        trials = self.trials if new.trials is None else new.trials
        self.family.validate(new.y, trials, self.response, self._sample)
        return replace(self, y=new.y, trials=trials)
