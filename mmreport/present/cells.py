"""Columns that the tables of tests, means and comparisons share. A value that could not be had is left blank."""

import math
from collections.abc import Callable, Iterable

import pandas as pd

from mmreport.inference.record import Fitted
from mmreport.present import facts, inline, labels
from mmreport.present.table import Column


def column(heading: str, values: Iterable[float], show: Callable[..., str]) -> Column:
    """Format some numbers."""
    return Column(heading, ["" if math.isnan(value) else show(value) for value in values])


def names(heading: str, fitted: Fitted, names: Iterable[str]) -> Column:
    """Name some coefficients, random effects or terms for a reader."""
    return Column(heading, [labels.plain(fitted, name) for name in names], numeric=False)


def p_values(values: Iterable[float], heading: str = "p") -> Column:
    """Format some p-values."""
    return column(heading, values, lambda p: inline.p_value(p, named=False))


def degrees(df: float) -> str:
    """Write degrees of freedom."""
    return inline.fixed(df, 1)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Write each row's `estimate`, `std_error` and `interval` to the place that its standard error deserves."""
    known = table[table["estimate"].notna()]
    texts = [
        [inline.to_place(value, place) for value in (row.estimate, row.std_error, row.conf_low, row.conf_high)]
        for row, place in zip(known.itertuples(), facts.places(list(known["std_error"])), strict=True)
    ]
    shown = pd.DataFrame("", range(len(table)), ["estimate", "std_error", "interval"], dtype=object)
    if texts:
        shown.loc[table["estimate"].notna().to_numpy()] = [[*pair, f"{low} to {high}"] for *pair, low, high in texts]
    return shown


def estimates(table: pd.DataFrame, heading: str, level: float) -> list[Column]:
    """Columns for estimates with their intervals, and their tests if they have any."""
    shown, finite = rounded(table), table["df"].lt(math.inf).any()
    reasons = table.get("status", ["unbounded"] * len(table))
    columns = [
        Column(heading, [text or reason for text, reason in zip(shown["estimate"], reasons, strict=True)]),
        Column("SE", list(shown["std_error"])),
        Column(f"{facts.confidence(level)} CI", list(shown["interval"])),
        *([column("df", table["df"], degrees)] if finite else []),
    ]
    if "p_value" in table:
        columns += [column("t" if finite else "z", table["statistic"], inline.fixed), p_values(table["p_value"])]
    return columns
