import numpy as np
import pandas as pd
import pytest
from catalogue import SHAPES, fitted, table
from scipy import stats

import mmreport as mm

SLEEP = "Reaction ~ Days + (Days | Subject)"


@pytest.fixture(scope="module")
def sleep():
    return mm.fit(SLEEP, mm.dataset("sleepstudy"))


def counts(seed, groups=40, size=10, noise=0.0, zeros=0.0, bend=0.0, level=1.0, sd=0.5):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    eta = level + 0.3 * x + bend * x**2 + rng.normal(0, sd, groups)[g] + rng.normal(0, noise, len(x))
    y = rng.poisson(np.exp(eta)) * (rng.random(len(x)) >= zeros)
    return mm.fit("y ~ x + (1 | g)", {"y": y, "x": x, "g": g}, "poisson")


def test_every_shape_is_checked(fit):
    tests = fit.residual_tests()
    assert (tests["p_value"].between(0, 1) == (tests["note"] == "")).all()
    assert np.isfinite(fit.simulated_residuals()).all(axis=None)
    assert fit.leverage().between(-1e-9, 1).all()
    assert (fit.collinearity()["vif"] >= 1).all()
    if len(fit.fixef) and any(term.is_grouping for term in fit.model.design.random):
        found = fit.influence(refits=1, workers=1)
        assert (found.refits, found.failed) == (1, 0)
    else:
        with pytest.raises(mm.ModelError, match="Influence"):
            fit.influence()


def test_residuals_in_tiny_groups_are_standard_normal_and_unrelated_to_the_mean():
    drawn = counts(1, groups=4000, size=2, level=0, sd=1).simulated_residuals()
    assert stats.kstest(drawn["residual"], "norm").pvalue > 0.01
    assert abs(drawn["residual"].corr(drawn["linear_predictor"])) < 0.035


@pytest.mark.parametrize("formula", ["y ~ x + (x | room) + (1 | pupil) + (1 | item)", "y ~ gp(x, k=8) + (1 | room)"])
def test_gaussian_draws_have_the_exact_conditional_variance(formula):
    fit = mm.fit(formula, table())
    draws = np.array([fit.simulated_residuals(seed=seed)["mean"] for seed in range(60)])
    assert np.square(draws - fit.fitted.to_numpy()).mean() == pytest.approx(fit.leverage().mean() * fit.sigma**2, 0.1)


def test_true_models_are_seldom_rejected():
    rejected = pd.DataFrame([counts(seed).residual_tests()["p_value"] < 0.05 for seed in range(60)])
    assert rejected.sum().max() <= 7  # exceeded once in a hundred at a true rate of 5%


@pytest.mark.parametrize(
    ("fault", "test"), [({"noise": 0.5}, "dispersion"), ({"zeros": 0.15}, "zeros"), ({"bend": 0.2}, "curvature")]
)
def test_planted_faults_are_found(fault, test):
    row = counts(2, **fault).residual_tests().loc[test]
    assert row["p_value"] < 0.001
    assert row["observed"] > row["expected"]


def test_a_single_unexpected_zero_has_about_its_exact_probability():
    y = np.append(np.random.default_rng(3).poisson(9, 399).clip(1), 0)
    exact = 1 - (1 - np.exp(-y.mean())) ** 400
    found = mm.fit("y ~ 1", {"y": y}, "poisson").residual_tests().loc["zeros", "p_value"]
    assert found == pytest.approx(2 * exact, 0.2)


def test_the_default_seed_is_fixed():
    fit = fitted("poisson slopes")
    assert fit.residual_tests().equals(fit.residual_tests())
    assert not fit.simulated_residuals().equals(fit.simulated_residuals(seed=1))


def test_leverage_and_influence_match_lme4(sleep):
    assert sleep.leverage()[:4].tolist() == pytest.approx([0.229304, 0.169730, 0.126824, 0.100585], 1e-3)
    found = sleep.influence()
    assert found.dfbetas.iloc[0].tolist() == pytest.approx([-0.0621664, 0.4299123], 1e-3)
    assert found.levels["cooks_distance"].iloc[[0, 8]].tolist() == pytest.approx([0.0924170, 0.1294804], 1e-3)


