"""`reduce`, and the reduction that it returns, which can also be taken one step at a time."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from mmreport import fitting
from mmreport.errors import ConvergenceWarning, DataError, ModelError
from mmreport.fitting import Fit
from mmreport.inference.result_frame import ResultFrame
from mmreport.model.varying import plain_terms
from mmreport.present.components import PCA
from mmreport.present.table import Table
from mmreport.present.text import Block, Text
from mmreport.workflows.reduction import frames, wording
from mmreport.workflows.reduction.evidence import Evidence, Rule, Trial
from mmreport.workflows.reduction.steps import Procedure, Step, named

if TYPE_CHECKING:
    from mmreport.present.figure import Plot

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Reduction(Block):
    """A random-effect structure on its way from maximal to parsimonious. Printing it shows the reasoning.

    It never changes: `accept`, `override`, `take`, `undo` and `finish` each return another.

    Attributes
    ----------
    history : tuple of Step
        The decisions so far.
    """

    procedure: Procedure
    history: tuple[Step, ...] = ()

    @property
    def start(self) -> Fit:
        """The fit that the reduction began with."""
        return self.procedure.start

    @property
    def current(self) -> Trial:
        """The present model's structure and figures."""
        return self.history[-1].after if self.history else self.procedure.origin

    @cached_property
    def fit(self) -> Fit:
        """The present model; at the end, the parsimonious one."""
        return self.current.fit(self.start)

    @property
    def formula(self) -> str:
        """The formula that gives `fit` on the same table, with the same family, contrasts and other options."""
        return self.current.formula

    def pca(self) -> PCA:
        """The principal components of the present model."""
        return self.fit.pca()

    @cached_property
    def suggestion(self) -> Step | None:
        """The next decision, as the procedure would make it; None at the end."""
        return next(self.procedure.open_steps(self.current, self.fit, self.history), None)

    @property
    def choices(self) -> list[Step]:
        """Every decision that is due, with the suggestion first."""
        return list(self.procedure.open_steps(self.current, self.fit, self.history))

    @property
    def done(self) -> bool:
        """Whether nothing is left to decide."""
        return self.suggestion is None

    def accept(self) -> Self:
        """Follow the suggestion."""
        return self.take(self._due())

    def override(self) -> Self:
        """Do the opposite of the suggestion: keep what it would drop, or drop what it would keep."""
        return self.take(self._due().overridden())

    def take(self, step: Step) -> Self:
        """Make one of the `choices`, or its opposite, ``step.overridden()``."""
        if not isinstance(step, Step) or step.before is not self.current:
            raise ModelError("That is not a step from the present model. Take one of this reduction's choices.")
        return replace(self, history=(*self.history, step))

    def drop(self, effect: str) -> Self:
        """Drop an effect, such as ``"x | item"``, whatever the evidence and the order of terms."""
        for group, name in named(self.current.structure, effect):
            step = self.procedure.consider(self.current, self.fit, "drop", group, name)
            self = self.take(replace(step, taken=True, basis="analyst"))
        return self

    def undo(self) -> Self:
        """Go back one decision."""
        if not self.history:
            raise ModelError("There is no step to undo: this is the starting model.")
        return replace(self, history=self.history[:-1])

    def finish(self) -> Self:
        """Follow every remaining suggestion."""
        while not self.done:
            self = self.accept()
        return self

    def _due(self) -> Step:
        if self.suggestion is None:
            raise ModelError("The reduction is finished. Use undo() to go back, or drop() to remove an effect.")
        return self.suggestion

    @cached_property
    def steps(self) -> pd.DataFrame:
        """A row for the start and for each decision, with its evidence and the model that it left."""
        return ResultFrame(frames.steps(self))

    @cached_property
    def fixed_effects(self) -> pd.DataFrame:
        """Columns `step`, `term`, `estimate`, `std_error` and `statistic`, for each model along the way."""
        return frames.fixed_effects(self)

    @property
    def overall(self) -> Evidence:
        """The present model against the starting one."""
        return Evidence.between(self.current, self.procedure.origin)

    @cached_property
    def second_look(self) -> pd.DataFrame:
        """Each dropped effect that could come back, tested together with its correlations in the present model."""
        return ResultFrame(frames.second_look(self))

    def describe(self, step: Step | None = None) -> Text:
        """Put a decision and its evidence into a sentence; by default, the suggestion."""
        step = step or self.suggestion
        return wording.decision(self, step) if step else Text("Nothing is left to decide.")

    def methods(self) -> Text:
        """A paragraph for the methods section of a paper."""
        return wording.methods(self)

    def notes(self) -> Block:
        """What the result depends on, and anything that speaks against it."""
        return wording.notes(self)

    def movement(self) -> Text:
        """Say how far the fixed effects moved, and whether any test changed its verdict."""
        return wording.movement(self)

    def table(self, *, label: str | None = "reduction") -> Table:
        """Tabulate the decisions."""
        return frames.steps_table(self, label)

    def fixed_table(self, *, label: str | None = "reduction-fixed") -> Table:
        """Tabulate the fixed effects at the start and now."""
        return frames.fixed_table(self, label)

    def plot(self) -> "Plot":
        """Draw the evidence at each step."""
        from mmreport.workflows.reduction.plots import path

        return path(self)

    def plot_fixed(self) -> "Plot":
        """Draw each fixed effect, with its uncertainty, along the way."""
        from mmreport.workflows.reduction.plots import fixed_effects

        return fixed_effects(self)

    def section(self) -> Block:
        """All of the above under a heading, as the model report shows it. The figures are saved as `figure` does."""
        from mmreport.workflows.reduction.section import section

        return section(self)

    def __str__(self) -> str:
        return str(wording.summary(self))

    def markdown(self, *, quarto: bool) -> str:
        """Return the principal components at the start, the decisions, the formula and the notes."""
        return wording.summary(self).markdown(quarto=quarto)

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _VERSION, "procedure": self.procedure, "history": self.history}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("version") != _VERSION:
            raise DataError("This reduction was saved by another version of mmreport. Run reduce again.")
        vars(self).update(state)


