"""A fit's numbers against R (lme4 2.0.6 run tightly, lmerTest, glmmTMB), and its messages."""

import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catalogue import fitted, table
from numpy.testing import assert_allclose

import mmreport as mm

SLEEP = "Reaction ~ Days + (Days | Subject)"
CBPP = "cbind(incidence, size - incidence) ~ period + (1 | herd)"


def test_sleepstudy():
    fit = mm.fit(SLEEP, mm.dataset("sleepstudy"))
    assert (fit.loglik, fit.aic, fit.bic) == pytest.approx((-871.81414, 1755.62827, 1774.78601), abs=1e-5)
    assert (fit.nobs, fit.converged, fit.singular, fit.messages) == (180, True, False, ())
    assert fit.varcorr["group"].tolist() == ["Subject"] * 3 + ["Residual"]
    assert fit.varcorr["term2"].isna().tolist() == [True, True, False, True]
    assert_allclose(fit.varcorr["estimate"], [24.740448, 5.922133, 0.065551, 25.591816], rtol=1e-5, atol=1e-5)
    first = fit.ranef.query("level == level.iloc[0]")
    assert_allclose(first[["estimate", "std_error"]], [[2.258566, 12.070837], [9.198972, 2.304837]], atol=1e-4)
    assert_allclose(fit.fitted[:2], [253.66367, 273.32993], atol=1e-4)
    assert_allclose(fit.residuals("pearson", scaled=True)[:2], [-0.160351, -0.571481], atol=1e-5)
    assert_allclose(fit.predict({"Days": [2, 12], "Subject": ["309", "new"]}), [214.70169, 377.01254], atol=1e-4)
    assert_allclose(fit.predict({"Days": [12, None]}, random=False), [377.01254, np.nan], atol=1e-4)


@pytest.mark.parametrize(
    ("reml", "expected"),
    [
        (True, [[250.563964, 6.4229887, 16.882239, 5.516615e-18], [10.972833, 1.4069463, 14.744321, 1.315602e-06]]),
        (False, [[250.594262, 6.2445566, 17.851756, 5.984701e-19], [10.963535, 1.3627446, 15.655336, 5.990681e-07]]),
    ],
)
def test_satterthwaite_on_unbalanced_data(reml, expected):
    data = mm.dataset("sleepstudy")
    cut = (data["Days"] > 4) & data["Subject"].astype(int).isin([308, 335])
    found = mm.fit(SLEEP, data[(data.index % 7 != 6) & ~cut], reml=reml).coef_table()
    assert_allclose(found[["estimate", "std_error", "df"]], np.array(expected)[:, :3], rtol=1e-4)
    assert_allclose(found["p_value"], np.array(expected)[:, 3], rtol=5e-3)


def test_cbpp():
    fit = mm.fit(CBPP, mm.dataset("cbpp"), "binomial")
    assert fit.loglik == pytest.approx(-92.026282, abs=1e-6)
    found = fit.coef_table()
    assert_allclose(found["estimate"], [-1.3985322, -0.9923327, -1.1286720, -1.5803139], atol=1e-5)
    assert_allclose(found["std_error"], [0.2324719, 0.3066422, 0.3266375, 0.4274362], rtol=1e-4)
    assert_allclose(found["p_value"], [1.788685e-09, 1.211641e-03, 5.494228e-04, 2.179969e-04], rtol=1e-3)
    assert_allclose(fit.ranef.loc[0, ["estimate", "std_error"]].astype(float), [0.590020, 0.348265], atol=1e-5)
    assert_allclose(fit.residuals()[:2], [-0.165351, 0.108252], atol=1e-5)
    assert_allclose(fit.residuals("pearson")[:2], [-1.339862, 1.075126], atol=1e-4)
    assert_allclose(fit.residuals("deviance")[:2], [-1.438032, 0.988743], atol=1e-4)


def test_a_slope_on_calendar_years_matches_the_centred_fit_in_r():
    fit = mm.fit("count ~ year + dist + (1 + year | wood)", mm.dataset("warblers_slope"), "poisson")
    assert (fit.converged, fit.singular, fit.messages) == (True, False, ())
    assert fit.loglik == pytest.approx(-648.83756, abs=1e-5)
    found = fit.coef_table().loc[["year", "dist"], ["estimate", "std_error"]].mul([10, 1000], axis=0)
    assert_allclose(found, [[-0.2819003, 0.0834274], [0.3155146, 0.1701353]], rtol=2e-4)


