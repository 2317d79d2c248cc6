"""The widgets' behaviour, through their Python side."""

import ast
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from catalogue import table
from IPython.core.formatters import DisplayFormatter
from ipywidgets import HTML, Tab, ToggleButton

import mmreport as mm
from mmreport.jupyter import notebooks
from mmreport.jupyter.lane import Lane
from mmreport.jupyter.sketch import Sketch
from mmreport.workflows.coding import Coding

SETS = Path(mm.__file__).parent / "data/sets"


def within(widget, kind):
    yield from [widget] * isinstance(widget, kind)
    for child in getattr(widget, "children", ()):
        yield from within(child, kind)


def styled(widget, name):
    return next(each for each in within(widget, object) if f"mmr-{name}" in each._dom_classes)


def chip(widget, row, name):
    return next(each for each in within(styled(widget, row), ToggleButton) if each.description == name)


def text(widget):
    return " ".join(each.value for each in within(widget.wait(), HTML) if not each.value.startswith("<style"))


def open_tab(explorer, title):
    tabs = next(within(explorer.wait(), Tab))
    tabs.selected_index = tabs.titles.index(title)
    return text(explorer)


def test_the_controls_write_the_formula_and_the_code_reproduces_the_fit():
    explorer = mm.explore(SETS / "cbpp.csv")
    assert explorer.fit is None
    styled(explorer, "response").value = "incidence"
    styled(explorer, "family").value = "binomial"
    styled(explorer, "trials").value = "size"
    for row, name in [("predictors", "period"), ("categories", "period"), ("groups", "herd")]:
        chip(explorer, row, name).value = True
    assert explorer.formula == "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
    assert explorer.fit.loglik == pytest.approx(-92.0266, abs=1e-3)  # lme4
    exec(explorer.code, namespace := {})
    assert namespace["fit"].fixef.equals(explorer.fit.fixef)
    assert namespace["fit"].loglik == explorer.fit.loglik


def test_a_typed_formula_sets_the_controls_and_keeps_what_they_cannot_say():
    explorer = mm.explore(mm.dataset("warblers"), family="poisson")
    explorer.formula = "count ~ scale(year) * dist + offset(log(dist)) + (0 + dist || wood)"
    assert styled(explorer, "response").value == "count"
    assert all(chip(explorer, *each).value for each in [("predictors", "year"), ("groups", "wood"), ("slopes", "dist")])
    chip(explorer, "predictors", "year").value = False
    assert explorer.formula == "count ~ dist + offset(log(dist)) + (0 + dist || wood)"
    explorer.wait()


def test_awkward_names_stay_text(tmp_path):
    name, rng = '<img src=x> "$a$" | b', np.random.default_rng(1)
    path = tmp_path / "it's.csv"
    pd.DataFrame({"y": rng.normal(size=20), name: rng.normal(size=20)}).to_csv(path, index=False)
    explorer = mm.explore(path, "y ~ 1")
    chip(explorer, "predictors", name).value = True
    assert all("<img src=x" not in open_tab(explorer, title) for title in ("Data", "Estimates", "Effects", "Code"))
    exec(explorer.code, namespace := {})
    assert namespace["fit"].fixef.equals(explorer.fit.fixef) and len(explorer.fit.fixef) == 2


def test_an_error_is_a_sentence_and_the_last_good_fit_stays(tmp_path):
    explorer = mm.explore(mm.dataset("sleepstudy"), "Reaction ~ Days")
    good = explorer.fit
    for formula, words in [("Reaction ~ (Days", "mmr-bad"), ("Reaction ~ Dais", "Did you mean")]:
        explorer.formula = formula
        assert words in text(explorer) and "still those of" in text(explorer)
        assert explorer.fit is good and isinstance(explorer.error, mm.ModelError)
    missing = mm.explore(tmp_path / "gone.csv")
    assert "gone.csv" in text(missing) and missing.fit is None


def test_every_shape_is_explored(shape, fit):
    explorer = mm.explore(table(), shape.formula, **shape.options)
    assert explorer.fit.loglik == pytest.approx(fit.loglik)
    assert "This failed with" not in open_tab(explorer, "Convergence")
    rewritten = mm.fit(str(Sketch.of(shape.formula)), table(), **shape.options)
    assert rewritten.loglik == pytest.approx(fit.loglik, abs=1e-5)


