import numpy as np
import pandas as pd
import pytest
from designs import DATA, fit_to, separated
from numpy.testing import assert_allclose
from scipy import stats

import mmreport as mm
from mmreport.inference.multiplicity import tukey_tail


def test_a_mean_with_nothing_to_average_is_a_prediction(fit):
    held = {"f": "b", "z": 0.5, "exposure": 2.0}
    fixed = fit.model.formula.split("+ (")[0].split("+ gp(")[0].replace("offset", "")
    at = {name: value for name, value in held.items() if name in fixed}
    if "x" not in fit.model.frame:
        assert fit.marginal_means()["estimate"].item() == 0
        return
    means = fit.marginal_means("x", at=at | {"x": [1, 3]})
    assert_allclose(means["estimate"], fit.predict(pd.DataFrame({"x": [1, 3]} | held), random=False))
    assert ((means["conf_low"] < means["estimate"]) & (means["estimate"] < means["conf_high"])).all()
    near = fit.pairwise("x", at=at | {"x": [2.0005, 1.9995]}, scale="difference")[["estimate", "std_error"]] * 1000
    assert_allclose(fit.marginal_slopes("x", at=at | {"x": 2}, scale="response")[near.columns], near, rtol=1e-4)


@pytest.mark.parametrize("means", [3, 8, 60])
@pytest.mark.parametrize("df", [1, 2.5, 30, np.inf])
def test_the_studentised_range_agrees_with_scipy(means, df):
    t = np.array([0, 0.5, 2, 4.5])
    assert_allclose(tukey_tail(t, means, np.full(4, df)), stats.studentized_range.sf(t * 2**0.5, means, df), rtol=1e-4)


@pytest.mark.parametrize("df", [1, 7, 500])
def test_the_range_of_two_means_is_t_far_into_the_tail(df):
    t = np.array([0.1, 3, 12, 35])
    assert_allclose(tukey_tail(t, 2, np.full(4, df)), 2 * stats.t.sf(t, df), rtol=1e-4)


def test_many_factors_need_no_full_grid():
    rng = np.random.default_rng(0)
    factors = {f"f{i}": rng.choice(list("pqr"), len(DATA)) for i in range(30)}
    fit = mm.fit(
        f"y ~ {' + '.join(factors)} + (1 | g)", DATA.assign(**factors), contrasts=dict.fromkeys(factors, "sum")
    )
    assert_allclose(fit.marginal_means().iloc[0, :3].tolist(), fit.coef_table().iloc[0, :3])
    with pytest.raises(mm.ModelError, match="too many"):
        fit.marginal_means(list(factors))


def test_reversed_pairs_run_as_the_coefficients_do():
    fit = mm.fit("cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", mm.dataset("cbpp"), "binomial")
    pairs, usual = fit.pairwise("period", reverse=True), fit.pairwise("period")
    assert list(pairs["contrast"][:4]) == ["2 / 1", "3 / 1", "4 / 1", "3 / 2"]
    assert_allclose(pairs["estimate"][:3], np.exp(fit.fixef[1:]))
    assert_allclose(pairs[["conf_low", "conf_high"]], 1 / usual[["conf_high", "conf_low"]])


def test_the_input_of_a_process_is_refused_with_the_way_to_its_curve():
    with pytest.raises(mm.ModelError, match=r"hold gp\(x\) at zero.*predict_intervals"):
        mm.fit("y ~ gp(x)", mm.dataset("wave")).marginal_means("x")


def test_separation_spoils_only_the_means_that_it_touches():
    assert list(separated().marginal_means("a")["status"]) == ["ok", "ok", "unbounded"]
    pairs = separated().pairwise("a")
    assert list(pairs["status"]) == ["ok", "unbounded", "unbounded"]
    assert list(pairs["estimate"].isna()) == [False, True, True]


def test_slopes_that_the_model_makes_equal_get_no_test():
    for right in ("a + x + b", "a * b + poly(x, 2)"):
        pairs = fit_to(f"y ~ {right} + (1 | g)").pairwise("a", slope="x")
        assert (pairs[["estimate", "std_error"]] == 0).all(axis=None)
        assert pairs["p_value"].isna().all()


def test_an_empty_cell_is_found_whatever_the_units():
    for x in (DATA["x"] * 1e9, DATA["x"] + 1e8, DATA["x"] * 1e-9):
        fit = mm.fit("y ~ x + a * gap + (1 | g)", DATA.assign(x=x), contrasts={"a": "helmert", "gap": "sum"})
        assert list(fit.marginal_means("a")["status"]) == ["ok", "not estimable", "ok"]
        assert_allclose(fit.marginal_slopes("x")["estimate"], fit.fixef["x"], rtol=1e-6)


def test_awkward_predictors_keep_their_levels_and_names():
    data = DATA.assign(status=DATA["two"] == 1, df=pd.Categorical(DATA["a"], ["a3", "unused", "a1", "a2"]))
    fit = mm.fit("y ~ status + df + factor(h) + (1 | g)", data)
    means = fit.marginal_means("df", by="status")
    assert list(means["df_"]) == ["a3", "a1", "a2"] * 2
    assert list(means["status_"]) == [False] * 3 + [True] * 3
    assert list(fit.pairwise("factor(h)", at={"h": [3, "1"]})["contrast"]) == ["3 - 1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"of": "g"}, "not among the fixed predictors. It is a grouping factor"),
        ({"of": "x"}, "nothing to compare"),
        ({"of": "a", "at": {"a": "a9"}}, "some of its levels"),
        ({"of": "a", "at": {"x": "high"}}, "finite numbers"),
        ({"of": "a", "at": {"x": []}}, "finite numbers"),
        ({"of": "a", "at": [1]}, "must map"),
        ({"of": "x", "at": {"x": range(1000)}}, "the limit is"),
        ({"of": "a", "slope": "a"}, "has no slope"),
        ({"of": "a", "adjust": "fdr"}, "adjust must be"),
        ({"of": "a", "scale": "log"}, "scale must be"),
        ({"of": "a", "level": 95}, "between 0 and 1"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(mm.ModelError, match=message):
        fit_to("y ~ a * x + (1 | g)").pairwise(**options)
