"""The fast kernels against dense versions, and each gradient against its differences."""

import dense
import numpy as np
import pytest
from catalogue import GAMMA, NEGATIVE_BINOMIAL, POISSON, SHAPES, fitted, table
from dense import factors_of as factors
from numpy.testing import assert_allclose
from scipy import optimize

import mmreport as mm

LAPLACE = [name for name, shape in SHAPES.items() if "nagq" not in shape.options]


def dense_loglik(fit, factors, beta, spread=1.0):
    if fit.model.family.name == "gaussian":
        return dense.gaussian(fit.model, factors, spread**fit.model.family.has_scale * fit.sigma, fit.reml)[0]
    return dense.laplace(fit.model, factors, beta, fit.shape and spread * fit.shape)[0]


def test_the_catalogue_reaches_every_kind_of_block():
    patterns = [fitted(name).problem.pattern for name in SHAPES]
    kinds = {
        (min(p.tiers, 2), p.terms["edges"][0] == p.terms["levels"][0] * p.remainder) for p in patterns if p.remainder
    }
    assert kinds >= {(0, False), (1, True), (1, False), (2, True), (2, False)}


@pytest.mark.parametrize("name", LAPLACE)
def test_loglik_is_the_dense_one(fit):
    assert fit.converged
    assert fit.loglik == pytest.approx(dense_loglik(fit, factors(fit), fit.coefficients), abs=1e-7)


@pytest.mark.parametrize("name", LAPLACE)
def test_no_nearby_point_is_better_under_the_dense_likelihood(fit):
    rng = np.random.default_rng(0)
    for _ in range(2):
        steps = [rng.normal(0, 0.01, each.factor.shape) for each in fit.effects]
        beta, spread = rng.normal(0, 0.02 * np.sqrt(np.diag(fit.vcov))), rng.normal(0, 3e-3)
        for sign in (1, -1):
            moved = factors(fit, [sign * step for step in steps])
            assert dense_loglik(fit, moved, fit.coefficients + sign * beta, 1 + sign * spread) < fit.loglik


@pytest.mark.parametrize("name", [name for name in SHAPES if name not in LAPLACE])
def test_quadrature_converges_to_the_integral(shape):
    fit = shape.fit(nagq=15)
    assert fit.loglik == pytest.approx(dense.integrated(fit.model, factors(fit), fit.coefficients, fit.shape), abs=1e-5)
    assert abs(shape.fit(nagq=1).loglik - fit.loglik) > 1e-3


def test_modes_and_their_errors_are_the_dense_ones(fit):
    if fit.model.family.name == "gaussian":
        modes, covariance = dense.gaussian_modes(fit.model, factors(fit), fit.sigma, fit.coefficients)
    else:
        _, modes, covariance = dense.laplace(fit.model, factors(fit), fit.coefficients, fit.shape)
    assert_allclose(fit.ranef["estimate"].to_numpy(float), modes, atol=1e-7)
    assert_allclose(fit.ranef["std_error"].to_numpy(float) ** 2, covariance.diagonal(), atol=1e-7)


@pytest.mark.parametrize("name", [name for name, shape in SHAPES.items() if shape.gaussian])
def test_gaussian_coefficients_are_generalised_least_squares(fit):
    _, beta, vcov = dense.gaussian(fit.model, factors(fit), fit.sigma, fit.reml)
    assert_allclose(fit.fixef, beta, rtol=1e-8)
    assert_allclose(fit.vcov, vcov, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    ("response", "options"),
    [("count", POISSON), ("spread", NEGATIVE_BINOMIAL), ("time", GAMMA), ("time", GAMMA | {"link": "inverse"})],
)
def test_laplace_errors_come_from_the_joint_hessian(response, options):
    fit = mm.fit(f"{response} ~ x + (1 | room)", table(), **options)
    errors = np.sqrt(np.diag(fit.vcov))

    def loglik(x):
        return dense_loglik(
            fit, [factors(fit)[0] * (1 + x[2] / 4)], fit.coefficients + errors * x[:2], 1 + x[3:].sum() / 10
        )

    hessian = dense.hessian(loglik, np.zeros(4 if fit.shape else 3), step=0.01)
    assert_allclose(fit.vcov, np.linalg.inv(-hessian)[:2, :2] * np.outer(errors, errors), rtol=1e-3)