def test_a_late_result_never_replaces_a_newer_one():
    shown, errors, begun, release, ended = [], [], threading.Event(), threading.Event(), threading.Event()

    def slow(turn):
        begun.set()
        release.wait()
        try:
            with turn:
                shown.append("old")
        finally:
            ended.set()

    def quick(turn):
        with turn:
            shown.append("new")

    lane = Lane(errors.append)
    lane.submit(slow)
    begun.wait()
    lane.submit(quick)
    lane.wait()
    release.set()
    ended.wait()
    assert (shown, errors) == (["new"], [])


def test_a_recoding_keeps_the_model_unless_it_says_otherwise():
    data = mm.dataset("sleepstudy")
    coding = mm.explore_coding("Reaction ~ Days + (Days | Subject)", data).wait()
    coding.centre.value, coding.scale.value = 4.5, 10
    assert coding.fit.fixef.tolist() == pytest.approx([data["Reaction"].mean(), 104.673], abs=1e-3)
    assert "changes the model" not in text(coding)
    coding = mm.explore_coding("Reaction ~ Days + (Days || Subject)", data).wait()
    coding.centre.value = 4.5
    assert "changes the model" in text(coding)
    assert "no numeric predictor" in text(mm.explore_coding("Reaction ~ (1 | Subject)", data))


def test_the_likelihood_regions_are_those_of_a_poisson_regression():
    data = mm.dataset("warblers").head(20)
    coding = Coding.of(mm.fit("count ~ year", data, "poisson"), {"year": (2000, 10)}, "year")
    regions, x, y = coding.regions(), (data["year"].to_numpy() - 2000) / 10, data["count"].to_numpy()

    def deviance(intercept, slope):
        return -2 * np.sum(y * (intercept + slope * x) - np.exp(intercept + slope * x))

    rises = [deviance(row.intercept, row.slope) - deviance(*coding.fit.fixef) for row in regions.itertuples()]
    assert rises == pytest.approx(-2 * np.log(1 - regions["level"].to_numpy()), rel=0.06)


def test_a_form_gives_the_study_that_python_would_and_refuses_a_bad_value():
    def trial(rng, n):
        return {"mean": rng.normal(size=n).mean()}

    form = mm.form(trial, n=mm.Parameter(list[int], [3, 6], "Rows", min=2))
    form.run()
    assert form.result.equals(mm.study(trial, {"n": [3, 6]}, 100, seed=1))
    form.fields["n"].value = "1"
    form.run()
    assert "n must be whole numbers of at least 2" in text(form) and len(form.result) == 200


def test_a_forms_summary_tells_a_condition_from_the_statistic_of_the_same_name():
    form = mm.form(lambda rng, sd: {"draw": rng.normal(0, sd)}, sd=mm.Parameter(list[float], [1, 2], "Noise"))
    form.run()
    assert len(form.result) == 200
    assert re.search(r"\bsd\W+Mean\W+MC error\W+Lower\W+Upper\W+SD\b", re.sub("<[^>]+>", " ", text(form)))


@pytest.mark.parametrize("page", mm.list_tutorials(), ids=lambda page: page.name)
def test_every_tutorial_gets_a_form_and_a_notebook(page):
    assert list(mm.form(page.name).fields) == list(page.parameters)
    cells = notebooks.tutorial(page).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    assert all(map(ast.parse, code))
    assert sum(cell.count("`{python} ") for cell in code) == page.body.count("`{python} ")
    assert not any(":::" in cell.source or "@fig-" in cell.source for cell in cells if cell.cell_type == "markdown")


def test_computed_prose_leaves_no_quarto_markup_in_a_notebook():
    shell = SimpleNamespace(display_formatter=DisplayFormatter())
    notebooks.name_references(shell)
    shown, _ = shell.display_formatter.format(mm.prose('::: {.callout-note title="Mind"}\nSee @fig-gap.\n:::'))
    assert shown["text/markdown"] == "> **Mind**\n> \n> See the *gap* figure."
