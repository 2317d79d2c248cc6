"""Fits that converge and would still mislead, and habits from R, each get words that help."""

import numpy as np
import pandas as pd
import pytest

import mmreport as mm


def test_a_process_on_a_straight_line_says_that_it_has_no_bend():
    x = np.linspace(0, 1, 60)
    noise = np.random.default_rng(1).normal(0, 0.1, 60)
    straight, wavy = (mm.fit("y ~ gp(x)", {"x": x, "y": curve + noise}) for curve in (x, np.sin(6 * x)))
    assert [message.kind for message in straight.messages] == ["length_scale"]
    assert not wavy.messages


@pytest.mark.parametrize("shape", [2, 1e6])
def test_overdispersion_is_named_beside_the_verdict(shape):
    rng = np.random.default_rng(3)
    data = {"g": np.arange(300) % 20, "n": rng.poisson(rng.gamma(shape, 8 / shape, 300))}
    said = mm.sections.convergence(mm.fit("n ~ (1 | g)", data, "poisson")).markdown(quarto=True)
    assert ("Overdispersion" in said) == (shape == 2)


def test_habits_from_r_are_redirected():
    sleep = mm.dataset("sleepstudy")
    fit = mm.fit("Reaction ~ Days + (1 | Subject)", sleep)
    with pytest.raises(mm.ModelError, match=r"mm\.compare"):
        fit.anova(fit)
    with pytest.raises(mm.ModelError, match=r"write gp\(\)"):
        mm.fit("Reaction ~ s(Days)", sleep)


def test_advice_quotes_a_name_as_a_formula_needs(tmp_path):
    cells = [*map(str, range(19)), "about 7"]
    pd.DataFrame({"y": np.arange(20) % 7, "Soil pH": cells}).to_csv(tmp_path / "soil.csv", index=False)
    with pytest.raises(mm.DataError, match=r"factor\(`Soil pH`\)"):
        mm.fit("y ~ `Soil pH`", tmp_path / "soil.csv")
