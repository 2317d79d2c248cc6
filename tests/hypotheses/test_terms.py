import numpy as np
import pandas as pd
import pytest
from designs import DATA, fit_to, separated
from numpy.testing import assert_allclose
from scipy import stats

import mmreport as mm


def test_every_shape_can_be_tested(fit):
    terms = [term for term in fit.model.terms if term != "Intercept"]
    for table in (fit.anova(2), fit.anova(3), fit.drop1()):
        assert list(table.index) == terms
        assert table["p_value"].between(0, 1).all()
    if "x" in terms:
        expected = fit.coef_table().loc["x", "p_value"]
        assert_allclose([fit.anova().loc["x", "p_value"], fit.test("x")["p_value"].item()], expected, rtol=1e-6)
    if fit.reml and fit.gp.empty:
        assert (fit.coef_table("kenward-roger")["std_error"] >= fit.coef_table()["std_error"] * (1 - 1e-9)).all()
    else:
        with pytest.raises(mm.ModelError, match="Kenward and Roger"):
            fit.anova(df="kenward-roger")


@pytest.mark.parametrize("coding", ["sum", "helmert", "difference", "polynomial"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ a * b * x", "gaussian"),
        ("y ~ a * gap", "gaussian"),
        ("y ~ 0 + a + b", "gaussian"),
        ("count ~ a * gap", "poisson"),
    ],
)
def test_contrasts_change_no_test_or_mean(formula, family, coding):
    plain = fit_to(f"{formula} + (1 | g)", family=family)
    coded = mm.fit(plain.model.formula, DATA, family, contrasts=dict.fromkeys(plain.model.contrasts, coding))
    for type in (2, 3):
        assert_allclose(coded.anova(type), plain.anova(type), rtol=1e-3)
    pd.testing.assert_frame_equal(coded.marginal_means("a"), plain.marginal_means("a"), rtol=1e-3)


def test_units_change_no_test_and_an_origin_changes_only_type_3():
    formula = "y ~ a * x + (1 | g)"
    plain, scaled, moved = (mm.fit(formula, DATA.assign(x=x)) for x in (DATA["x"], DATA["x"] * 1e8, DATA["x"] + 1e6))
    assert_allclose(scaled.anova(), plain.anova(), rtol=1e-4)
    assert_allclose(moved.anova(2), plain.anova(2), rtol=1e-4)
    assert_allclose(moved.anova().loc[["x", "a:x"]], plain.anova().loc[["x", "a:x"]], rtol=1e-4)
    assert_allclose(plain.anova().loc["a"], plain.test("a[T.a2] = a[T.a3] = 0").iloc[0], rtol=1e-6)


@pytest.mark.parametrize(("right", "type"), [("a / b", 3), ("0 + a * b", 2), ("0 + a * b", 3)])
def test_another_spelling_of_the_same_model_tests_the_same_main_effect(right, type):
    found, expected = (fit_to(f"y ~ {x} + (1 | g)").anova(type, "kenward-roger").loc["a"] for x in (right, "a * b"))
    assert_allclose(found, expected, rtol=1e-4)


def test_too_few_contrasts_are_tested_as_the_covariate_that_they_are():
    scores = {"b1": -3.0, "b2": -1.0, "b3": 1.0, "b4": 3.0}
    coded = mm.fit("y ~ a * b + (1 | g)", DATA, contrasts={"b": [value + 10 for value in scores.values()]})
    numeric = mm.fit("y ~ a * b + (1 | g)", DATA.assign(b=DATA["b"].map(scores)))
    for type in (2, 3):
        assert_allclose(coded.anova(type, "kenward-roger"), numeric.anova(type, "kenward-roger"), rtol=1e-4)


def test_type_2_chi_square_is_the_difference_of_two_wald_statistics():
    fit = fit_to("count ~ a * x + (1 | g)", family="poisson")
    higher = ["a[T.a2]:x", "a[T.a3]:x"]

    def wald(names):
        return fit.fixef[names] @ np.linalg.solve(fit.vcov.loc[names, names], fit.fixef[names])

    statistic = wald(["a[T.a2]", "a[T.a3]", *higher]) - wald(higher)
    assert_allclose(fit.anova(2).loc["a"], [2, np.inf, statistic, stats.chi2.sf(statistic, 2)], rtol=1e-6)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
@pytest.mark.parametrize("plots", [4, 5, 9])
def test_a_balanced_design_gets_the_exact_f_test(df, plots):
    rng, plot = np.random.default_rng(plots), np.arange(plots).repeat(4)
    data = pd.DataFrame({"plot": plot, "t": plot % 3, "y": rng.normal(0, 9, plots)[plot] + rng.normal(size=len(plot))})
    means = data.groupby("plot").mean()
    exact = stats.f_oneway(*(part["y"] for _, part in means.groupby("t")))
    assert_allclose(mm.fit("y ~ factor(t) + (1 | plot)", data).anova(df=df).iloc[0], [2, plots - 3, *exact], rtol=1e-3)


