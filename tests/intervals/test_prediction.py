from dataclasses import replace

import catalogue
import dense
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import ANSWERS, LIMITS, sleep_fit, unbalanced_sleep
from scipy import linalg, stats

import mmreport as mm
from mmreport.inference.spread import predictor_variances

NEW = {"Days": [0, 4.5, 12], "Subject": [308, 309, 333]}
RESPONSES = ["pred_low", "pred_high"]


@pytest.mark.parametrize(("key", "random"), [("conditional", True), ("population", False)])
def test_predictions_and_their_errors_are_lme4s(key, random):
    found = sleep_fit().predict_intervals(NEW, random)
    assert_allclose(found[["estimate", "std_error"]].T, list(ANSWERS[key].values()), rtol=1e-3)


def test_a_regression_has_the_intervals_of_lm():
    found = mm.fit("Reaction ~ Days", unbalanced_sleep()).predict_intervals(NEW)
    assert_allclose(found[LIMITS], ANSWERS["regression"]["conf"], rtol=1e-6)
    assert_allclose(found[RESPONSES], ANSWERS["regression"]["pred"], rtol=1e-6)


@pytest.mark.parametrize("method", ["predict", "predict_intervals"])
def test_rows_without_their_groups_are_refused_with_the_remedies(method):
    teams = getattr(mm.fit("y ~ x + (1 | members(team))", mm.dataset("teams")), method)
    with pytest.raises(mm.ModelError, match=r"no column 'team'.*memberships=.*random=False"):
        teams({"x": [1]})
    with pytest.raises(mm.ModelError, match=r"Did you mean 'subject'.*random=False"):
        getattr(sleep_fit(), method)({"Days": [1], "subject": [308]})
    assert len(teams({"x": [1]}, random=False)) == 1


def test_a_new_group_in_a_balanced_design_has_satterthwaites_closed_form():
    data = mm.dataset("dyestuff")
    groups = data.groupby("Batch", observed=True)["Yield"]
    parts = np.array([5 * groups.mean().var() * (1 / 5 + 1 / 30), groups.var().mean() * (1 - 1 / 5)])
    df = parts.sum() ** 2 / (parts**2 / [5, 24]).sum()
    found = mm.fit("Yield ~ 1 + (1 | Batch)", data).predict_intervals({"Batch": ["new"]})
    assert_allclose(
        found[RESPONSES].iloc[0], stats.t.interval(0.95, df, data["Yield"].mean(), parts.sum() ** 0.5), 1e-5
    )


@pytest.mark.parametrize("name", [name for name in catalogue.SHAPES if name != "process"])  # kriging has its own test
def test_error_variances_equal_the_dense_ones_for_seen_and_unseen_levels(fit):
    model, new = fit.model, catalogue.table(2).iloc[:30]
    new.loc[new.index[::3], ["room", "item", "pupil", "team"]] = [9999, 9999, 9999, "3;stranger"]
    design = model.design_for(new)[0]
    factor = dense.random_factor(model, dense.factors_of(fit))
    z = dense.random_design(model) @ factor
    z_new = dense.random_design(replace(model, y=design.offset, design=design)) @ factor
    weighted = z.T * fit.working_weights / fit.optimum.scale**2
    covariance = linalg.inv(weighted @ z + np.eye(len(factor)))
    left = design.x.T - z_new @ covariance @ weighted @ model.design.x.T
    expected = np.diag(z_new @ covariance @ z_new.T + left @ fit.vcov.to_numpy() @ left.T).copy()
    for each, term in zip(fit.effects, design.random, strict=True):
        expected += np.diag(term.values.T @ each.factor @ each.factor.T @ term.values) * term.unseen
    assert_allclose(predictor_variances(fit, design), expected, rtol=1e-6)


def test_every_model_predicts_one_row_as_it_does_among_all(fit):
    data = catalogue.table()
    whole = fit.predict_intervals()
    assert_allclose(whole["estimate"], fit.fitted)
    sizes = {"trials": fit.model.trials[7]} if fit.model.family.name == "binomial" else {}
    sizes |= {"weights": fit.model.weights[7]} if fit.model.family.name == "gaussian" else {}
    assert_allclose(
        fit.predict_intervals(data.iloc[[7]], **sizes).iloc[0, :6].astype(float),
        whole.iloc[7, :6].astype(float),
        rtol=1e-4,
    )
    assert ((whole["conf_low"] <= whole["estimate"]) & (whole["estimate"] <= whole["conf_high"])).all()


