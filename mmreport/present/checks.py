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
from mmreport.present import cells, facts, inline, readings
from mmreport.present.memory import remembered
from mmreport.present.parts import Callout
from mmreport.present.readings import Reading
from mmreport.present.table import Column, Table
from mmreport.present.text import Block, Paragraph, Stack, Text, joined
from mmreport.replicate import Progress
from mmreport.replicate.repetition import root_seed

_FIXED_DISPERSION = ("poisson", "binomial")
_SUSPECT_RATIO, _STRICT_ALPHA = 1.1, 0.001

_residual_tests = remembered(residual_tests)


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
        tests, leverage = _residual_tests(fitted, seed).copy(), deletion.leverage(fitted)
        return cls(fitted, tests, leverage, by_group, overlap.collinearity(fitted), seed)

    @cached_property
    def readings(self) -> list[Reading]:
        """Each check's name (`check`), `verdict`, `result`, `text` and `p_value`."""
        influence = [readings.of_influence(self.fitted, found) for found in self.influence.values()]
        return [
            *readings.of_residual_tests(self.fitted, self.residual_tests),
            readings.of_leverage(self.fitted, self.leverage),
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
    parts: list[Block] = [Paragraph(Text(joined(*said)))]
    if raised := [reading for reading in checks.readings if reading.verdict == "flagged"]:
        parts.append(Callout("Flagged", readings.as_list(raised), "warning"))
    if others := [reading for reading in checks.readings if reading.verdict != "flagged"]:
        parts += [Paragraph(Text("The other checks:" * bool(raised))), readings.as_list(others)]
    return Stack(parts)


def overdispersion(fitted: Fitted, alpha: float = readings.ALPHA) -> Block:
    """Warn if the test of dispersion finds too much, since every test of the estimates then claims too much."""
    if fitted.model.family.name not in _FIXED_DISPERSION:
        return Stack([])
    tests = _residual_tests(fitted, SEED).loc[["dispersion"]]
    tests = tests[(tests["observed"] > tests["expected"]) & (tests["p_value"] < alpha)]
    flagged = [each.text for each in readings.of_residual_tests(fitted, tests) if each.verdict == "flagged"]
    return Stack([Callout("Overdispersion", text, "warning") for text in flagged])


def clear_overdispersion(fitted: Fitted) -> Block:
    """Warn only on strong evidence. Pearson's statistic spares most sound fits the cost of the test."""
    fixed = fitted.model.family.name in _FIXED_DISPERSION and fitted.converged
    suspect = fixed and (fitted.residuals("pearson") ** 2).mean() > _SUSPECT_RATIO
    return overdispersion(fitted, _STRICT_ALPHA) if suspect else Stack([])


def checks_table(checks: Checks, *, label: str | None = "checks") -> Table:
    """Tabulate the result and verdict of each check from `Fit.check` that applies."""
    rows = [reading for reading in checks.readings if reading.verdict != "does not apply"]
    columns = [
        Column("Check", [row.check for row in rows], numeric=False),
        Column("Result", [row.result for row in rows], numeric=False),
        cells.p_values(row.p_value for row in rows),
        Column("Verdict", [row.verdict for row in rows], numeric=False, stressed=["flagged"]),
    ]
    skipped = [reading.check.lower() for reading in checks.readings if reading.verdict == "does not apply"]
    note = f"Not applicable to this model: {inline.names(skipped)}." * bool(skipped)
    return Table(columns, "Checks of the model", joined(note, facts.provisional(checks.fitted)), label)


def influence_table(influence: Influence, limit: int = 5, *, label: str | None = "influence") -> Table:
    """Tabulate the `limit` levels of greatest Cook's distance, from `Fit.influence`."""
    top = influence.levels.dropna(subset="cooks_distance").nlargest(whole_number(limit, "limit"), "cooks_distance")
    shifts = influence.dfbetas.loc[top.index]
    names = shifts.abs().idxmax(axis=1)
    columns = [
        Column(influence.group, [label_text(level) for level in top.index], numeric=False),
        Column("Rows", [inline.count(rows) for rows in top["rows"]]),
        Column("Cook's distance", [inline.significant(value, 2) for value in top["cooks_distance"]]),
        cells.names("Most affected", influence.fitted, names),
        Column("DFBETAS", [inline.fixed(shifts[name][level]) for level, name in zip(top.index, names, strict=True)]),
    ]
    note = "DFBETAS is how far a level raises the estimate, in standard errors. " + readings.influence_method(influence)
    return Table(columns, f"The most influential levels of {influence.group}", note, label)


def collinearity_table(fitted: Fitted, *, label: str | None = "collinearity") -> Table:
    """Tabulate each fixed term's generalised variance inflation factor."""
    table = overlap.collinearity(fitted)
    columns = [
        cells.names("Term", fitted, table.index),
        Column("df", [inline.count(df) for df in table["df"]]),
        Column("VIF", [inline.fixed(value) for value in table["vif"]]),
        Column("SE factor", [inline.fixed(value) for value in table["se_factor"]]),
    ]
    note = "The SE factor is how much the other terms widen a term's standard errors, whatever its df."
    return Table(columns, "Collinearity", note, label)
