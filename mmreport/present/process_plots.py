"""The plot of a Gaussian process's curve."""

import numpy as np
import pandas as pd
import plotnine as p9

from mmreport.inference.process_estimates import process_curve, process_position
from mmreport.inference.record import Fitted
from mmreport.present import facts, style
from mmreport.present.figure import Plot
from mmreport.present.inline import significant
from mmreport.present.labels import response_axis
from mmreport.present.text import code, joined

_MOST_POINTS = 3000


def process(fitted: Fitted, term: str | None = None, level: float = 0.95) -> Plot:
    """Plot the curve of a Gaussian process, by default the first, with its confidence band over the data."""
    position = process_position(fitted, term)
    model, found = fitted.model, fitted.model.design.random[position].process
    assert found is not None
    curve, along = process_curve(fitted, position, level).rename_axis("x").reset_index(), found.inputs[0]
    rows = np.flatnonzero(found.places >= 0)
    rows = rows if len(rows) <= _MOST_POINTS else np.random.default_rng(0).choice(rows, _MOST_POINTS, replace=False)
    x = found.positions[found.places[rows], 0] * found.reach + found.centre[0]
    points = pd.DataFrame({"x": x, "estimate": (model.y / model.trials)[rows]})
    response = response_axis(fitted)
    plot = (
        Plot(curve, p9.aes("x", "estimate"))
        + p9.geom_point(data=points, color=style.INK, alpha=0.6 if len(rows) < 300 else 0.2, size=1.8, stroke=0)
        + p9.geom_ribbon(p9.aes(ymin="conf_low", ymax="conf_high"), fill=style.PALETTE[0], alpha=0.25)
        + p9.geom_line(color=style.PALETTE[0], size=1)
        + p9.scale_x_continuous(labels=style.axis_numbers)
        + p9.scale_y_continuous(labels=style.axis_numbers)
        + p9.labs(x=style.literal(along), y=style.literal(response))
        + style.theme(3.6)
    )
    said = [f"The curve of {code(found.name)} with its {facts.confidence(level)} confidence band, over the data."]
    if len(model.design.columns) > 1 or len(model.design.random) > 1 or len(found.inputs) > 1:
        said.append("The rest of the model is held at typical values, but the points are as observed.")
    if len(rows) == _MOST_POINTS:
        said.append(f"{_MOST_POINTS:,} of the rows are drawn.")
    low, high = (significant(value) for value in (curve["estimate"].min(), curve["estimate"].max()))
    alt = f"Points of {response} against {along}, with a curve and its band. The curve runs between {low} and {high}."
    return plot.described(joined(*said, facts.provisional(fitted)), alt)
