"""A Gaussian process's estimates: its size and length scale, and its curve."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmreport.data.table import suggest
from mmreport.errors import ModelError
from mmreport.inference.forecast import intervals_for
from mmreport.inference.parameters import select
from mmreport.inference.profile import normal_quantile
from mmreport.inference.record import Fitted
from mmreport.inference.surface import obstacle
from mmreport.inference.wald import wald_errors
from mmreport.model.design import RandomTerm
from mmreport.model.special import process_term

_QUANTITIES = ("sd", "length_scale", "relative_length_scale")
_STEPS = 300


def process_table(fitted: Fitted, level: float = 0.95) -> pd.DataFrame:
    """A row for each process and length scale, with Wald limits on the log scale."""
    terms = fitted.model.design.random
    chosen = {
        each: value
        for each, value in select(fitted, None).items()
        if each.position >= 0 and terms[each.position].process
    }
    errors = {} if not chosen or obstacle(fitted) else wald_errors(fitted, list(chosen))
    limits = {
        each: value * np.exp(np.array([0, -1, 1]) * normal_quantile(level) * errors.get(each, np.nan))
        for each, value in chosen.items()
    }
    for each, value in chosen.items():
        limits[each][0] = value
    sds, rows = {each.position: found for each, found in limits.items() if each.kind == "sd"}, []
    for each, found in limits.items():
        if (process := terms[each.position].process) and each.kind == "length_scale":
            lengths = found if sds[each.position][0] else np.full(3, np.nan)  # a flat process has no length scale
            rows.append([each.group, each.term, *sds[each.position], *lengths, *(lengths / process.reach)])
    columns = [name + end for name in _QUANTITIES for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["term", "input", *columns]).set_index("term")


def process_position(fitted: Fitted, name: str | None) -> int:
    """The place among the random terms of the named process, or of the first."""
    places = {term.group: position for position, term in enumerate(fitted.model.design.random) if term.process}
    if not places:
        raise ModelError("The model has no Gaussian process. Add one with gp(x).")
    if name is not None and name not in places:
        raise ModelError(f"The model has no process {name!r}.{suggest(name, list(places))} It has {', '.join(places)}.")
    return places[name or next(iter(places))]


def process_curve(fitted: Fitted, position: int, level: float = 0.95) -> pd.DataFrame:
    """The mean response along a process's first input, indexed by it, with its confidence band.

    Its other inputs are at their medians, the fixed effects at their means over its rows, and the other terms at zero.
    """
    design, term = fitted.model.design, fitted.model.design.random[position]
    process = term.process
    assert process is not None
    mine, positions = process.places >= 0, process.positions * process.reach + process.centre
    grid = np.tile(np.median(positions, axis=0), (_STEPS, 1))
    grid[:, 0] = np.linspace(positions[:, 0].min(), positions[:, 0].max(), _STEPS)
    random = [_silenced(other) for other in design.random]
    random[position] = process_term(process.over(grid, np.ones(_STEPS, bool)), np.ones((1, _STEPS)))
    x, offset = (
        design.x[:, mine].mean(axis=1, keepdims=True).repeat(_STEPS, 1),
        np.full(_STEPS, design.offset[mine].mean()),
    )
    along = replace(design, x=x, offset=offset, random=tuple(random))
    columns = intervals_for(fitted, along, True, level, np.ones(_STEPS))[:4]
    index = pd.Index(grid[:, 0], name=process.inputs[0])
    return pd.DataFrame(np.column_stack(columns), index, ["estimate", "std_error", "conf_low", "conf_high"])


def _silenced(term: RandomTerm) -> RandomTerm:
    """A term that adds nothing to any row of the grid."""
    first, values = np.zeros(_STEPS, np.intp), np.zeros((len(term.columns), _STEPS))
    if term.members is None:
        return replace(term, codes=term.codes[first], values=values)
    return replace(term, members=term.members[first], values=values)
