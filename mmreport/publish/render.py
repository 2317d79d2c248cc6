"""Render a page in a scratch folder, in our look, and put the result in place only when it is whole."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmreport.errors import RenderError
from mmreport.publish.embedding import embed
from mmreport.publish.execution import Progress, execute, scratch_folder
from mmreport.publish.inputs import included_inputs
from mmreport.publish.manifest import manifest_of
from mmreport.publish.notebook import marked, write_notebook
from mmreport.publish.output import FORMATS, Output
from mmreport.publish.page import Page, read_page
from mmreport.publish.staging import gather_images


def render(
    page: str | os.PathLike[str] | Page,
    output: str | os.PathLike[str] | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    to: str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Run a tutorial or a page of your own, and write the result.

    Parameters
    ----------
    page : str, Path or Page
        A tutorial's name, or a ``.qmd`` or ``.ipynb`` file, which is only read. Its code runs in its own folder.
    output : str or Path, optional
        The file to write. By default it is named after the page, in the current folder.
    parameters : mapping, optional
        Values for the parameters that the page declares. They are checked before anything runs.
    to : {"html", "docx", "pdf", "gfm", "ipynb"}, optional
        The format. By default the suffix of `output` decides, and without one it is HTML.
    progress : callable, optional
        Called as each cell starts, with its number, the number of cells and its label. If it raises, the render ends.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    ParameterError
        If a parameter is unknown or its value is not allowed.
    ClaimError
        If the results contradict a claim.
    RenderError
        For these two and any other failure. An earlier output is left as it was.
    """
    page = page if isinstance(page, Page) else read_page(page)
    values = page.values(parameters)
    target = Output.checked(output, to) if output else Output.named(page.name, to)
    if target.path.exists() and page.path.exists() and target.path.samefile(page.path):
        raise RenderError(f"{target.path} is the page's source, and would be overwritten. Choose another output.")
    for value in (page.path, *values.values()):
        if isinstance(value, Path):
            Output.checked(target.path, data=str(value))
    with scratch_folder() as scratch:
        if is_notebook := target.format is FORMATS["ipynb"]:
            markdown = Output(target.path.with_suffix(".md"), FORMATS["gfm"])
            run = execute(marked(page), values, markdown, scratch, progress, {"execute": {"echo": False}})
            run = replace(run, page=page)
            run.inputs.files |= included_inputs(page)
        else:
            run = execute(page, values, target, scratch, progress)
        if target.path.resolve() in {path.resolve() for path in run.inputs.files}:
            raise RenderError(f"The page reads {target.path}, and would overwrite it. Choose another output.")
        result = run.staged.with_suffix(target.format.suffixes[0])
        if is_notebook:
            write_notebook(page, run.staged.with_suffix(".md"))
        elif target.format is FORMATS["gfm"]:
            gather_images(result, target.figures)
        embed(manifest_of(run, target.path.resolve().parent), result)
        target.take(result)
    return target.path