def test_simulated_responses_have_the_model_s_moments():
    fit = fitted("weighted")
    draws, factor, term = fit.simulate(4000, seed=1), fit.effects[0].factor, fit.model.design.random[0]
    variances = np.square(factor.T @ term.values).sum(axis=0) + fit.sigma**2 / fit.model.weights
    assert_allclose(draws.mean(axis=1), fit.predict(random=False), atol=0.12)
    assert_allclose(draws.var(axis=1), variances, rtol=0.12)
    assert_allclose(fit.simulate(4000, seed=1, new_groups=False).mean(axis=1), fit.fitted, atol=0.1)
    pd.testing.assert_frame_equal(fit.simulate(2, seed=1), draws[[0, 1]])


def separated(**columns):
    with pytest.warns(mm.ConvergenceWarning, match="separation"):
        fit = mm.fit(columns.pop("formula"), table().assign(**columns), columns.get("family", "binomial"))
    assert not fit.converged
    return fit


def test_complete_separation_is_named():
    fit = separated(formula="yes ~ x + (1 | room)", yes=lambda d: d["x"] > 2)
    assert fit.unbounded == ("Intercept", "x")
    assert fit.messages[0].kind == "separation"
    assert np.isinf(fit.coef_table()["std_error"]).all()


@pytest.mark.parametrize(("response", "family"), [("yes", "binomial"), ("count", "poisson")])
def test_a_level_with_no_events_leaves_the_other_coefficients_sound(response, family):
    data, formula = table(), f"{response} ~ x + f + (1 | room)"
    fit = separated(formula=formula, family=family, **{response: data[response] * (data["f"] != "c")})
    assert fit.unbounded == ("f[T.c]",)
    assert "f[T.c] has no finite estimate" in fit.messages[0].text
    rest = mm.fit(formula, data[data["f"] != "c"], family).coef_table()
    assert_allclose(fit.coef_table().loc[rest.index], rest, rtol=2e-3)


def test_an_outcome_that_is_constant_within_groups_is_named():
    assert "by room" in separated(formula="yes ~ x + (1 | room)", yes=lambda d: d["room"] % 2).messages[0].text


def test_rare_events_are_not_taken_for_separation():
    x = np.linspace(-30, 3, 400)
    assert mm.fit("y ~ x", {"x": x, "y": np.random.default_rng(0).poisson(np.exp(x))}, "poisson").converged


def test_singular_messages_name_the_effects():
    (message,) = mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2")).messages
    assert message.kind == "singular"
    assert "variance of Intercept between levels of Batch is estimated as zero" in message.text
    g, x = np.divmod(np.arange(120), 10)
    y = (g - 5) * (1 + x) + np.tile(np.random.default_rng(0).normal(size=10), 12)
    fit = mm.fit("y ~ x + (x | g)", {"y": y, "x": x, "g": g})
    assert "Intercept and x of g are perfectly correlated" in fit.messages[0].text
    assert fit.varcorr["estimate"][2] == pytest.approx(1)


def test_counts_with_no_extra_variance_give_the_poisson_fit():
    data = table().eval("even = wins + losses + room % 3")
    fit, poisson = (mm.fit("even ~ x + (1 | room)", data, family) for family in ("negative_binomial", "poisson"))
    assert (fit.converged, fit.messages[-1].kind) == (True, "no_overdispersion")
    assert fit.loglik == pytest.approx(poisson.loglik, abs=1e-6)
    assert_allclose(fit.coef_table(), poisson.coef_table(), rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "family", "text"),
    [
        ("y ~ side + (side | room)", "gaussian", "does not vary within levels of room"),
        ("y ~ factor(item) + (1 | item)", "gaussian", "fixed or random, not both"),
        ("y ~ x + (1 | room) + (1 | twin)", "gaussian", "only the sum"),
        ("yes ~ x + (1 | row)", "binomial", "single trial"),
    ],
)
def test_a_variance_that_the_design_cannot_determine_is_named(formula, family, text):
    fit = mm.fit(formula, table().eval("side = room % 2\ntwin = -room"), family)
    assert [text in message.text for message in fit.messages if message.kind == "unidentified"] == [True]


def test_every_variance_in_the_catalogue_is_identified(fit):
    assert {message.kind for message in fit.messages} <= {"singular", "small_k"}


