import catalogue
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import SLEEP

import mmreport as mm


@pytest.fixture(scope="module")
def sleep():
    return mm.fit(SLEEP, mm.dataset("sleepstudy"))


def test_variance_components_show_lme4s_limits_and_the_method(sleep):
    shown = str(mm.tables.variance_components(sleep, intervals=True))
    for part in ("14.4 to 37.7", "3.80 to 8.75", "-0.48 to 0.69", "22.9 to 28.9", "profile likelihood"):
        assert part in shown
    assert "Wald" in str(mm.tables.variance_components(sleep, "wald"))
    assert "20 parametric bootstrap refits" in str(mm.tables.intervals(sleep, "bootstrap", n=20, seed=1))


def test_an_interval_that_reaches_zero_is_pointed_out():
    fit = mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2"))
    assert "0 to 2.08" in str(mm.tables.variance_components(fit, intervals=True))
    assert "reaches zero for Batch" in mm.sentences.variance_intervals(fit)


def test_a_fit_with_no_maximum_is_shown_without_intervals():
    with pytest.warns(mm.ConvergenceWarning):
        fit = mm.fit("y ~ 1 + (1 | g)", {"g": np.arange(40) % 10, "y": np.arange(40) % 2}, "binomial")
    assert "CI" not in str(mm.tables.variance_components(fit, intervals=True))
    assert "no intervals" in mm.sentences.variance_intervals(fit)
    assert "not defined" in mm.sentences.r_squared(fit)


def test_every_model_has_tables_and_sentences(fit):
    tables = [
        mm.tables.variance_components(fit, intervals=True),
        mm.tables.variance_partition(fit),
        mm.tables.predictions(fit, catalogue.table().iloc[:2]),
    ]
    said = [mm.sentences.variance_intervals(fit), mm.sentences.r_squared(fit), mm.sentences.icc(fit)]
    assert not {"NA", "nan", "None", "found"} & set(" ".join(map(str, tables + said)).split())
    assert f"= {fit.r_squared()['marginal']:.2f}" in said[1]


def test_every_model_with_groups_and_a_predictor_has_group_fits(fit):
    terms = fit.model.design.random
    if not terms or not all(term.is_grouping for term in terms) or len(fit.fixef) < 2:
        with pytest.raises(mm.ModelError, match=r"no random effects|no predictor|not drawn"):
            mm.plots.group_fits(fit)
    else:
        assert mm.plots.group_fits(fit, most=4).data["panel"].nunique() == 4


def test_a_groups_line_is_its_fitted_values(sleep):
    plot = mm.plots.group_fits(sleep, levels=[309])
    lines = plot.layers[1].geom.data
    own = sleep.fitted[sleep.model.frame["Subject"].astype(str) == "309"]
    assert_allclose(lines.loc[lines["fit"] == "Own fit", "y"], own)
    with pytest.raises(mm.ModelError, match="no level '1'"):
        mm.plots.group_fits(sleep, levels=[1])


def test_a_profile_and_an_influence_name_their_parameters_plainly():
    data = mm.dataset("sleepstudy").assign(week=lambda rows: np.where(rows["Days"] < 5, "early", "late"))
    fit = mm.fit("Reaction ~ week + (week | Subject)", data)
    traced = fit.profile(["week[T.late]", "sd(week[T.late] | Subject)"])
    assert set(mm.plots.profiles(traced).data["panel"]) == {"week (late)", "sd(week (late) | Subject)"}
    assert set(traced.points["parameter"]) == {"week[T.late]", "sd(week[T.late] | Subject)"}
    found = fit.influence("Subject", refits=0)
    assert "week (late)" in str(mm.tables.influence(found, limit=18))
    assert list(found.dfbetas) == ["Intercept", "week[T.late]"]


def test_plots_draw_and_say_what_they_leave_out(sleep, tmp_path):
    rng = np.random.default_rng(0)
    data = {"g": np.arange(15_000) // 3, "f": np.arange(15_000) % 14, "y": rng.normal(size=15_000)}
    many = mm.fit("y ~ C(f) + (1 | g)", data)
    plots = {"4 of the 5,000 levels": mm.plots.group_fits(many, most=4), "95% interval": mm.plots.profiles(sleep, "sd")}
    for words, plot in plots.items():
        assert words in plot.caption
        plot.save(tmp_path / "plot.png", dpi=40, verbose=False)
    assert "12 of the 16 parameters" in mm.plots.profiles(many).caption
