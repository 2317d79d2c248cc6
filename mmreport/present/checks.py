"""All the checks of a fit together, with their tables and sentences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from mmreport.data.factor import label_text
from mmreport.errors import whole_number
from mmreport.inference import collinearity as overlap
from mmreport.inference import influence as deletion
from mmreport.inference.influence import Influence
from mmreport.inference.quantiles import SEED
from mmreport.inference.record import Fitted
from mmreport.inference.residual_tests import residual_tests
from mmreport.model.resampling import grouping_factors
from mmreport.present import facts, inline, readings
from mmreport.present.readings import Reading
from mmreport.present.table import Column, Table
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text
from mmreport.replicate import Progress
from mmreport.replicate.repetition import root_seed


@dataclass(frozen=True, eq=False, repr=False)
class Checks(Block):
    """What `Fit.check` found. Printing it gives a plain reading of each check.

    Attributes
    ----------
    residual_tests, leverage, collinearity
        What the methods of those names return.
    influence : dict
        An `Influence` for each grouping factor; none if the fit is separated or has no fixed effects.
    seed : int
    """

    fitted: Fitted
    residual_tests: pd.DataFrame
    leverage: pd.Series
    influence: dict[str, Influence]
    collinearity: pd.DataFrame
    seed: int

    @classmethod
    def of(cls, fitted: Fitted, seed: Any = SEED, workers: int | None = None, progress: Progress = None) -> Self:
        """Run the checks. The grouping factors share one allowance of refits."""
        seed, groups = root_seed(seed), [] if deletion.obstacle(fitted) else grouping_factors(fitted.model)
        refits = deletion.affordable_refits(fitted) // max(len(groups), 1)
        by_group = {group: deletion.influence(fitted, group, refits, workers, progress) for group in groups}
        tests, leverage = residual_tests(fitted, seed), deletion.leverage(fitted)
        return cls(fitted, tests, leverage, by_group, overlap.collinearity(fitted), seed)

    @cached_property
    def readings(self) -> list[Reading]:
        """Each check's name (`check`), `verdict`, `result`, `text` and `p_value`."""
        influence = [readings.of_influence(found) for found in self.influence.values()]
        return [
            *readings.of_residual_tests(self.fitted, self.residual_tests),
            readings.of_leverage(self.leverage),
            *(influence or [readings.not_applicable("Influence", deletion.obstacle(self.fitted))]),
            readings.of_collinearity(self.fitted, self.collinearity),
        ]

    @property
    def flagged(self) -> list[str]:
        """The names of the checks that call for attention."""
        return [reading.check for reading in self.readings if reading.verdict == "flagged"]

    def __str__(self) -> str:
        return str(checks_in_words(self))

    def markdown(self, *, quarto: bool) -> str:
        """Return the readings as a list."""
        return checks_in_words(self).markdown(quarto=quarto)


def checks_in_words(checks: Checks) -> Block:
    """Say which of the checks from `Fit.check` call for attention, and give a plain reading of each."""
    made = [reading for reading in checks.readings if reading.verdict != "does not apply"]
    flagged = inline.join((name[0].lower() + name[1:] for name in checks.flagged), limit=12)
    verb = "calls" if len(checks.flagged) < 2 else "call"
    verdict = (
        f"{len(checks.flagged)} {verb} for attention: {flagged}" if checks.flagged else f"none {verb} for attention"
    )
    said = [facts.provisional(checks.fitted), f"Of {inline.count(len(made), 'check')}, {verdict}."]
    said.append("A check can miss a fault, above all in few rows.")
    if checks.residual_tests["p_value"].count() > 1:
        said.append("The p-values are not adjusted for the number of tests.")
    return Stack([Paragraph(Text(" ".join(said).strip())), Bullets(readings.as_items(checks.readings))])


def checks_table(checks: Checks, *, label: str | None = "checks") -> Table:
    """Tabulate the result and verdict of each check from `Fit.check` that applies."""
    rows = [reading for reading in checks.readings if reading.verdict != "does not apply"]
    columns = [
        Column("Check", [row.check for row in rows], numeric=False),
        Column("Result", [row.result for row in rows], numeric=False),
        Column("p", ["" if pd.isna(row.p_value) else inline.p_value(row.p_value, named=False) for row in rows]),
        Column("Verdict", [row.verdict for row in rows], numeric=False),
    ]
    skipped = [reading.check.lower() for reading in checks.readings if reading.verdict == "does not apply"]
    note = f"Not applicable to this model: {inline.names(skipped)}." * bool(skipped)
    return Table(columns, "Checks of the model", f"{note} {facts.provisional(checks.fitted)}".strip(), label)


def influence_table(influence: Influence, limit: int = 5, *, label: str | None = "influence") -> Table:
    """Tabulate the `limit` levels of greatest Cook's distance, from `Fit.influence`."""
    top = influence.levels.dropna(subset="cooks_distance").nlargest(whole_number(limit, "limit"), "cooks_distance")
    shifts = influence.dfbetas.loc[top.index]
    names = shifts.abs().idxmax(axis=1)
    columns = [
        Column(influence.group, [label_text(level) for level in top.index], numeric=False),
        Column("Rows", [inline.count(rows) for rows in top["rows"]]),
        Column("Cook's distance", [inline.significant(value, 2) for value in top["cooks_distance"]]),
        Column("Most affected", list(names), numeric=False),
        Column("DFBETAS", [inline.fixed(shifts[name][level]) for level, name in zip(top.index, names, strict=True)]),
    ]
    note = "DFBETAS is how far a level raises the estimate, in standard errors. " + readings.influence_method(influence)
    return Table(columns, f"The most influential levels of {influence.group}", note, label)


def collinearity_table(fitted: Fitted, *, label: str | None = "collinearity") -> Table:
    """Tabulate each fixed term's generalised variance inflation factor."""
    table = overlap.collinearity(fitted)
    columns = [
        Column("Term", list(table.index), numeric=False),
        Column("df", [inline.count(df) for df in table["df"]]),
        Column("VIF", [inline.fixed(value) for value in table["vif"]]),
        Column("SE factor", [inline.fixed(value) for value in table["se_factor"]]),
    ]
    note = "The SE factor is how much the other terms widen a term's standard errors, whatever its df."
    return Table(columns, "Collinearity", note, label)
