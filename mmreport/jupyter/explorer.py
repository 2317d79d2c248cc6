"""`explore`: build a model by pointing or by typing, and leave with its report and its code."""

from collections.abc import Iterator
from typing import Any

import ipywidgets as w

from mmreport import fitting
from mmreport.errors import DataError, ModelError, one_of
from mmreport.fitting import Fit
from mmreport.jupyter import markup, results
from mmreport.jupyter.builder import FAMILIES, Builder
from mmreport.jupyter.exporter import Exporter
from mmreport.jupyter.lane import Turn
from mmreport.jupyter.markup import Item
from mmreport.jupyter.parts import Chips, Contents, Pane, button, row, set_menu, show, styled
from mmreport.jupyter.source import Source
from mmreport.jupyter.view import FIRST_FIT, View
from mmreport.model.formula import parse_formula
from mmreport.present.text import Text

TABS = ("Data", "Estimates", "Convergence", "Random effects", "Effects", "Checks", "Compare", "Code")
_OF_ONE_FAMILY = ("link", "reml", "nagq")
_WELCOME = "<p>Choose the <b>response</b> to explain, then its <b>predictors</b>, and the <b>groups</b>, such as \
subjects or sites, that were measured more than once. Or type a formula.</p>"


class Explorer(View):
    """The widget that `explore` returns."""

    def __init__(self, data: Any, formula: str, family: str, options: dict[str, Any]) -> None:
        super().__init__()
        self._family, self._options = one_of(family, list(FAMILIES), "family"), options
        self._fit: Fit | None = None
        self._pinned: dict[str, Fit] = {}
        try:
            self._source = Source(data)
        except DataError as error:
            self._lay_out(self._news)
            self._fail(error)
            return
        state = self._recall(self._source.name, formula, family, options)
        self._wanted = state.get("effect", ["", ""])
        self._build()
        for name, model in state.get("pinned", {}).items():
            self._pinned[name] = self._fitted(*model)
        self._tabs.selected_index = TABS.index(state.get("tab", "Data"))
        self._tell("hint", _WELCOME)
        self._refresh()
        self._builder.set(*state.get("model", (formula, family)))

    @property
    def fit(self) -> Fit | None:
        """The last good fit, once any fit that is under way has ended; None before the first."""
        self._lane.wait()
        return self._fit

    @property
    def formula(self) -> str:
        """The text in the formula's box. Setting it fits the model."""
        return str(self._builder.formula.value)

    @formula.setter
    def formula(self, text: str) -> None:
        self._builder.formula.value = text

    @property
    def pinned(self) -> dict[str, Fit]:
        """The pinned fits, by name."""
        return dict(self._pinned)

    @property
    def code(self) -> str:
        """Python that gives `fit` again."""
        return self._code_for(fit) if (fit := self.fit) else ""

    def pin(self) -> None:
        """Keep the fit on show, to compare later ones with."""
        if self._fit and self._fit not in self._pinned.values():
            number = 1 + max((int(name.split()[-1]) for name in self._pinned), default=0)
            self._set_pins(self._pinned | {f"model {number}": self._fit})

    def _build(self) -> None:
        self._builder = Builder(self._source, self._request)
        self._predictor, self._by = w.Dropdown(description="Effect of"), w.Dropdown(description="for each")
        self._pins = styled(Chips("Pinned", self._unpin), "pins")
        self._menus, self._listing = row(self._predictor, self._by), w.HTML()
        controls = {"Effects": [self._menus], "Compare": [self._pins]}
        self._panes = [Pane(*controls.get(title, ())) for title in TABS[:-1]]
        self._tabs = w.Tab([*self._panes, self._listing], titles=TABS)
        self._pin = button("Pin this fit", self.pin, "Keep this fit, to compare the next ones with")
        code = button("Python code", lambda: setattr(self._tabs, "selected_index", TABS.index("Code")))
        stem = self._source.name.partition(".")[0]
        self._exporter = Exporter(f"{stem}-report", lambda: self._fit, self._pin, code)
        self._following = False
        self._tabs.observe(lambda _: self._refresh(), "selected_index")
        for menu in (self._predictor, self._by):
            menu.observe(self._choose_effect, "value")
        self._lay_out(self._builder, self._news, self._exporter, self._tabs)

    def _options_for(self, family: str) -> dict[str, Any]:
        same = family == self._family
        options = {name: value for name, value in self._options.items() if same or name not in _OF_ONE_FAMILY}
        return options if family == "gaussian" else {"family": family} | options

    def _fitted(self, formula: str, family: str) -> Fit:
        return fitting.fit(formula, self._source.data, **self._options_for(family))

    def _code_for(self, fit: Fit) -> str:
        return self._source.code("fit = mm.fit", fit.model.formula, self._options_for(fit.model.family.name)) + "\nfit"

    def _request(self, formula: str, family: str) -> None:
        def work(turn: Turn) -> None:
            fit = self._fitted(formula, family)
            verdict = results.verdict(fit)
            with turn:
                first, self._fit = self._fit is None, fit
                if first and not self._tabs.selected_index:
                    self._tabs.selected_index = TABS.index("Estimates")
                self._refresh()
                self._tell(*verdict)
                self._remember(model=[formula, family])

        with self._lane.changed:
            self._tell("busy", "<p>Fitting…</p>" if self._fit else FIRST_FIT)
            self._lane.submit(work)

    def _set_pins(self, pinned: dict[str, Fit]) -> None:
        self._pinned = pinned
        self._remember(pinned={name: [fit.model.formula, fit.model.family.name] for name, fit in pinned.items()})
        self._refresh()

    def _unpin(self, pin: tuple[str, str], _: bool) -> None:
        self._set_pins({other: fit for other, fit in self._pinned.items() if other != pin[0]})

    def _choose_effect(self, _: object) -> None:
        with self._lane.changed:
            if not self._following:
                self._wanted = [self._predictor.value, self._by.value]
                self._remember(effect=self._wanted)
                self._refresh()

    def _refresh(self) -> None:
        """Bring the open tab up to date. The others wait until they are opened."""
        with self._lane.changed:
            fit, tab = self._fit, TABS[self._tabs.selected_index or 0]
            if tab == "Effects":
                self._offer_effects()
            for title, pane in zip(TABS, self._panes, strict=False):
                if title == tab:
                    pane.fill((fit, *self._pinned.values(), *self._effect()), self._contents(tab))
                elif pane.lane.newest:
                    pane.abandon()
            if tab == "Code":
                self._listing.value = markup.listing(self._code_for(fit)) if fit else markup.notice("hint", _WELCOME)
            pins = {(name, each.model.family.name): True for name, each in self._pinned.items()}
            self._pins.offer(pins, lambda pin: f"{pin[0]} ({pin[1]}) ✕")
            name = next((name for name, pinned in self._pinned.items() if pinned is fit), None)
            self._pin.description = f"Pinned as {name}" if name else "Pin this fit"
            show(self._exporter, fit)
            self._remember(tab=tab)

    def _predictors(self) -> list[str]:
        uses = parse_formula(self._fit.model.formula).fixed_uses if self._fit else ()
        return list(dict.fromkeys(name for name, _ in uses))

    def _effect(self) -> tuple[str, str]:
        """The predictor to plot and the one to split it by: the user's choice, as far as this model has them."""
        names, (predictor, by) = self._predictors(), self._wanted
        predictor = predictor if predictor in names else next(iter(names), "")
        return predictor, by if by in names and by != predictor else ""

    def _offer_effects(self) -> None:
        names, (predictor, by), self._following = self._predictors(), self._effect(), True
        set_menu(self._predictor, {name: name for name in names or [""]}, predictor)
        set_menu(self._by, {"": "—"} | {name: name for name in names if name != predictor}, by)
        show(self._menus, len(names) > 1)
        self._following = False

    def _contents(self, tab: str) -> Contents:
        fit, effect, fits = self._fit, self._effect(), dict(self._pinned)
        if tab == "Data":
            return lambda _: [self._source.table()]
        if fit is None:
            return lambda _: [Text("There is no fit yet.")]
        if fit not in fits.values():
            fits["current"] = fit
        return {
            "Estimates": lambda _: results.estimates(fit),
            "Convergence": lambda _: results.convergence(fit),
            "Random effects": lambda _: results.random_effects(fit),
            "Effects": lambda _: results.effects(fit, *effect),
            "Checks": lambda progress: results.checks(fit, progress),
            "Compare": lambda _: results.comparison(fits),
        }[tab]

    def _still_shown(self) -> str:
        return results.still_shown(self._fit)

    def _static(self) -> Iterator[Item]:
        tab = TABS[self._tabs.selected_index or 0]
        yield self._fit.summary() if self._fit else self._source.table()
        extra = dict.fromkeys([tab] * (tab in TABS[3:-1]) + ["Compare"] * bool(self._pinned))
        for title in extra if self._fit else ():
            try:
                yield from self._contents(title)(None)
            except ModelError as error:
                yield Text(str(error))


def explore(data: Any, formula: str = "", family: str = "gaussian", **options: Any) -> Explorer:
    """Build a model in a notebook, by choosing its parts or by typing its formula.

    Parameters
    ----------
    data : frame, dict or path
        As for `fit`.
    formula, family : str, optional
        The model to begin with.
    **options
        Passed to `fit`, such as `weights` or `contrasts`. `link`, `reml` and `nagq` hold only for the first `family`.

    Returns
    -------
    Explorer
        A widget, with the current `fit`, the `pinned` fits and the `code` that reproduces the fit.
    """
    return Explorer(data, formula, family, options)
