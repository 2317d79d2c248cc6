"""Choose the marginal means that describe a model, and show them."""

import math
from dataclasses import replace
from functools import partial

from numpy.typing import NDArray

from mmreport.inference.grid import Grid
from mmreport.inference.record import Fitted
from mmreport.present import margins
from mmreport.present.figure import Illustration
from mmreport.present.inline import join
from mmreport.present.margin_plots import effects
from mmreport.present.parts import attempt
from mmreport.present.table import Table
from mmreport.present.text import Block, Paragraph, Stack, Text, code, joined

_MOST_VIEWS, _MOST_ROWS, _MOST_COMPARED = 4, 30, 5
_MOST_SERIES, _MOST_ON_AXIS = 12, 60


def marginal_means(fitted: Fitted) -> Block:
    """Means with intervals and a plot for up to four predictors or interactions, and pairs of a factor's levels."""
    grid = Grid.of(fitted.model)
    if not (views := _views(fitted, grid)):
        return Paragraph(Text("The model has no fixed predictors, so there are no marginal means to compare."))
    if fitted.separating_groups or len(fitted.unbounded) == len(fitted.fixef):
        return Paragraph(Text("There are no marginal means, because the data are completely separated."))
    said = "A marginal mean is the model's prediction at one value of a predictor, with the others held or averaged."
    if fitted.effects and fitted.model.family.link.name != "identity":
        said += " It is for a typical group, whose random effects are zero, and is not the mean over all groups."
    if rest := [code(" × ".join(view)) for view in views[_MOST_VIEWS:]]:
        said += f" Those for {join(rest, limit=5)} are not shown."
    shown = (_view(fitted, grid, number, *view) for number, view in enumerate(views[:_MOST_VIEWS], 1))
    return Stack([Paragraph(Text(said)), *shown])


def _views(fitted: Fitted, grid: Grid) -> list[tuple[str, ...]]:
    """The predictor for the axis, and any that it interacts with, for each term that no other contains."""
    terms = [dict.fromkeys(name for v in term.variables for name in v.sources) for term in fitted.model.terms.values()]
    views = []
    for names in terms:
        if names and not any(names.keys() < other.keys() for other in terms):
            # A covariate takes the axis, or else the factor with the most levels.
            first, *others = sorted(names, key=lambda name: (not _is_covariate(grid, name), -len(grid.values[name])))
            views.append((first, *[name for name in others if len(grid.values[name]) <= _MOST_SERIES][:1]))
    return list(dict.fromkeys(views))


def _is_covariate(grid: Grid, name: str) -> bool:
    return name not in grid.factors and len(grid.values[name]) == 1


def _view(fitted: Fitted, grid: Grid, number: int, of: str, by: str | None = None) -> Block:
    names, levels = [of, by] if by else [of], len(grid.values[of])
    if levels > _MOST_ON_AXIS:
        return Paragraph(Text(f"The means for the {levels:,} levels of {code(of)} are too many to show."))
    at = {name: margins.typical(fitted.model.frame[name]) for name in names if _is_covariate(grid, name)}
    tables = []
    if by and of in at:
        held = {name: values for name, values in at.items() if name == by}
        tables.append(partial(margins.slopes_table, fitted, of, by=by, at=held, label=f"slopes-{number}"))
    elif math.prod(len(at.get(name, grid.values[name])) for name in names) <= _MOST_ROWS:
        tables.append(partial(_means, fitted, of, by, at, f"means-{number}"))
    if not by and 2 < levels <= _MOST_COMPARED:
        tables.append(partial(margins.pairwise_table, fitted, of, reverse=True, label=f"pairs-{number}"))
    subject = join(map(code, names))
    plot = attempt(f"The plot for {subject}", lambda: Illustration(effects(fitted, of, by), f"effect-{number}"))
    return Stack([*(attempt(f"A table for {subject}", table) for table in tables), plot])


def _means(fitted: Fitted, of: str, by: str | None, at: dict[str, NDArray], label: str) -> Table:
    """The table of means, with a caption that tells it from the others."""
    table = margins.means_table(fitted, of, by=by, at=at, label=label)
    chosen = f"The values of {of} are near its 10th, 50th and 90th percentiles." * (len(at.get(of, ())) == 3)
    caption = f"{table.caption}, by {join(filter(None, [of, by]))}"
    return replace(table, caption=caption, note=joined(chosen, table.note))
