"""Mixed models in Python, from a spreadsheet to a published page."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `mmreport --help` waits for neither numba nor pandas, and a fit not for plotnine.
_HOMES = {
    "ConvergenceWarning": "errors",
    "DataError": "errors",
    "ModelError": "errors",
    "NuggetWarning": "errors",
    "RenderError": "errors",
    "ParameterError": "errors",
    "ClaimError": "errors",
    "Classic": "inference.classic",
    "Fit": "fitting",
    "fit": "fitting",
    "Parameter": "publish.parameter",
    "parameters": "publish.running",
    "claim": "publish.running",
    "prose": "present.prose",
    "list_tutorials": "publish.page",
    "read_page": "publish.page",
    "render": "publish.render",
    "report": "publish.report",
    "render_grid": "publish.grid",
    "build_site": "publish.blog",
    "new_blog": "publish.scaffold",
    "new_post": "publish.scaffold",
    "read_manifest": "publish.embedding",
    "verify": "publish.verify",
    "all_fit": "workflows.optimisers",
    "diagnose": "workflows.diagnosis",
    "compare": "workflows.comparison",
    "reduce": "workflows.reduction.reduction",
    "Reduction": "workflows.reduction.reduction",
    "maximal_formula": "workflows.maximal",
    "possible_slopes": "workflows.maximal",
    "crossed": "workflows.crossing",
    "power": "workflows.power",
    "simulate": "workflows.simulation",
    "study": "workflows.study",
    "explore": "jupyter.explorer",
    "explore_coding": "jupyter.coding",
    "explore_reduction": "jupyter.stepper",
    "form": "jupyter.forms",
    "dataset": "data",
    "read_table": "data",
}
_NAMESPACES = dict.fromkeys(("inline", "plots", "sections", "sentences", "tables"), "present") | {
    "summaries": "workflows"
}
_NAMESPACES["priors"] = "inference.sampling"
__all__ = sorted([*_HOMES, *_NAMESPACES])


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f"mmreport.{_NAMESPACES[name]}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mmreport' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"mmreport.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
