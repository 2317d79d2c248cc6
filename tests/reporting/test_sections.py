"""The report's content, built without Quarto."""

import math
import re
import warnings

import numpy as np
import pytest
from catalogue import fitted, table

import mmreport as mm


def flat(block):
    return " ".join(str(block).split())


def content(fit):
    text = {name: flat(getattr(mm.sections, name)(fit)) for name in mm.sections.__all__}
    assert all(text.values())
    assert not re.findall(r".{60}(?:could not be computed|\bnan\b|\bNone\b|\ufdd0).{0,99}", " ".join(text.values()))
    return text


def quiet_fit(*args, **options):
    with warnings.catch_warnings(action="ignore", category=mm.ConvergenceWarning):
        return mm.fit(*args, **options)


def test_every_shape_gets_every_section(fit, monkeypatch):
    # The full allowance of refits is seconds for each shape, and the tests of the checks already spend it.
    monkeypatch.setattr("mmreport.inference.influence.affordable_refits", lambda fitted: 4)
    text = content(fit)
    assert not re.findall(r".{40} is left out\..{0,99}", " ".join(text.values()))
    assert f"{fit.nobs} rows" in text["design"]
    assert all(name in text["fixed_effects"] for name in fit.fixef.index)
    assert all(term.group in text["variance_components"] for term in fit.model.design.random)
    assert text["model"].count(r"\sim") == 1 + len(fit.model.design.random)
    assert mm.inline.fixed(fit.r_squared()["marginal"]) in text["explained_variance"]
    assert "Leverage." in text["checks"]
    if fit.shape:
        assert f" {mm.inline.significant(fit.shape)} " in flat(fit.summary())


def test_a_singular_fit_says_what_its_zero_means(singular):
    text = content(singular)
    assert "it is singular" in text["convergence"]
    assert "not that there is none" in text["variance_components"]
    assert "no marginal means" in text["marginal_means"]


def test_separated_fits_give_no_value_that_they_lack(separated):
    text = content(separated)
    assert "R² is not defined" in text["explained_variance"]
    assert "c unbounded" in text["marginal_means"]
    data = {"y": np.repeat([0, 1] * 5, 4), "g": np.repeat(range(10), 4), "x": np.arange(40) % 7}
    assert "no intervals" in content(quiet_fit("y ~ x + (1 | g)", data, "binomial"))["variance_components"]
    data["y"] = data["x"] > 3
    assert "No fixed effect" in content(quiet_fit("y ~ x + (1 | g)", data, "binomial"))["fixed_effects"]


def test_a_stalled_classic_fit_is_provisional_throughout():
    procedure = mm.Classic(max_evaluations=5)
    text = content(quiet_fit("count ~ year + (1 | wood)", mm.dataset("warblers"), "poisson", procedure=procedure))
    assert "lme4" in text["model"]
    assert "not certified" in text["convergence"]
    for name in ("fixed_effects", "variance_components", "explained_variance", "marginal_means", "checks"):
        assert "provisional" in text[name]


def test_forty_coefficients_stay_readable():
    rng = np.random.default_rng(1)
    data = {f"x{k}": rng.normal(size=200) for k in range(39)}
    formula = f"y ~ {' + '.join(data)} + (1 | g)"
    text = content(mm.fit(formula, data | {"y": rng.normal(size=200), "g": np.arange(200) % 5}))
    assert "holds the 39 columns" in text["model"]
    assert "31 more coefficients" in text["fixed_effects"]
    assert text["marginal_means"].count("[Figure]") == 4


def test_the_design_gives_nesting_crossing_centres_and_contrasts():
    data = table()
    fit = mm.fit("y ~ scale(x) * f + w + (1 | school) + (1 | room) + (1 | item)", data, contrasts={"f": "sum"})
    text, pairs = flat(mm.sections.design(fit)), len(data.groupby(["room", "item"]))
    assert "room is nested in school" in text
    assert f"room and item are crossed, with data for {pairs / 240:.0%} of the pairs" in text
    assert f"centred at {data['x'].mean():.4g}, divided by {data['x'].std():.4g}" in text
    assert "3 levels: a, b, c sum contrasts" in text
    assert "Zero is outside the range of w," in text
    assert "covariates that it interacts with are zero" in mm.sentences.methods(fit)
    assert f"each further {mm.inline.significant(data['x'].std())} units of x" in flat(mm.sentences.estimates(fit))


@pytest.mark.parametrize(
    ("name", "said", "written"),
    [
        ("probit", "the probit of the probability that yes is 1 changes by +", r"\Phi^{-1}(p_i) ="),
        ("cloglog", "the complementary log-log of the probability of a success changes", r"\log(-\log(1 - p_i)) ="),
        ("gamma inverse", "the reciprocal of the expected time changes by -", r"1 / \mu_i ="),
        ("negative binomial", "the expected spread is multiplied by", r"\text{NegativeBinomial}(\mu_i, \kappa)"),
        ("known errors", "the expected y changes by", r"\text{y}_i \sim \text{Normal}(\mu_i, s_i^2)"),
    ],
)
def test_words_and_equation_follow_the_link(name, said, written):
    assert said in flat(mm.sentences.estimates(fitted(name)))
    assert written in flat(mm.sentences.equation(fitted(name)))


def test_a_logged_response_is_read_in_its_own_units():
    fit = mm.fit("log(Reaction) ~ Days + (1 | Subject)", mm.dataset("sleepstudy"))
    ratio = math.exp(fit.fixef["Days"])
    assert f"geometric mean of Reaction is multiplied by {ratio:.3f} " in flat(mm.sentences.estimates(fit))
