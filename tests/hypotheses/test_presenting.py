import numpy as np
import pandas as pd
import pytest
from catalogue import fitted
from designs import DATA, fit_to, separated
from numpy.testing import assert_allclose

import mmreport as mm

COUNTS = "count ~ a * x + b + offset(log(z)) + (1 | g)"


def words(block):
    return " ".join(str(block).split())


def both(name, *arguments, **options):
    return [words(getattr(kind, name)(*arguments, **options)) for kind in (mm.tables, mm.sentences)]


def test_every_shape_can_be_shown(fit):
    texts = both("anova", fit) + both("marginal_means", fit)
    if "x" in fit.model.frame:
        texts += both("marginal_slopes", fit, "x") + both("pairwise", fit, "x", at={"x": [1, 2, 3]})
        assert np.isfinite(mm.plots.effects(fit, "x").data[["y", "conf_low", "conf_high"]]).all(axis=None)
        assert all(any(name in text for name in ("Wald", "degrees of freedom")) for text in texts)
    assert not any("nan" in text or "NA" in text for text in texts)


def test_tests_of_terms_name_their_method_and_say_where_they_hold():
    fit = fit_to("y ~ a * x + (1 | g)")
    statistic = f"{fit.anova(df='kenward-roger').loc['a:x', 'statistic']:.2f}"
    for text in both("anova", fit, df="kenward-roger"):
        assert all(part in text for part in ("Type III", "Kenward–Roger", "a is made where x is zero", statistic))
    assert not any("zero" in text for text in both("anova", fit, 2))
    assert all("Wald chi-square" in text and "separated" in text for text in both("anova", separated()))
    assert all("twice, which other terms" in text for text in both("anova", fit_to("y ~ x + twice + (1 | g)")))
    assert all("ikelihood-ratio" in text and "not dropped" in text for text in both("deletions", fit))
    assert all("x = 0.5" in text and "Satterthwaite" in text for text in both("hypothesis", fit, "x = .5"))
    assert "Kenward–Roger" in words(mm.tables.coefficients(fit, df="kenward-roger"))
    assert "Satterthwaite" in words(mm.tables.coefficients(fit))


def test_a_model_without_terms_has_empty_tables():
    assert "no fixed term" in mm.sentences.deletions(fit_to("y ~ (1 | g)"))
    assert not mm.tables.deletions(fit_to("y ~ (1 | g)")).columns[0].cells


def test_a_comparison_says_what_was_refitted_left_untested_and_lost():
    fits = [fit_to(f"y ~ {right}") for right in ("x + (1 | g)", "x + (x | g)", "a + b + (1 | h)")]
    for text in both("comparison", mm.compare(*fits, bootstrap=5, seed=0, workers=1)):
        assert all(part in text for part in ("refitted", "no test of model 3", "conservative", "of which 0 failed"))
    with pytest.raises(mm.ModelError, match="result of compare"):
        mm.tables.comparison(fits[0])


def test_means_say_what_is_averaged_held_and_adjusted():
    fit = fit_to(COUNTS, family="poisson")
    held = f"hold x at {DATA['x'].mean():.3f}, z at {DATA['z'].mean():.3f} and the random effects at zero"
    for text in both("pairwise", fit, "a", adjust="holm"):
        assert all(part in text for part in ("ate ratio", "over b on the log scale", held, "Holm"))
    assert all("not estimable" in text for text in both("marginal_means", fit_to("y ~ a * gap + (1 | g)"), "a"))
    assert all("unbounded" in text for text in both("pairwise", separated(), "a"))
    assert all("geometric mean of time" in text for text in both("marginal_means", fit_to("log(time) ~ a"), "a"))
    assert "`b`" in mm.sentences.marginal_means(fit, "a").markdown(quarto=True)


@pytest.mark.parametrize(("x", "by"), [("a", None), ("x", "a"), ("a", "x"), ("x", "h"), ("two", "h")])
def test_the_plot_draws_the_marginal_means(x, by):
    fit = fit_to("count ~ a * x + two + factor(h) + offset(log(z)) + (1 | g)", family="poisson")
    plot = mm.plots.effects(fit, x, by, at={"x": [1, 5]} if by == "x" else None)
    assert plot.draw().axes
    if x != "x":
        expected = fit.marginal_means(x, by=by, at={"x": [1, 5]} if by == "x" else None)
        assert_allclose(plot.data[["y", "conf_low"]], expected[["estimate", "conf_low"]])
    assert_allclose(plot.layers[0].geom.data["y"], DATA["count"] / DATA["z"] * DATA["z"].mean())
    assert "adjusted to the same offset" in plot.caption


def test_many_rows_are_sampled_and_binary_ones_are_shown_as_proportions():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=50_000), "y": rng.normal(size=50_000)})
    plot = mm.plots.effects(mm.fit("y ~ x", data), "x")
    assert [len(layer.geom.data) for layer in plot.layers[:2]] == [3000, 20]
    assert "3,000 of the 50,000" in plot.caption
    binary = fitted("binary crossed")
    observed = binary.model.frame.groupby("f", observed=True)["yes"].mean()
    assert_allclose(mm.plots.effects(binary, "f").layers[0].geom.data["y"], observed)


def test_unreadable_plots_are_refused():
    fit = fit_to("y ~ x + factor(g)")
    for arguments, message in [(("x", "g"), "room for 12"), (("x", "x"), "already"), (("y",), "not among")]:
        with pytest.raises(mm.ModelError, match=message):
            mm.plots.effects(fit, *arguments)
