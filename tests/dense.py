"""Slow textbook versions of the likelihoods, on n-by-n matrices and in the user's units."""

from itertools import product

import numpy as np
from scipy import linalg, spatial, special, stats


def random_design(model):
    """Z, with each term's columns effect by effect."""
    blocks = [t.weights.toarray() * column[:, None] for t in model.design.random for column in t.values]
    return np.hstack([np.empty((len(model.y), 0)), *blocks])


def across_levels(term, lengths):
    """A root of the correlation between a term's levels, from the textbook formulas."""
    if not term.process:
        return np.eye(term.n_levels)
    points, kernel, lengths = term.process.points, term.process.settings.kernel, np.exp(lengths)
    if term.process.settings.k:
        assert kernel == "squared_exponential"
        scaled = points * lengths
        return np.diag(np.sqrt(np.prod(np.sqrt(2 * np.pi) * lengths * np.exp(-(scaled**2) / 2), axis=1)))
    d = spatial.distance.cdist(points / lengths, points / lengths)
    correlations = {
        "squared_exponential": np.exp(-(d**2) / 2),
        "exponential": np.exp(-d),
        "matern32": (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
        "matern52": (1 + 5**0.5 * d + 5 * d**2 / 3) * np.exp(-(5**0.5) * d),
    }
    return np.linalg.cholesky(correlations[kernel] + 1e-12 * np.eye(len(d)))


def random_factor(model, factors):
    """A factor of the covariance of all the random effects. A process's entry is its factor and log length scales."""
    pairs = zip(model.design.random, (f if isinstance(f, tuple) else (f, ()) for f in factors), strict=True)
    return linalg.block_diag(np.empty((0, 0)), *(np.kron(f, across_levels(t, lengths)) for t, (f, lengths) in pairs))


def factors_of(fit, changes=None):
    """A fit's factors in that form, each changed by the given share if there is one."""
    pairs = zip(fit.effects, changes or [0] * len(fit.effects), strict=True)
    found = [(each.factor * (1 + change), each.lengths + np.sum(change)) for each, change in pairs]
    return [pair if len(pair[1]) else pair[0] for pair in found]


def marginal_covariance(model, factors, sigma):
    root = random_design(model) @ random_factor(model, factors)
    return root @ root.T + np.diag(sigma**2 / model.weights)


def gaussian(model, factors, sigma, reml):
    """The log-likelihood, coefficients and their covariance, given the variances."""
    x, y, v = model.design.x.T, model.y - model.design.offset, marginal_covariance(model, factors, sigma)
    information = x.T @ np.linalg.solve(v, x)
    beta = np.linalg.solve(information, x.T @ np.linalg.solve(v, y))
    residuals = y - x @ beta
    deviance = np.linalg.slogdet(2 * np.pi * v)[1] + residuals @ np.linalg.solve(v, residuals)
    if reml:
        deviance += np.linalg.slogdet(information / (2 * np.pi))[1]
    return -deviance / 2, beta, np.linalg.inv(information)


def log_probability(model, eta, shape):
    """Each row's weighted log-probability, from SciPy's distributions."""
    y, inverse = model.y, {"log": np.exp, "inverse": np.reciprocal, "logit": special.expit, "probit": special.ndtr}
    mean = inverse.get(model.family.link.name, lambda eta: -np.expm1(-np.exp(eta)))(eta)
    match model.family.name:
        case "poisson":
            logp = stats.poisson.logpmf(y, mean)
        case "binomial":
            logp = stats.binom.logpmf(y, model.trials, mean)
        case "negative_binomial":
            logp = stats.nbinom.logpmf(y, shape, shape / (shape + mean))
        case "gamma":
            logp = stats.gamma.logpdf(y, shape, scale=mean / shape)
    return model.weights * logp


def conditional(model, eta, shape):
    """Each row's log-probability, its slope and its negative curvature, by seven-point differences."""
    step = 0.005 * (eta if model.family.link.name == "inverse" else 1)
    values = np.array([log_probability(model, eta + k * step, shape) for k in range(-3, 4)])
    slope = np.array([-1, 9, -45, 0, 45, -9, 1]) @ values / (60 * step)
    return values[3], slope, -np.array([2, -27, 270, -490, 270, -27, 2]) @ values / (180 * step**2)


def laplace(model, factors, beta, shape=None):
    """The Laplace log-likelihood, and the modes with their covariance."""
    factor = random_factor(model, factors)
    z, fixed = random_design(model) @ factor, model.design.offset + beta @ model.design.x
    u, step = np.zeros(z.shape[1]), np.ones(1)
    while np.abs(step).max(initial=0) > 1e-9:
        logp, slope, weight = conditional(model, fixed + z @ u, shape)
        precision = z.T * weight @ z + np.eye(len(u))
        step = np.linalg.solve(precision, z.T @ slope - u)
        u += step / max(1, np.abs(z @ step).max())
    loglik = logp.sum() - u @ u / 2 - np.linalg.slogdet(precision)[1] / 2
    return loglik, factor @ u, factor @ np.linalg.solve(precision, factor.T)


def integrated(model, factors, beta, shape=None):
    """The log-likelihood of a model with one grouping factor, by the trapezoid rule on a fine grid."""
    factor, terms = linalg.block_diag(*factors), model.design.random
    axis = np.linspace(-6, 6, 97)
    grid = np.array(list(product(axis, repeat=len(factor))))
    eta = model.design.offset + beta @ model.design.x + grid @ factor.T @ np.vstack([term.values for term in terms])
    by_level = log_probability(model, eta, shape) @ np.eye(terms[0].n_levels)[terms[0].codes]
    return special.logsumexp(by_level.T + (stats.norm.logpdf(grid) + np.log(0.125)).sum(axis=1), axis=1).sum()


def gaussian_modes(model, factors, sigma, beta):
    """The modes and their covariance, taking beta as known."""
    z, factor = random_design(model), random_factor(model, factors)
    prior = factor @ factor.T
    gain = np.linalg.solve(marginal_covariance(model, factors, sigma), z @ prior).T
    return gain @ (model.y - model.design.offset - beta @ model.design.x), prior - gain @ z @ prior


def hessian(function, x, step=1e-3):
    moves = np.eye(len(x)) * step
    second = [
        [sum(a * b * function(x + a * i + b * j) for a in (1, -1) for b in (1, -1)) for j in moves] for i in moves
    ]
    return np.reshape(second, (len(x), len(x))) / (4 * step**2)
