"""The posterior density, its gradient and the conditional draws, on every shape of model."""

import dense
import numpy as np
import pytest
from catalogue import SHAPES, fitted, table
from scipy import linalg, stats

import mmreport as mm
from mmreport.inference.sampling.beliefs import Beliefs
from mmreport.inference.sampling.coordinates import Coordinates
from mmreport.inference.sampling.density import Density

MORE = {
    "two inputs": ("y ~ x + gp(room, item, iso=FALSE, kernel='matern32')", "gaussian"),
    "basis": ("count ~ gp(x, z, k=4) + (1 | room)", "poisson"),
    "known errors": ("se(y, w) ~ x + gp(item, by=f)", "gaussian"),
    "members": ("yes ~ x + (x | members(room, word))", "binomial"),
    "redundant effect": ("y ~ x + (x + I(2 * x) + z | room)", "gaussian"),
}


def density_of(fit, direct=False, priors=None):
    return Density(fit, Beliefs(Coordinates(fit), priors), direct)


def somewhere(density, rng):
    x = density.coordinates.starts()[0]
    x += rng.normal(0, 0.1, len(x)) * np.where(np.arange(len(x)) < density.coordinates.p, 0.1 * x, 1)
    return np.append(x, rng.normal(0, 0.3, density.likelihood.latents))


def assert_gradient(density):
    rng = np.random.default_rng(1)
    x = somewhere(density, rng)
    gradient = density(x)[1]
    sizes = np.where(np.arange(len(x)) < density.coordinates.p, np.abs(x), 1)
    for i in [*range(density.size), *rng.integers(0, len(x), 4)]:
        step = 1e-5 * sizes[i] * (np.arange(len(x)) == i)
        difference = (density(x + step)[0] - density(x - step)[0]) / 2e-5
        assert gradient[i] * sizes[i] == pytest.approx(difference, rel=1e-4, abs=1e-3), i


@pytest.mark.parametrize("name", [*SHAPES, *MORE])
def test_the_gradient_equals_its_differences(name):
    fit = fitted(name) if name in SHAPES else mm.fit(MORE[name][0], table().head(150), MORE[name][1])
    assert_gradient(density_of(fit))
    if fit.problem.terms:
        assert_gradient(density_of(fit, direct=True))


def test_the_density_is_the_likelihood_times_the_priors():
    fit, p = mm.fit("y ~ x + z + (x | room) + (z + x || item)", table(), weights="w"), mm.priors
    priors = {
        "Intercept": p.student_t(4, 1, 2),
        "x": p.normal(1, 0.2),
        "sd(Intercept | room)": p.gamma(2, 3),
        "sd(x | room)": p.inverse_gamma(3, 2),
        "sd(z | item)": p.lognormal(-1, 0.7),
        "sd": p.exponential(2),
        "cor(room)": p.lkj(3),
        "sigma": p.normal(0.5, 0.3),
    }
    laws = [stats.gamma(2, scale=1 / 3), stats.invgamma(3, scale=2), stats.beta(3, 3, -1, 2), stats.expon(scale=0.5)]
    laws += [stats.lognorm(0.7, scale=np.exp(-1)), stats.expon(scale=0.5), stats.norm(0.5, 0.3)]
    density, rng, model, gaps = density_of(fit, priors=priors), np.random.default_rng(2), fit.model, []
    for _ in range(3):
        x = somewhere(density, rng)
        values = density.coordinates.natural(x)
        beta, (a, b, r, *sds, sigma) = values[:3], values[3:]
        factors = [np.array([[a, 0], [b * r, b * np.sqrt(1 - r * r)]]), np.diag(sds)]
        mean, covariance = beta @ model.design.x, dense.marginal_covariance(model, factors, sigma)
        expected = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
        expected = stats.multivariate_normal.logpdf(model.y, mean, expected)
        expected += stats.t.logpdf(mean.mean(), 4, 1, 2) + stats.norm.logpdf(beta[1], 1, 0.2)
        expected += sum(law.logpdf(value) for law, value in zip(laws, values[3:], strict=True))
        gaps.append(density(x)[0] - expected - np.log([a, b, 1 - r * r, *sds, sigma]).sum())
    assert np.ptp(gaps) < 1e-7
    assert_gradient(density)


class Unit:
    """Stands in for a generator, and gives one unit vector across its calls. Draws are linear in the noise."""

    def __init__(self, place):
        self.place = place

    def standard_normal(self, size):
        self.place -= size
        return 1.0 * (np.arange(size) == self.place + size)


@pytest.mark.parametrize("name", ["weighted", "nested, fully crossed", "negative binomial", "gamma inverse"])
def test_the_effects_are_drawn_with_the_conditional_mean_and_covariance(name):
    fit = fitted(name)
    density, coordinates, model = density_of(fit), Coordinates(fit), fit.model
    x = somewhere(density, np.random.default_rng(3))
    places = range(-1, fit.nobs + fit.problem.pattern.size)
    whitened = np.array([density.effects(x, Unit(place)) for place in places])
    terms, values = coordinates.in_formula, coordinates.natural(x)
    blocks = [whitened[:, each.term.effects].reshape(len(places), each.term.width, -1) for each in terms]
    drawn = np.hstack([(each.to_user @ b).reshape(len(places), -1) for each, b in zip(terms, blocks, strict=True)])
    mean, covariance = drawn[0], (drawn[1:] - drawn[0]).T @ (drawn[1:] - drawn[0])

    z, root = dense.random_design(model), dense.random_factor(model, [t.to_user @ t.factor(x) for t in terms])
    eta = model.design.offset + values[: coordinates.p] @ model.design.x + z @ mean
    if SHAPES[name].gaussian:
        weights = model.weights / values[-1] ** 2
        scores = weights * (model.y - eta)
    else:
        _, scores, weights = dense.conditional(model, eta, values[-1])
    expected = linalg.inv(z.T * weights @ z + linalg.inv(root @ root.T))
    assert np.abs(mean - root @ root.T @ z.T @ scores).max() < 1e-5 * np.abs(mean).max()
    assert np.abs(covariance - expected).max() < 1e-5 * expected.max()
