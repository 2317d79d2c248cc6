"""How the subject of a model report is made from a data file, in plain values that hold no code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmreport.data.options import Options
from mmreport.data.origin import file_origin
from mmreport.data.reading import file_table
from mmreport.errors import RenderError
from mmreport.fitting import Fit, fit
from mmreport.workflows.reduction.reduction import Reduction, reduce

_FIT_OPTIONS = ("family", "link", "reml", "weights", "nagq", "contrasts")


def recipe_for(subject: Fit | Reduction) -> dict[str, Any]:
    """Describe a fit or an automatic reduction. The recipe is empty if plain values cannot repeat it."""
    if isinstance(subject, Fit):
        return subject.origin or {}
    if not (subject.start.origin and subject.done) or any(step.basis == "analyst" for step in subject.history):
        return {}
    return subject.start.origin | {"reduce": subject.procedure.settings}


def follow(recipe: Mapping[str, Any], data: Path) -> tuple[Fit | Reduction, dict[str, Any]]:
    """Make the subject again from `data`, and return it with its new recipe."""
    options = {name: recipe[name] for name in _FIT_OPTIONS if name in recipe}
    try:
        fitted = fit(recipe["formula"], file_table(data, Options(**recipe.get("reading", {}))), **options)
        subject = reduce(fitted, **recipe["reduce"]) if "reduce" in recipe else fitted
    except TypeError as error:
        raise RenderError(f"The manifest's account of the model is damaged ({error}). Make the report again.") from None
    return subject, {**recipe, **file_origin(data)}
