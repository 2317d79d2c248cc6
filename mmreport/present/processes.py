"""Gaussian processes and multiple membership in tables and words."""

import math

import pandas as pd

from mmreport.inference.process_estimates import process_table
from mmreport.inference.record import Fitted
from mmreport.model.design import RandomTerm
from mmreport.present import facts
from mmreport.present.inline import count, join, significant
from mmreport.present.table import Column, Table
from mmreport.present.text import code

_KERNELS = {
    "squared_exponential": "a squared-exponential",
    "exponential": "an exponential",
    "matern32": "a Matérn 3/2",
    "matern52": "a Matérn 5/2",
}


def processes(fitted: Fitted, level: float = 0.95, *, label: str | None = "processes") -> Table:
    """Tabulate each Gaussian process's standard deviation and length scale, with intervals."""
    found, heading = process_table(fitted, level), f"{facts.confidence(level)} CI"
    columns = [Column("Process", list(found.index), numeric=False)]
    if found.index.has_duplicates:
        columns.append(Column("Input", list(found["input"]), numeric=False))
    for name, title in (("sd", "SD"), ("length_scale", "Length scale")):
        columns += [Column(title, list(map(significant, found[name]))), Column(heading, _limits(found, name))]
    columns.append(Column("Relative", list(map(significant, found["relative_length_scale"]))))
    note = (
        "Length scales are in the units of the inputs, and then relative to the greatest distance apart. "
        "Intervals are Wald's, on the log scale."
    )
    return Table(columns, f"Gaussian processes{facts.on_scale(fitted)}", note, label)


def _limits(found: pd.DataFrame, name: str) -> list[str]:
    pairs = zip(found[f"{name}_low"], found[f"{name}_high"], strict=True)
    return ["" if math.isnan(low) else f"{significant(low)} to {significant(high)}" for low, high in pairs]


def construction(term: RandomTerm) -> str:
    """Say how a process is built, or how a row's members are combined; nothing for a grouping factor."""
    if term.membership:
        how = "average" if term.membership.average else "sum" if (term.weights.data == 1).all() else "weighted sum"
        return f"In {code(term.group)}, a row gets the {how} of its members' effects."
    if not term.process:
        return ""
    settings = term.process.settings
    form = (
        f"approximated by {count(term.n_levels, 'basis function')}"
        if settings.k
        else f"exact at {count(term.n_levels, 'position')}"
    )
    return f"{code(term.group)} is a Gaussian process with {_KERNELS[settings.kernel]} kernel, {form}."


def magnitudes(fitted: Fitted) -> list[str]:
    """Say how large each process is, and over what distance it changes."""
    said = []
    for each in fitted.effects:
        if (process := each.term.process) and each.sds[0]:
            lengths = [significant(math.exp(length) * process.reach) for length in each.lengths]
            inputs = process.inputs if len(lengths) > 1 else [""]
            scales = join(
                f"{length}{f' in {code(name)}' * bool(name)}" for length, name in zip(lengths, inputs, strict=True)
            )
            sd = significant(each.sds[0])
            said.append(f"{code(process.name)} has a standard deviation of {sd} and a length scale of {scales}.")
        elif process:
            said.append(f"{code(process.name)} is estimated to be flat.")
    return said
