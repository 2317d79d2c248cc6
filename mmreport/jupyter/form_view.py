"""A field for each declared parameter, and buttons that run something with their values and cancel it."""

from collections.abc import Iterator
from html import escape
from typing import Any

import ipywidgets as w

from mmreport.jupyter.drafts import choices_of
from mmreport.jupyter.lane import Turn
from mmreport.jupyter.markup import Item
from mmreport.jupyter.parts import button, labelled, row, show, styled
from mmreport.jupyter.view import View
from mmreport.present.table import Column, Table
from mmreport.publish.parameter import Parameter, as_typed


class Form(View):
    """The widget that `form` returns.

    Attributes
    ----------
    fields : dict
        Each parameter's control. Its ``value`` is text, as it would be typed on the command line.
    """

    def __init__(self, title: str, parameters: dict[str, Parameter], *beside: w.Widget) -> None:
        super().__init__()
        self._title, self._parameters, self._output = title, parameters, styled(w.HTML(), "text")
        self._result: Any = None
        self._recalled = self._recall(title, {name: as_typed(each.default) for name, each in parameters.items()})
        typed = {name: as_typed(each.default) for name, each in parameters.items()} | self._recalled.get("typed", {})
        self.fields = {name: _field(name, each, typed[name]) for name, each in parameters.items()}
        rows = [
            labelled(name, self.fields[name], styled(w.Label(f"{each.description} ({each.allowed})"), "help"))
            for name, each in parameters.items()
        ]
        self._start, self._stop = button("Run", self.run, primary=True), button("Cancel", self.cancel)
        self._bar = w.IntProgress()
        heading, actions = w.HTML(f"<h3>{escape(title)}</h3>"), row(*beside, self._start, self._stop, self._bar)
        self._lay_out(heading, styled(w.VBox(rows), "controls"), actions, self._news, self._output)
        self._set_running(False)

    @property
    def result(self) -> Any:
        """The last good result, once any run has ended: a study's table, or the path of a page. At first, None."""
        self._lane.wait()
        return self._result

    def run(self) -> None:
        """Start a run with the values in the fields."""
        typed = {name: field.value for name, field in self.fields.items()}

        def work(turn: Turn) -> None:
            result, news, output = self._run(typed, turn)
            with turn:
                self._result, self._output.value = result, output
                self._tell("good", news)
                self._set_running(False)
                self._remember(typed=typed)

        with self._lane.changed:
            self._tell("busy", "<p>Starting…</p>")
            self._set_running(True)
            self._lane.submit(work)

    def cancel(self) -> None:
        """Stop the run, and keep the last result."""
        with self._lane.changed:
            if self._lane.newest:
                self._lane.cancel()
                self._tell("hint", "<p>Cancelled.</p>" + self._still_shown())

    def _run(self, typed: dict[str, str], turn: Turn) -> tuple[Any, str, str]:
        """Return the result, and the HTML that announces it and that shows it."""
        raise NotImplementedError

    def _progress(self, turn: Turn, done: int, total: int, text: str) -> None:
        with turn:
            self._bar.max, self._bar.value = total, done
            self._tell("busy", f"<p>{escape(text)}</p>")

    def _set_running(self, running: bool) -> None:
        self._start.disabled, self._bar.value = running, 0
        show(self._stop, running)
        show(self._bar, running)

    def _still_shown(self) -> str:
        self._set_running(False)
        return "" if self._result is None else "<p>The result below is from the last run that ended.</p>"

    def _static(self) -> Iterator[Item]:
        values, meanings = (
            [each.value for each in self.fields.values()],
            [p.description for p in self._parameters.values()],
        )
        cells = {"Parameter": list(self.fields), "Value": values, "Meaning": meanings}
        yield Table([Column(heading, column, numeric=False) for heading, column in cells.items()], self._title)


def _field(name: str, parameter: Parameter, text: str) -> w.Widget:
    choices = choices_of(parameter)
    return w.Text(text, tooltip=name) if choices is None else w.Dropdown(options=choices, value=text, tooltip=name)
