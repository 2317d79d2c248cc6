"""Tables of intervals, of predictions and of the variance explained."""

from typing import Any

import pandas as pd

from mmreport.data.reading import as_table
from mmreport.inference import explained
from mmreport.inference.forecast import predict_intervals
from mmreport.inference.intervals import confint
from mmreport.inference.parameters import Selection
from mmreport.inference.record import Fitted
from mmreport.present import facts, inline, labels
from mmreport.present.interval_facts import (
    Intervals,
    has_none,
    method_note,
    rounded,
    shows_correlations,
    variance_intervals,
)
from mmreport.present.table import Column, Table
from mmreport.present.text import joined


def intervals(
    fitted: Fitted,
    method: str = "auto",
    level: float = 0.95,
    parameters: Selection = None,
    *,
    label: str | None = "intervals",
    **options: Any,
) -> Table:
    """Tabulate parameters with their confidence intervals, and name the method. The options are those of `confint`."""
    found = confint(fitted, method, level, parameters, **options)
    shown = [rounded(row) for row in found.itertuples()]
    lost = found.index.isin(fitted.unbounded)
    columns = [
        Column("Parameter", [labels.plainly(fitted, name) for name in found.index], numeric=False),
        Column("Estimate", ["unbounded" if gone else row.estimate for row, gone in zip(shown, lost, strict=True)]),
        Column(f"{facts.confidence(level)} CI", [row.interval for row in shown]),
    ]
    note = joined(method_note(fitted, found), facts.provisional(fitted))
    return Table(columns, f"Confidence intervals{facts.on_scale(fitted)}", note, label)


def with_intervals(table: Table, fitted: Fitted, wanted: Intervals, level: float) -> Table:
    """Put each SD's interval in the place of its variance, and a lone column of correlations' beside it."""
    if has_none(fitted, wanted):
        return table
    found = variance_intervals(fitted, wanted, level)
    cells = {(row.kind == "correlation", row.group, _effect(row)): rounded(row) for row in found.itertuples()}
    spreads, heading = facts.spreads(fitted), f"{facts.confidence(level)} CI"

    def beside(column: Column, correlation: bool) -> list[Column]:
        rows = [cells.get((correlation, row.group, row.term)) for row in spreads]
        estimates = [row.estimate if row else cell for row, cell in zip(rows, column.cells, strict=True)]
        return [Column(column.heading, estimates), Column(heading, [row.interval if row else "" for row in rows])]

    group, effect, sd, _, *correlations = table.columns
    notes = [method_note(fitted, found), table.note]
    if correlations and shows_correlations(fitted):
        correlations = beside(correlations[0], True)
    for shape in map(rounded, found[found["kind"] == "shape"].itertuples()):
        notes.insert(0, f"The shape is {shape.estimate} ({heading} {shape.interval}).")
    columns = [group, effect, *beside(sd, False), *correlations]
    return Table(columns, table.caption, joined(*notes), table.label)


def _effect(row: Any) -> str:
    return row.term2 if row.kind == "correlation" else row.term


def variance_partition(fitted: Fitted, *, offset: float = 0.0, label: str | None = "variance-partition") -> Table:
    """Tabulate the variance that is due to the fixed effects, to each grouping factor and to the residual."""
    parts = explained.variance_partition(fitted, offset)
    sources = ["Fixed effects", *parts["group"].iloc[1:-1], "Residual"]
    columns = [
        Column("Source", sources, numeric=False),
        Column("Variance", [inline.significant(value) for value in parts["variance"]]),
        Column("Share", [inline.percent(share, 1) for share in parts["share"]]),
    ]
    slopes = any(term.columns != (facts.INTERCEPT,) for term in fitted.model.design.random)
    notes = ["A random slope's variance is averaged over the rows." * slopes, facts.provisional(fitted)]
    return Table(columns, f"Sources of variance{facts.on_scale(fitted)}", joined(*notes), label)


def predictions(
    fitted: Fitted,
    newdata: Any,
    random: bool = True,
    level: float = 0.95,
    *,
    label: str | None = "predictions",
    **options: Any,
) -> Table:
    """Tabulate new rows with their predictions and both intervals. The options are those of `predict_intervals`."""
    found, given = predict_intervals(fitted, newdata, random, level, **options), as_table(newdata)
    used = [name for name in given.names if name in fitted.model.frame]
    settings = [Column(str(name), _as_given(given.column(name, "any")), numeric=False) for name in used]
    place = inline.decimals_for((found["conf_high"] - found["conf_low"]).replace(0, float("nan")).min(), 2)
    counts = fitted.model.family.name in ("poisson", "negative_binomial")

    def span(heading: str, kind: str, decimals: int) -> Column:
        ends = found[[f"{kind}_low", f"{kind}_high"]].to_numpy()
        cells = [" to ".join(inline.to_place(end, decimals) for end in pair) for pair in ends]
        return Column(f"{facts.confidence(level)} {heading}", [cell.replace("NA to NA", "") for cell in cells])

    marked = random and bool(found["new_group"].any())
    columns = [
        *settings,
        *[Column("New group", ["yes" * new for new in found["new_group"]], numeric=False)] * marked,
        Column("Predicted", [inline.to_place(value, place) for value in found["estimate"]]),
        span("CI", "conf", place),
        span("PI", "pred", 0 if counts else place),
    ]
    mean, response = "the mean", "one new response"
    if fitted.model.design.random and not random:
        mean, response = "the mean of a typical group", "one response from a new group"
    note = f"The confidence interval (CI) is for {mean}, and the prediction interval (PI) for {response}."
    return Table(columns, f"Predictions of {fitted.model.response}", joined(note, facts.provisional(fitted)), label)


def _as_given(column: Any) -> list[str]:
    values = pd.Categorical.from_codes(column.codes, column.levels.tolist()) if hasattr(column, "codes") else column
    return ["NA" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value) for value in values]