def reduce(
    formula: str | Fit,
    data: Any = None,
    family: str | None = None,
    *,
    criterion: str = "lrt",
    alpha: float = 0.05,
    protect: str | Iterable[str] = (),
    correlations: str = "test",
    drop_intercepts: bool = False,
    stepwise: bool = False,
    **options: Any,
) -> Reduction:
    """Reduce a random-effect structure to what the data support, after Bates, Kliegl, Vasishth and Baayen (2015).

    The correlations are removed, variance components are dropped one at a time, higher-order terms before those
    nested in them, and then correlations are tested among what is left. The fixed effects are never changed.

    Parameters
    ----------
    formula : str or Fit
        The maximal model, or its fit. `maximal_formula` derives one from a design.
    data, family, **options
        As for `fit`, when a formula is given.
    criterion : {"lrt", "aic", "bic"}
    alpha : float
        The level of the likelihood-ratio tests.
    protect : str or list of str
        Effects that are never dropped: ``"x"`` for every grouping factor, or ``"x | item"`` for one.
    correlations : {"test", "always", "never"}
        Whether each grouping factor's remaining effects get correlations.
    drop_intercepts : bool
        Whether an intercept may go once its slopes have, which removes its grouping factor.
    stepwise : bool
        Return at the starting model, to be advanced by `accept`, `override` and `undo`.

    Returns
    -------
    Reduction

    Examples
    --------
    >>> import mmreport as mm
    >>> mm.reduce("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy")).formula
    'Reaction ~ Days + (1 + Days || Subject)'
    """
    rule = Rule(criterion.lower() if isinstance(criterion, str) else criterion, alpha)
    start = _starting_fit(formula, data, options | ({"family": family} if family else {}))
    protect = protect if isinstance(protect, list | tuple | set | frozenset) else [protect]  # type: ignore[list-item]
    reduction = Reduction(Procedure(start, rule, protect, correlations, drop_intercepts))
    if stepwise:
        return reduction
    reduction = reduction.finish()
    if not reduction.fit.converged:
        warnings.warn(reduction.fit.messages[0].text, ConvergenceWarning, stacklevel=2)
    return reduction


def _starting_fit(formula: str | Fit, data: Any, options: dict[str, Any]) -> Fit:
    if isinstance(formula, Fit):
        if data is not None or options:
            raise ModelError("A fit already has its data and options. Give either a fit, or a formula with those.")
        start = formula
    elif data is None:
        raise ModelError("reduce() takes a fit, or a formula and a table: reduce('y ~ x + (x | g)', data).")
    else:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the first step records it
            start = fitting.fit(formula, data, **options)
    if start.classic:
        raise ModelError("A reduction compares certified maxima, which Classic does not give. Leave out procedure.")
    if not plain_terms(start.model):
        raise ModelError("There is no random term to reduce. Start from a model with a term such as (1 + x | g).")
    if start.unbounded or start.separating_groups:
        raise ModelError(f"This model cannot be reduced. {start.messages[0].text}")
    return start
