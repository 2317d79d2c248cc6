"""Responses, their replacements, and the families that describe them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mmreport as mm

HERDS = mm.dataset("cbpp").assign(ill=lambda d: np.where(d.incidence > 0, "yes", "no"))
COUNTS = "cbind(incidence, size - incidence) ~ period"


def binomial(formula, data=HERDS, **options):
    return mm.fit(formula, data, "binomial", **options).model


def test_counts_and_weighted_proportions_are_one_model():
    rounded = HERDS.assign(share=(HERDS.incidence / HERDS["size"]).round(3))
    for model in binomial(COUNTS), binomial("share ~ period", rounded, weights="size"):
        assert_array_equal([model.y, model.trials, model.weights], [HERDS.incidence, HERDS["size"], np.ones(56)])
        assert (model.weighted, model.success) == (False, None)


@pytest.mark.parametrize(
    ("column", "success"),
    [(HERDS.ill, "yes"), (pd.Categorical(HERDS.ill, ["yes", "no"]), "no"), (HERDS.incidence > 0, True)],
)
def test_the_second_level_is_the_success(column, success):
    model = binomial("outcome ~ period", HERDS.assign(outcome=column))
    assert model.success == success
    assert_array_equal(model.y, column == success)


def test_rows_without_trials_are_dropped_before_predictors_are_scaled():
    data = HERDS.assign(size=HERDS["size"].where(HERDS.incidence > 0, 0), x=np.arange(56.0))
    model, x = binomial("cbind(incidence, size - incidence) ~ center(x)", data), data.x[data["size"] > 0]
    assert model.dropped == {"zero trials": 56 - len(x)}
    assert_allclose(model.design.x[1], x - x.mean())


def test_a_new_response_may_cover_the_rows_given_or_the_rows_used():
    data = mm.dataset("sleepstudy").assign(Days=lambda d: d.Days.mask(d.index < 2))
    model, y = mm.fit("log(Reaction) ~ Days", data).model, np.arange(180.0)
    for new in model.with_response(y), model.with_response(list(y[2:])):
        assert new.design is model.design
        assert_array_equal(new.y, y[2:])
        assert not np.shares_memory(new.y, y)


def test_a_new_binomial_response_may_be_levels_or_two_columns():
    model = binomial("ill ~ period")
    assert_array_equal(model.with_response(HERDS.ill[::-1]).y, model.y[::-1])
    counted = model.with_response(np.column_stack([HERDS.incidence, HERDS["size"] - HERDS.incidence]))
    assert_array_equal([counted.y, counted.trials], [HERDS.incidence, HERDS["size"]])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1], "2 values"),
        (1, "1 value"),
        ([0] * 56, "constant"),
        ([2] * 56, "between 0"),
        (["maybe"] * 56, "no and yes"),
    ],
)
def test_a_new_response_is_validated(y, message):
    with pytest.raises(mm.DataError, match=message):
        binomial("ill ~ period").with_response(y)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [("gaussian", stats.norm), ("poisson", stats.poisson), ("binomial", stats.bernoulli)],
)
def test_families_agree_with_scipy(name, distribution):
    family = mm.fit("I(incidence > 0) ~ period", HERDS, name).model.family
    y, mu, ones = np.array([0.0, 1.0]), np.array([0.2, 0.7]), np.ones(2)
    density = distribution.logpdf if name == "gaussian" else distribution.logpmf
    assert_allclose(family.deviance(y, mu, 1), 2 * (density(y, y) - density(y, mu)))
    assert_allclose(family.variance(mu, 1), distribution.var(mu))
    draws = family.draw(np.random.default_rng(0), np.tile(mu, (40_000, 1)), 1, ones, ones)
    assert_allclose([draws.mean(axis=0), draws.var(axis=0)], [mu, distribution.var(mu)], atol=0.03)
    link, eta = family.link, family.link.apply(mu)
    assert_allclose(link.inverse(eta), mu)
    assert_allclose(link.slope(eta), (link.inverse(eta + 1e-5) - link.inverse(eta - 1e-5)) / 2e-5, rtol=1e-8)
