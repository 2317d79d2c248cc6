"""The choices of the reader that a user can make instead."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from mmreport.errors import DataError

DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd"), "letter_case": ("keep", "merge")}


@dataclass(frozen=True)
class Options:
    """The keywords of `read_table`, checked. None leaves a choice to the reader."""

    sheet: str | int | None = None
    header: int | None = None
    skip_rows: Any = ()
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Any = None
    date_order: str | None = None
    letter_case: str | None = None
    value_labels: bool = True

    def __post_init__(self) -> None:
        delimiter = {"\\t": "\t", **{name: mark for mark, name in DELIMITERS.items()}}.get(str(self.delimiter))
        object.__setattr__(self, "delimiter", delimiter or self.delimiter)
        object.__setattr__(self, "skip_rows", _several(self.skip_rows))
        if self.missing is not None:
            object.__setattr__(self, "missing", tuple(str(mark).strip() for mark in _several(self.missing)))
        self._check()

    def _check(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise DataError(f"{name} must be {' or '.join(map(repr, choices))}, not {getattr(self, name)!r}.")
        for row in (*self.skip_rows, 1 if self.header is None else self.header):
            if not isinstance(row, Integral) or int(row) < 1:
                raise DataError(
                    f"header and skip_rows take row numbers as a spreadsheet shows them, from 1, not {row!r}."
                )
        mark = self.delimiter
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise DataError(
                f"delimiter must be one character or one of {', '.join(DELIMITERS.values())}, not {mark!r}."
            )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise DataError(f"There is no encoding {self.encoding!r}. Give a name such as cp1250 or gbk.") from None


def _several(value: Any) -> tuple:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def option(name: str, value: Any) -> str:
    """Spell an option for both of the places where it can be given."""
    return f"{name}={value!r} in read_table (--{name.replace('_', '-')} {value!r} in a command)"
