"""Tables for the terminal, the notebook and the page. Each takes a `label`, to be cited on a page as ``@tbl-label``."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mmreport.errors import ModelError
from mmreport.inference.record import Fitted
from mmreport.present import cells, facts, inline, labels
from mmreport.present.checks import checks_table as checks
from mmreport.present.checks import collinearity_table as collinearity
from mmreport.present.checks import influence_table as influence
from mmreport.present.comparisons import comparison_table as comparison
from mmreport.present.comparisons import deletions_table as deletions
from mmreport.present.design import variables
from mmreport.present.facts import INTERCEPT, Estimate, Spread
from mmreport.present.interval_tables import intervals, predictions, variance_partition, with_intervals
from mmreport.present.margins import means_table as marginal_means
from mmreport.present.margins import pairwise_table as pairwise
from mmreport.present.margins import slopes_table as marginal_slopes
from mmreport.present.power import power_table as power
from mmreport.present.processes import processes
from mmreport.present.ratios import as_ratio, ratio_name
from mmreport.present.table import Column, Table
from mmreport.present.term_tests import anova_table as anova
from mmreport.present.term_tests import hypothesis_table as hypothesis
from mmreport.present.text import joined

__all__ = [
    "anova",
    "checks",
    "coefficients",
    "collinearity",
    "comparison",
    "deletions",
    "fit_statistics",
    "groups",
    "hypothesis",
    "influence",
    "intervals",
    "marginal_means",
    "marginal_slopes",
    "messages",
    "pairwise",
    "power",
    "predictions",
    "processes",
    "ratios",
    "table",
    "variables",
    "variance_components",
    "variance_partition",
]


def table(
    frame: pd.DataFrame,
    caption: str = "",
    *,
    label: str | None = None,
    note: str = "",
    formats: Mapping[str, Callable[[Any], str]] | None = None,
) -> Table:
    """Make a table of a data frame.

    Parameters
    ----------
    frame : DataFrame
        Its index is shown if it has a name or holds labels.
    caption, note : str, optional
        Literal text for above and below the table.
    label : str, optional
        The name by which a page cites the table.
    formats : mapping, optional
        For some columns, a function from a value to its text, such as `mmreport.inline.percent`. In the others,
        integers are shown as they are and other numbers to about three significant digits.

    Examples
    --------
    >>> table(pd.DataFrame({"wood": ["north", "south"], "density": [0.5214, 1.25]}))
    wood   density
    -----  -------
    north    0.521
    south    1.250
    """
    formats = formats or {}
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    if unknown := [name for name in formats if name not in frame.columns]:
        raise ValueError(f"formats names {inline.names(unknown)}, but the columns are {inline.names(frame.columns)}.")
    return Table([_column(name, values, formats.get(name)) for name, values in frame.items()], caption, note, label)


def coefficients(
    fitted: Fitted, level: float = 0.95, *, df: str = "satterthwaite", label: str | None = "coefficients"
) -> Table:
    """Tabulate the fixed effects with their tests and intervals. `df` and `level` are as in ``fit.coef_table``."""
    found = facts.estimates(fitted, level, df)
    by_name = {estimate.name: estimate for estimate in found}
    names = list(fitted.fixef.index)

    def column(heading: str, cell: Callable[[Estimate], str], unbounded: str = "") -> Column:
        return Column(heading, [cell(by_name[name]) if name in by_name else unbounded for name in names])

    has_df = any(not math.isinf(estimate.df) for estimate in found)
    columns = [
        cells.names("Term", fitted, names),
        column("Estimate", lambda row: row.rounded(row.estimate), "unbounded"),
        column("SE", lambda row: row.rounded(row.std_error)),
        column(f"{facts.confidence(level)} CI", lambda row: row.interval),
        *([column("df", lambda row: inline.fixed(row.df, 1))] if has_df else []),
        column("t" if has_df else "z", lambda row: inline.fixed(row.statistic)),
        column("p", lambda row: inline.p_value(row.p_value, named=False)),
    ]
    return Table(columns, f"Fixed effects{facts.on_scale(fitted)}", _coefficient_note(fitted, df), label)


def ratios(fitted: Fitted, level: float = 0.95, *, label: str | None = "ratios") -> Table:
    """Tabulate the fixed effects of a model with a log or logit link as rate or odds ratios."""
    name = ratio_name(fitted)
    if name is None:
        raise ModelError(f"Ratios need a log or logit link, and this is {fitted.model.family.link.name}.")
    shown = {row.name: as_ratio(row) for row in facts.estimates(fitted, level) if row.name != INTERCEPT}
    columns = [
        cells.names("Term", fitted, shown),
        Column(facts.capitalised(name), [ratio for ratio, _ in shown.values()]),
        Column(f"{facts.confidence(level)} CI", [interval for _, interval in shown.values()]),
    ]
    note = _noted(fitted, labels.references(fitted), "A ratio of 1 means no difference.")
    return Table(columns, "Fixed effects as ratios", note, label)


def variance_components(
    fitted: Fitted, intervals: bool | str = False, level: float = 0.95, *, label: str | None = "variance-components"
) -> Table:
    """Tabulate the standard deviations and correlations of the random effects, and the residual's.

    `intervals` adds confidence intervals, and a note that names their method. It is True for the best method that is
    quick for this model, or a method of `confint`, whose bootstrap then has a fixed seed.
    Correlations get theirs if no group has more than one.
    """
    rows = facts.spreads(fitted)
    width = max((_last_correlation(row) for row in rows), default=0)
    columns = [
        Column("Group", ["" if row.correlations else row.group for row in rows], numeric=False),
        cells.names("Effect", fitted, (row.term for row in rows)),
        Column("SD", [inline.significant(row.sd).replace("∞", "unbounded") for row in rows]),
        Column("Variance", [inline.significant(row.sd**2).replace("∞", "") for row in rows]),
        *(
            Column("Correlation" if width == 1 else f"r{k + 1}", [_correlation(row, k) for row in rows])
            for k in range(width)
        ),
    ]
    note = "r1 is the correlation with the first effect of the group, r2 with the second, and so on." * (width > 1)
    plain = Table(columns, f"Variance components{facts.on_scale(fitted)}", _noted(fitted, note), label)
    return with_intervals(plain, fitted, intervals, level) if intervals else plain


def messages(fitted: Fitted, *, label: str | None = "messages") -> Table:
    """Tabulate the messages stored on a fit. A sound fit has none."""
    rows = [(facts.capitalised(kind.replace("_", " ")), labels.plainly(fitted, text)) for kind, text in fitted.messages]
    kinds, texts = zip(*rows or [("None", "The fit has no messages.")], strict=True)
    columns = [Column("Kind", kinds, numeric=False), Column("Message", texts, numeric=False)]
    return Table(columns, "Messages that mmreport gave with the fit", label=label)


def fit_statistics(fitted: Fitted, *, label: str | None = "fit-statistics") -> Table:
    """Tabulate the log-likelihood, the information criteria, the number of parameters and any fitted shape."""
    values: dict[str, str] = {
        "REML log-likelihood" if fitted.reml else "Log-likelihood": inline.fixed(fitted.loglik, 1),
        "AIC": inline.fixed(fitted.aic, 1),
        "BIC": inline.fixed(fitted.bic, 1),
        "Parameters": inline.count(fitted.n_parameters),
    }
    if (shape := facts.shape(fitted)) is not None:
        values["Shape"] = inline.significant(shape).replace("∞", "unbounded")
    note = "Under REML these compare only models with the same fixed effects." * fitted.reml
    return Table(
        [Column(name, [value]) for name, value in values.items()], "Fit statistics", _noted(fitted, note), label
    )


def groups(fitted: Fitted, *, label: str | None = "groups") -> Table:
    """Tabulate each grouping factor's number of levels, and the rows in a level."""
    sizes = {term.group: term.sizes for term in fitted.model.design.random if not term.process}
    summaries: dict[str, Callable] = {"Levels": len, "Fewest rows": np.min, "Median": np.median, "Most rows": np.max}
    columns = [
        Column(heading, [inline.fixed(summarise(size), 1).removesuffix(".0") for size in sizes.values()])
        for heading, summarise in summaries.items()
    ]
    return Table(
        [Column("Group", list(sizes), numeric=False), *columns], "Groups, and the rows in each level", "", label
    )


