import catalogue
import dense
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import ANSWERS, LIMITS, SLEEP, sleep_fit
from scipy import optimize, stats

import mmreport as mm
from mmreport.core.threads import blas_threads

CUT = stats.chi2.ppf(0.95, 1)


@pytest.fixture(autouse=True)
def one_thread():
    with blas_threads():  # more make the dense checks many times slower on a busy machine
        yield


@pytest.mark.parametrize(
    ("key", "make"),
    [
        ("unbalanced", sleep_fit),
        ("dyestuff2", lambda: mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2"))),
        ("penicillin", lambda: mm.fit("diameter ~ 1 + (1 | plate) + (1 | sample)", mm.dataset("penicillin"))),
        (
            "cbpp",
            lambda: mm.fit(
                "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)", mm.dataset("cbpp"), "binomial"
            ),
        ),
    ],
)
def test_profile_limits_are_lme4s(key, make):
    assert_allclose(make().confint()[LIMITS], ANSWERS["profiles"][key], rtol=1e-3)


def test_wald_limits_are_glmmtmbs():
    fit = mm.fit("count ~ x + (1 | room) + (1 | item)", catalogue.table(), "poisson")
    assert_allclose(fit.confint("wald")[LIMITS], ANSWERS["wald"], rtol=1e-3)


def small_slopes(seed):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(8), 5), rng.normal(1, 1, 40)
    effects = rng.normal(size=(8, 2)) @ [[1.5, 0.5], [0, rng.choice([0, 0.8])]]
    return pd.DataFrame({"g": g, "x": x, "y": effects[g, 0] + effects[g, 1] * x + rng.normal(size=40)})


def dense_deviance(model, values, reml=False):
    """At the coefficients, SDs, correlation and sigma."""
    *beta, first, second, r, sigma = values
    factor = np.array([[first, 0], [second * r, second * np.sqrt(max(1 - r**2, 0))]])
    if reml:
        return -2 * dense.gaussian(model, [factor], sigma, True)[0]
    x, codes = model.design.x.T, model.design.random[0].codes
    v = x @ factor @ factor.T @ x.T * (codes[:, None] == codes) + sigma**2 * np.eye(len(x))
    residuals = model.y - x @ beta
    return np.linalg.slogdet(2 * np.pi * v)[1] + residuals @ np.linalg.solve(v, residuals)


def dense_profile(fit, position, value, reml=False):
    bounds = [(None, None)] * 2 + [(0, None)] * 2 + [(-1, 1), (0.05, None)]
    del bounds[position]
    guesses = [(1, 1, -0.5), (1, 1, 0.7), (2, 0, 0)]  # a correlation far from the estimate has several optima
    starts = (np.delete([*fit.fixef, *guess, 1], position) for guess in guesses)
    deviance = lambda rest: dense_deviance(fit.model, np.insert(rest, position, value), reml)  # noqa: E731
    return min(optimize.minimize(deviance, start, bounds=bounds).fun for start in starts)


@pytest.mark.parametrize(("seed", "reml"), [(0, False), (1, False), (2, False), (3, True)])
def test_a_slow_search_finds_the_cut_off_at_each_limit_or_less_at_a_bound(seed, reml):
    fit = mm.fit("y ~ x + (x | g)", small_slopes(seed), reml=reml)
    found = fit.confint(reml=reml, parameters="variance" if reml else None)
    for position, row in enumerate(found.itertuples(), 2 * reml):
        for limit in (row.conf_low, row.conf_high):
            rise = dense_profile(fit, position, limit, reml) + 2 * fit.loglik
            assert rise < CUT if limit in (-1, 0, 1) else rise == pytest.approx(CUT, abs=0.01), row.Index


def test_wald_limits_are_symmetric_in_log_and_atanh_with_the_dense_hessian():
    fit = mm.fit(SLEEP, mm.dataset("sleepstudy"))
    back = [np.exp, np.exp, np.tanh, np.exp]
    sd0, sd1, r, sigma = fit.varcorr["estimate"]
    x = np.array([np.log(sd0), np.log(sd1), np.arctanh(r), np.log(sigma)])
    hessian = dense.hessian(lambda x: dense_deviance(fit.model, [f(v) for f, v in zip(back, x, strict=True)], True), x)
    margins = stats.norm.ppf(0.95) * np.sqrt(np.diag(2 * np.linalg.inv(hessian)))
    expected = [f([v - m, v + m]) for f, v, m in zip(back, x, margins, strict=True)]
    assert_allclose(fit.confint("wald", level=0.9, parameters="variance")[LIMITS], expected, rtol=1e-3)


