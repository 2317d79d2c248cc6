"""Which predictors are coded awkwardly for a search in the user's units, and a coding that is not."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmreport.data.names import quoted
from mmreport.errors import DataError, ModelError
from mmreport.fitting import Fit
from mmreport.inference.engine import problem_for
from mmreport.inference.nesting import spans
from mmreport.model import Model
from mmreport.model.syntax import rename_predictors

_FAR = 10  # standard deviations from zero at which a slope and its intercept are almost the same thing
_UNEVEN = 30  # an SD this many times above or below 1 is far from the scale of lme4's steps


@dataclass(frozen=True, eq=False)
class Recoding:
    """New columns, and the formula that fits the same model with them.

    Attributes
    ----------
    columns : dict
        For each new column, the arithmetic that makes it, such as ``{"year_c": "(year - 2010) / 10"}``.
    formula : str
    fit : Fit
        The recoded model, fitted as the original was.
    """

    columns: dict[str, str]
    formula: str
    fit: Fit


def predictor_table(model: Model) -> pd.DataFrame:
    """Each numeric predictor's `mean`, `sd`, `offset` from zero in SDs, and whether it is `far` or `uneven`."""
    names = model.numeric_predictors
    values = np.array([model.frame[name] for name in names], float).reshape(len(names), len(model.y))
    varying = values.std(axis=1) > 0
    table = pd.DataFrame({"mean": values.mean(axis=1), "sd": values.std(axis=1, ddof=1)}, names)[varying]
    table["offset"] = table["mean"].abs() / table["sd"]
    indicator = ((values == 0) | (values == 1)).all(axis=1)[varying]
    uneven = (np.abs(np.log(table["sd"])) > math.log(_UNEVEN)) & ~indicator
    return table.assign(far=(table["offset"] > _FAR) & ~indicator, uneven=uneven).rename_axis("predictor")


def rank_suspects(table: pd.DataFrame, first: set[str]) -> list[str]:
    """The awkward predictors, the likeliest cause first. An offset does more harm than a scale."""
    suspects = table[table["far"] | table["uneven"]]
    harm = suspects["offset"].where(suspects["far"], np.abs(np.log(suspects["sd"])))
    return sorted(suspects.index, key=lambda name: (name in first, suspects["far"][name], harm[name]), reverse=True)


def recode(fit: Fit, certified: Fit, table: pd.DataFrame, suspects: list[str]) -> Recoding | None:
    """Centre and scale each suspect, or only scale it, as far as that is seen to leave the model unchanged."""
    moves: dict[str, tuple[float, float]] = {}
    for name in suspects:
        unit = 10.0 ** round(math.log10(table["sd"][name]))
        centre = round(table["mean"][name], 1 - round(math.log10(unit)))
        for move in ((centre, unit), (0.0, unit)):
            if move != (0, 1) and _same_model(certified, moves | {name: move}):
                moves[name] = move
                break
    if not moves:
        return None
    model, columns = recoded(fit.model, moves)
    procedure = fit.method.procedure and replace(fit.method.procedure, start=None)
    return Recoding(
        columns, model.formula, Fit.search(model, replace(fit.method, procedure=procedure), problem_for(model))
    )


def recoded(model: Model, moves: dict[str, tuple[float, float]]) -> tuple[Model, dict[str, str]]:
    """The model with each predictor less a centre and over a unit, and the arithmetic that makes each new column."""
    names, values, recipes = {}, {}, {}
    for name, (centre, unit) in moves.items():
        new = name + ("_c" if centre else "_s")
        while new in model.frame or new in values:
            new += "_"
        shifted = f"{quoted(name)} {'-' if centre > 0 else '+'} {abs(centre):.15g}" if centre else quoted(name)
        scaled = f"({shifted})" if centre else shifted
        names[name], values[new] = new, (model.frame[name].to_numpy(float) - centre) / unit
        recipes[new] = shifted if unit == 1 else f"{scaled} / {unit:g}" if unit > 1 else f"{scaled} * {1 / unit:g}"
    return model.with_formula(rename_predictors(model.formula, names), values), recipes


def _same_model(certified: Fit, moves: dict[str, tuple[float, float]]) -> bool:
    """Whether the recoded design can make every column of the old one, within each term."""
    try:
        old, new = certified.model.design, recoded(certified.model, moves)[0].design
    except (DataError, ModelError):  # such as the log of a centred value
        return False
    blocks = [(old.x, new.x)]
    for a, b in zip(old.random, new.random, strict=True):
        blocks += (
            list(zip(a.values[:, None], b.values[:, None], strict=True)) if a.independent else [(a.values, b.values)]
        )
    return np.allclose(old.offset, new.offset) and all(spans(b, a) for a, b in blocks)
