from itertools import combinations

import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from scipy import stats

import mmreport as mm

# Linear sRGB as seen with each kind of cone missing (Machado, Oliveira and Fernandes, 2009), to two decimals.
VISION = {
    "typical": np.eye(3),
    "protanopia": [[0.15, 1.05, -0.20], [0.11, 0.79, 0.10], [0.00, -0.05, 1.05]],
    "deuteranopia": [[0.37, 0.86, -0.23], [0.28, 0.67, 0.05], [-0.01, 0.04, 0.97]],
    "tritanopia": [[1.26, -0.08, -0.18], [-0.08, 0.93, 0.15], [0.00, 0.69, 0.31]],
}


def cielab(colour, vision):
    linear = np.clip(np.dot(vision, np.array(to_rgb(colour)) ** 2.2), 0, 1)
    x, y, z = np.cbrt(np.dot([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]], linear))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
def test_the_palette_stays_distinct_for_colour_blind_readers(vision):
    seen = [cielab(colour, VISION[vision]) for colour in mm.plots.PALETTE]
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 20


def test_the_caterpillar_ranks_the_levels_as_lme4_does(sleep):
    plot = mm.plots.random_effects(sleep)
    intercepts = plot.data[plot.data["term"] == "Intercept"].sort_values("y")
    assert list(intercepts["level"].astype(str).iloc[[0, -1]]) == ["309", "337"]
    assert "from −40.4 to 34.9" in plot.alt
    assert "18 levels of Subject" in (plot + p9.labs(title="Subjects")).caption


def test_slopes_are_drawn_per_standard_deviation(sleep):
    assert mm.plots.coefficients(sleep).data["x"].item() == pytest.approx(10.4673 * np.sqrt(8.25 * 180 / 179), 1e-4)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_residuals_of_a_true_model_are_standard_normal(family):
    random = np.random.default_rng(1)
    x = random.normal(size=3000)
    y = random.poisson(np.exp(x - 1)) if family == "poisson" else random.binomial(1, 1 / (1 + np.exp(1 - x)))
    residuals = mm.plots.residuals(mm.fit("y ~ x", {"x": x, "y": y}, family=family)).data["y"]
    assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_large_fits_are_thinned_but_keep_their_outliers():
    random = np.random.default_rng(2)
    group = np.repeat(np.arange(5000), 10)
    y = random.normal(size=5000)[group] + random.normal(size=group.size)
    y[12345] += 50
    fit = mm.fit("y ~ 1 + (1 | g)", {"y": y, "g": group})
    for plot in (mm.plots.residuals(fit), mm.plots.normal_quantiles(fit)):
        assert len(plot.data) < 5000
        assert plot.data["y"].max() == fit.residuals(scaled=True).max()
    caterpillar = mm.plots.random_effects(fit)
    assert len(caterpillar.data) <= 500
    assert caterpillar.data["x"].max() == fit.ranef["estimate"].max()


def test_dollar_signs_in_levels_are_not_mathematics():
    data = mm.dataset("dyestuff").assign(Batch=lambda rows: "$" + rows["Batch"].astype(str) + "^$")
    drawn = mm.plots.random_effects(mm.fit("Yield ~ (1 | Batch)", data)).draw()
    drawn.canvas.draw()  # matplotlib raises here if it takes the unfinished power for TeX
    assert r"\$A^\$" in {text.get_text() for text in drawn.findobj(Text)}


def test_a_fit_with_no_variance_can_be_plotted(singular):
    plot = mm.plots.random_effects(singular)
    assert plot.draw().axes
    assert (plot.data["x"] == 0).all()


def test_missing_groups_are_refused_by_name(sleep, separated):
    with pytest.raises(mm.ModelError, match="It has 'Subject'"):
        mm.plots.random_effects(sleep, "subject")
    with pytest.raises(mm.ModelError, match="no random effects"):
        mm.plots.random_effects(separated)


def test_any_plot_becomes_a_figure_in_a_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points = pd.DataFrame({"x": [1, 2], "g": ["a", "b"]})
    plot = p9.ggplot(points, p9.aes("x", "x", color="g")) + p9.geom_point() + mm.plots.scale_color() + mm.plots.theme()
    shown = mm.plots.figure(plot, "two", caption="Two points", alt="A rising pair")._repr_markdown_()
    assert 'src="figures/fig-two.png" alt="A rising pair"' in shown
    assert (tmp_path / "figures" / "fig-two.png").read_bytes().startswith(b"\x89PNG")