def test_limits_follow_a_change_of_units_and_of_origin():
    data = mm.dataset("sleepstudy")
    plain = mm.fit(SLEEP, data).confint()[LIMITS].to_numpy()
    scaled = mm.fit(SLEEP, data.assign(Days=data["Days"] * 1e6, Reaction=data["Reaction"] / 1e3)).confint()[LIMITS]
    assert_allclose(scaled, plain * np.array([1e-3, 1e-9, 1e-3, 1e-9, 1, 1e-3])[:, None], rtol=1e-4)
    years = mm.fit(SLEEP, data.assign(Days=data["Days"] + 2000)).confint()[LIMITS].to_numpy()
    assert_allclose(years[[1, 3, 5]], plain[[1, 3, 5]], rtol=1e-4)


def test_the_correlation_under_raw_years_has_its_limits_at_the_cut_off():
    data = mm.dataset("sleepstudy")
    centred, raw = (mm.fit(SLEEP, data.assign(Days=data["Days"] + shift), reml=False) for shift in (0, 2000))
    for r in raw.confint(parameters="correlation")[LIMITS].iloc[0]:

        def deviance(v, r=r):  # the intercept at year 0 is that at day 0, less 2000 slopes
            across, along = v[1] * np.sqrt(1 - r**2), v[1] * r
            size = (v[0] - 2000 * v[1]) / r
            factor = np.array([[size + 2000 * along, 2000 * across], [along, across]])
            return -2 * dense.gaussian(centred.model, [factor], v[2], False)[0]

        best = optimize.minimize(deviance, [0, 6, 25], method="BFGS", options={"gtol": 1e-3}).fun
        assert best + 2 * raw.loglik == pytest.approx(CUT, abs=0.01)


def test_sigma_of_a_regression_has_its_closed_form():
    fit = catalogue.fitted("regression")
    n, best = fit.nobs, np.sqrt(np.mean(fit.residuals() ** 2))
    ratios = (best / fit.confint(parameters="sigma")[LIMITS].to_numpy()) ** 2
    assert_allclose(n * (ratios - 1 - np.log(ratios)), CUT, rtol=1e-3)


@pytest.mark.parametrize("name", ["poisson slopes", "negative binomial", "gamma inverse", "quadrature", "crossed"])
def test_a_coefficient_held_at_its_limit_by_an_offset_costs_the_cut_off(name, shape):
    full = shape.fit(reml=False)
    for limit in full.confint(parameters="x")[LIMITS].iloc[0]:
        data = catalogue.table().assign(held=lambda data, limit=limit: limit * data["x"])
        held = shape.fit(data, shape.formula.replace("~ x", "~ offset(held)"), reml=False)
        assert 2 * (full.loglik - held.loglik) == pytest.approx(CUT, abs=0.005)


def test_the_shape_has_its_limits_at_the_cut_off():
    fit = catalogue.fitted("negative binomial regression")
    design = fit.model.design

    def loss(beta, shape):
        return -dense.log_probability(fit.model, design.offset + beta @ design.x, shape).sum()

    for limit in fit.confint(parameters="shape")[LIMITS].iloc[0]:
        best = optimize.minimize(loss, fit.fixef, (limit,))
        assert 2 * (best.fun + fit.loglik) == pytest.approx(CUT, abs=0.005)


@pytest.mark.parametrize("method", ["profile", "wald", "auto"])
def test_every_model_has_intervals_around_its_estimates(fit, method):
    found = fit.confint(method)
    assert len(found) == fit.n_parameters
    estimates = found.query("kind != 'length_scale'")["estimate"]
    assert_allclose(estimates[: len(fit.fixef) + len(fit.varcorr)], [*fit.fixef, *fit.varcorr["estimate"]])
    assert (found["conf_low"] < found["conf_high"]).all()
    assert not ((found["estimate"] < found["conf_low"]) | (found["estimate"] > found["conf_high"])).any()


def test_wald_hands_a_boundary_to_the_profile_and_says_so():
    found = mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2")).confint("wald")
    assert list(found["method"]) == ["wald", "profile", "wald"]
    assert_allclose(found[LIMITS].iloc[1], ANSWERS["profiles"]["dyestuff2"][1], rtol=1e-3)


