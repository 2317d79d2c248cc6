"""The explorer's controls. The formula is their one source of truth: a control rewrites it, and it sets them all."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations

import ipywidgets as w

from mmreport.data.names import quoted
from mmreport.errors import ModelError
from mmreport.jupyter.parts import Chips, labelled, set_menu, show, styled
from mmreport.jupyter.sketch import Sketch, has
from mmreport.jupyter.source import Source
from mmreport.model.formula import Product

FAMILIES = {
    "gaussian": "Measurements (Gaussian)",
    "poisson": "Counts (Poisson)",
    "negative_binomial": "Spread-out counts (negative binomial)",
    "binomial": "Yes or no, or successes (binomial)",
    "gamma": "Positive amounts (gamma)",
}
_MOST_CHIPS, _MOST_PAIRS, _MOST_CATEGORIES = 60, 21, 20


class Builder(w.VBox):
    """Calls `on_change` with the formula and the family whenever either changes."""

    def __init__(self, source: Source, on_change: Callable[[str, str], None]) -> None:
        self._source, self._on_change, self._sketch, self._setting = source, on_change, Sketch(), False
        self.response = styled(w.Dropdown(tooltip="The column to explain"), "response")
        self.family = styled(w.Dropdown(options=[(label, name) for name, label in FAMILIES.items()]), "family")
        self.family.tooltip = "What kind of values the response holds"
        self.trials = styled(w.Dropdown(tooltip="The column that holds the number of trials"), "trials")
        self.formula = styled(w.Text(placeholder="y ~ x + (1 | group)", continuous_update=False), "formula")
        self.formula.tooltip = "Type a formula and press Enter"
        self._predictors = styled(self._chips("Predictors", Sketch.with_predictor), "predictors")
        self._categories = styled(self._chips("As categories", Sketch.with_categories), "categories")
        self._pairs = styled(self._chips("Interactions", Sketch.with_term), "pairs")
        self._groups = styled(self._chips("Groups", Sketch.with_group), "groups")
        self._slopes, self._slope_rows = w.VBox(), list[Chips]()
        top = labelled("Response", self.response, self.family, self.trials)
        chips = self._predictors, self._categories, self._pairs, self._groups, self._slopes
        super().__init__([top, *chips, labelled("Formula", self.formula)])
        styled(self, "controls")
        self._hear(self.response, self._choose_response)
        self._hear(self.trials, lambda _: self._edit(replace(self._sketch, response=self._response_code())))
        self._hear(self.family, self._choose_family)
        self._hear(self.formula, lambda formula: self.set(formula, self.family.value))

    def set(self, formula: str, family: str) -> None:
        """Show a model in every control, and announce it."""
        with contextlib.suppress(ModelError):  # the fit will say what is wrong; the controls keep the last good formula
            self._sketch = Sketch.of(formula)
        self._setting = True
        try:
            self.formula.value, self.family.value = formula, family
            self._follow()
        finally:
            self._setting = False
        if formula.strip():
            self._on_change(formula, family)

    def _hear(self, control: w.Widget, listener: Callable[[str], None]) -> None:
        control.observe(lambda change: None if self._setting else listener(change.new), "value")

    def _chips(self, label: str, change: Callable[..., Sketch]) -> Chips:
        return Chips(label, lambda key, on: self._edit(change(self._sketch, key, on)))

    def _edit(self, sketch: Sketch, family: str | None = None) -> None:
        self._sketch = sketch
        self.set(str(sketch) if sketch.response else "", family or self.family.value)

    def _choose_response(self, code: str) -> None:
        sketch, family = self._sketch, self.family.value
        for name, column in self._source.columns.items():
            if quoted(name) == code:
                sketch = sketch.with_predictor(name, False).with_group(name, False)
                family = "binomial" if column.distinct == 2 else family
        self._edit(replace(sketch, response=code), family)

    def _choose_family(self, family: str) -> None:
        if self.trials.value and family != "binomial":
            self._edit(replace(self._sketch, response=self.response.value))
        else:
            self.set(self.formula.value, family)

    def _response_code(self) -> str:
        return _out_of(self.response.value, self.trials.value) if self.trials.value else str(self.response.value)

    def _follow(self) -> None:
        sketch, columns = self._sketch, self._source.columns
        response = self._follow_response()
        free = [name for name in columns if quoted(name) not in (response, sketch.response)]
        predictors, groups, mains = sketch.predictors, sketch.groups, sketch.main_effects
        repeating = [name for name in free if columns[name].whole or not columns[name].numeric]
        repeating = [name for name in repeating if columns[name].distinct < self._source.rows]
        self._predictors.offer(_switches(free, predictors))
        self._groups.offer(_switches([name for name in free if name in repeating or name in groups], groups))
        few = [name for name in free if columns[name].numeric and columns[name].distinct <= _MOST_CATEGORIES]
        coded = {name: f"factor({quoted(name)})" in mains for name in few}
        self._categories.offer({name: on for name, on in coded.items() if on or quoted(name) in mains})
        pairs = [pair for pair in combinations(mains, 2) if not has(sketch.fixed, pair)][:_MOST_PAIRS]
        terms = sorted([*pairs, *(term for term in sketch.fixed if len(term) > 1)], key=lambda t: (len(t), sorted(t)))
        self._pairs.offer({term: has(sketch.fixed, term) for term in terms}, " × ".join)
        self._follow_slopes()

    def _follow_response(self) -> str:
        """Set the two menus, and return the code of the response's own column, or else of the whole response."""
        codes, whole = {quoted(name): name for name in self._source.columns}, self._sketch.response
        counts = [code for code, name in codes.items() if self._source.columns[name].whole]
        first = next((code for code in counts if whole.startswith(f"cbind({code}, ")), "")
        trials = next((code for code in counts if whole == _out_of(first, code)), "")
        response = first if trials else whole
        extra = {} if response in codes else {response: response or "Choose a column…"}
        set_menu(self.response, extra | codes, response)
        totals = {code: f"out of {codes[code]}" for code in counts if code != response}
        set_menu(self.trials, {"": "one trial a row"} | totals, trials)
        show(self.trials, self.family.value == "binomial" and response in counts)
        return response

    def _follow_slopes(self) -> None:
        sketch = self._sketch
        for position in range(len(self._slope_rows), len(sketch.random)):
            change = partial(lambda sketch, term, on, at: sketch.with_slope(at, term, on), at=position)
            self._slope_rows.append(styled(self._chips("", change), "slopes"))
        for chips, random in zip(self._slope_rows, sketch.random, strict=False):
            terms = [*sketch.fixed, *(term for term in random.terms if not has(sketch.fixed, term))]
            switches: dict[Product | None, bool] = {term: has(random.terms, term) for term in terms if term}
            if len(random.terms) > 1:
                switches[None] = not random.independent
            chips.offer(switches, lambda term: " × ".join(term or ["with correlations"]), f"Slopes by {random.group}")
        self._slopes.children = self._slope_rows[: len(sketch.random)]


def _out_of(successes: str, trials: str) -> str:
    return f"cbind({successes}, {trials} - {successes})"


def _switches(names: list[str], on: set[str]) -> dict[str, bool]:
    """A wide table gets switches for its first columns, and for any others that the formula uses."""
    return {name: name in on for position, name in enumerate(names) if position < _MOST_CHIPS or name in on}
