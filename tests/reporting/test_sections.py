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
    for name in fit.fixef.index:
        assert re.sub(r"\[(?:T\.)?([a-z])\]", r" (\1)", name).replace(":", " × ") in text["fixed_effects"]
    assert not re.findall(r".{40}(?:\[T\.|\bmm\.|\bfit\.[a-z]).{40}", " ".join(text.values()))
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


def test_a_large_factor_leaves_room_for_the_other_terms():
    text = flat(mm.sentences.estimates(mm.fit("y ~ factor(room) + x + (1 | item)", table())))
    assert (text.count("When room is"), text.count("With each further unit of x")) == (7, 1)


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


@pytest.mark.parametrize(
    ("contrasts", "label"),
    [
        ("treatment", "f (c)"),
        ("sum", "f (b vs mean)"),
        ("helmert", "f (c vs earlier)"),
        ("difference", "f (c vs previous)"),
        ("polynomial", "f (quadratic)"),
        ([[1, 0], [-1, 1], [0, -1]], "f (contrast 2)"),
    ],
)
def test_readers_get_plain_names_for_every_coding(contrasts, label):
    fit = mm.fit("y ~ f * x + (1 + f || school)", table(), contrasts={"f": contrasts})
    assert f" {label} × x " in flat(mm.tables.coefficients(fit))
    assert f" {label} " in flat(mm.tables.variance_components(fit))
    assert "[" not in flat(fit.summary())
    assert "[" in fit.coef_table().index[-1]


def test_plain_names_keep_the_users_own_marks():
    data = table().assign(**{"mass[T.kg]:dry": lambda rows: rows["x"]})
    data["f"] = data["f"].map({"a": "a", "b": "b]:x", "c": "c"})
    text = flat(mm.fit("y ~ `mass[T.kg]:dry` + f + (0 + f[T.c] | school)", data).summary())
    for expected in (" `mass[T.kg]:dry` 0.", " f (b]:x) ", "school f (c) ", "The reference level is a for f."):
        assert expected in text


def test_long_names_of_levels_stay_apart_in_a_plot():
    data = mm.dataset("sleepstudy")
    data["Subject"] = [f"The participant with number {name} in the first study" for name in data["Subject"]]
    axes = mm.plots.random_effects(mm.fit("Reaction ~ Days + (1 | Subject)", data)).draw().axes[0]
    assert len({label.get_text() for label in axes.get_yticklabels()}) == 18


def counts_fit(noise, seed):
    rng, groups = np.random.default_rng(seed), np.arange(400) % 20
    counts = rng.poisson(np.exp(1 + rng.normal(0, 0.5, 20)[groups] + rng.normal(0, noise, 400)))
    return mm.fit("count ~ 1 + (1 | site)", {"count": counts, "site": groups}, "poisson")


def test_overdispersion_stands_out():
    fit = counts_fit(noise=0.7, seed=1)
    for shown in (fit.summary(), mm.sections.convergence(fit)):
        assert "Overdispersion. The response has" in flat(shown)
    checks = fit.check()
    assert "Flagged: - Dispersion." in flat(checks)
    assert re.search(r"Dispersion .* \*\*flagged", mm.tables.checks(checks).markdown(quarto=True))


def test_summaries_of_sound_counts_raise_no_alarm():
    assert not any("Overdispersion" in str(counts_fit(noise=0, seed=seed)) for seed in range(30))
