import pickle

import numpy as np
import pytest
from experiment import MAXIMAL, experiment
from scipy import stats

import mmreport as mm

# From lme4 2.0.6 with bobyqa, by maximum likelihood, with the columns of f written out as numbers.
START, UNCORRELATED, DROPPED, FINAL = -1091.632586, -1108.218590, -1108.721513, -1105.343948
WITHOUT = {"f[T.b]:x": -1110.690077, "x": -1113.952303, "f[T.c]": -1131.952065}
ALL_CORRELATED = -1102.491469


@pytest.fixture(scope="module")
def data():
    return experiment()


@pytest.fixture(scope="module")
def maximal(data):
    return mm.fit(MAXIMAL, data, reml=False)


@pytest.fixture(scope="module")
def reduction(maximal):
    return mm.reduce(maximal)


def effects(fit):
    return {(term.group, name) for term in fit.model.design.random for name in term.columns}


def test_components_equal_lme4s(maximal):
    pca = maximal.pca()
    sds = [1.39411626, 0.74995287, 0.59999399, 0.36186498, 0.05449386, 0]
    assert pca["subject"].sd.tolist() == pytest.approx(sds, abs=2e-4)
    assert pca["subject"].cumulative.tolist() == pytest.approx(np.cumsum(np.square(sds)) / np.dot(sds, sds), abs=1e-4)
    assert pca["item"].loadings.to_numpy() == pytest.approx(
        np.array([[0.71303, -0.70114], [0.70114, 0.71303]]), abs=1e-4
    )
    assert (pca.dimensions, pca.empty) == ({"subject": 5, "item": 2}, 1)
    assert "5 of 6 dimensions for subject" in pca.sentence()


@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_dimensions_do_not_depend_on_units(data, unit):
    assert mm.fit(MAXIMAL, data.assign(x=data["x"] * unit), reml=False).pca().dimensions == {"subject": 5, "item": 2}


def test_every_shape_has_components_or_is_refused(fit):
    if all(term.process for term in fit.model.design.random):
        with pytest.raises(mm.ModelError, match="need a grouping factor"):
            fit.pca()
        return
    sds = fit.varcorr[fit.varcorr["term2"].isna()]
    for group, each in fit.pca().items():
        variances = each.loadings**2 @ each.sd**2
        assert variances.tolist() == pytest.approx((sds.loc[sds["group"] == group, "estimate"] ** 2).tolist(), abs=1e-7)
    assert "Cumulative" in str(fit.pca())


def test_each_step_has_lme4s_evidence(reduction):
    steps = reduction.steps
    assert steps["action"].tolist() == [
        *["start", "remove correlations", "drop", "keep", "keep", "keep", "add correlations", "leave uncorrelated"]
    ]
    assert steps["effect"].dropna().tolist() == ["f[T.c]:x", *WITHOUT]
    gains = [START - UNCORRELATED, UNCORRELATED - DROPPED, *(DROPPED - each for each in WITHOUT.values())]
    chisq = 2 * np.array([*gains, FINAL - DROPPED, ALL_CORRELATED - FINAL])
    df, halved = np.array([16, 1, 1, 1, 1, 1, 10]), np.array([1, 2, 2, 2, 2, 1, 1])
    assert steps["chisq"][1:].tolist() == pytest.approx(chisq, abs=1e-4)
    assert steps["p_value"][1:].tolist() == pytest.approx(stats.chi2.sf(chisq, df) / halved, rel=1e-3)
    assert steps["aic_gain"][1:].tolist() == pytest.approx(chisq - 2 * df, abs=1e-4)
    assert reduction.overall.chisq == pytest.approx(2 * (START - FINAL), abs=1e-4)


def test_tables_and_plots_name_effects_plainly(reduction):
    assert "Drop f (c) × x" in str(reduction.table())
    assert "f (b) × x" in str(reduction.fixed_table())
    assert "2. f (c) × x | subject" in set(reduction.plot().data["label"])
    assert "f (b) × x" in set(reduction.plot_fixed().data["panel"])


