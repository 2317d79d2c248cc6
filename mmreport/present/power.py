"""The result of a power simulation, with its table and sentences."""

from dataclasses import dataclass

import pandas as pd

from mmreport.errors import ModelError
from mmreport.present import facts, inline
from mmreport.present.inline import count, join, percent
from mmreport.present.table import Column, Table
from mmreport.present.text import Block, Paragraph, Stack, Text, code


@dataclass(frozen=True, eq=False, repr=False)
class Power(Block):
    """What `power` found. Printing it gives a table and a reading.

    Attributes
    ----------
    table : DataFrame
        By number of groups: `rows`, `simulations`, `detected`, `failed`, `singular`, `power`, and its exact limits
        `conf_low` and `conf_high`.
    term, group : str
        The term tested, and the grouping factor whose levels were counted.
    effect : Series
        The term's coefficients in the simulations.
    observed : bool
        Whether those were a fit's own estimates.
    errors : dict
        How many fits failed for each reason.
    seed : int
        The seed that gives these results again.
    """

    table: pd.DataFrame
    term: str
    group: str
    effect: pd.Series
    observed: bool
    scale: str
    test: str
    alpha: float
    level: float
    errors: dict[str, int]
    seed: int

    def needed(self, target: float = 0.8) -> int | None:
        """The fewest groups tried from which the estimated power stays at `target` or above, or None."""
        if not isinstance(target, float) or not 0 < target < 1:
            raise ModelError(f"The target power must lie between 0 and 1, such as 0.8, not {target!r}.")
        enough = self.table.index[(self.table["power"] >= target)[::-1].cummin()[::-1]]
        return int(enough[0]) if len(enough) else None

    def _shown(self) -> Block:
        return Stack([power_table(self, label=None), Paragraph(power_in_words(self))])

    def __str__(self) -> str:
        return str(self._shown())

    def markdown(self, *, quarto: bool) -> str:
        """Return the table and the reading."""
        return self._shown().markdown(quarto=quarto)


def power_table(power: Power, *, label: str | None = "power") -> Table:
    """Tabulate the result of `power` by number of groups."""
    table = power.table

    def counts(name: str) -> Column:
        return Column(facts.capitalised(name), [count(value) for value in table[name]])

    columns = [
        Column(f"Levels of {power.group}", [count(size) for size in table.index]),
        counts("rows"),
        Column("Power", [percent(share) for share in table["power"]]),
        Column(f"{facts.confidence(power.level)} CI", [_limits(row) for _, row in table.iterrows()]),
        counts("singular"),
        counts("failed"),
    ]
    note = (
        f"Each row rests on {count(table['simulations'].iloc[0], 'simulation')}. The limits are Clopper and Pearson's, "
        "and reflect simulation error alone."
    )
    return Table(columns, f"Power to detect {power.term}", note, label)


def power_in_words(power: Power, target: float = 0.8) -> Text:
    """Say what was simulated, and from how many groups the power reached `target`."""
    table, needed = power.table, power.needed(target)
    size = needed or int(table.index[-1])
    row, values = table.iloc[table.index.get_loc(size)], join(map(inline.significant, power.effect))
    said = [
        f"With {'a coefficient' if len(power.effect) == 1 else 'coefficients'} of {values}{power.scale} for "
        f"{code(power.term)} and {count(size, 'level')} of {code(power.group)}, {power.test} at the "
        f"{facts.confidence(power.alpha)} level was significant in {percent(row['power'])} of simulations "
        f"({facts.confidence(power.level)} CI {_limits(row)})."
    ]
    if not power.effect.any():
        said.append("Since there is no effect, this is the rate of false positives.")
    elif not needed:
        said.append(f"That falls short of {percent(target)} power.")
    else:
        doubt = ", though the interval allows less" * bool(row["conf_low"] < target)
        said += [f"That is the fewest tried from which power reaches {percent(target)}{doubt}."] * (len(table) > 1)
    failed, total = int(table["failed"].sum()), count(table["simulations"].sum(), "fit")
    said.append(f"Of {total}, {count(failed)} failed, and count as misses." if failed else f"None of {total} failed.")
    if power.observed:
        said.append("The effect is the fit's own estimate, so this adds nothing to its p-value and may be optimistic.")
    return Text(" ".join(said))


def _limits(row: pd.Series) -> str:
    return f"{percent(row['conf_low'])} to {percent(row['conf_high'])}"
