"""Gaussian processes and known errors, against frmtmb's published fit and dense algebra."""

import dense
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import mmreport as mm
from mmreport.inference.spread import predictor_variances


@pytest.fixture(scope="module")
def wave():
    return mm.fit("y ~ gp(x)", mm.dataset("wave"), reml=False)


def field(seed=0, n=90):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.uniform(0, 5, n), "b": rng.uniform(0, 3, n).round(1), "f": rng.choice(["p", "q"], n)})
    return data.assign(y=np.sin(1.5 * data["a"]) + np.cos(data["b"]) + rng.normal(0, 0.2, n))


def test_the_known_answer(wave):
    assert (wave.loglik, wave.aic, wave.bic) == pytest.approx((-12.5176, 33.0352, 37.9108), abs=1e-4)
    assert (wave.sigma, wave.fixef.item()) == pytest.approx((0.2934, -0.0914), abs=1e-4)
    found = wave.gp.loc["gp(x)"]
    assert found[["sd", "length_scale", "relative_length_scale"]].tolist() == pytest.approx(
        [0.7254, 1.3744, 0.2291], abs=1e-4
    )
    limits = found[["sd_low", "sd_high", "relative_length_scale_low", "relative_length_scale_high"]]
    assert limits.tolist() == pytest.approx([0.32, 1.65, 0.13, 0.41], abs=0.005)
    assert_allclose(wave.fitted[:3], [0.0249, 0.2379, 0.4648], atol=1e-4)
    assert_allclose(wave.predict_intervals()["std_error"][:3], [0.2019663, 0.1557666, 0.1347154], rtol=1e-3)
    assert_allclose(np.sqrt(predictor_variances(wave))[:3], [0.194, 0.151, 0.130], atol=5e-4)
    assert wave.messages == ()
    assert "Length scale" in str(wave)


def test_predictions_are_kriging_in_the_order_given(wave):
    x, new = mm.dataset("wave")["x"].to_numpy(), np.array([7.5, 0.1, 3.0, 0.1, -2.0])
    sd, length = wave.gp[["sd", "length_scale"]].iloc[0]
    cross, within = (sd**2 * np.exp(-((a[:, None] - x) ** 2) / (2 * length**2)) for a in (new, x))
    gain = cross @ np.linalg.inv(within + wave.sigma**2 * np.eye(len(x)))
    assert_allclose(wave.predict({"x": new}), wave.fixef.item() + gain @ (wave.model.y - wave.fixef.item()), atol=1e-8)
    variances = sd**2 - (gain * cross).sum(axis=1) + (1 - gain.sum(axis=1)) ** 2 * wave.vcov.iloc[0, 0]
    assert_allclose(predictor_variances(wave, wave.model.design_for({"x": new})[0]), variances, rtol=1e-6)


def test_profile_limits_raise_the_dense_deviance_by_the_quantile(wave):
    limits = wave.confint("profile", parameters=["length_scale", "sd"])
    start = np.log([wave.gp["sd"].item(), wave.gp["relative_length_scale"].item(), wave.sigma])

    def deviance(free, held, value):
        logs = np.insert(free, held, np.log(value))
        return -2 * dense.gaussian(wave.model, [(np.exp(logs[:1, None]), logs[1:2])], np.exp(logs[2]), False)[0]

    for held, (row, unit) in enumerate(zip(limits.itertuples(), (1, 6), strict=True)):
        for value in (row.conf_low, row.conf_high):
            best = optimize.minimize(deviance, np.delete(start, held), (held, value / unit), method="Nelder-Mead").fun
            assert best + 2 * wave.loglik == pytest.approx(3.8415, abs=0.02)


@pytest.mark.parametrize(
    "term",
    [
        "gp(a, kernel='exponential')",
        "gp(a, kernel='matern32') + gp(b)",
        "gp(a, b)",
        "gp(a, b, iso=FALSE, kernel='matern52')",
        "gp(a, b, k=12, iso=FALSE)",
        "f + gp(a, by=f)",
        "gp(a, by=b)",
    ],
)
def test_each_form_is_at_a_maximum_of_the_dense_likelihood(term):
    fit = mm.fit(f"y ~ {term}", field())
    assert fit.converged
    assert fit.loglik == pytest.approx(dense.gaussian(fit.model, dense.factors_of(fit), fit.sigma, True)[0], abs=1e-6)
    for change in (-0.02, 0.02):
        moved = [(each.factor, each.lengths + change) for each in fit.effects]
        assert dense.gaussian(fit.model, moved, fit.sigma, True)[0] < fit.loglik
    assert_allclose(fit.predict(field()[10:13]), fit.fitted[10:13], atol=1e-7)