def test_the_formula_reproduces_the_fit_on_the_users_table(reduction, data):
    assert reduction.formula == "y ~ f * x + (1 + f + x + f[T.b]:x || subject) + (1 + x | item)"
    again = mm.fit(reduction.formula, data, reml=False)
    assert (again.loglik, reduction.fit.loglik) == pytest.approx((FINAL, FINAL), abs=1e-5)
    assert reduction.fit.predict(data.iloc[[5]]).item() == pytest.approx(again.fitted[5], abs=1e-4)
    last = reduction.fixed_effects.query("step == step.max()")
    assert last["std_error"].tolist() == pytest.approx(again.coef_table()["std_error"].tolist(), rel=1e-3)


def test_a_binomial_model(data):
    found = mm.reduce("yes ~ f + x + (f + x | subject) + (x | item)", data, "binomial")
    assert found.formula == "yes ~ f + x + (1 + f[T.c] || subject) + (1 + x | item)"  # as the data were made
    assert found.fit.loglik == pytest.approx(-430.2521046, abs=1e-4)  # glmer, with tolPwrss = 1e-12


def test_every_shape_is_reduced_or_refused(shape, fit):
    if not any(term.is_grouping for term in fit.model.design.random):
        with pytest.raises(mm.ModelError, match="no random term to reduce"):
            mm.reduce(fit)
        return
    found = mm.reduce(fit)
    assert shape.fit(formula=found.formula).loglik == pytest.approx(found.fit.loglik, abs=1e-4)
    special = [[t.group for t in each.model.design.random if not t.is_grouping] for each in (fit, found.fit)]
    assert special[0] == special[1]
    assert "The reduced model is" in str(found)
    assert "nan" not in found.methods().split()


@pytest.mark.parametrize(
    "options, stays",
    [
        ({"criterion": "aic"}, {"f[T.b]:x"}),  # χ² is 1.01 for the first interaction, and then 3.94 for this one
        ({"criterion": "BIC"}, set()),
        ({"alpha": 0.01}, set()),
        ({"alpha": 0.4}, {"f[T.b]:x", "f[T.c]:x"}),
        ({"criterion": "bic", "protect": "x:f"}, {"f[T.b]:x", "f[T.c]:x"}),
        ({"criterion": "bic", "protect": ["f[T.c]:x | subject"]}, {"f[T.c]:x"}),
    ],
)
def test_criteria_and_protection(maximal, options, stays):
    kept = {name for group, name in effects(mm.reduce(maximal, **options).fit) if group == "subject"}
    assert {name for name in kept if ":" in name} == stays
    assert {part for name in stays for part in name.split(":")} <= kept


def test_correlations_can_be_required_or_ruled_out(maximal):
    assert mm.reduce(maximal, correlations="always").fit.loglik == pytest.approx(ALL_CORRELATED, abs=1e-4)
    assert mm.reduce(maximal, correlations="never").fit.loglik == pytest.approx(DROPPED, abs=1e-4)


def test_an_intercept_goes_only_on_request():
    fit = mm.fit("Yield ~ (1 | Batch)", mm.dataset("dyestuff2"))
    assert mm.reduce(fit).fit is fit
    assert mm.reduce(fit, drop_intercepts=True).formula == "Yield ~ 1"


@pytest.mark.parametrize("columns", ["a + b + ab", "ab + a + b", "b + a + both"])
def test_an_interaction_made_in_the_table_holds_its_main_effects(columns):
    rows = mm.crossed(g=20, a=[-1, 1], b=[-1, 1], again=3).eval("ab = a * b\nboth = -a * b / 4")
    rows["y"] = mm.simulate("~ 1 + (ab || g)", rows, coefficients=[0], sds=[1, 1], sigma=1, seed=1)
    assert len(effects(mm.reduce(f"y ~ 1 + ({columns} | g)", rows).fit)) == 4