@pytest.mark.parametrize("name", ["crossed", "nested", "weighted", "poisson slopes"])
def test_the_approximation_follows_the_refits(name):
    exact, rough = (fitted(name).influence(refits=refits, workers=1).dfbetas for refits in ("all", 0))
    assert np.linalg.norm(exact - rough) < 0.2 * np.linalg.norm(exact)


def test_a_refit_keeps_the_fitted_centre_and_scale():
    data = table().assign(s=lambda rows: (rows["x"] - rows["x"].mean()) / rows["x"].std())
    inside, before = (mm.fit(f"y ~ {x} + (1 | school)", data).influence().dfbetas for x in ("scale(x)", "s"))
    assert inside.to_numpy() == pytest.approx(before.to_numpy(), abs=1e-4)


def test_a_level_that_a_coefficient_needs_counts_as_a_failure():
    data = table().assign(rare=lambda rows: (rows["school"] == 100) * rows["z"])
    checks = mm.fit("y ~ rare + (1 | school)", data).check()
    assert checks.influence["school"].failed == 1
    assert "1 failed (without 100, rare cannot be estimated)" in " ".join(str(checks).split())


def test_collinearity_matches_the_performance_package():
    cake = mm.dataset("cake").drop(index=range(10, 270, 11))
    cake["temperature"] = cake["temperature"].astype(str).astype(float)
    found = mm.fit("angle ~ recipe * temperature + (1 | replicate)", cake).collinearity()
    assert found["vif"].tolist() == pytest.approx([19214.459, 3.0147945, 19446.156], 1e-4)
    ticks = mm.fit("TICKS ~ factor(YEAR) * cHEIGHT + (1 | BROOD)", mm.dataset("grouseticks"), "poisson")
    assert ticks.collinearity()["vif"].tolist() == pytest.approx([1.039168, 3.451506, 3.564361], 1e-4)  # of glmmTMB


def test_checks_that_do_not_apply_say_so():
    checks = fitted("binary crossed").check()
    assert "0/1 response" in checks.residual_tests.loc["dispersion", "note"]
    assert "0/1 response" in " ".join(str(mm.sentences.checks(checks)).split())
    assert "Not applicable" in str(mm.tables.checks(checks))


def test_classic_fits_are_checked(sleep):
    classic = mm.fit(SLEEP, mm.dataset("sleepstudy"), procedure=mm.Classic()).check()
    assert classic.residual_tests["p_value"].tolist() == pytest.approx(
        sleep.residual_tests()["p_value"].tolist(), abs=0.15, nan_ok=True
    )
    assert classic.influence["Subject"].failed == 0


def test_a_separated_fit_is_checked_as_far_as_it_can_be():
    data = table().assign(count=lambda rows: rows["count"] * (rows["f"] != "c"))
    with pytest.warns(mm.ConvergenceWarning):
        fit = SHAPES["poisson slopes"].fit(data)
    checks = fit.check()
    assert checks.residual_tests["p_value"].notna().all()
    assert "separated" in str(checks)
    with pytest.raises(mm.ModelError, match="separated"):
        mm.power(fit, term="x")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.influence("subject"), "Did you mean 'Subject'"),
        (lambda fit: fit.influence(refits=-1), "refits"),
        (lambda fit: fit.check(seed="a"), "seed"),
    ],
)
def test_bad_options_are_refused(sleep, call, message):
    with pytest.raises(mm.ModelError, match=message):
        call(sleep)


def test_plots_draw_and_describe_themselves(sleep):
    for plot in (mm.plots.residual_panel(fitted("quadrature slopes")), mm.plots.influence(sleep.influence())):
        assert plot.draw().axes
        assert "NA" not in plot.alt + plot.caption


def test_leverage_names_a_row_as_its_owner_does(tmp_path):
    data = mm.dataset("sleepstudy")
    data.loc[3, "Reaction"], data.loc[20, "Days"] = None, 60
    data.to_csv(tmp_path / "sleep.csv", index=False)
    for source, row in [(tmp_path / "sleep.csv", "row 22 of sleep.csv"), (data.set_axis(data.index + 100), "row 120")]:
        readings = mm.fit("Reaction ~ Days + (1 | Subject)", source).check().readings
        assert f"in {row}, and" in next(reading.text for reading in readings if reading.check == "Leverage")
