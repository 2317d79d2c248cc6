"""Text that becomes numbers or labels once its role is known."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import Column, Factor, label_numbers
from mmreport.errors import DataError

# An "identifier" groups rows or is inside factor(); "any" is another column of a formula. For new rows, "any" has
# already been settled as "number" or "category".
Role = Literal["identifier", "any", "number", "category", "members"]

_MISSING_NUMBERS = frozenset(["", ".", "na", "nan", "n/a", "#n/a", "null"])
_BOOLEANS = {"false": 0, "true": 1}
_LEADING_ZERO = re.compile(r"0[0-9]")
_FORMATTED = re.compile(r"[-+−<>$€£]?(?:[0-9]+[.,'’\s])*[0-9]+\s?[%€]?|\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[ T]\d.*)?")
_MOST_FRACTIONAL_LEVELS = 20


@dataclass(frozen=True, eq=False)
class Dialect:
    """How a file writes its values.

    Attributes
    ----------
    decimal : str
        The decimal mark.
    quotes_text : bool
        Whether text is quoted, as by R's ``write.csv``. A bare NA has then been blanked, and any that is left is text.
    """

    decimal: str = "."
    quotes_text: bool = False


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text, from a file if it has a `dialect` and otherwise from a frame."""

    name: str
    cells: Factor
    dialect: Dialect | None
    describe_row: Callable[[int], str]

    @classmethod
    def from_file(cls, name: str, cells: Factor, dialect: Dialect, describe_row: Callable[[int], str]) -> "Text":
        """Make a column of a file's cells, ignoring the spaces around them."""
        merged, levels = pd.factorize(np.array([text.strip() for text in cells.levels], object))
        return cls(name, Factor(cells.spread(merged, -1), levels), dialect, describe_row)

    def read(self, role: Role) -> Column:
        """Return numbers or labels, as the role and the cells decide."""
        if role in ("any", "number") and self._is_numeric:
            if self.dialect or role == "number":
                return self._as_numbers()
            self._refuse_measurements()
        elif (role == "number" and not self._is_boolean()) or (role == "any" and self._is_mostly_numeric()):
            raise self._stray_word()
        return self._as_labels(role)

    @property
    def depends_on_role(self) -> bool:
        """Whether reading the column before its role is known could merge or lose labels."""
        if self._is_numeric:
            return self._has_numeric_identifiers()
        return self.has_doubtful_na or self._is_mostly_numeric()

    @property
    def has_doubtful_na(self) -> bool:
        """Whether the column holds an NA that the file does not show to be either missing or text."""
        return self.dialect is not None and not self.dialect.quotes_text and "NA" in self.cells.levels

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        levels = self.cells.levels
        if self.dialect and self.dialect.decimal == ",":  # a point is then a thousands mark, which must not pass
            levels = np.array([text.replace(".", "'").replace(",", ".") for text in levels], object)
        return label_numbers(levels)

    @cached_property
    def _blank(self) -> NDArray[np.bool_]:
        blank = np.isnan(self._numbers)
        blank[blank] = [str(text).casefold() in _MISSING_NUMBERS for text in self.cells.levels[blank]]
        return blank

    @cached_property
    def _words(self) -> NDArray[np.bool_]:
        return np.isnan(self._numbers) & ~self._blank

    @property
    def _is_numeric(self) -> bool:
        return not self._words.any() and (self.dialect is not None or not self._blank.any())

    def _is_boolean(self) -> bool:
        levels = self.cells.levels[~self._blank]
        return self.dialect is not None and len(levels) > 0 and all(text.casefold() in _BOOLEANS for text in levels)

    def _is_mostly_numeric(self) -> bool:
        numeric = ~np.isnan(self._numbers)
        numeric[self._words] = [bool(_FORMATTED.fullmatch(str(text))) for text in self.cells.levels[self._words]]
        if not numeric.any():
            return False
        rows = np.bincount(self.cells.codes + 1, minlength=len(numeric) + 1)[1:]
        words = self._words & ~numeric
        return bool(rows[numeric].sum() > rows[words].sum() or numeric.sum() > 3 * words.sum())

    def _has_numeric_identifiers(self) -> bool:
        numbers = self._numbers[~self._blank]
        return len(np.unique(numbers)) < len(numbers) or any(map(_LEADING_ZERO.match, self.cells.levels))

    def _as_numbers(self) -> NDArray:
        numbers = self.cells.spread(self._numbers, np.nan)
        whole = (np.abs(numbers) < 2**53).all() and all(str(text).lstrip("+-").isdigit() for text in self.cells.levels)
        return numbers.astype(np.int64) if whole else numbers

    def _as_labels(self, role: Role) -> Factor:
        levels = self.cells.levels
        if self.dialect is None:
            return self.cells.sorted()
        if self._is_boolean():
            truth = np.array([_BOOLEANS.get(text.casefold(), -1) for text in levels])
            return Factor(self.cells.spread(truth, -1), np.array([False, True]))
        missing = levels == ""
        if self._is_numeric and not self._blank.all() and not self._has_numeric_identifiers():
            missing = self._blank & ~((levels == "NA") & self.dialect.quotes_text)
        elif self.has_doubtful_na and role != "identifier":
            missing |= levels == "NA"
        return self.cells.keep(np.flatnonzero(~missing)).sorted()

    def _stray_word(self) -> DataError:
        strays = np.flatnonzero(self.cells.spread(self._words if self._words.any() else self._blank, False))
        text = self.cells.levels[self.cells.codes[strays[0]]]
        others = f" ({len(strays)} such cells in all)" if len(strays) > 1 else ""
        return DataError(
            f"Column {self.name!r} should hold plain numbers, but {self.describe_row(strays[0])} has {text!r}{others}. "
            "Write a number without units or thousands marks (for a date, a count of days), or empty the cell if it "
            f"is missing. If the values are categories, write factor({self.name}) in the formula."
        )

    def _refuse_measurements(self) -> None:
        if len(self._numbers) > _MOST_FRACTIONAL_LEVELS and (self._numbers != np.rint(self._numbers)).any():
            raise DataError(
                f"Column {self.name!r} holds numbers stored as text, such as {self.cells.levels[0]!r}. Convert it "
                f"with pandas.to_numeric, or write factor({self.name}) if its {len(self._numbers)} values are labels."
            )
