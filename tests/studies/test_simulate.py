import numpy as np
import pandas as pd
import pytest
from scipy import special

import mmreport as mm

DESIGN = mm.crossed(g=3, item=2, x=[-1.0, 2.0])
STATED = {"coefficients": [1, 2], "sds": {"g": [1, 0.5]}, "sigma": 1}


def test_draws_have_the_stated_mean_and_covariance():
    sds = {"g": {"x": 0.5, "Intercept": 2}, "item": 1.5}
    stated = {"coefficients": {"x": 2, "Intercept": 1}, "sds": sds, "correlations": {"g": -0.6}, "sigma": 0.7}
    draws = mm.simulate("y ~ x + (x | g) + (1 | item)", DESIGN, **stated, seed=1, n=20_000).to_numpy()
    g, item, x = DESIGN.to_numpy().T
    z = np.column_stack([np.ones(12), x])
    expected = (g == g[:, None]) * (z @ [[4, -0.6], [-0.6, 0.25]] @ z.T) + 2.25 * (item == item[:, None])
    np.testing.assert_allclose(draws.mean(axis=1), 1 + 2 * x, atol=0.08)
    np.testing.assert_allclose(np.cov(draws), expected + 0.49 * np.eye(12), atol=0.3)


@pytest.mark.parametrize(
    ("term", "lengths"), [("gp(a, b)", 3), ("gp(a, b, iso=FALSE)", [2, 6]), ("gp(a, b, k=25, c=2)", 3)]
)
def test_a_process_has_the_stated_covariance(term, lengths):
    places = mm.crossed(a=[10, 11, 14], b=[0, 5])
    draws = mm.simulate(f"~ {term}", places, coefficients=0, sds=2, length_scales=lengths, sigma=0.5, seed=1, n=20_000)
    scaled = places.to_numpy(float) / lengths
    expected = 4 * np.exp(-np.square(scaled[:, None] - scaled).sum(axis=2) / 2) + 0.25 * np.eye(6)
    np.testing.assert_allclose(np.cov(draws), expected, atol=0.15)


def test_counts_and_successes_have_their_means():
    data = DESIGN.assign(size=np.arange(1, 13))
    options = {"coefficients": [0.2, 0.3], "seed": 1, "n": 8000}
    counts = mm.simulate("~ x + offset(log(size)) + (1 | g)", data, "poisson", sds=0.4, **options)
    np.testing.assert_allclose(counts.mean(axis=1), data["size"] * np.exp(0.2 + 0.3 * data.x + 0.08), rtol=0.05)
    wins = mm.simulate("cbind(a, b) ~ x", data, "binomial", trials="size", **options)
    np.testing.assert_allclose(wins.mean(axis=1), data["size"] * special.expit(0.2 + 0.3 * data.x), rtol=0.05)


@pytest.mark.parametrize(("family", "variance"), [("negative_binomial", 6 + 36 / 4), ("gamma", 36 / 4)])
def test_a_shape_sets_the_variance(family, variance):
    y = mm.simulate("~ 1", mm.crossed(row=50_000), family, coefficients=np.log(6), shape=4, seed=1)
    assert [y.mean(), y.var()] == pytest.approx([6, variance], rel=0.03)


def test_every_shape_can_be_simulated_from_its_estimates(shape, fit):
    from catalogue import table

    found = fit.varcorr.query("group != 'Residual'").fillna({"estimate": 0})
    sds, correlations = {}, {}
    for group, term, other, estimate in found.itertuples(index=False):
        if pd.isna(other):
            sds.setdefault(group, {})[term] = estimate
        else:
            correlations.setdefault(group, {})[term, other] = estimate
    stated = {"coefficients": fit.fixef, "sds": sds, "correlations": correlations}
    stated["length_scales"] = fit.gp["length_scale"].fillna(1).to_dict()
    stated |= {"sigma": fit.sigma} if shape.gaussian else {"shape": fit.shape}
    stated |= {"trials": fit.model.trials} if fit.model.family.name == "binomial" else {}
    ours = mm.simulate(
        shape.formula, table(), fit.model.family.name, link=fit.model.family.link.name, **stated, seed=1, n=200
    )
    theirs = fit.simulate(200, seed=2)
    assert ours.index.equals(theirs.index)
    assert abs(ours.mean().mean() - theirs.mean().mean()) < 0.5 * theirs.mean().std()


