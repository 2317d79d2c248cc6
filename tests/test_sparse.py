"""Crossed factors that mostly stay within schools, whose remainder is sparse, against dense versions."""

import pickle
from functools import cache
from itertools import product

import dense
import numpy as np
import pandas as pd
import pytest
from dense import factors_of
from numpy.testing import assert_allclose

import mmreport as mm

MODELS = {
    "intercepts": ("y ~ x + (1 | pupil) + (1 | teacher) + (1 | school)", "gaussian"),
    "slopes in a wave": ("y ~ x + (x | pupil) + (x | teacher) + (1 | subject)", "gaussian"),
    "slopes": ("y ~ x + (x | pupil) + (x | teacher) + (z | room)", "gaussian"),
    "two tiers": ("y ~ x + (1 | pupil) + (1 | home) + (1 | teacher) + (z || room)", "gaussian"),
    "with a process": ("y ~ (1 | pupil) + (1 | teacher) + gp(x, k=8)", "gaussian"),
    "no tier": ("y ~ x + (1 | members(pair))", "gaussian"),
    "counts": ("count ~ x + (1 | pupil) + (1 | teacher) + (x | room) + (1 | subject)", "poisson"),
}


@cache
def fitted(name, movers):
    rng = np.random.default_rng(5)
    pupil = np.arange(350).repeat(3)
    school = np.where(rng.random(len(pupil)) < movers, rng.integers(0, 70, len(pupil)), pupil // 5)
    teacher, other = 4 * school + rng.integers(0, 4, (2, len(pupil)))
    groups = {"pupil": pupil, "home": pupil // 5, "school": school, "teacher": teacher}
    groups |= {"room": 2 * school + rng.integers(0, 2, len(pupil)), "subject": rng.integers(0, 8, len(pupil))}
    x, z = rng.normal(size=(2, len(pupil)))
    eta = np.sin(x) + sum((rng.normal(0, 0.3, (350, 3))[g] * np.c_[x * 0 + 1.5, x, z]).sum(1) for g in groups.values())
    table = pd.DataFrame(groups).assign(x=x, z=z, y=rng.normal(eta, 0.5), count=rng.poisson(np.exp(eta / 2)))
    table["pair"] = [";".join(map(str, {a, b})) for a, b in zip(teacher, other, strict=True)]
    formula, family = MODELS[name]
    return mm.fit(formula, table.sample(frac=1, random_state=1), family)


CASES = [*product(MODELS, [0.1]), ("intercepts", 0), ("two tiers", 0.01), ("slopes", 0), ("slopes", 0.07)]


@pytest.fixture(params=CASES, ids=str)
def fit(request):
    return fitted(*request.param)


def test_the_cases_have_waves_or_several_squares_or_both():
    patterns = [fitted(*case).problem.pattern for case in CASES]
    assert {(each.sparse > 0, len(each.squares) > 1) for each in patterns} == {(1, 0), (0, 1), (1, 1)}


def test_the_likelihood_and_modes_are_the_dense_ones(fit):
    assert fit.converged
    if fit.model.family.name == "gaussian":
        loglik = dense.gaussian(fit.model, factors_of(fit), fit.sigma, fit.reml)[0]
        modes, covariance = dense.gaussian_modes(fit.model, factors_of(fit), fit.sigma, fit.coefficients)
        z = dense.random_design(fit.model)
        assert_allclose(
            fit.problem.restore(fit.conditional().by_row(np.empty((0, fit.nobs)))[0]) * fit.sigma**2,
            (z @ covariance * z).sum(axis=1),
        )
    else:
        loglik, modes, covariance = dense.laplace(fit.model, factors_of(fit), fit.coefficients)
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert_allclose(fit.ranef["estimate"].to_numpy(float), modes, atol=1e-6)
    assert_allclose(fit.ranef["std_error"].to_numpy(float) ** 2, covariance.diagonal(), atol=1e-7)


def test_the_gradient_equals_differences(fit):
    objective = fit.objective()
    x = objective.point.x + np.random.default_rng(2).normal(0, 0.05, len(objective.point.x))

    def settled(x):
        objective(x)
        return objective(x)

    differences = [(settled(x + step).value - settled(x - step).value) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    assert_allclose(settled(x).gradient, differences, rtol=1e-5, atol=1e-4)


def test_the_information_is_that_of_a_dense_remainder(fit, monkeypatch):
    monkeypatch.setattr("mmreport.core.ordering.FEWEST", np.inf)
    plain = pickle.loads(pickle.dumps(fit))
    assert plain.problem.pattern.largest_square == plain.problem.pattern.remainder
    objective = fit.objective()
    assert_allclose(objective.point.curvature, plain.objective().point.curvature, rtol=1e-5, atol=1e-5)
