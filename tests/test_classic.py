"""The classic procedure against lme4 2.0.6: its numbers on known data, and its rates of failure."""

import pickle

import numpy as np
import pytest
from catalogue import SHAPES
from numpy.testing import assert_allclose
from surveys import INTERCEPT, SLOPE, recoded, survey

import mmreport as mm

pytestmark = pytest.mark.filterwarnings("ignore::mmreport.ConvergenceWarning")
SLEEP = "Reaction ~ Days + (Days | Subject)"
CBPP = "cbind(incidence, size - incidence) ~ period + (1 | herd)"


def classic(formula, data, family="poisson", options=None, **procedure):
    data = mm.dataset(data) if isinstance(data, str) else data
    return mm.fit(formula, data, family, procedure=mm.Classic(**procedure), **options or {})


def kinds(fit):
    return {message.kind for message in fit.messages}


def test_sleepstudy_as_lmer_fits_it():
    fit = classic(SLEEP, "sleepstudy", "gaussian")
    assert (-2 * fit.loglik, fit.sigma) == pytest.approx((1743.628272, 25.591796), abs=1e-6)
    assert_allclose(fit.classic.parameters, [0.966742, 0.015169, 0.230910], atol=1e-6)
    assert (fit.evaluations, fit.messages, fit.converged) == (43, (), True)
    assert classic(SLEEP, "sleepstudy", "gaussian", {"reml": False}).loglik == pytest.approx(-875.969672, abs=1e-6)


def test_terms_are_ordered_and_started_as_lmer_does():
    fit = classic("diameter ~ 1 + (1 | sample) + (1 | plate)", "penicillin", "gaussian")
    assert fit.classic.parameters.index.tolist() == ["theta[plate: Intercept]", "theta[sample: Intercept]"]
    assert_allclose(fit.classic.parameters, [1.539676, 3.512519], atol=1e-5)


def test_weights_and_independent_effects_as_lmer_fits_them():
    data = mm.dataset("sleepstudy")
    fit = classic(SLEEP.replace("|", "||"), data, "gaussian", {"weights": data["Days"] + 1})
    assert -2 * fit.loglik == pytest.approx(1791.72161, abs=1e-5)
    assert_allclose(fit.classic.parameters, [0.431804, 0.097712], atol=1e-4)
    assert_allclose(np.sqrt(np.diag(fit.vcov)), [8.242595, 1.650417], rtol=1e-4)


def test_cbpp_as_glmer_fits_it():
    fit = classic(CBPP, "cbpp", "binomial")
    assert fit.loglik == pytest.approx(-92.026566, abs=1e-6)
    assert_allclose(fit.classic.parameters, [0.642070, -1.398343, -0.991925, -1.128216, -1.579745], atol=2e-6)
    assert_allclose(fit.fixef, fit.classic.parameters[1:])
    assert fit.classic.deviance(fit.classic.parameters)[0] == -2 * fit.loglik


@pytest.mark.parametrize(("link", "loglik"), [("probit", -92.6212), ("cloglog", -91.8020)])
def test_other_links_use_the_expected_information(link, loglik):
    assert classic(CBPP, "cbpp", "binomial", {"link": link}).loglik == pytest.approx(loglik, abs=1e-4)


def test_calendar_years_get_glmer_s_warnings():
    with pytest.warns(mm.ConvergenceWarning, match=r"Model failed to converge with max\|grad\| = 0.01"):
        fit = classic(INTERCEPT, "warblers")
    assert [message.kind for message in fit.messages] == ["gradient", "rescale", "rescale"]
    assert fit.messages[0].text.endswith(
        "(tol = 0.002, component 1)\n  See ?lme4::convergence and ?lme4::troubleshooting."
    )
    assert fit.messages[1].text == "Model is nearly unidentifiable: very large eigenvalue\n - Rescale variables?"
    assert (fit.classic.worst_parameter, fit.converged) == ("year", False)
    assert fit.classic.condition_number > 1e9
    assert_allclose(np.sqrt(np.diag(fit.vcov)), [10.148571, 5.038413e-3, 2.416452e-4], rtol=5e-3)
    assert_allclose(np.sqrt(np.diag(fit.classic.vcov_model_matrix)), [10.296563, 5.119981e-3, 2.413968e-4], rtol=1e-3)


def test_rates_of_warnings_and_wrong_errors_are_lme4_s():
    codings = [(False, False), (True, False), (False, True), (True, True)]
    fits = [[classic(INTERCEPT, recoded(survey(seed), *coding)) for coding in codings] for seed in range(100)]
    raw, centred, rescaled, both = np.sum([["gradient" in kinds(fit) for fit in row] for row in fits], axis=0)
    assert raw >= 94 and centred <= 6 and 48 <= rescaled <= 80 and both == 0
    assert np.ptp([[fit.loglik for fit in row] for row in fits], axis=1).max() < 1e-4

    ratios = np.array([10 * np.sqrt(row[0].vcov.loc["year", "year"] / row[3].vcov.loc["year", "year"]) for row in fits])
    assert 10 <= (ratios < 0.9).sum() <= 35 and ratios.max() < 1.1
    third_iteration = np.array([row[0].classic.inner_iterations.loc["year"].max() > 2 for row in fits])
    assert (third_iteration == (ratios < 0.9)).sum() >= 98