def test_counts_with_no_extra_spread_leave_the_shape_open_above():
    data = {"n": np.random.default_rng(0).binomial(10, 0.5, 200), "g": np.arange(200) % 20}
    low, high = mm.fit("n ~ 1 + (1 | g)", data, "negative_binomial").confint(parameters="shape")[LIMITS].iloc[0]
    assert (10 < low < 1e4, high) == (True, np.inf)


def test_a_separated_coefficient_has_one_finite_limit():
    data = {"hits": [5, 0], "misses": [5, 10], "f": ["a", "b"]}
    with pytest.warns(mm.ConvergenceWarning):
        fit = mm.fit("cbind(hits, misses) ~ 0 + f", data, "binomial")
    low, high = fit.confint()[LIMITS].iloc[1]
    assert (low, high) == (-np.inf, pytest.approx(np.log(np.expm1(CUT / 20)), rel=1e-3))
    for tool in (fit.bootstrap, fit.predict_intervals, fit.r_squared):
        with pytest.raises(mm.ModelError, match=r"separated by f\[b\]"):
            tool()


def test_complete_separation_is_refused():
    with pytest.warns(mm.ConvergenceWarning):
        fit = mm.fit("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 1, 1]}, "binomial")
    with pytest.raises(mm.ModelError, match="completely separated"):
        fit.confint()


def test_a_classic_fit_has_the_same_profile():
    classic = mm.fit(SLEEP, sleep_fit().model.frame, procedure=mm.Classic())
    assert_allclose(classic.confint()[LIMITS], ANSWERS["profiles"]["unbalanced"], rtol=1e-3)
    assert classic.bootstrap(3, seed=1).failed == 0
    assert_allclose(classic.predict_intervals()[LIMITS], sleep_fit().predict_intervals()[LIMITS], rtol=1e-3)


def test_auto_profiles_the_restricted_likelihood_where_ml_would_miss_the_estimate():
    rng = np.random.default_rng(0)
    data = {"f": np.arange(100) % 40, "g": rng.integers(0, 10, 100), "y": rng.normal(size=100)}
    fit = mm.fit("y ~ C(f) + (1 | g)", data)
    assert fit.confint(parameters="sigma")["conf_high"].item() < fit.sigma
    row = fit.confint("auto").loc["sigma"]
    assert (row["method"], row["conf_low"] < fit.sigma < row["conf_high"]) == ("restricted profile", True)


def test_auto_leaves_to_wald_what_would_be_slow():
    rng = np.random.default_rng(0)
    data = {"g": rng.integers(0, 50, 1500), "f": np.arange(1500) % 200, "y": rng.normal(size=1500)}
    found = mm.fit("y ~ C(f) + (1 | g)", data, reml=False).confint("auto", parameters=["fixed", "sigma"])
    assert dict(zip(found["kind"], found["method"], strict=True)) == {"coefficient": "wald", "sigma": "profile"}


def test_traced_profiles_pass_through_the_limits():
    points = sleep_fit().profile().points
    for (_, curve), limits in zip(
        points.groupby("parameter", sort=False), ANSWERS["profiles"]["unbalanced"], strict=True
    ):
        assert curve["zeta"].is_monotonic_increasing
        assert_allclose(np.interp([-1.96, 1.96], curve["zeta"], curve["value"]), limits, rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "boot"}, "must be 'profile', 'wald', 'bootstrap' or 'auto'"),
        ({"level": 95}, "between 0 and 1"),
        ({"parameters": "days"}, "Did you mean 'Days'"),
        ({"n": 100}, "number of bootstrap draws"),
        ({"reml": True}, "no coefficients"),
        ({"method": "bootstrap", "n": 1}, "at least 2"),
    ],
)
def test_bad_options_are_refused_with_a_remedy(options, message):
    with pytest.raises(mm.ModelError, match=message):
        sleep_fit().confint(**options)


def test_membership_of_one_team_is_a_grouping_factor():
    data = catalogue.table().assign(team=lambda data: "t" + data["room"].astype(str))
    member, plain = (mm.fit(f"y ~ x + (1 | {group})", data) for group in ("members(team)", "team"))
    assert_allclose(member.confint()[LIMITS], plain.confint()[LIMITS], rtol=1e-4)
    assert_allclose(member.r_squared(), plain.r_squared(), rtol=1e-4)
    assert_allclose(member.predict_intervals(data[:3])[LIMITS], plain.predict_intervals(data[:3])[LIMITS], rtol=1e-3)