@pytest.mark.parametrize("random", [True, False])
@pytest.mark.parametrize(
    "name", ["poisson slopes", "binomial sparse", "probit", "cloglog", "negative binomial", "gamma", "gamma inverse"]
)
def test_limits_for_a_response_are_the_quantiles_of_simulated_ones(fit, random):
    family, rng, rows = fit.model.family, np.random.default_rng(0), catalogue.table().iloc[:4]
    rows["exposure"] = [0.1, 1, 30, 1e4]
    trials = np.array([1, 5, 40, 5000]) if family.name == "binomial" else np.ones(4)
    found = fit.predict_intervals(rows, random, level=0.9, **{"trials": trials} if family.name == "binomial" else {})
    unseen = rows if random else rows.assign(**dict.fromkeys(["room", "item", "pupil", "school", "word"], 9999))
    mean = fit.predict_intervals(unseen)
    eta = family.link.apply(mean["estimate"].to_numpy())
    etas = rng.normal(eta, mean["std_error"] / abs(family.link.slope(eta)), (60_000, 4))
    draws = (
        family.draw(
            rng,
            family.link.inverse(etas[(etas > 0).all(axis=1) | (family.link.name != "inverse")]),
            fit.dispersion,
            np.ones(4),
            trials,
        )
        / trials
    )
    for column, chance in zip(RESPONSES, (0.05, 0.95), strict=True):
        assert ((draws < found[column].to_numpy()).mean(axis=0) < chance + 0.004).all()
        assert ((draws <= found[column].to_numpy()).mean(axis=0) > chance - 0.004).all()


def test_without_random_effects_no_grouping_column_is_needed():
    typical = sleep_fit().predict_intervals({"Days": [0, 5]}, random=False)
    unseen = sleep_fit().predict_intervals({"Days": [0, 5], "Subject": [1, 1]})
    assert_allclose(typical[RESPONSES], unseen[RESPONSES], rtol=1e-5)
    assert_allclose(typical[LIMITS].iloc[0], sleep_fit().coef_table()[LIMITS].iloc[0], rtol=1e-5)
    assert unseen["new_group"].all()
    assert (unseen["std_error"] > 3 * typical["std_error"]).all()


def test_rows_with_missing_values_keep_their_place():
    found = sleep_fit().predict_intervals(pd.DataFrame({"Days": [1, None], "Subject": 308}, ["a", "b"]))
    assert found["pred_low"].isna().to_dict() == {"a": False, "b": True}


@pytest.mark.parametrize("options", [{"trials": 3}, {"weights": [1, 2]}, {"weights": 0}, {"weights": "w"}])
def test_bad_sizes_are_refused(options):
    with pytest.raises(mm.ModelError, match=next(iter(options))):
        sleep_fit().predict_intervals(NEW, **options)


@pytest.mark.parametrize("answer", ANSWERS["shares"], ids=lambda each: f"{each['formula']} {each['options']}")
def test_r_squared_and_icc_are_those_of_performance(answer):
    data = catalogue.table()
    data = data.assign(unit_time=data["time"] / data["time"].mean(), centred=data["x"] - data["x"].mean())
    fit = mm.fit(answer["formula"], data, **answer["options"])
    assert_allclose([*fit.r_squared(), *fit.icc()], answer["r_squared"] + answer["icc"], rtol=1e-3)


def test_icc_by_group_is_that_of_performance():
    fit = mm.fit("y ~ x + (1 | room) + (1 | item)", catalogue.table())
    assert_allclose(fit.icc(by_group=True), ANSWERS["icc_by_group"], rtol=1e-3)


def test_a_singular_fit_has_no_share_between_groups():
    fit = mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2"))
    assert [*fit.r_squared(), *fit.icc()] == [0, 0, 0, 0]


@pytest.mark.parametrize("name", ["slopes", "poisson slopes", "cloglog", "gamma inverse"])
def test_shares_depend_on_neither_origins_nor_the_responses_units(fit, shape):
    data = catalogue.table()
    moved = shape.fit(data.assign(x=data["x"] + 2000, time=data["time"] * 60, y=data["y"] * 60))
    assert_allclose(moved.r_squared(), fit.r_squared(), rtol=1e-4)


def test_the_offset_says_which_exposure_the_shares_are_for():
    data, shape = catalogue.table(), catalogue.SHAPES["poisson slopes"]
    minutes = shape.fit(data.assign(exposure=data["exposure"] * 60))
    assert_allclose(minutes.r_squared(offset=np.log(60)), catalogue.fitted("poisson slopes").r_squared(), rtol=1e-4)