def test_a_slope_far_from_its_origin_is_not_lost():
    sleep = mm.dataset("sleepstudy").eval("year = Days + 2000")
    found = mm.reduce("Reaction ~ year + (year | Subject)", sleep)
    assert found.formula == "Reaction ~ year + (1 + center(year) | Subject)"
    assert found.fit.loglik == pytest.approx(-1743.628272 / 2, abs=1e-5)


def test_rows_weights_and_contrasts_carry_over(data):
    holed = data.assign(z=np.where(data.index % 9, np.cos(data.index), np.nan), w=1 + data.index % 3)
    options = {"weights": "w", "contrasts": {"f": "helmert"}}
    found = mm.reduce("y ~ x + (f + z | subject)", holed, criterion="bic", **options)
    assert ("subject", "z") not in effects(found.fit)
    assert found.fit.loglik == pytest.approx(mm.fit(found.formula, holed.dropna(), **options).loglik, abs=1e-5)
    assert "depends on their contrasts: helmert for f" in found.methods()
    assert "z has missing values" in " ".join(str(found.notes()).split())


def test_stepping_accepts_overrides_and_undoes(maximal, reduction):
    begun = mm.reduce(maximal, stepwise=True)
    second = begun.accept()
    assert (begun.fit, begun.history, begun.done) == (maximal, (), False)
    assert second.describe().startswith("Drop f (c) × x for subject")
    assert {step.effect for step in second.choices} == {"f[T.c]:x", "f[T.b]:x", "x"}
    stubborn = second.override().finish()
    assert ("subject", "f[T.c]:x") in effects(stubborn.fit)
    assert "by hand (Keep f (c) × x for subject)" in stubborn.methods()
    assert second.override().undo().finish().formula == reduction.formula
    assert second.undo().fit is maximal
    assert reduction.drop("x | item").formula.endswith("(1 | item)")
    for wrong in (begun.undo, reduction.accept, lambda: reduction.take(begun.suggestion)):
        with pytest.raises(mm.ModelError):
            wrong()


def test_keeping_the_correlations_tests_a_variance_together_with_them(data):
    step = mm.reduce("y ~ x + (x | subject)", data, stepwise=True).override().suggestion
    chisq = 2 * (mm.fit("y ~ x + (x | subject)", data).loglik - mm.fit("y ~ x + (1 | subject)", data).loglik)
    assert step.evidence.p_value == pytest.approx(stats.chi2.sf(chisq, [1, 2]).mean(), rel=1e-3)


def test_the_notes_speak_against_the_result_where_they_should(reduction):
    notes = " ".join(str(reduction.notes()).split())
    assert "the starting model is better than the reduced one (χ²(16) = 27.42" in notes
    assert "still singular" in notes
    assert reduction.second_look["chisq"].tolist() == pytest.approx([2 * (START - ALL_CORRELATED)], abs=1e-4)


def test_a_reduction_survives_pickling_midway(maximal, reduction):
    restored = pickle.loads(pickle.dumps(mm.reduce(maximal, stepwise=True).accept()))
    assert restored.finish().formula == reduction.formula
    assert restored.undo().fit is restored.start


@pytest.mark.parametrize(
    "options, words",
    [
        ({"criterion": "cp"}, "'lrt', 'aic' or 'bic'"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"protect": "f | item"}, "no random effect"),
        ({"protect": 3}, "Name an effect with text"),
        ({"correlations": True}, "'test', 'always' or 'never'"),
        ({"reml": True}, "already has its data"),
    ],
)
def test_refusals(maximal, options, words):
    with pytest.raises(mm.ModelError, match=words):
        mm.reduce(maximal, **options)


def test_classic_and_separated_fits_are_refused(data):
    with pytest.raises(mm.ModelError, match="Classic"):
        mm.reduce("y ~ x + (x | item)", data, procedure=mm.Classic())
    with pytest.raises(mm.ModelError, match="separation"):
        mm.reduce("yes ~ x + (x | item)", data.assign(yes=data["x"] > 0), "binomial")
