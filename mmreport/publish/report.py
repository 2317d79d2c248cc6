"""The model report."""

import os
import pickle
from pathlib import Path

from mmreport.fitting import Fit
from mmreport.present.inline import code
from mmreport.publish.output import Output
from mmreport.publish.render import TEMPLATES, render


def report(fit: Fit, path: str | os.PathLike[str], title: str | None = None, *, to: str | None = None) -> Path:
    """Write a page that describes a fit: its data, model, convergence, estimates and residuals.

    Parameters
    ----------
    fit : Fit
        The result of `mmreport.fit`.
    path : str or Path
        The file to write. Its folder must exist.
    title : str, optional
        The page's title, taken literally. The default names the response.
    to : {"html", "docx", "pdf", "gfm"}, optional
        The format. By default the suffix of `path` decides, and a path without one gets ``.html``.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    RenderError
        If the page cannot be made. An earlier file at `path` is left as it was.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"report() takes the result of mmreport.fit() first, not a {type(fit).__name__}.")
    model = fit.model
    kind = "mixed model" if model.design.random else "regression model"
    default = f"A binomial {kind}" if model.response.startswith("cbind(") else f"A {kind} of {model.response}"
    return render(
        TEMPLATES / "report.qmd",
        Output.checked(path, to, data=model.source),
        parameters={"fit": "fit.pickle"},
        files={"fit.pickle": pickle.dumps(fit)},
        metadata={"title": title or default, "subtitle": code(model.formula)},
    )
