"""What must hold for every shape of model."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from catalogue import SHAPES, table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmreport as mm


def assert_same_fit(found, expected, loglik=True):
    assert_allclose(found.fitted[expected.fitted.index], expected.fitted, rtol=1e-4, atol=1e-4)
    assert (found.converged, found.singular) == (expected.converged, expected.singular)
    if loglik:
        assert found.loglik == pytest.approx(expected.loglik, abs=1e-6)


def by_ml(shape):
    return {"reml": False} if shape.gaussian else {}


@pytest.mark.parametrize("name", SHAPES)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(power=st.integers(-8, 8), shift=st.sampled_from([0, 2010, -1e6]))
def test_units_and_origin_of_a_predictor_do_not_matter(name, power, shift):
    shape, data = SHAPES[name], table()
    data["x"] = (data["x"] + shift * ("x + z ||" not in shape.formula)) * 10.0**power
    found, expected = shape.fit(data, **by_ml(shape)), shape.fit(**by_ml(shape))
    assert_same_fit(found, expected)
    assert found.fixef.index.equals(expected.fixef.index)
    assert [message.kind for message in found.messages] == [message.kind for message in expected.messages]
    if "x" in found.fixef:
        assert found.vcov.loc["x", "x"] * 100.0**power == pytest.approx(expected.vcov.loc["x", "x"], rel=1e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_units_of_a_gaussian_response_do_not_matter(scale, shift):
    shape = SHAPES["crossed"]
    found, expected = shape.fit(table().eval(f"y = y * {scale} + {shift}")), shape.fit()
    assert_allclose((found.fitted - shift) / scale, expected.fitted, atol=1e-4)
    assert found.sigma / scale == pytest.approx(expected.sigma, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-8, 1e9])
@pytest.mark.parametrize("name", ["gamma", "gamma inverse"])
def test_units_of_a_gamma_response_do_not_matter(shape, fit, scale):
    found = shape.fit(table().eval(f"time = time * {scale}"))
    assert_allclose(found.fitted / scale, fit.fitted, rtol=1e-5)
    assert (found.shape, found.singular) == (pytest.approx(fit.shape, rel=1e-5), fit.singular)


def test_order_of_rows_terms_and_levels_does_not_matter(shape):
    data = table().sample(frac=1, random_state=5)
    for column in ("f", "room", "item", "pupil"):
        data[column] = pd.Categorical(data[column], sorted(data[column].unique(), reverse=True))
    response, right = shape.formula.split(" ~ ")
    terms = re.split(r" \+ (?![^(]*\|)", right)
    found = shape.fit(data, f"{response} ~ {' + '.join(reversed(terms))}", **by_ml(shape))
    expected = shape.fit(**by_ml(shape))
    assert_same_fit(found, expected)
    keys = ["group", "level", "term"]
    modes = found.ranef.merge(expected.ranef, on=keys, validate="1:1")
    assert len(modes) == len(expected.ranef)
    assert_allclose(modes["estimate_x"].to_numpy(float), modes["estimate_y"].to_numpy(float), atol=1e-4)


def test_predicting_one_row_gives_its_fitted_value(fit):
    for position in (0, 17, 300):
        row = table().iloc[[position]]
        assert_allclose(fit.predict(row), fit.fitted[row.index], rtol=1e-10)
        assert fit.predict(row).index.equals(row.index)


def test_missing_values_give_the_fit_of_the_complete_rows(shape):
    data = table().astype({"x": float, "room": float})
    data.iloc[:9, data.columns.get_indexer(["x", "room"])] = np.nan
    found, expected = shape.fit(data), shape.fit(data.dropna())
    assert_same_fit(found, expected)
    assert found.nobs == len(data) - 9
    assert found.messages[-1].text.startswith("9 of 420 rows")
    draw = expected.simulate(seed=1)[0]
    assert_same_fit(found.refit(draw), expected.refit(draw))


@pytest.mark.parametrize("bars", ["(1 | g)", "(x | g)", "(x || g)", "(1 | g) + (1 | h)", "(1 | h/g)"])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson"), ("yes", "binomial")])
def test_identical_groups_give_the_plain_regression(response, family, bars):
    data = pd.concat([table().head(30).assign(g=g, h=h) for g in range(4) for h in range(3)])
    found, plain = mm.fit(f"{response} ~ x + {bars}", data, family), mm.fit(f"{response} ~ x", data, family)
    assert (found.converged, found.singular, plain.singular) == (True, True, False)
    assert {message.kind for message in found.messages} == {"singular"}
    assert not found.varcorr.query("group != 'Residual' and term2.isna()")["estimate"].any()
    assert found.loglik == pytest.approx(plain.loglik, abs=1e-7)
    assert_allclose(found.coef_table(), plain.coef_table(), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, shape in SHAPES.items() if "~ x" in shape.formula])
def test_a_redundant_column_is_dropped_and_named(shape, fit):
    found = shape.fit(table().eval("twin = 1000 - 3 * x"), shape.formula.replace("~ x", "~ x + twin"))
    assert found.redundant == ("twin",)
    assert [m.text.split()[0] for m in found.messages if m.kind == "redundant"] == ["twin"]
    pd.testing.assert_series_equal(found.fixef, fit.fixef, rtol=1e-6)
    assert (found.loglik, found.aic) == pytest.approx((fit.loglik, fit.aic))


def test_every_tool_accepts_every_model(fit):
    assert np.isfinite(fit.coef_table().drop(columns="df")).all(axis=None)
    assert fit.model.formula.split()[0] in str(fit)
    assert fit.predict(table(), random=False).notna().all()
    assert all(fit.residuals(kind).index.equals(fit.fitted.index) for kind in ("response", "pearson", "deviance"))
    assert fit.refit(fit.simulate(seed=1)[0]).converged


def test_refitting_the_same_response_gives_the_same_fit(fit):
    assert_same_fit(fit.refit(fit.model.y), fit)


def test_starting_from_another_fit_gives_the_same_fit(shape, fit):
    assert_same_fit(shape.fit(start=SHAPES["slopes"].fit()), fit)
    assert_same_fit(shape.fit(start=fit), fit)


def test_a_pickled_fit_is_whole(fit):
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy) == str(fit)
    assert (copy.loglik, copy.aic, copy.messages) == (fit.loglik, fit.aic, fit.messages)
    pd.testing.assert_frame_equal(copy.ranef, fit.ranef)
    pd.testing.assert_frame_equal(copy.model.frame, fit.model.frame)
    pd.testing.assert_series_equal(copy.predict(table(2).head()), fit.predict(table(2).head()))
    assert_same_fit(copy.refit(fit.model.y), fit)


def test_the_table_is_not_changed(shape):
    data = table()
    shape.fit(data).predict(data)
    pd.testing.assert_frame_equal(data, table())
