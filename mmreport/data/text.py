"""Text that becomes numbers, dates or labels once its role is known."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mmreport.data import dates
from mmreport.data.cells import MISSING_CODES, MISSING_LABELS, Dialect, case_twins, relabel
from mmreport.data.contents import Contents
from mmreport.data.factor import Column, Factor, label_text
from mmreport.data.names import quoted
from mmreport.data.options import option
from mmreport.errors import DataError

# An "identifier" groups rows or is inside factor(); "any" is another column of a formula. For new rows, "any" has
# already been settled as "number", "date" or "category".
Role = Literal["identifier", "any", "number", "date", "category", "members"]

_LEADING_ZERO = re.compile(r"0[0-9]")
_CODE = re.compile(r"[0-9]+E[0-9]+|[0-9]{16,}")
_MOST_CODES = 500
_MOST_FRACTIONAL_LEVELS = 20


def style_notes(name: str, style: str) -> list[str]:
    """State how a column's numbers were written, unless that was plainly."""
    return [f"Numbers in column {name!r} were read with {style}."] if style else []


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text, from a file if it has a `dialect` and otherwise from a frame."""

    name: str
    cells: Factor
    dialect: Dialect | None
    describe_row: Callable[[int], str]

    @cached_property
    def contents(self) -> Contents:
        """What the distinct cells spell."""
        return Contents(self.cells, self.dialect)

    def read(self, role: Role, notes: list[str] | None = None, is_response: bool = False) -> Column:
        """Return numbers or labels, as the role and the cells decide, and add each choice to `notes`."""
        notes = [] if notes is None else notes
        if role in ("identifier", "category"):
            return self._as_labels(role, notes)
        contents = self.contents
        if role != "number" and contents.is_mostly_dates:
            days = dates.as_days(self.as_dates(notes, is_response))
            notes.append(self._origin_note(days))
            return days
        if contents.is_numeric:
            if self.dialect or role != "any":
                return self._as_numbers(notes)
            self._refuse_measurements(is_response)
        elif not contents.is_boolean and (role != "any" or contents.is_mostly_numeric):
            raise self._stray("plain numbers", contents.words if contents.words.any() else contents.blank, is_response)
        return self._as_labels(role, notes)

    @property
    def depends_on_role(self) -> bool:
        """Whether reading the column before its role is known could merge or lose labels."""
        if self.contents.is_mostly_dates:
            return not self.contents.has_certain_dates
        if self.contents.is_numeric:
            return self._has_numeric_identifiers() or self._may_be_lists() or self._may_be_codes()
        return self._has_doubtful_na()

    def as_dates(self, notes: list[str], is_response: bool = False) -> NDArray:
        """Return a date or NaT for each row."""
        (order, instants), *others = self.contents.readings.items()
        if (strays := np.isnat(instants) & ~self.contents.blank).any():
            raise self._stray("dates", strays, is_response)
        if others:
            raise DataError(
                f"{self._place((instants != others[0][1]) & ~self.contents.blank)}, which may have the day or the "
                f"month first. Write dates as 2024-01-31, or say which with {option('date_order', 'dmy')} or 'mdy'."
            )
        example = self.cells.levels[np.argmin(self.contents.blank)]
        century = "" if dates.has_full_year(example) else ", in the years 1969 to 2068"
        if order != "ymd" or century:
            notes.append(f"Dates in column {self.name!r} were read as {dates.ORDERS[order]}{century}.")
        self._note_missing(self.contents.blank, notes)
        return self.cells.spread(instants, "NaT")

    def _origin_note(self, days: NDArray) -> str:
        first = int(np.floor(np.nanmin(days)))
        return (
            f"The dates in column {self.name!r} were counted in days since 1970-01-01, so the earliest, "
            f"{np.datetime64(first, 'D')}, is day {first}."
        )

    def _as_numbers(self, notes: list[str]) -> NDArray:
        numerals, levels = self.contents.numerals, self.cells.levels
        if numerals.doubtful is not None:
            raise DataError(
                f"{self._place(np.arange(len(levels)) == numerals.doubtful)}, where the mark may set off either "
                f"decimals or thousands. Name the decimal mark with {option('decimal', ',')} or '.'."
            )
        values = self.contents.numbers
        self._refuse_missing_codes(values)
        notes += style_notes(self.name, self.contents.style)
        if self.dialect and dates.may_be_serial(self.name, values):
            notes.append(
                f"Column {self.name!r} was read as numbers. If they are a spreadsheet's dates, 0 is 1899-12-30."
            )
        self._note_missing(self.contents.blank, notes)
        numbers = self.cells.spread(values, np.nan)
        whole = (np.abs(numbers) < 2**53).all() and (values == np.rint(values))[~self.contents.blank].all()
        pointless = whole and not any(numerals.mark in level for level in levels.tolist() if isinstance(level, str))
        return numbers.astype(np.int64) if pointless else numbers

    def _as_labels(self, role: Role, notes: list[str]) -> Factor:
        if self.dialect is None:
            if twins := case_twins(self.cells.levels):
                first, second = self.cells.levels[list(twins)]
                notes.append(f"{first!r} and {second!r} in column {self.name!r} were kept as different levels.")
            return self.cells.sorted()
        contents = self.contents
        if contents.is_boolean:
            self._note_missing(contents.blank, notes)
            return Factor(self.cells.spread(contents.truths, -1), np.array([False, True]))
        missing = contents.blank if contents.has_certain_dates else self._missing_labels(role, notes)
        self._note_missing(missing, notes)
        labels = self.cells.keep(np.flatnonzero(~missing))
        if contents.has_certain_dates:
            (instants,) = contents.readings.values()
            return relabel(labels, dates.iso_labels(instants[~missing]).tolist()).sorted()
        return self._settle_case(relabel(labels, list(map(label_text, labels.levels))), notes).sorted()

    def _missing_labels(self, role: Role, notes: list[str]) -> NDArray[np.bool_]:
        assert self.dialect
        levels, contents = self.cells.levels, self.contents
        if self.dialect.missing is not None:
            return contents.blank
        na = levels == "NA"
        if contents.is_numeric and not contents.blank.all() and not self._has_numeric_identifiers():
            return contents.blank & ~(na & (self.dialect.na == "label"))
        missing = np.array([level == "" or level in MISSING_LABELS for level in levels.tolist()], bool)
        if self._has_doubtful_na():
            reading = "a label, not as a missing value" if role == "identifier" else "missing"
            notes.append(f"NA in column {self.name!r} was read as {reading}.")
            return missing | (na & (role != "identifier"))
        return missing | (na & (self.dialect.na == "missing"))

    def _settle_case(self, labels: Factor, notes: list[str]) -> Factor:
        assert self.dialect
        if self.dialect.letter_case == "keep" or not (twins := case_twins(labels.levels)):
            return labels
        counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:]
        usual, rare = labels.levels[sorted(twins, key=lambda position: -counts[position])]
        if self.dialect.letter_case is None:
            raise DataError(
                f"{self._place(self.cells.levels == rare)}, which differs from {usual!r} only in letter case. Spell "
                f"them alike, or choose with {option('letter_case', 'merge')} or 'keep'."
            )
        notes.append(
            f"Labels in column {self.name!r} that differ only in case were merged, as {rare!r} into {usual!r}."
        )
        commonest = {label.lower(): label for label in labels.levels[np.argsort(-counts, kind="stable")[::-1]]}
        return relabel(labels, [commonest[label.lower()] for label in labels.levels])

    def _has_doubtful_na(self) -> bool:
        """Whether the column holds an NA that the file does not show to be either missing or text."""
        dialect = self.dialect
        return dialect is not None and not dialect.na and dialect.missing is None and "NA" in self.cells.levels

    def _has_numeric_identifiers(self) -> bool:
        numbers = self.contents.numbers[~self.contents.blank]
        texts = (level for level in self.cells.levels.tolist() if isinstance(level, str))
        return len(np.unique(numbers)) < len(numbers) or any(map(_LEADING_ZERO.match, texts))

    def _may_be_codes(self) -> bool:
        """Whether a label would not survive as a number: the well 2E3, twenty digits, or 1.10 beside 1.9."""
        texts = [level for level in self.cells.levels.tolist() if isinstance(level, str)]
        if len(texts) > _MOST_CODES:
            return bool((np.abs(self.contents.numbers) >= 2**53).any()) and "." not in "".join(texts)
        fractions = {text.partition(".")[2] for text in texts if "," not in text} - {""}
        is_numbering = len(set(map(len, fractions))) > 1 and any(re.fullmatch("[1-9]0", part) for part in fractions)
        return is_numbering or any(map(_CODE.fullmatch, texts))

    def _may_be_lists(self) -> bool:
        """Between commas, "3,7" is as likely to list two members as to be one number."""
        if self.dialect is None or self.dialect.delimiter != "," or self.dialect.decimal:
            return False
        written = "".join(self.cells.levels[~self.contents.blank])
        return "," in written and "." not in written

    def _note_missing(self, missing: NDArray[np.bool_], notes: list[str]) -> None:
        if marks := [repr(label_text(mark)) for mark in self.cells.levels[missing] if mark not in ("", "NA")]:
            notes.append(f"In column {self.name!r}, {' or '.join(marks[:5])} was read as missing.")

    def _place(self, chosen: NDArray[np.bool_], expected: str = "") -> str:
        """Begin a message about the first row that holds one of the `chosen` distinct cells."""
        rows = np.flatnonzero(self.cells.spread(chosen, False))
        text = self.cells.levels[self.cells.codes[rows[0]]]
        others = f" ({len(rows)} such cells in all)" if len(rows) > 1 else ""
        column = f"Column {self.name!r} should hold {expected}, but" if expected else f"In column {self.name!r},"
        return f"{column} {self.describe_row(rows[0])} has {text!r}{others}"

    def _stray(self, expected: str, strays: NDArray[np.bool_], is_response: bool) -> DataError:
        right = "a date such as 2024-01-31" if expected == "dates" else "a number without units or other signs"
        mark = self.cells.levels[np.argmax(strays)]
        declare = f", or declare it missing with {option('missing', mark)}" if self.dialect else ""
        labels = f" If the values are categories, write factor({quoted(self.name)}) in the formula." * (not is_response)
        return DataError(f"{self._place(strays, expected)}. Write {right}, or empty the cell{declare}.{labels}")

    def _refuse_missing_codes(self, values: NDArray) -> None:
        if (
            self.dialect is None
            or self.dialect.missing is not None
            or not (codes := np.isin(values, MISSING_CODES)).any()
        ):
            return
        code = int(values[codes].max())
        if not (values[~codes] < code / 5).any():
            raise DataError(
                f"{self._place(values == code)}, far below the other values, so it seems to mark a missing one. Say so "
                f"with {option('missing', code)}, or if it is a real value give 'NA' there instead."
            )

    def _refuse_measurements(self, is_response: bool) -> None:
        numbers = self.contents.numbers
        if len(numbers) > _MOST_FRACTIONAL_LEVELS and (numbers != np.rint(numbers)).any():
            labels = f", or write factor({quoted(self.name)}) if its {len(numbers)} values are labels"
            raise DataError(
                f"Column {self.name!r} holds numbers stored as text, such as {self.cells.levels[0]!r}. Convert it "
                f"with pandas.to_numeric{'' if is_response else labels}."
            )
