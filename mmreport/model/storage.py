"""A model as plain values, which do not change when the classes of this package do."""

from typing import Any

from mmreport.data.factor import Factor
from mmreport.data.table import Rows
from mmreport.model.blueprint import learn_design
from mmreport.model.expressions import Evaluator
from mmreport.model.family import make_family
from mmreport.model.formula import parse_formula
from mmreport.model.record import Model
from mmreport.model.sample import Sample

_AS_THEY_ARE = ("formula", "response", "y", "trials", "weights", "weighted", "notes")


def describe(model: Model) -> dict[str, Any]:
    """Return what `rebuild` needs: the columns of the rows used, and the choices that made a design of them."""
    sample = model._sample
    return {name: getattr(model, name) for name in _AS_THEY_ARE} | {
        "family": (model.family.name, model.family.link.name),
        "dates": model.dates,
        "outcomes": model._outcomes,
        "rows": (sample.given.count, sample.given.index, sample.given.source, sample.given.lines),
        "sample": (sample.kept, sample.dropped),
        "columns": {use: (c.codes, c.levels) if isinstance(c, Factor) else c for use, c in model._columns.items()},
        "contrasts": model.contrasts,
    }


def rebuild(state: dict[str, Any]) -> Model:
    """Return the model that `describe` described."""
    sample = Sample(Rows(*state["rows"]), *state["sample"])
    columns = {use: Factor(*c) if isinstance(c, tuple) else c for use, c in state["columns"].items()}
    rows = Evaluator(columns, {}, sample.describe)
    formula = parse_formula(state["formula"])
    blueprint, design = learn_design(formula, rows, len(sample), state["contrasts"])
    return Model(
        **{name: state[name] for name in _AS_THEY_ARE},
        family=make_family(*state["family"], known_errors=formula.response.calls("se")),
        design=design,
        dates=state.get("dates", ()),
        _outcomes=state["outcomes"],
        _sample=sample,
        _blueprint=blueprint,
        _columns=columns,
    )
