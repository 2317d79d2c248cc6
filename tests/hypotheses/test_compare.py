import numpy as np
import pandas as pd
import pytest
from designs import DATA, fit_to
from numpy.testing import assert_allclose

import mmreport as mm

SLEEP = mm.dataset("sleepstudy")


def test_reml_is_kept_only_while_the_fixed_effects_are_the_same():
    flat, intercepts, slopes = (
        mm.fit(f"Reaction ~ {right} | Subject)", SLEEP) for right in ("(1", "Days + (1", "Days + (Days")
    )
    table = mm.compare(slopes, flat, intercepts)
    assert list(table.index) == ["model 2", "model 3", "model 1"]
    assert table.attrs["refitted"]
    assert_allclose(table["statistic"], [np.nan, 116.462, 42.139], rtol=1e-4)  # lme4's anova()
    assert_allclose(table["bic"], [1926.1, 1814.8, 1783.1], atol=0.06)
    assert list(table["boundary"]) == [False, False, True]
    assert_allclose(mm.compare(intercepts, slopes)["statistic"].iloc[1], 42.837, rtol=1e-4)  # with refit = FALSE
    assert_allclose(mm.compare(intercepts, slopes, reml=False)["statistic"].iloc[1], 42.139, rtol=1e-4)
    hours = mm.fit("Reaction ~ I(24 * Days) + (Days | Subject)", SLEEP)
    assert_allclose(mm.compare(intercepts, hours)["statistic"].iloc[1], 42.139, rtol=1e-4)


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("x + (1 | g)", "poly(x, 2) + (1 | g)", True),
        ("between + (1 | h)", "factor(g) + (1 | h)", True),
        ("offset(x) + (1 | g)", "x + (1 | g)", True),
        ("x", "x + (1 | g)", True),
        ("x + (x || g)", "x + (x | g)", True),
        ("x + (1 | g)", "x + (x || g)", True),
        ("a + (1 | g / a)", "a + (a | g)", True),
        ("x + (1 | g)", "a + (1 | g)", False),
        ("offset(z) + (1 | g)", "x + (1 | g)", False),
        ("x + (1 | g)", "x + z + (1 | h)", False),
        ("x + (x | g)", "x + z + (x + z || g)", False),
        ("a + (1 | g / b)", "a + (a | g)", False),
        ("x + (1 | g)", "twice + (1 | g)", False),
    ],
)
def test_only_nested_models_are_tested(small, large, nested):
    table = mm.compare(fit_to(f"y ~ {small}"), fit_to(f"y ~ {large}"))
    assert list(table["p_value"].notna()) == [False, nested]
    assert table["aic"].notna().all()


def test_each_model_is_tested_against_the_largest_that_it_contains():
    fits = [fit_to(f"y ~ {right} + (1 | g)") for right in ("1", "x", "a", "x + b")]
    assert list(mm.compare(*fits, names=list("0xab"))["against"][1:]) == ["0", "0", "x"]


def test_families_links_and_approximations():
    formula = "spread ~ x + (1 | g)"
    poisson, spread = fit_to(formula, family="poisson"), fit_to(formula, family="negative_binomial")
    assert mm.compare(poisson, spread).iloc[1][["df", "boundary"]].tolist() == [1, True]
    assert mm.compare(poisson, fit_to(f"{formula} + z", family="poisson", nagq=5))["p_value"].isna().all()
    assert mm.compare(fit_to("time ~ x"), fit_to("time ~ x + z", family="gamma"))["p_value"].isna().all()
    with pytest.raises(mm.ModelError, match="density"):
        mm.compare(poisson, fit_to(formula))


def test_different_data_are_refused():
    fit = fit_to("y ~ x + (1 | g)")
    gap = mm.fit("y ~ x + z + (1 | g)", DATA.assign(z=DATA["z"].mask(DATA.index == 5)))
    for others, message in [
        ([gap], "different rows"),
        ([fit_to("noise ~ x")], "responses differ"),
        ([], "two or more"),
    ]:
        with pytest.raises(mm.ModelError, match=message):
            mm.compare(fit, *others)
    assert mm.compare(gap, mm.fit(fit.model.formula, DATA.drop(index=5).reset_index()))["df"].iloc[1] == 1


def test_every_shape_can_be_bootstrapped(fit):
    less = fit.with_formula(f"{fit.model.formula} - x - poly(x, 2)" if len(fit.fixef) else "y ~ 0")
    row = mm.compare(less, fit, bootstrap=2, seed=1, workers=1).iloc[1]
    assert row["failed"] == 0
    assert row["p_bootstrap"] in (1 / 3, 2 / 3, 1)


def test_the_bootstrap_finds_the_exact_test_of_a_balanced_variance():
    data = mm.dataset("dyestuff")
    fits, calls = (mm.fit("Yield ~ 1", data), mm.fit("Yield ~ (1 | Batch)", data)), []
    data["Yield"] -= 0.35 * data.groupby("Batch", observed=True)["Yield"].transform("mean")
    fits = [fit.refit(data["Yield"]) for fit in fits]
    exact = mm.fit("Yield ~ Batch", data).anova()["p_value"].item()
    row = mm.compare(*fits, bootstrap=1000, seed=3, workers=1, progress=lambda *at: calls.append(at)).iloc[1]
    assert abs(row["p_bootstrap"] - exact) < 3 * np.sqrt(exact / 1000) < row["p_value"] - exact
    assert calls[-1] == (1000, 1000)
    pd.testing.assert_frame_equal(*(mm.compare(*fits, bootstrap=30, seed=3, workers=n) for n in (1, 2)))


def test_failed_draws_are_counted():
    data = {"n": [0] * 11 + [1], "x": [-1, 1, 0] * 4}  # many simulated responses are all zero
    fits = [mm.fit(formula, data, "poisson") for formula in ("n ~ 1", "n ~ x")]
    assert 8 < mm.compare(*fits, bootstrap=50, seed=0, workers=1)["failed"].iloc[1] < 30


TEAMS = DATA.assign(team=[f"p{g},q{h}" for g, h in zip(DATA["g"], DATA["h"], strict=True)], error=DATA["w"] ** -0.5)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + x + (1 | members(team))",
        "y ~ a + x + gp(x, k=10)",
        "se(y, error) ~ a + x + (1 | g)",
        "se(y, error) ~ a + x",
    ],
)
def test_memberships_processes_and_known_errors(formula):
    fit, less = mm.fit(formula, TEAMS), mm.fit(formula.replace("a + ", ""), TEAMS)
    assert_allclose(mm.compare(less, fit)["statistic"].iloc[1], fit.drop1().loc["a", "statistic"], rtol=1e-4)
    assert mm.compare(less, fit, bootstrap=2, seed=0, workers=1)["failed"].iloc[1] == 0
    assert mm.compare(less, mm.fit("y ~ a + x + b + (1 | h)", TEAMS))["p_value"].isna().all()
    assert_allclose(fit.anova().loc["x", "p_value"], fit.marginal_slopes("x")["p_value"].item(), rtol=1e-5)
    assert ("at zero" in mm.plots.effects(fit, "x", "a").caption) == ("gp" in formula)
    if "gp" in formula:
        with pytest.raises(mm.ModelError, match="length scale"):
            fit.anova(df="kenward-roger")
    else:
        assert_allclose(fit.anova(df="kenward-roger")["statistic"], fit.anova()["statistic"], rtol=0.03)