def test_a_search_that_cannot_finish_warns():
    data = table().eval("y = room + item + 1e-11 * y")
    with pytest.warns(mm.ConvergenceWarning, match="almost no residual variation"):
        fit = mm.fit("y ~ 1 + (1 | room) + (1 | item)", data)
    assert (fit.converged, fit.messages[0].kind) == (False, "not_converged")


@pytest.mark.parametrize(
    ("formula", "options", "error", "text"),
    [
        ("I(2 * x + 1) ~ z + twin + (1 | room)", {}, mm.DataError, "fit the response exactly"),
        ("sqrt(school) ~ 1 + (1 | room)", {}, mm.DataError, "does not vary within levels of room"),
        ("y ~ I(1e200 * x) + (1 | room)", {}, mm.DataError, "too large"),
        ("count ~ x + (1 | room)", {"family": "poisson", "reml": True}, mm.ModelError, "Gaussian models only"),
        ("exp(x) ~ twin + (1 | room)", {"family": "gamma"}, mm.DataError, "exactly|does not vary"),
        ("count ~ x + (1 | room)", {"family": "gamma"}, mm.DataError, "above zero"),
        ("count ~ x + (1 | room) + (1 | item)", {"family": "poisson", "nagq": 5}, mm.ModelError, "single grouping"),
        ("count ~ x + (x + z | room)", {"family": "poisson", "nagq": 30}, mm.ModelError, "at most 25"),
        ("count ~ x + (1 | room)", {"family": "poisson", "nagq": 0}, mm.ModelError, "from 1"),
        ("y ~ x + (1 | room)", {"start": [1.0]}, mm.ModelError, "earlier fit"),
    ],
)
def test_refusals_by_the_fitter(formula, options, error, text):
    with pytest.raises(error, match=text):
        mm.fit(formula, table().eval("twin = x"), **options)


def test_too_many_crossed_effects_are_refused():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=100_000), "a": rng.integers(0, 30_000, 100_000), "b": rng.integers(0, 20_000, 100_000)}
    with pytest.raises(mm.ModelError, match=r"too large.* for b"):
        mm.fit("y ~ 1 + (1 | a) + (1 | b)", data)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_a_model_beyond_the_free_memory_is_refused_by_name():
    script = """
import resource, numpy as np, psutil, mmreport as mm
rng = np.random.default_rng(0)
data = {"y": rng.normal(size=99_000), "a": rng.integers(0, 20_000, 99_000), "b": rng.integers(0, 9000, 99_000)}
mm.fit("y ~ 1 + (1 | a)", data)
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 2**30] * 2)
mm.fit("y ~ 1 + (1 | a) + (1 | b)", data)
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert re.match(r"mmreport.errors.ModelError: The model needs 3.0 GB .* effects for b\.", last)


def test_refits_on_threads_equal_refits_in_turn():
    fit = fitted("binary crossed")
    draws = [draw for _, draw in fit.simulate(8, seed=0).items()]
    with ThreadPoolExecutor(4) as pool:
        together = [refit.loglik for refit in pool.map(fit.refit, draws)]
    assert together == pytest.approx([fit.refit(draw).loglik for draw in draws], rel=1e-13)


def test_a_pickle_keeps_contrasts_and_dropped_rows():
    data = table().assign(f=lambda d: d["f"].mask(d["row"] < 3))
    contrasts = pd.DataFrame({"ab": [1, -1, 0], "c": [1, 1, -2]}, index=["a", "b", "c"])
    fit = mm.fit("y ~ f * scale(x) + (1 | school/room)", data, contrasts={"f": contrasts})
    copy = pickle.loads(pickle.dumps(fit))
    assert (str(copy), copy.model.dropped) == (str(fit), {"missing f": 3})
    pd.testing.assert_series_equal(copy.predict(data), fit.predict(data))


def test_a_fit_stored_in_format_1_opens():
    fit = pickle.loads((Path(__file__).parent / "stored" / "cbpp-format-1.pickle").read_bytes())
    assert fit.loglik == pytest.approx(-92.026282, abs=1e-6)
    assert_allclose(fit.coef_table()["std_error"], [0.2324719, 0.3066422, 0.3266375, 0.4274362], rtol=1e-4)


def test_fitting_loads_neither_plotting_nor_jupyter():
    script = (
        f"import sys, mmreport as mm; print(mm.fit({SLEEP!r}, mm.dataset('sleepstudy')), file=sys.stderr);"
        "print([name for name in ('plotnine', 'matplotlib', 'IPython', 'ipywidgets') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
