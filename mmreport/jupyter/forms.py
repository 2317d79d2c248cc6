"""`form`: run a tutorial, a page or a study from its declared parameters."""

import os
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as w
import pandas as pd

from mmreport.errors import ModelError, ParameterError, RenderError
from mmreport.jupyter import markup
from mmreport.jupyter.exporter import FORMATS, wrote
from mmreport.jupyter.form_view import Form
from mmreport.jupyter.job import Job, Request
from mmreport.jupyter.lane import Turn
from mmreport.jupyter.markup import Item
from mmreport.present import tables
from mmreport.present.figure import Plot
from mmreport.present.inline import count
from mmreport.present.text import Text, code
from mmreport.publish.page import Page, read_page
from mmreport.publish.parameter import Parameter, as_typed
from mmreport.workflows import summaries
from mmreport.workflows.study import study
from mmreport.workflows.tidy import RESERVED

_OF_A_STUDY = {
    "replicates": Parameter(int, 100, "Replicates of each condition", min=1),
    "seed": Parameter(int, 1, "Seed of the random numbers", min=0),
}
_STATISTICS = ("Mean", "MC error", "Lower", "Upper", "SD", "Replicates", "Failed")  # headings for `summaries.mean`


class PageForm(Form):
    """Renders a page into the current folder."""

    def __init__(self, page: Page) -> None:
        self._page, self._format = page, w.Dropdown(options=list(FORMATS.items()), tooltip="The page's format")
        self._job: Job | None = None
        super().__init__(page.title, page.parameters, self._format)

    def cancel(self) -> None:
        """Stop the render, and keep the last page."""
        with self._lane.changed:
            super().cancel()
            if self._job:
                self._job.cancel()

    def _run(self, typed: dict[str, str], turn: Turn) -> tuple[Path, str, str]:
        given = {name: text for name, text in typed.items() if text != as_typed(self._parameters[name].default)}
        self._page.values(given)
        path = Path(self._page.name + self._format.value).absolute()
        with turn:
            if self._job:
                self._job.cancel()
            job = self._job = Job(
                Request(str(self._page.path), str(path), given), lambda status: self._watch(turn, status)
            )
        if (status := job.wait())["state"] != "done":
            cell = f"\nIn this cell:\n\n{status['code']}" if "code" in status else ""
            raise RenderError(status.get("message", "Cancelled.") + cell)
        return path, wrote(path), _framed(path) if path.suffix == ".html" else ""

    def _watch(self, turn: Turn, status: dict[str, Any]) -> None:
        with self._lane.changed:
            if self._lane.newest is turn and status["state"] == "running":
                cell, cells = status["cell"], status["cells"]
                self._progress(turn, cell - 1, cells, f"Running cell {cell} of {cells}")


class StudyForm(Form):
    """Runs a study, and shows a summary of its table."""

    def __init__(self, function: Callable[..., Any], summary: Any, declared: dict[str, Parameter]) -> None:
        self._function, self._summary = function, summary
        self._conditions = [name for name in declared if name not in _OF_A_STUDY]
        first_line = (function.__doc__ or "").strip().partition("\n")[0]
        title = first_line or f"A study of {getattr(function, '__name__', 'a function')}"
        super().__init__(title, declared | {name: each for name, each in _OF_A_STUDY.items() if name not in declared})
        if self._recalled:
            self.run()

    def _run(self, typed: dict[str, str], turn: Turn) -> tuple[pd.DataFrame, str, str]:
        values = {name: each.checked(typed[name], name) for name, each in self._parameters.items()}
        levels = {name: values[name] if self._parameters[name].is_list else [values[name]] for name in self._conditions}

        def progress(done: int, total: int) -> None:
            self._progress(turn, done, total, f"{count(done)} of {count(total, 'replicate')}")

        table = study(self._function, levels or None, values["replicates"], seed=values["seed"], progress=progress)
        errors = table["error"].dropna()
        if len(errors) == len(table):
            raise ModelError(f"Every replicate failed, the first with {errors.iloc[0]}")
        ran = len(table[[*self._conditions, "replicate"]].drop_duplicates())
        news = f"<p>Ran {count(ran, 'replicate')}, of which {count(len(errors)) if len(errors) else 'none'} failed.</p>"
        shown = (
            markup.picture(item) if isinstance(item, Plot) else markup.as_html(item) for item in self._shown(table)
        )
        return table, news, "".join(shown)

    def _shown(self, table: pd.DataFrame) -> list[Item]:
        if self._summary:
            found = self._summary(table)
            if isinstance(found, pd.DataFrame):
                return [tables.table(found)]
            return [Text(found) if isinstance(found, str) else found]
        by = [name for name in self._conditions if table[name].nunique() > 1]
        outputs = table.drop(columns=[*self._conditions, *RESERVED], errors="ignore").infer_objects()
        numeric = list(outputs.select_dtypes(["number", "bool", "boolean"]))
        means = [_means(table, name, by) for name in numeric]
        return [*means] or [Text("No output is a number. The whole table is this form's result.")]

    def _static(self) -> Iterator[Item]:
        yield from super()._static()
        yield from () if self._result is None else self._shown(self._result)


def _means(table: pd.DataFrame, output: str, by: list[str]) -> Item:
    found = summaries.mean(table, output, by).set_axis([*by, *_STATISTICS], axis=1)
    return tables.table(found, f"The mean of {code(output)}, with its Monte Carlo error and 95% limits")


def _framed(path: Path) -> str:
    """The page in a frame with no origin, from which it cannot act on the session."""
    page = path.read_text(encoding="utf-8").replace("<head>", '<head><base href="about:srcdoc">', 1)
    return f'<iframe sandbox="allow-scripts" title="{escape(path.name)}" srcdoc="{escape(page)}"></iframe>'


def form(
    subject: str | os.PathLike[str] | Page | Callable[..., Any],
    /,
    summary: Callable[[pd.DataFrame], Any] | None = None,
    **parameters: Parameter,
) -> Form:
    """Make a form that runs a tutorial, a page or a study, with progress and a way to cancel.

    Parameters
    ----------
    subject : str, Path, Page or callable
        A tutorial's name or a page's file, which declare their own parameters; or a function as `study` takes it.
    summary : callable, optional
        From a study's table to a DataFrame, table or sentence. By default, each output's mean in each condition.
    **parameters : Parameter
        A study's conditions. A list holds the levels to cross. `replicates` and `seed` are added unless declared.

    Returns
    -------
    Form
        A widget, with the latest `result`.
    """
    if wrong := [name for name, each in parameters.items() if not isinstance(each, Parameter)]:
        raise ParameterError(f"Declare {wrong[0]} as {wrong[0]}=mm.Parameter(type, default, description).")
    if callable(subject):
        return StudyForm(subject, summary, parameters)
    if parameters or summary:
        raise ParameterError("A page declares its own parameters and shows its own results. Give only its name.")
    return PageForm(subject if isinstance(subject, Page) else read_page(subject))