def _coefficient_note(fitted: Fitted, df: str) -> str:
    notes = [labels.references(fitted), f"{facts.inference_method(fitted, df)}."]
    if fitted.unbounded:
        notes.append("An unbounded term has no finite estimate, because of separation.")
    if fitted.redundant:
        notes.append(f"Dropped as redundant: {inline.names(labels.plain(fitted, name) for name in fitted.redundant)}.")
    return _noted(fitted, *notes)


def _noted(fitted: Fitted, *notes: str) -> str:
    return joined(*notes, facts.provisional(fitted))


def _last_correlation(row: Spread) -> int:
    return max((k for k, value in enumerate(row.correlations.values(), 1) if value is not None), default=0)


def _correlation(row: Spread, position: int) -> str:
    value = dict(enumerate(row.correlations.values())).get(position)
    return "" if value is None else inline.fixed(value)


def _column(name: object, values: pd.Series, show: Callable[[Any], str] | None) -> Column:
    numeric = pd.api.types.is_any_real_numeric_dtype(values)
    show = show or (_number_format(values) if numeric else str)
    heading = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
    return Column(heading, ["NA" if pd.isna(value) is True else str(show(value)) for value in values], numeric)


def _number_format(values: pd.Series) -> Callable[[Any], str]:
    """Choose one decimal place for a column, unless its values are of very different sizes."""
    numbers = values.to_numpy(float, na_value=np.nan)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if pd.api.types.is_integer_dtype(values) or ((sizes % 1 == 0) & (sizes < 1e9)).all():
        # Four digits go without a separator, since they may be years.
        return lambda value: inline.fixed(value, 0).replace(",", "," * bool(sizes.max(initial=0) >= 10_000))
    if sizes.max() / 1000 > sizes.min():
        return inline.significant
    place = inline.decimals_for(sizes.min(), 3 if sizes.max() < 10 * sizes.min() else 2)
    return lambda value: inline.to_place(value, place)
