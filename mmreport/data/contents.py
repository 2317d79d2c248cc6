"""What a column's distinct cells spell: numbers, dates, truth values, missing marks or words."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmreport.data import dates
from mmreport.data.cells import DRESSED_NUMBER, MISSING_NUMBERS, MISSING_OR_ZERO, QUANTITY, Dialect
from mmreport.data.factor import Factor, label_numbers
from mmreport.data.numerals import Numerals, read_numerals, read_with, reads_as_thousands

_TRUTHS = {"false": 0, "true": 1}
_MOST_LEVELS = 20  # "5 mg" and "10 mg" are levels; many more such cells are measurements
_ENOUGH_TO_JUDGE = 200


@dataclass(frozen=True, eq=False)
class Contents:
    """Findings about a column, each made when first needed. Every array has an entry for each distinct cell."""

    cells: Factor
    dialect: Dialect | None

    @cached_property
    def numerals(self) -> Numerals:
        """The cells as numbers. Where the column leaves the decimal mark open, the rest of the file may settle it."""
        levels, dialect = self.cells.levels, self.dialect
        if len(levels) > _ENOUGH_TO_JUDGE and all(map(dates.looks_like_date, levels[:_ENOUGH_TO_JUDGE])):
            return Numerals(np.full(len(levels), np.nan))  # spares a search through a long column of times
        if dialect is None:
            return Numerals(label_numbers(levels))
        if dialect.decimal:
            return read_with(levels, dialect.decimal)
        own = read_numerals(levels)
        if own.doubtful is None or own.proven:
            return own
        has_point = not any("," in level for level in levels.tolist() if isinstance(level, str))
        if dialect.marks == "." or (dialect.marks == "," and not (has_point and dialect.delimiter == ",")):
            return read_with(levels, dialect.marks)
        usual = dialect.delimiter == "," or (dialect.delimiter not in ";" and not reads_as_thousands(levels))
        return replace(own, doubtful=None) if has_point and usual and not dialect.marks else own

    @property
    def style(self) -> str:
        """How the numbers are written, unless that is plainly."""
        numerals = self.numerals
        has_commas = numerals.mark == "," and any("," in str(level) for level in self.cells.levels[~self.blank])
        return " and ".join(["decimal commas"] * has_commas + ["thousands marks"] * numerals.grouped)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """The numbers, with NaN for any other cell."""
        return np.where(self.blank, np.nan, self.numerals.values)

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        """Which cells would be missing values in a column of numbers."""
        levels, values = self.cells.levels, self.numerals.values
        if self.dialect and self.dialect.missing is not None:
            marks = np.array(["", *self.dialect.missing], object)
            declared = set(marks)
            return np.isin(values, label_numbers(marks)) | np.array([level in declared for level in levels], bool)
        blank = np.isnan(values)
        known = values[~blank]
        # Among counts that never show a 0, a dash may well be one.
        writes_zero = (known == 0).any() or (known != np.rint(known)).any()
        usual = MISSING_NUMBERS | MISSING_OR_ZERO if writes_zero else MISSING_NUMBERS
        blank[blank] = [str(text).casefold() in usual for text in levels[blank]]
        return blank

    @cached_property
    def words(self) -> NDArray[np.bool_]:
        """Which cells are neither numbers nor missing."""
        return np.isnan(self.numerals.values) & ~self.blank

    @property
    def is_numeric(self) -> bool:
        """Whether there are only numbers. A frame has its own missing values, so there a mark is a word."""
        return not self.words.any() and (self.dialect is not None or not self.blank.any())

    @property
    def is_boolean(self) -> bool:
        """Whether a file's column has only TRUE and FALSE."""
        levels = self.cells.levels[~self.blank]
        return self.dialect is not None and len(levels) > 0 and all(str(text).casefold() in _TRUTHS for text in levels)

    @property
    def truths(self) -> NDArray:
        """1 for TRUE, 0 for FALSE and -1 for any other cell."""
        return np.array([_TRUTHS.get(str(text).casefold(), -1) for text in self.cells.levels])

    @cached_property
    def is_mostly_numeric(self) -> bool:
        """Whether the column was meant to hold numbers, though some cells are not plain ones."""
        numeric = ~np.isnan(self.numbers)
        words = [str(text) for text in self.cells.levels[self.words]]
        quantities = len(words) > _MOST_LEVELS
        numeric[self.words] = [
            bool(DRESSED_NUMBER.fullmatch(t) or (quantities and QUANTITY.fullmatch(t))) for t in words
        ]
        return self._outnumber_words(numeric)

    @cached_property
    def is_mostly_dates(self) -> bool:
        """Whether the column was meant to hold dates."""
        if not any(map(dates.looks_like_date, self.cells.levels[:_ENOUGH_TO_JUDGE])):
            return False
        if not (np.isnat(next(iter(self.readings.values()))) & ~self.blank).any():
            return True
        return self._outnumber_words(np.array([dates.looks_like_date(level) for level in self.cells.levels]))

    @cached_property
    def readings(self) -> dict[str, NDArray]:
        """The cells as dates, in each order that is possible."""
        order = self.dialect.date_order if self.dialect else None
        return dates.read_dates(np.where(self.blank, "", self.cells.levels), order)

    @cached_property
    def has_certain_dates(self) -> bool:
        """Whether every cell is a date that has one reading and cannot be a code."""
        if not self.is_mostly_dates or len(self.readings) > 1:
            return False
        (instants,) = self.readings.values()
        return not np.isnat(instants[~self.blank]).any() and dates.has_full_year(self.cells.levels[~self.blank][0])

    def _outnumber_words(self, chosen: NDArray[np.bool_]) -> bool:
        if not chosen.any():
            return False
        rows = np.bincount(self.cells.codes + 1, minlength=len(chosen) + 1)[1:]
        others = ~self.blank & ~chosen
        return bool(rows[chosen].sum() > rows[others].sum() or chosen.sum() > min(3 * others.sum(), _MOST_LEVELS))