@pytest.mark.parametrize("kernel", ["squared_exponential", "matern52", "matern32"])
def test_a_large_basis_gives_the_exact_process(kernel):
    exact, basis = (mm.fit(f"y ~ b + gp(a, kernel='{kernel}'{k})", field()) for k in ("", ", k=300, c=3"))
    assert basis.loglik == pytest.approx(exact.loglik, abs=0.01)
    assert_allclose(basis.gp[["sd", "length_scale"]], exact.gp[["sd", "length_scale"]], rtol=0.02)


def test_units_do_not_matter(wave):
    moved = mm.fit("y ~ gp(x)", mm.dataset("wave").eval("y = y * 1e6\nx = x / 1000 + 50")[::-1], reml=False)
    assert_allclose(moved.fitted.sort_index() / 1e6, wave.fitted, atol=1e-5)
    assert moved.gp["length_scale"].item() * 1000 == pytest.approx(wave.gp["length_scale"].item(), rel=1e-4)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_noise_at_the_nugget_is_named(scale):
    with pytest.warns(mm.NuggetWarning):
        fit = mm.fit("y_low ~ gp(x)", mm.dataset("wave").eval(f"y_low = y_low * {scale}"))
    assert [message.kind for message in fit.messages] == ["nugget"]


def test_the_search_finds_the_right_mode_under_low_noise():
    x = np.linspace(0, 6, 80)
    fit = mm.fit("y ~ gp(x)", {"x": x, "y": 2 * np.sin(3 * x) + x + np.random.default_rng(0).normal(0, 1e-3, 80)})
    assert fit.converged
    assert fit.sigma == pytest.approx(1e-3, rel=0.25)


@pytest.mark.filterwarnings("ignore::mmreport.ConvergenceWarning")
@pytest.mark.parametrize(("k", "advice"), [(10, ["The remedy is k=40."]), (30, ["The remedy is k=60."]), (60, [])])
def test_too_small_a_basis_is_named(k, advice):
    x = np.linspace(0, 6, 80)
    fit = mm.fit(f"y ~ gp(x, k={k})", {"x": x, "y": np.sin(8 * x) + np.random.default_rng(0).normal(0, 1e-3, 80)})
    assert [message.text[-19:] for message in fit.messages if message.kind == "small_k"] == advice


def test_no_curve_is_a_singular_fit():
    fit = mm.fit("y ~ gp(x)", {"x": np.arange(40) // 2, "y": np.tile([1.0, -1.0], 20)})
    assert (fit.converged, fit.singular, fit.gp["sd"].item()) == (True, True, 0)
    assert fit.gp["length_scale"].isna().all()


def test_the_plot_follows_the_fit(wave):
    curve = mm.plots.process(wave).data
    assert_allclose(curve["estimate"], wave.predict({"x": curve["x"]}), atol=1e-8)
    assert (curve["conf_low"] < curve["estimate"]).all()


def test_refusals():
    x = np.linspace(0, 1, 5000)
    with pytest.raises(mm.ModelError, match=r"5,000 distinct positions.*gp\(x, k=40\)"):
        mm.fit("y ~ gp(x)", {"x": x, "y": np.sin(x)})
    with pytest.raises(mm.DataError, match="beyond the basis"):
        mm.fit("y ~ gp(a, k=20)", field()).predict({"a": 20})
    with pytest.raises(mm.DataError, match="above zero"):
        mm.fit("se(y, b - 1) ~ a", field())


# Log risk ratios of thirteen trials of the BCG vaccine (Colditz and others, 1994), fitted by metafor's rma().
BCG = pd.DataFrame(
    [
        *[(4, 119, 11, 128), (6, 300, 29, 274), (3, 228, 11, 209), (62, 13536, 248, 12619), (33, 5036, 47, 5761)],
        *[(180, 1361, 372, 1079), (8, 2537, 10, 619), (505, 87886, 499, 87892), (29, 7470, 45, 7232)],
        *[(17, 1699, 65, 1600), (186, 50448, 141, 27197), (5, 2493, 3, 2338), (27, 16886, 29, 17825)],
    ],
    columns=list("abcd"),
).eval("y = log(a / (a + b) * (c + d) / c)\ns = sqrt(1 / a - 1 / (a + b) + 1 / c - 1 / (c + d))")


def test_known_errors_give_a_meta_analysis():
    fit = mm.fit("se(y, s) ~ 1 + (1 | trial)", BCG.reset_index(names="trial"))
    assert (fit.fixef.item(), fit.vcov.iloc[0, 0] ** 0.5) == pytest.approx((-0.7145323, 0.1797815), abs=1e-5)
    assert fit.varcorr["estimate"].tolist() == pytest.approx([0.5596814], abs=1e-5)
    assert (fit.n_parameters, fit.icc()["adjusted"]) == (2, pytest.approx(0.9222138, abs=1e-5))
    assert fit.confint("profile").iloc[1][["conf_low", "conf_high"]].tolist() == pytest.approx(
        [0.3241163, 0.9131887], rel=2e-3
    )
