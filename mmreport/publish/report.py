"""The model report."""

import os
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

from mmreport.fitting import Fit
from mmreport.present.facts import response
from mmreport.present.inline import code
from mmreport.present.text import Text
from mmreport.publish.output import Output
from mmreport.publish.page import TEMPLATES, read_page
from mmreport.publish.recipe import recipe_for
from mmreport.publish.render import render
from mmreport.workflows.reduction.reduction import Reduction


def report(
    fit: Fit | Reduction, path: str | os.PathLike[str], title: str | None = None, *, to: str | None = None
) -> Path:
    """Write a page that describes a fit: its design, methods, verdict, estimates, marginal means and checks.

    Parameters
    ----------
    fit : Fit or Reduction
        The result of `mmreport.fit`, or of `mmreport.reduce`, whose steps then get a section.
    path : str or Path
        The file to write. Its folder must exist.
    title : str, optional
        The page's title, taken literally. The default names the response.
    to : {"html", "docx", "pdf", "gfm", "ipynb"}, optional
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
    subject, fit = fit, fit.fit if isinstance(fit, Reduction) else fit
    if not isinstance(fit, Fit):
        raise TypeError(f"report() takes the result of mmreport.fit() first, not a {type(fit).__name__}.")
    model = fit.model
    kind = "mixed model" if model.design.random else "regression model"
    default = f"A binomial {kind}" if model.response.startswith("cbind(") else f"A {kind} of {response(fit)}"
    output, page = Output.checked(path, to, data=model.source), read_page(TEMPLATES / "report.qmd")
    heading = {"title": Text(title or default), "subtitle": code(model.formula)}
    fields = page.front_matter | {name: text.markdown(quarto=True) for name, text in heading.items()}
    with tempfile.TemporaryDirectory(prefix="mmreport-") as folder:
        (stored := Path(folder, "fit.pickle")).write_bytes(pickle.dumps(subject))
        page = replace(page, front_matter=fields, model=recipe_for(subject))
        return render(page, output.path, parameters={"fit": stored})
