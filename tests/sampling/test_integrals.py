"""Posterior summaries against sums over a grid, written from the textbook densities."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mmreport as mm

pytestmark = pytest.mark.filterwarnings("ignore::mmreport.ConvergenceWarning")  # a rare divergence; R-hat is checked
QUICK = {"warmup": 200, "chains": 2, "seed": 1}


def grid(*axes):
    return np.meshgrid(*axes, indexing="ij", sparse=True)


def chances(log_density):
    weights = np.exp(log_density - log_density.max())
    return weights / weights.sum()


def assert_agrees(posterior, weights, axes):
    """Each mean is within four Monte Carlo errors, and so is the true chance below each sampled quantile."""
    for name, values in axes.items():
        row, others = posterior.summary().loc[name], tuple(np.flatnonzero(np.array(values.shape) == 1))
        marginal, values = weights.sum(axis=others), values.ravel()
        mean = marginal @ values
        sd = np.sqrt(marginal @ (values - mean) ** 2)
        assert row["r_hat"] < 1.02
        assert row["mean"] == pytest.approx(mean, abs=4 * sd / np.sqrt(row["ess_bulk"]))
        assert row["sd"] == pytest.approx(sd, rel=0.15)
        for column, chance in {"low": 0.025, "median": 0.5, "high": 0.975}.items():
            below = np.interp(row[column], values, marginal.cumsum() - marginal / 2)
            error = np.sqrt(chance * (1 - chance) / min(row["ess_tail"], row["ess_bulk"]))
            assert below == pytest.approx(chance, abs=4 * error)


def assert_predicts(row, weights, means, variances):
    mean = (weights * means).sum()
    sd = np.sqrt((weights * (variances + (means - mean) ** 2)).sum())
    assert row["mean"] == pytest.approx(mean, abs=0.12 * sd)
    assert row["sd"] == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("latent", ["integrate", "sample"])
def test_a_gaussian_model(latent):
    rng, groups, n = np.random.default_rng(4), 8, 4
    y = 3 + rng.normal(0, 1, (groups, 1)) + rng.normal(0, 1, (groups, n))
    fit = mm.fit("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.arange(groups).repeat(n)})
    posterior = fit.sample(8000 if latent == "sample" else 3000, latent=latent, **QUICK)  # the tails are heavy

    mu, sd, sigma = grid(np.linspace(-2, 8, 201), np.linspace(0.01, 5.99, 300), np.linspace(0.4, 2.5, 106))
    within, between = np.square(y - y.mean(axis=1, keepdims=True)).sum(), sd**2 + sigma**2 / n
    log = -groups * (n - 1) * np.log(sigma) - within / (2 * sigma**2) - groups / 2 * np.log(between)
    log = log - sum((mean - mu) ** 2 for mean in y.mean(axis=1)) / (2 * between)
    log += stats.t.logpdf(mu, 3, np.median(y), 2.5) + stats.t.logpdf(sd, 3, 0, 2.5) + stats.t.logpdf(sigma, 3, 0, 2.5)
    weights = chances(log)
    assert_agrees(posterior, weights, {"Intercept": mu, "sd(Intercept | g)": sd, "sigma": sigma})

    seen, unseen = (row for _, row in posterior.predict({"g": [0, 99]}).iterrows())
    shrunk, left = mu + sd**2 / between * (y[0].mean() - mu), sd**2 / between * sigma**2 / n
    assert_predicts(seen, weights, shrunk, left)
    assert_predicts(unseen, weights, mu, sd**2)
    typical = posterior.predict({"g": [0]}, random=False).iloc[0]
    assert_predicts(typical, weights, mu, 0)
    for row, mean, variance in [(seen, shrunk, left), (typical, mu, sd**2)]:
        below = (weights * special.ndtr((row["pred_high"] - mean) / np.sqrt(variance + sigma**2))).sum()
        assert below == pytest.approx(0.975, abs=0.014)


@pytest.mark.parametrize("latent", ["integrate", "sample"])
def test_a_poisson_model(latent):
    rng, groups, n = np.random.default_rng(5), 8, 4
    y = rng.poisson(np.exp(1 + rng.normal(0, 0.6, (groups, 1))), (groups, n))
    fit = mm.fit("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.arange(groups).repeat(n)}, "poisson")
    posterior = fit.sample(3000 if latent == "sample" else 1000, latent=latent, **QUICK)
    assert ("approximate" in [message.kind for message in posterior.messages]) == (latent == "integrate")

    (mu, sd), eta = grid(np.linspace(-2, 4, 121), np.linspace(0.02, 3.98, 100)), np.linspace(-5, 4, 451)
    spread = stats.norm.pdf(eta, mu[..., None], sd[..., None])
    counts = stats.poisson.pmf(y.sum(axis=1), n * np.exp(eta[:, None]))
    log = np.log(spread @ counts + 1e-300).sum(axis=2)
    log += stats.t.logpdf(mu, 3, np.median(np.log(np.maximum(y, 0.1))), 2.5) + stats.t.logpdf(sd, 3, 0, 2.5)
    weights = chances(log)
    assert_agrees(posterior, weights, {"Intercept": mu, "sd(Intercept | g)": sd})

    first = [spread @ (counts[:, 0] * np.exp(power * eta)) + 1e-300 for power in range(3)]
    mean, row = first[1] / first[0], posterior.predict({"g": [0]}).iloc[0]
    if latent == "sample":
        assert_predicts(row, weights, mean, first[2] / first[0] - mean**2)
    else:  # a normal distribution at the mode misses the skew
        assert row["mean"] == pytest.approx((weights * mean).sum(), rel=0.06)


def test_a_process_with_known_errors_and_its_predictions():
    x = np.linspace(0, 6, 10)
    y, new = np.sin(x) + np.random.default_rng(6).normal(0, 0.3, 10), np.array([0.3, 7.0])
    fit = mm.fit("se(y, error) ~ 0 + gp(x)", pd.DataFrame({"x": x, "y": y, "error": 0.3}))
    posterior = fit.sample(priors={"sd": mm.priors.normal(0, 1)}, **QUICK)
    sd_name, length_name = posterior.draws.columns
    shape, scale = posterior.priors[length_name].arguments
    assert stats.invgamma.cdf([x[1], 6], shape, scale=scale) == pytest.approx([0.01, 0.99])

    sd, length = grid(np.linspace(0.02, 4.98, 125), np.linspace(0.2, 9, 177))

    def kernel(one, other):
        return sd[..., None, None] ** 2 * np.exp(-((one[:, None] - other) ** 2) / (2 * length[..., None, None] ** 2))

    inverse = np.linalg.inv(kernel(x, x) + 0.09 * np.eye(10))
    log = (np.linalg.slogdet(inverse)[1] - inverse @ y @ y) / 2
    weights = chances(log + stats.norm.logpdf(sd) + stats.invgamma.logpdf(length, shape, scale=scale))
    assert_agrees(posterior, weights, {sd_name: sd, length_name: length})
    across, predicted = kernel(new, x), posterior.predict({"x": new})
    means, explained = across @ inverse @ y, (across @ inverse * across).sum(axis=-1)
    for i in range(2):
        assert_predicts(predicted.iloc[i], weights, means[..., i], sd**2 - explained[..., i])


def test_data_that_say_nothing_leave_the_correlations_at_their_prior():
    rng = np.random.default_rng(7)
    data = pd.DataFrame(rng.normal(size=(40, 3)), columns=["y", "x", "z"]).assign(g=np.arange(40) // 8, error=1e4)
    fit = mm.fit("se(y, error) ~ 0 + (x + z | g)", data)
    priors = {"correlation": mm.priors.lkj(2), "sd": mm.priors.gamma(4, 2)}
    draws = fit.sample(priors=priors, latent="omit", **QUICK).draws
    assert draws.filter(like="cor").var().tolist() == pytest.approx([1 / 6] * 3, rel=0.12)  # 1 / (2η + k − 1)
    assert draws.filter(like="sd").mean().tolist() == pytest.approx([2] * 3, rel=0.05)


def test_the_chains_mix_when_the_noise_is_a_thousandth_of_the_process():
    x = np.linspace(0, 6, 15)
    fit = mm.fit("y ~ gp(x)", {"x": x, "y": np.sin(x) + np.random.default_rng(1).normal(0, 1e-3, 15)})
    posterior = fit.sample(**QUICK)
    summary = posterior.summary()
    assert summary["r_hat"].max() < 1.01
    assert summary.loc["sigma", "low"] < 1e-3 < summary.loc["sigma", "high"]
    curve = posterior.predict()
    assert ((curve["mean"] - np.sin(x)).abs() < 4 * curve["sd"]).all()
    assert curve["sd"].max() < 2e-3
