"""Expected values are lme4's and lmerTest's, or closed forms."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import mmreport as mm


def row(table, start):
    return next(" ".join(line.split()) for line in str(table).splitlines() if line.strip().startswith(start))


def prose(block):
    return " ".join(str(block).split())


def test_coefficients(sleep):
    assert row(mm.tables.coefficients(sleep), "Days") == "Days 10.47 1.55 7.21 to 13.73 17.0 6.77 < 0.001"
    assert "90% CI" in str(mm.tables.coefficients(sleep, 0.9))


def test_variance_components(sleep):
    table = mm.tables.variance_components(sleep)
    assert row(table, "Subject") == "Subject Intercept 24.7 612"
    assert row(table, "Days") == "Days 5.92 35.1 0.07"
    assert row(table, "Residual") == "Residual 25.6 655"


def test_independent_effects_show_no_correlation():
    fit = mm.fit("Reaction ~ Days + (Days || Subject)", mm.dataset("sleepstudy"))
    assert "orrelat" not in str(mm.tables.variance_components(fit)) + mm.sentences.variance_components(fit)


@pytest.mark.parametrize(("factor", "shown"), [(1e4, "0.001047"), (1e12, "1.047e-11"), (1e-4, "104,673")])
def test_prose_and_table_agree_in_any_units(factor, shown):
    data = mm.dataset("sleepstudy").assign(x=lambda rows: rows["Days"] * factor)
    fit = mm.fit("Reaction ~ x + (x | Subject)", data)
    assert row(mm.tables.coefficients(fit), "x").split()[1] == shown
    assert f"changes by +{shown} " in prose(mm.sentences.estimates(fit))


def test_odds_ratios_name_the_levels_compared(cbpp):
    assert "period is 2 rather than 1, the odds of a success are multiplied by 0.37 " in prose(
        mm.sentences.estimates(cbpp)
    )
    assert row(mm.tables.ratios(cbpp), "period (3)").split()[2] == "0.32"


def test_a_rate_ratio_close_to_one_keeps_its_digits():
    data = {"count": [1000, 2000], "metres": [0, 1000]}
    said = prose(mm.sentences.estimates(mm.fit("count ~ metres", data, family="poisson")))
    assert f"multiplied by {2**0.001:.5f} " in said


def test_ratios_are_refused_for_a_linear_model(sleep):
    with pytest.raises(mm.ModelError, match="log or logit"):
        mm.tables.ratios(sleep)


@pytest.mark.parametrize(
    ("formula", "contrasts", "said", "unsaid"),
    [
        ("recipe * temp", None, "this holds where recipe is A", "on average"),
        ("recipe * temp", {"recipe": "sum"}, "on average over the levels of recipe", "rather than"),
        ("temp + I(temp^2)", None, "The coefficient of temp is", "each further unit"),
        ("0 + recipe", None, "The coefficient of recipe (A) is", "p <"),
        ("recipe", None, "leave its direction open", "significant"),
    ],
)
def test_sentences_claim_only_what_the_coding_supports(formula, contrasts, said, unsaid):
    fit = mm.fit(f"angle ~ {formula} + (1 | recipe:replicate)", mm.dataset("cake"), contrasts=contrasts)
    text = prose(mm.sentences.estimates(fit))
    assert said in text
    assert unsaid not in text


def test_an_unbounded_coefficient_is_never_an_estimate(separated):
    assert row(mm.tables.coefficients(separated), "dose (c)") == "dose (c) unbounded"
    assert "dose (c)" not in str(mm.tables.ratios(separated))
    assert "dose is c" not in prose(mm.sentences.estimates(separated))
    assert f"multiplied by {(3 / 7) / (6 / 4):.2f}" in prose(mm.sentences.estimates(separated))
    assert "dose (c) has no finite estimate" in mm.sentences.convergence(separated)


def test_a_variance_without_a_finite_estimate_is_not_given():
    data = {"y": np.repeat([0, 1] * 5, 4), "g": np.repeat(range(10), 4)}
    with pytest.warns(mm.ConvergenceWarning):
        fit = mm.fit("y ~ 1 + (1 | g)", data, family="binomial")
    assert row(mm.tables.variance_components(fit), "g ") == "g Intercept unbounded"
    assert "separated by g" in mm.sentences.convergence(fit)


def test_verdicts_and_dropped_rows(sleep, singular, separated):
    assert "is not singular" in mm.sentences.convergence(sleep)
    assert "it is singular" in mm.sentences.convergence(singular)
    assert row(mm.tables.messages(singular), "Singular")
    assert "Of the 30 rows given, 1 was dropped" in mm.sentences.data(separated)


def test_a_frame_gets_suitable_digits_and_keeps_its_labels():
    frame = pd.DataFrame(
        {"year": [2001, 2002], "n": [12, 34567], "slope": [0.00025, np.nan], "share": [0.25, 0.5]},
        index=pd.Index(["森林", "b"], name="wood"),
    )
    assert str(mm.tables.table(frame, formats={"share": mm.inline.percent})).splitlines() == [
        "wood  year       n     slope  share",
        "----  ----  ------  --------  -----",
        "森林  2001      12  0.000250    25%",
        "b     2002  34,567        NA    50%",
    ]


def test_a_bad_label_or_format_is_refused():
    frame = pd.DataFrame({"a": [1]})
    with pytest.raises(ValueError, match="letters, digits and hyphens"):
        mm.tables.table(frame, label="my table")
    with pytest.raises(ValueError, match="formats names b"):
        mm.tables.table(frame, formats={"b": str})


def test_the_summary_fits_a_terminal_and_a_notebook(sleep, cbpp, singular, separated, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for fit in (sleep, cbpp, singular, separated):
        assert max(map(len, str(fit.summary()).splitlines())) <= 80
        assert str(fit.summary()).isascii()
    html = MarkdownIt("commonmark").enable("table").render(sleep.summary()._repr_markdown_())
    assert html.count("<table>") == 3
    assert "<code>Reaction ~ Days + (Days | Subject)</code>" in html
    assert "{#" not in html


def test_a_summary_loads_no_plotting_or_notebook_package():
    script = (
        "import sys, mmreport as mm; str(mm.fit('Yield ~ (1 | Batch)', mm.dataset('dyestuff')).summary());"
        "print({'plotnine', 'matplotlib', 'IPython', 'jupyter_core', 'rattler'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