def test_weights_act_in_kenward_roger_as_rescaled_rows_do():
    root = np.sqrt(DATA["w"])
    scaled = mm.fit(
        "y ~ 0 + one + x + (0 + one + x | g)", DATA.assign(y=DATA["y"] * root, x=DATA["x"] * root, one=root)
    )
    weighted = fit_to("y ~ x + (x | g)", weights="w")
    assert_allclose(weighted.coef_table("kenward-roger"), scaled.coef_table("kenward-roger"), rtol=1e-4)


def test_redundant_and_confounded_terms_get_no_test():
    table = fit_to("y ~ a + x + twice + (1 | g)").anova()
    assert_allclose(table.iloc[:2], fit_to("y ~ a + x + (1 | g)").anova(), rtol=1e-5)
    assert table.loc["twice", "num_df"] == 0
    assert np.isnan(table.loc["twice", "p_value"])
    assert list(fit_to("y ~ between + factor(g) + (1 | h)").anova()["num_df"]) == [0, 17]
    assert fit_to("y ~ a + x + twice + (1 | g)").drop1()["p_value"].isna().tolist() == [False, True, True]


def test_a_separating_term_has_a_likelihood_ratio_test_but_no_wald_test():
    fit = separated()
    assert fit.anova()["p_value"].isna().tolist() == [True, False]
    assert fit.drop1().loc["a", "p_value"] < 1e-6
    assert fit.test(["a[T.a2]", "a[T.a3]"], joint=False)["estimate"].isna().tolist() == [False, True]


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_classic_fits_are_tested_too(response, family):
    formula = f"{response} ~ a * two + (1 | g)"
    classic, default = mm.fit(formula, DATA, family, procedure=mm.Classic()), fit_to(formula, family=family)
    assert_allclose(classic.anova().iloc[:, :3], default.anova().iloc[:, :3], rtol=0.01)
    assert_allclose(classic.drop1()["statistic"], default.drop1()["statistic"], rtol=0.01)
    assert_allclose(classic.pairwise("a")["std_error"], default.pairwise("a")["std_error"], rtol=0.01)


def test_deletions_respect_marginality_and_keep_the_rows():
    data = DATA.rename(columns={"z": "odd name"})
    data.loc[:9, "odd name"] = np.nan
    table = mm.fit("y ~ a * x + `odd name` + (1 | g)", data).drop1()
    assert list(table.index) == ["odd name", "a:x"]
    less, full = (mm.fit(f"y ~ a * x {more} + (1 | g)", DATA[10:], reml=False) for more in ("", "+ z"))
    assert_allclose(table.loc["odd name", "statistic"], 2 * (full.loglik - less.loglik), rtol=1e-5)


def test_all_the_ways_to_write_a_hypothesis_agree():
    fit = fit_to("y ~ a * x + (1 | g)")
    expected = fit.test([0, 0, 0, 1, 0.5, 0], 0.25)
    assert expected.index[0] == "x + 0.5 * a[T.a2]:x = 0.25"
    for text in ("x + a[T.a2]:x / 2 = .25", "(2*x + `a[T.a2]:x`) == 5e-1", "-0.25 + x = -0.5 * a[T.a2]:x"):
        assert_allclose(fit.test(text), expected)
    weights = {"x": 1, "a[T.a2]:x": 0.5}
    for given in (weights, pd.Series(weights), pd.DataFrame([weights]), [weights, weights]):
        assert_allclose(fit.test(given, 0.25), expected)
    single = fit.test("x = 1; Intercept", joint=False)
    assert_allclose(single["conf_low"], fit.coef_table().loc[["x", "Intercept"], "conf_low"])
    assert_allclose(single["statistic"].iloc[0], (fit.fixef["x"] - 1) / fit.vcov.loc["x", "x"] ** 0.5)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("xx = 1", "no coefficient 'xx'"),
        ("a = 0", "no coefficient 'a'"),
        ("print(x)", "no coefficient"),
        ({"X": 1}, "Did you mean 'x'"),
        ("x * Intercept = 1", "not a linear equation"),
        ("x ** 2", "not a linear equation"),
        ("2 x", "not a linear equation"),
        ("", "not a linear equation"),
        ("x / 0", "finite"),
        ("1 = 1", "other than 0"),
        ("x = 1; x = 2", "contradict"),
        ([1, 0], "a column for each coefficient"),
        (None, "a column for each coefficient"),
    ],
)
def test_bad_hypotheses_are_refused(hypothesis, message):
    with pytest.raises(mm.ModelError, match=message):
        fit_to("y ~ a * x + (1 | g)").test(hypothesis)


@pytest.mark.parametrize("options", [{"type": 1}, {"type": "III"}, {"df": "kr"}, {"df": 0.9}])
def test_bad_options_are_refused(options):
    with pytest.raises(mm.ModelError, match="must be"):
        fit_to("y ~ a * x + (1 | g)").anova(**options)
