"""What every widget shares: background work, a line of news, and a static form for rendered pages."""

import hashlib
import json
import warnings
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, Self

import ipywidgets as w
from IPython.display import DisplayHandle, display

from mmreport.errors import ConvergenceWarning, NuggetWarning
from mmreport.jupyter import markup, memory
from mmreport.jupyter.lane import Lane
from mmreport.jupyter.markup import Item
from mmreport.jupyter.parts import Pane, styled
from mmreport.present.figure import Plot, figure
from mmreport.surroundings import in_quarto

_STYLE = f"<style>{Path(__file__).with_name('widgets.css').read_text(encoding='utf-8')}</style>"
_FIGURE_NUMBERS = count(1)
FIRST_FIT = "<p>Fitting… The first fit after installing also compiles the fitter, which may take half a minute.</p>"


class View(w.VBox):
    """A widget. A subclass calls `_recall` with its arguments, lays itself out, and `_remember`s each good state."""

    def __init__(self) -> None:
        super().__init__()
        styled(self, "widget")
        self._news, self._lane, self._panes = w.HTML(), Lane(self._fail), list[Pane]()
        self._error: Exception | None = None
        self._key, self._state, self._handles = "", dict[str, Any](), list[DisplayHandle]()
        for category in (ConvergenceWarning, NuggetWarning):  # a widget shows its fit's own messages
            warnings.filterwarnings("ignore", category=category, module=r"mmreport\.jupyter\.")

    @property
    def error(self) -> Exception | None:
        """Why the latest change failed, if it did. It waits for work that is under way."""
        self._lane.wait()
        return self._error

    def wait(self) -> Self:
        """Return once everything on show is up to date."""
        for lane in (self._lane, *(pane.lane for pane in self._panes)):
            lane.wait()
        return self

    def _lay_out(self, *children: w.Widget) -> None:
        self.children = [styled(w.HTML(_STYLE), "style"), *children]

    def _tell(self, tone: str, html: str) -> None:
        self._error, self._news.value = None, markup.notice(tone, html)

    def _fail(self, error: Exception) -> None:
        self._tell("bad", markup.fault(error) + self._still_shown())
        self._error = error

    def _still_shown(self) -> str:
        """What to say of the results that stay after an error."""
        return ""

    def _recall(self, *arguments: Any) -> dict[str, Any]:
        """In a render, return the state in which the widget with these arguments was left in the notebook."""
        text = json.dumps([type(self).__name__, *arguments], default=lambda value: type(value).__name__)
        self._key = hashlib.sha256(text.encode()).hexdigest()[:16]
        return memory.recall(self._key)

    def _remember(self, **state: Any) -> None:
        if (state := self._state | state) != self._state:
            self._state = state
            for handle in self._handles:
                handle.update(memory.record(self._key, state), raw=True)

    def _static(self) -> Iterable[Item]:
        """What stands for the widget in a rendered page."""
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        if in_quarto():
            if error := self.error:
                raise error
            for item in self._static():
                display(figure(item, f"widget-{next(_FIGURE_NUMBERS)}") if isinstance(item, Plot) else item)
            return
        display(self._repr_mimebundle_(), raw=True)
        with self._lane.changed:
            self._handles.append(DisplayHandle())
            self._handles[-1].display(memory.record(self._key, self._state), raw=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: a widget, which needs a running notebook>"
