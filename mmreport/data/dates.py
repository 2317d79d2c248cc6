"""Dates, which a model counts in days since 1970-01-01, as R does."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: str(at) for at, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_TIME = (
    r"(?:,?[ T](?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AP]M)?(?P<zone>Z|UTC|[-+][\d:]{2,5})?)?"
)
_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?P<a>\d{{4}}|\d\d?|{_NAME})(?P<mark>[-/. ]) ?(?P<b>\d\d?|{_NAME})(?:(?P=mark)|,) ?(?P<c>\d{{4}}|\d\d?){_TIME}",
    re.IGNORECASE | re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[:.\d]*Z?)?", re.ASCII)
_LAST_SHORT_YEAR = 68  # as in C and R, 68 is 2068 and 69 is 1969


def looks_like_date(cell: Any) -> bool:
    """Whether a cell has the shape of a date. Codes such as 1.2.10 and 3-1-12 do not."""
    match = _DATE.fullmatch(cell) if isinstance(cell, str) else None
    if not match:
        return False
    a, b, c = match.group("a", "b", "c")
    padded = len(a) == len(b) == len(c) == 2 and match["mark"] != " "
    if not (a + b).isdigit() or padded:
        return True
    return match["mark"] != " " and (len(a) == 4 or len(c) == 4 or (match["mark"] == "/" and len(c) == 2))


def has_full_year(cell: str) -> bool:
    """Whether a date spells out its century, and so is unlikely to be a code."""
    return bool(re.search(r"\d{4}", cell))


def may_be_serial(name: str, numbers: NDArray) -> bool:
    """Whether a column named as a date holds what a spreadsheet would store for 1982 to 2064."""
    known = numbers[~np.isnan(numbers)]
    return bool(re.search("date|datum|fecha", name, re.IGNORECASE) and len(known) and (abs(known - 45e3) < 15e3).all())


def read_dates(cells: NDArray, order: str | None) -> dict[str, NDArray]:
    """Return each different reading that makes dates of the most cells, by its order; NaT marks the other cells."""
    texts = [cell if isinstance(cell, str) else "" for cell in cells.tolist()]
    if all(_ISO.fullmatch(text) for text in texts if text):
        return {"ymd": _instants(texts)}
    matches = [_DATE.fullmatch(text) for text in texts]
    dotted = all(match["mark"] == "." for match in matches if match)  # no country writes month.day.year
    orders = [order] if order else ["dmy"] if dotted else ["dmy", "mdy"]
    readings = {each: _instants([_iso(match, each) if match else "" for match in matches]) for each in orders}
    fewest = min(np.isnat(dates).sum() for dates in readings.values())
    best = {each: dates for each, dates in readings.items() if np.isnat(dates).sum() == fewest}
    first, *others = best.values()
    if others and not np.array_equal(first, others[0], equal_nan=True):
        return best
    found = next((match for match in matches if match), None)
    return {_order_of(found, next(iter(best))) if found else "ymd": first}


def _order_of(match: re.Match, otherwise: str) -> str:
    a, b = match.group("a", "b")
    if not a.isdigit():
        return "mdy"
    return "ymd" if len(a) == 4 else "dmy" if not b.isdigit() and otherwise != "ymd" else otherwise


def _iso(match: re.Match, order: str) -> str:
    parts = dict(zip(_order_of(match, order), match.group("a", "b", "c"), strict=True))
    year, month = parts["y"], _MONTH_NUMBERS.get(parts["m"].lower(), parts["m"])
    if len(year) == 2:
        year = ("20" if int(year) <= _LAST_SHORT_YEAR else "19") + year
    date = f"{year}-{month:0>2}-{parts['d']:0>2}"
    if not match["hour"]:
        return date
    hour = int(match["hour"]) % 12 + 12 * (match["half"].upper() == "PM") if match["half"] else int(match["hour"])
    return f"{date}T{hour:02}{match['rest']}{(match['zone'] or '').upper().replace('UTC', 'Z')}"


def _instants(values: Any) -> NDArray:
    instants = pd.to_datetime(pd.Index(values, object), format="ISO8601", errors="coerce", utc=True)
    return instants.tz_localize(None).to_numpy().astype("datetime64[us]")


def as_days(dates: NDArray) -> NDArray[np.float64]:
    """Count days since 1970-01-01, with the time as a fraction."""
    return (dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def iso_labels(dates: Any) -> NDArray:
    """Write dates as 2024-03-01, with the time only where there is one. A time with a zone is given in UTC."""
    instants = dates if getattr(dates, "dtype", np.dtype(object)).kind == "M" else _instants(dates)
    return np.datetime_as_string(instants, unit="auto").astype(object)
