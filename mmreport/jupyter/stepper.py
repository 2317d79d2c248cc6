"""`explore_reduction`: take the decisions of a reduction one at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets as w

from mmreport.fitting import Fit
from mmreport.jupyter import markup, results
from mmreport.jupyter.exporter import Exporter
from mmreport.jupyter.lane import Turn
from mmreport.jupyter.markup import Item
from mmreport.jupyter.parts import Pane, button, row, show
from mmreport.jupyter.view import View
from mmreport.present.text import Text, code
from mmreport.workflows.reduction.reduction import Reduction, reduce


class Stepper(View):
    """The widget that `explore_reduction` returns. Each decision is worked out in the background."""

    def __init__(self, formula: str | Fit, data: Any, family: str | None, options: dict[str, Any]) -> None:
        super().__init__()
        state = self._recall(formula.model.formula if isinstance(formula, Fit) else formula, family, options)
        self._reduction: Reduction | None = None
        self._accept = button("Accept", self.accept, "Follow the suggestion", primary=True)
        self._override = button("Override", self.override, "Do the opposite")
        self._undo = button("Undo", self.undo, "Go back one decision")
        self._finish = button("Accept the rest", self.finish, "Follow every remaining suggestion")
        self._panes, self._model = [Pane(), Pane()], w.HTML()
        self._exporter = Exporter("reduction-report", lambda: self._reduction)
        buttons = row(self._accept, self._override, self._undo, self._finish)
        self._lay_out(self._model, self._news, buttons, *self._panes, self._exporter)

        def begin() -> Reduction:
            reduction = reduce(formula, data, family, stepwise=True, **options)
            for overridden in state.get("overridden", []):
                reduction = reduction.override() if overridden else reduction.accept()
            return reduction

        self._advance(begin)

    @property
    def reduction(self) -> Reduction | None:
        """The decisions so far, as `reduce` would return them, once any work that is under way has ended."""
        self._lane.wait()
        return self._reduction

    @property
    def fit(self) -> Fit | None:
        """The present model."""
        return reduction.fit if (reduction := self.reduction) else None

    def accept(self) -> None:
        """Follow the suggestion."""
        self._decide(Reduction.accept)

    def override(self) -> None:
        """Do the opposite of the suggestion."""
        self._decide(Reduction.override)

    def undo(self) -> None:
        """Go back one decision."""
        self._decide(Reduction.undo)

    def finish(self) -> None:
        """Follow every remaining suggestion."""
        self._decide(Reduction.finish)

    def _decide(self, decision: Callable[[Reduction], Reduction]) -> None:
        """Decide on the step that is on show, so that a double click does not accept one that nobody saw."""
        if shown := self._reduction:
            self._advance(lambda: decision(shown))

    def _advance(self, step: Callable[[], Reduction]) -> None:
        def work(turn: Turn) -> None:
            reduction = step()
            news = markup.as_html(reduction.describe())  # this fits the models of the next decision
            with turn:
                self._reduction = reduction
                self._model.value = markup.as_html(_heading(reduction))
                title = "Finished" if reduction.done else f"Suggested step {len(reduction.history) + 1}"
                self._tell("good" if reduction.done else "hint", f"<strong>{title}</strong>{news}")
                self._panes[0].fill(reduction, lambda _: _components(reduction))
                self._panes[1].fill(reduction, lambda _: _decisions(reduction))
                self._enable()
                self._remember(overridden=[each.basis == "analyst" for each in reduction.history])

        with self._lane.changed:
            self._tell("busy", "<p>Fitting the models of the next decision…</p>")
            show(self._exporter, self._reduction)
            self._lane.submit(work)

    def _enable(self) -> None:
        reduction = self._reduction
        step = reduction.suggestion if reduction else None
        self._accept.disabled = self._override.disabled = self._finish.disabled = step is None
        self._undo.disabled = not (reduction and reduction.history)
        self._accept.description = f"Accept: {step.action}" if step else "Accept"
        self._override.description = f"Override: {step.overridden().action}" if step else "Override"
        show(self._exporter, reduction)

    def _still_shown(self) -> str:
        self._enable()
        return results.still_shown(self._reduction.fit if self._reduction else None)

    def _static(self) -> Iterator[Item]:
        if reduction := self._reduction:
            yield _heading(reduction)
            yield from (*_components(reduction), *_decisions(reduction))
            if not reduction.done:
                yield Text(f"The next suggestion: {reduction.describe()}")


def _heading(reduction: Reduction) -> Text:
    return Text(f"The present model is {code(reduction.formula)}.")


def _components(reduction: Reduction) -> Iterator[Item]:
    if pca := reduction.pca():
        yield from (pca.sentence(), pca.table(label=None), pca.plot())


def _decisions(reduction: Reduction) -> Iterator[Item]:
    if reduction.history:
        yield reduction.table(label=None)
    if reduction.done:
        yield reduction.methods()


def explore_reduction(formula: str | Fit, data: Any = None, family: str | None = None, **options: Any) -> Stepper:
    """Reduce a random-effect structure step by step: accept each suggestion, override it, or undo it.

    Parameters
    ----------
    formula, data, family, **options
        As for `reduce`.

    Returns
    -------
    Stepper
        A widget, with the current `fit` and the `reduction` so far.
    """
    return Stepper(formula, data, family, options)