def test_ways_to_state_a_correlation_agree():
    matrix = pd.DataFrame([[1, 0.4], [0.4, 1]], ["x", "Intercept"], ["x", "Intercept"])
    ways = [0.4, {"g": {("x", "Intercept"): 0.4}}, {"g": matrix}, matrix.to_numpy()]
    draws = [mm.simulate("~ x + (x | g)", DESIGN, **STATED, correlations=way, seed=1).tolist() for way in ways]
    assert draws == [draws[0]] * 4


def test_perfect_correlation_and_no_noise_are_allowed():
    y = mm.simulate("~ 0 + (x | g)", DESIGN, sds=[1, 1], correlations=1, sigma=0, seed=1)
    np.testing.assert_allclose(y[DESIGN.x == -1], 0, atol=1e-12)
    assert y[DESIGN.x == 2].abs().min() > 0


def test_rows_keep_their_labels_and_factors_their_order():
    data = mm.crossed(dose=["low", "high"], x=[1, np.nan]).set_axis(list("abcd"))
    y = mm.simulate("~ dose + x", data, coefficients={"Intercept": 1, "dose[T.high]": 10, "x": 100}, sigma=0)
    pd.testing.assert_series_equal(y, pd.Series([101, np.nan, 111, np.nan], list("abcd"), name="simulated"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"coefficients": None}, "no value for Intercept, x"),
        ({"coefficients": {"intercept": 1, "x": 2}}, "Did you mean 'Intercept'"),
        ({"coefficients": [1]}, "needs 2 values"),
        ({"coefficients": [1, np.nan]}, "x must be a finite number"),
        ({"sds": None}, "no value for g"),
        ({"sds": {"G": [1, 1]}}, "Did you mean 'g'"),
        ({"sds": [1, -1]}, "at least 0"),
        ({"sigma": None}, "sigma"),
        ({"family": "gamma"}, "State its shape"),
        ({"family": "negative_binomial", "sigma": None}, "shape must be"),
        ({"family": "gamma", "link": "inverse", "sigma": None, "shape": 2, "coefficients": [-9, 0]}, "impossible"),
        ({"trials": 3}, "no trials"),
        ({"family": "poisson"}, "no sigma"),
        ({"family": "poisson", "sigma": None, "coefficients": [900, 0]}, "too large"),
        ({"family": "poisson", "sigma": None, "coefficients": [90, 0]}, "too large"),
        ({"family": "binomial", "sigma": None, "trials": 2.5}, "whole"),
        ({"correlations": 1.2}, "from -1 to 1"),
        ({"correlations": [[1, 0.2], [0.3, 1]]}, "symmetric"),
        ({"correlations": {"g": {("x", "z"): 0.2}}}, "'z'"),
        ({"correlations": {"g": {("x", "Intercept"): 0.2}}, "formula": "~ x + (x || g)"}, "independent"),
        ({"correlations": 0.2, "formula": "~ x + (1 | g) + (0 + x | g)"}, "nothing to apply to"),
        ({"correlations": -0.9, "sds": [1, 1, 1], "formula": "~ x + (x + item | g)"}, "cannot all hold"),
        ({"n": 0}, "at least 1"),
        ({"seed": -1}, "The seed must be"),
        ({"length_scales": 2}, "dict by process. The formula has: none"),
        ({"formula": "~ x + gp(x, item)", "sds": 1}, r"length_scales has no value for gp\(x, item\)"),
        ({"formula": "~ x + gp(x, item)", "sds": 1, "length_scales": -1}, "at least 0"),
    ],
)
def test_refusals(change, words):
    with pytest.raises((mm.ModelError, mm.DataError), match=words):
        mm.simulate(**{"formula": "y ~ x + (x | g)", "data": DESIGN} | STATED | change)


@pytest.mark.parametrize("levels", [{}, {"a": 0}, {"a": []}, {"a": 10**5, "b": 10**5}])
def test_impossible_designs_are_refused(levels):
    with pytest.raises(mm.ModelError):
        mm.crossed(levels)
