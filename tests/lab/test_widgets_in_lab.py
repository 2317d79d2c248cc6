"""The widgets, in JupyterLab in Chromium."""

import shutil
from pathlib import Path

import pytest
from driver import expect

import mmreport as mm

pytestmark = pytest.mark.xdist_group("lab")

SETS = Path(mm.__file__).parent / "data/sets"
SLOPES = "Reaction ~ Days + (1 + Days | Subject)"
OTHERS = '''
import threading
import mmreport as mm

def trial(rng, n, hold):
    """Means of samples"""
    threading.Event().wait(hold)
    return {"size": n, "draw": rng.normal(size=n).mean()}
'''
DOUBLE = """```{python}
import mmreport as mm
p = mm.parameters(n=mm.Parameter(int, 1, "A number"))
```

Twice that is `{python} 2 * p.n`.
"""


def cells_of(place, term):
    """The cells of the first table row that begins with a term."""
    return place.locator(f"tr:visible:has(td:first-child:text-is('{term}'))").first.locator("td")


def test_from_a_csv_to_a_report_that_shows_the_same_numbers(lab):
    shutil.copy(SETS / "sleepstudy.csv", lab.enter("sleep"))
    lab.from_context_menu("sleepstudy.csv", "Fit a mixed model")
    explorer, formula = lab.widget(), lab.page.locator(".mmr-formula input")
    explorer.locator(".mmr-response select").select_option(label="Reaction")
    expect(formula).to_have_value("Reaction ~ 1")
    lab.chip("predictors", "Days").press("Enter")
    lab.chip("groups", "Subject").click()
    expect(cells_of(explorer, "Days").nth(2)).to_have_text("0.80")  # the standard errors are lme4's
    lab.press("Pin this fit")
    lab.chip("slopes", "Days").click()
    expect(formula).to_have_value(SLOPES)
    expect(cells_of(explorer, "Days").nth(2)).to_have_text("1.55")
    shown = cells_of(explorer, "Days").all_inner_texts()

    lab.type_formula("Reaction ~ Dais + (1 | Subject)")
    expect(explorer.get_by_role("alert")).to_contain_text("Did you mean 'Days'?")
    expect(cells_of(explorer, "Days")).to_have_text(shown)
    assert lab.evaluate("explorer.fit.model.formula") == repr(SLOPES)
    lab.type_formula(SLOPES)
    expect(lab.chip("slopes", "Days")).to_contain_class("mod-active")

    lab.press("Export report")
    for tab in ("Random effects", "Checks", "Effects"):
        lab.tab(tab)
        expect(explorer.locator("img:visible").first).to_be_visible()
    lab.tab("Compare")
    expect(explorer).to_contain_text("42.8")  # lme4: anova(refit = FALSE)
    lab.press("Python code")
    lab.press("Insert as a cell")
    lab.command("notebook:run-cell")
    assert lab.evaluate("fit.fixef.equals(explorer.fit.fixef), fit.loglik == explorer.fit.loglik") == "(True, True)"
    lab.press("Open report")
    expect(cells_of(lab.preview.locator("#fixed-effects"), "Days")).to_have_text(shown)


def test_a_rendered_notebook_shows_its_widget_as_it_was_left_and_is_not_rewritten(lab):
    lab.enter("example")
    lab.card("New analysis")
    lab.press("Start")
    lab.type_formula(SLOPES)
    expect(cells_of(lab.widget(), "Days").nth(2)).to_have_text("1.55")
    shown, saved = cells_of(lab.widget(), "Days").all_inner_texts(), (lab.folder / "sleepstudy.ipynb").read_bytes()
    lab.tab("Effects")
    expect(lab.widget().locator("img")).to_be_visible()
    lab.page.locator(".jp-NotebookPanel-toolbar").get_by_text("Render report").click()
    lab.press("Render")
    expect(lab.preview).to_contain_text(SLOPES)
    expect(lab.preview.locator("figure img")).to_have_count(1)
    assert cells_of(lab.preview, "Days").all_inner_texts() == shown
    assert (lab.folder / "sleepstudy.ipynb").read_bytes() == saved
    assert "jupyter-widgets" not in (lab.folder / "sleepstudy.html").read_text()


@pytest.fixture(scope="module")
def others(lab):
    (lab.enter("others") / "double.qmd").write_text(DOUBLE)
    lab.run_notebook("others.ipynb", OTHERS)

    def show(call):
        lab.show_only(f"widget = {call}\nwidget")
        return lab.widget()

    return show


def test_the_coding_explorer_follows_its_sliders(lab, others):
    widget = others('mm.explore_coding("count ~ year + dist + (1 | wood)", mm.dataset("warblers"), "poisson")')
    expect(widget).to_contain_text("lme4's procedure says:")
    expect(widget.locator("img")).to_be_visible()
    lab.press("Centre and scale")
    expect(widget).to_contain_text("year_c = (year - 2010.5) / 10")
    widget.locator(".mmr-centre .noUi-handle").press("ArrowRight")
    expect(widget).to_contain_text("(year - 2010.6)")
    widget.locator("select").select_option("dist")
    expect(widget).to_contain_text("Slope of dist")
    lab.press("Centre and scale")
    expect(widget).to_contain_text("lme4's procedure gives no message.")
    assert lab.evaluate("list(widget.fit.fixef.index) == list(widget.classic.fixef.index)") == "True"


def test_a_step_is_accepted_overridden_and_undone(lab, others):
    widget = others('mm.explore_reduction("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))')
    lab.press("Accept: remove correlations")
    lab.press("Override: drop")
    expect(widget).to_contain_text("Drop Days (overridden)")
    assert lab.evaluate("widget.fit.n_parameters") == "4"
    lab.press("Undo")
    expect(widget).not_to_contain_text("(overridden)")
    lab.press("Accept the rest")
    expect(widget).to_contain_text("Finished")
    expect(widget.locator("img")).to_be_visible()
    assert lab.evaluate("widget.fit.n_parameters") == "5"


def test_a_study_runs_from_its_form_and_can_be_cancelled(lab, others):
    widget = others('mm.form(trial, n=mm.Parameter(list[int], [5], "Rows"), hold=mm.Parameter(float, 0, "Seconds"))')
    n, hold, replicates, _ = (widget.locator("input").nth(position) for position in range(4))
    n.fill("7, 31")
    lab.press("Run")
    expect(widget).to_contain_text("Ran 200 replicates, of which none failed.")
    expect(cells_of(widget, "31").nth(1)).to_contain_text("31")
    hold.fill("0.05")
    replicates.fill("100000")
    lab.press("Run")
    expect(widget).to_contain_text("of 200,000 replicates")
    assert lab.evaluate("1 + 1") == "2"  # the notebook is not frozen
    lab.press("Cancel")
    expect(widget).to_contain_text("Cancelled.")
    assert lab.evaluate("len(widget.result)") == "200"


def test_a_page_renders_from_its_form(lab, others):
    widget = others('mm.form("double.qmd")')
    widget.locator("input").fill("21")
    lab.press("Run")
    expect(widget.frame_locator("iframe").locator("body")).to_contain_text("Twice that is 42.")