@pytest.mark.parametrize("vanishing", [False, True], ids=["inside", "on the boundary"])
def test_the_gradient_equals_differences(fit, vanishing):
    objective, rng = fit.objective(), np.random.default_rng(2)
    x = objective.point.x + rng.normal(0, 0.05, len(objective.point.x))
    if vanishing:
        x[objective.fixed :: 2] = 0

    def settled(x):
        objective(x)
        return objective(x)

    differences = [(settled(x + step).value - settled(x - step).value) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    assert_allclose(settled(x).gradient, differences, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("noise", [1e-2, 1e-5, 1e-7, 1e-9])
def test_tiny_noise_gives_the_analysis_of_variance(noise):
    rng = np.random.default_rng(3)
    y = rng.normal(5, 1, (12, 1)) + rng.normal(0, noise, (12, 6))
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    fit = mm.fit("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.repeat(np.arange(12), 6)})
    assert fit.converged
    assert_allclose(fit.varcorr["estimate"], np.sqrt([between - within / 6, within]), rtol=1e-4)
    assert fit.vcov.iloc[0, 0] == pytest.approx(between / 12, rel=1e-4)


@pytest.mark.parametrize("noise", [1e-5, 1e-7, 1e-9])
def test_tiny_noise_gives_the_slope_within_groups(noise):
    data = table().eval(f"y = 3 * x + sin(room) + {noise} * z")
    fit, within = mm.fit("y ~ x + (1 | room)", data), mm.fit("y ~ x + factor(room)", data)
    assert fit.converged
    assert fit.sigma == pytest.approx(within.sigma, rel=1e-4)
    assert_allclose(fit.coef_table().loc["x"], within.coef_table().loc["x"], rtol=1e-3)


def test_huge_counts_give_the_spread_of_their_logs():
    rng = np.random.default_rng(4)
    y = rng.poisson(np.exp(rng.normal(20, 0.5, (15, 1))), (15, 4))
    fit = mm.fit("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.repeat(np.arange(15), 4)}, "poisson")
    logs = np.log(y.mean(axis=1))
    assert fit.converged
    assert fit.varcorr["estimate"][0] == pytest.approx(logs.std(), rel=1e-4)
    assert fit.vcov.iloc[0, 0] == pytest.approx(logs.var() / 15, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_few_uneven_groups_get_the_highest_maximum(seed):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(4), [1, 1, 12, 30])
    y = np.array([3.0, -2.5, 0.0, 0.1])[g] + rng.normal(size=len(g))
    fit = mm.fit("y ~ 1 + (1 | g)", {"y": y, "g": g}, reml=False)

    def deviance(logs):
        return -dense.gaussian(fit.model, [np.exp(logs[:1, None])], np.exp(logs[1]), False)[0]

    best = min(optimize.minimize(deviance, [start, 0], bounds=[(-12, 4)] * 2).fun for start in (-6, 0, 1.5))
    assert fit.loglik > -best - 1e-5


@pytest.mark.parametrize("formula", ["y ~ x + (x | g) + (1 | h)", "n ~ x + (1 | g) + (x | h)"])
def test_strips_of_levels_give_what_whole_tiers_do(formula, monkeypatch):
    rng = np.random.default_rng(6)
    g, x = np.arange(2500).repeat(4), rng.normal(size=10_000)
    eta = sum(rng.normal(0, 0.4, 2500)[codes] + rng.normal(0, 0.3, 2500)[codes] * x for codes in (g, g // 2))
    data = {"y": rng.normal(eta), "n": rng.poisson(np.exp(eta)), "x": x, "g": g, "h": g // 2}
    family = "poisson" if formula.startswith("n") else "gaussian"
    cut = mm.fit(formula, data, family)
    monkeypatch.setattr("mmreport.core.parts._STRIP", 10**6)
    whole = mm.fit(formula, data, family)
    assert (cut.problem.pattern.fronts, whole.problem.pattern.fronts) == (5, 2)
    assert cut.loglik == pytest.approx(whole.loglik, abs=1e-8)
    assert_allclose(cut.ranef[["estimate", "std_error"]], whole.ranef[["estimate", "std_error"]], atol=1e-7)