def test_random_slopes_on_calendar_years_stall():
    surveys = [survey(seed, slope_sd=0.3) for seed in range(60)]
    fits = [classic(SLOPE, data) for data in surveys]
    gaps = np.array([classic(SLOPE, recoded(data, True, True)).loglik for data in surveys]) - [f.loglik for f in fits]
    assert 8 <= (gaps > 0.01).sum() <= 32 and gaps.min() > -1e-3
    assert set().union(*map(kinds, fits)) >= {"gradient", "singular", "degenerate_hessian"}


@pytest.mark.parametrize("name", SHAPES)
def test_every_model_is_fitted_or_refused_by_name(shape, fit):
    unsupported = fit.shape or not fit.effects or fit.method.nagq > 1 or "se(" in shape.formula
    unsupported = unsupported or not all(each.term.is_grouping for each in fit.effects)
    if unsupported:
        with pytest.raises(mm.ModelError, match="Classic"):
            shape.fit(procedure=mm.Classic())
        return
    found = shape.fit(procedure=mm.Classic())
    assert found.loglik == pytest.approx(fit.loglik, abs=0.5 if "link" in shape.options else 0.01)
    assert_allclose(found.fitted, fit.fitted, rtol=0.05, atol=0.02)
    assert "lme4's procedure" in str(found)
    copy = pickle.loads(pickle.dumps(found))
    assert (str(copy), copy.method) == (str(found), found.method)
    assert copy.classic.deviance(copy.classic.parameters)[0] == pytest.approx(-2 * found.loglik)
    assert found.refit(found.model.y).classic.parameters.equals(found.classic.parameters)


def test_autoscale_cures_the_intercept_model_and_maps_the_results_back():
    fit, truth = classic(INTERCEPT, survey(1, sd=0.3), autoscale=True), mm.fit(INTERCEPT, survey(1, sd=0.3), "poisson")
    assert fit.messages == ()
    assert_allclose(fit.fixef, truth.fixef, rtol=1e-3)
    assert_allclose(fit.vcov, truth.vcov, rtol=0.02, atol=1e-10)


def test_singular_and_large_models_are_checked_only_on_request():
    flat = classic("Yield ~ 1 + (1 | Batch)", "dyestuff2", "gaussian")
    assert [tuple(message) for message in flat.messages] == [
        ("singular", "boundary (singular) fit: see help('isSingular')")
    ]
    assert (flat.singular, flat.converged, flat.classic.gradient) == (True, True, None)
    assert classic("Yield ~ 1 + (1 | Batch)", "dyestuff2", "gaussian", always_check=True).classic.gradient is not None
    data = mm.dataset("sleepstudy")
    many = data.loc[data.index.repeat(60)]
    assert classic(SLEEP, many, "gaussian").classic.hessian is None
    assert classic(SLEEP, many, "gaussian", always_check=True).classic.hessian.shape == (3, 3)


def test_very_different_scales_are_pointed_out():
    fit = classic("Reaction ~ I(Days * 1e4) + (1 | Subject)", "sleepstudy", "gaussian")
    assert fit.messages[0].text.startswith("Some predictor variables are on very different scales")


@pytest.mark.parametrize("optimiser", ["Nelder_Mead", "nloptwrap"])
def test_a_given_point_can_be_judged_where_it_stands(optimiser):
    point = [0.5, -1.4, -1.0, -1.1, -1.6]
    fit = classic(CBPP, "cbpp", "binomial", optimiser=optimiser, start=point, max_evaluations=1)
    assert_allclose(fit.classic.parameters, point)
    assert kinds(fit) == {"not_converged", "gradient"}


def test_tolerances_are_honoured():
    assert "gradient" not in kinds(classic(INTERCEPT, "warblers", gradient_tolerance=1))
    assert classic(CBPP, "cbpp", "binomial", inner_tolerance=1e-13).loglik == pytest.approx(-92.026282, abs=1e-6)
    assert (
        classic(CBPP, "cbpp", "binomial", search_slack=100).evaluations < classic(CBPP, "cbpp", "binomial").evaluations
    )


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"optimiser": "bobyka"}, "Did you mean 'bobyqa'"),
        ({"step": 0}, "positive"),
        ({"start": [1, 2]}, r"theta\[herd"),
    ],
)
def test_bad_options_are_refused(options, text):
    with pytest.raises(mm.ModelError, match=text):
        classic(CBPP, "cbpp", "binomial", **options)
