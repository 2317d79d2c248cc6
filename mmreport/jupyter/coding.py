"""`explore_coding`: slide a predictor's centre and scale, and watch what each procedure makes of the same model."""

import math
from collections.abc import Iterator
from typing import Any

import ipywidgets as w

from mmreport import fitting
from mmreport.errors import ModelError, one_of
from mmreport.fitting import Fit
from mmreport.jupyter import markup
from mmreport.jupyter.lane import Turn
from mmreport.jupyter.markup import Item
from mmreport.jupyter.parts import Pane, button, labelled, set_menu, styled
from mmreport.jupyter.view import FIRST_FIT, View
from mmreport.present.inline import join
from mmreport.present.text import Text, code
from mmreport.workflows import coding_views
from mmreport.workflows.coding import Coding
from mmreport.workflows.recoding import predictor_table


class CodingExplorer(View):
    """The widget that `explore_coding` returns.

    Attributes
    ----------
    predictor, centre, scale
        The controls. Setting the ``value`` of one refits the model.
    """

    def __init__(self, formula: str, data: Any, family: str, predictor: str | None, options: dict[str, Any]) -> None:
        super().__init__()
        state = self._recall(formula, family, predictor, options)
        self._coding: Coding | None = None
        self._moves = {name: (centre, scale) for name, (centre, scale) in state.get("moves", {}).items()}
        self._panes, self._listening = [Pane()], False
        self.predictor = w.Dropdown(tooltip="The predictor to recode")
        self.centre = styled(w.FloatSlider(readout_format=".6", tooltip="Subtract this"), "centre")
        self.scale = styled(w.FloatLogSlider(1, step=0.1, readout_format=".3", tooltip="Then divide by this"), "scale")
        presets = button("As recorded", lambda: self._move(0, 1)), button("Centre and scale", self._standardise)
        rows = (
            labelled("Predictor", self.predictor, *presets),
            labelled("Centre", self.centre),
            labelled("Scale", self.scale),
        )
        self._controls = styled(w.VBox(rows), "controls")
        self.predictor.observe(lambda _: self._resume() if self._listening else None, "value")
        for slider in (self.centre, self.scale):
            slider.observe(lambda _: self._request() if self._listening else None, "value")

        def begin(_: Turn) -> None:
            self._original = fitting.fit(formula, data, family, **options)
            self._table = predictor_table(self._original.model)
            if self._table.empty:
                raise ModelError("This model has no numeric predictor to recode. Add one, outside any function.")
            names = list(self._table.index)
            chosen = one_of(state.get("predictor", predictor or self._table["offset"].idxmax()), names, "predictor")
            set_menu(self.predictor, {name: name for name in names}, chosen)
            self._lay_out(self._controls, self._news, *self._panes)
            self._resume()

        self._lay_out(self._news)
        self._tell("busy", FIRST_FIT)
        self._lane.submit(begin)

    @property
    def fit(self) -> Fit | None:
        """The default fit under the last good coding, once any work that is under way has ended."""
        self._lane.wait()
        return self._coding.fit if self._coding else None

    @property
    def classic(self) -> Fit | None:
        """The fit by lme4's procedure; None if that stopped with an error."""
        self._lane.wait()
        return self._coding.classic if self._coding else None

    def _standardise(self) -> None:
        mean, sd = self._table.loc[self.predictor.value, ["mean", "sd"]]
        self._move(round(mean / self.centre.step) * self.centre.step, 10.0 ** round(math.log10(sd)))

    def _move(self, centre: float, scale: float) -> None:
        """Fit the sliders to the predictor, so that both its own coding and the standard one are within reach."""
        mean, sd = self._table.loc[self.predictor.value, ["mean", "sd"]]
        power, self._listening = math.floor(math.log10(sd)), False
        with self.centre.hold_trait_notifications(), self.scale.hold_trait_notifications():
            step = self.centre.step = 10.0 ** (power - 1)
            self.centre.min = min(0, math.floor((mean - 3 * sd) / step) * step)
            self.centre.max = max(0, math.ceil((mean + 3 * sd) / step) * step)
            self.scale.min, self.scale.max = min(power, 0) - 2, max(power, 0) + 3
            self.centre.value, self.scale.value = centre, scale
        self._listening = True
        self._request()

    def _request(self) -> None:
        predictor = self.predictor.value
        move = float(f"{self.centre.value:.12g}"), float(f"{self.scale.value:.3g}")  # as the sliders show them
        moves = self._moves = self._moves | {predictor: move}

        def work(turn: Turn) -> None:
            coding = Coding.of(self._original, moves, predictor)
            with turn:
                self._coding = coding
                self._tell("hint" if coding.same_model else "caution", markup.as_html(_heading(coding)))
                self._panes[0].fill(coding, lambda _: _shown(coding))
                self._remember(predictor=predictor, moves=moves)

        self._lane.submit(work)

    def _resume(self) -> None:
        """Put the sliders where they were left for the chosen predictor."""
        self._move(*self._moves.get(self.predictor.value, (0, 1)))

    def _still_shown(self) -> str:
        return markup.as_html(Text("The results are still for:"), _heading(self._coding)) if self._coding else ""

    def _static(self) -> Iterator[Item]:
        if self._coding:
            yield _heading(self._coding)
            yield from _shown(self._coding)


def _heading(coding: Coding) -> Text:
    made = join(code(f"{name} = {recipe}") for name, recipe in coding.recipes.items())
    made = made if coding.recipes else f"{code(coding.column)} as it was recorded"
    model = f"{code(coding.fit.model.formula)}, with {made}."
    return Text(model + " This coding changes the model itself, and not only its labels." * (not coding.same_model))


def _shown(coding: Coding) -> Iterator[Item]:
    yield coding_views.side_by_side(coding)
    yield coding_views.messages(coding)
    try:
        yield coding_views.surface(coding)
    except ModelError as error:
        yield Text(str(error))


def explore_coding(
    formula: str, data: Any, family: str = "gaussian", *, predictor: str | None = None, **options: Any
) -> CodingExplorer:
    """See how a predictor's centre and scale affect lme4's procedure, beside the default fit.

    Parameters
    ----------
    formula, data, family, **options
        As for `fit`.
    predictor : str, optional
        The numeric column to begin with; by default the one that lies furthest from zero.

    Returns
    -------
    CodingExplorer
        A widget, with the current default `fit` and the `classic` one.
    """
    return CodingExplorer(formula, data, family, predictor, options)
