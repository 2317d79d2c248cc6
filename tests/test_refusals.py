"""Bad input gets one of our errors, naming the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest

import mmreport as mm

SLEEP = mm.dataset("sleepstudy").assign(count=np.arange(180) % 4, row=np.arange(180), zero=0.0, one="same")
SLEEP = SLEEP.assign(pair=SLEEP.row // 2, date=pd.date_range("2020-01-01", periods=180))


def edited(column, value):
    return SLEEP.assign(**{column: [value if row == 5 else old for row, old in enumerate(SLEEP[column])]})


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Reaction ~ days", {}, "no column 'days'. Did you mean 'Days'"),
        ("Reaction ~ (1 | Subjcet)", {}, "Did you mean 'Subject'"),
        ("Reaction ~ Days", {"weights": "cuont"}, "Did you mean 'count'"),
        ("Reaction ~ Days", {"family": "poison"}, "Choose from gaussian, poisson, binomial"),
        ("Reaction ~ Days", {"link": "logit"}, "no link 'logit'. Choose from identity"),
        ("log(Reaction) ~ Days * Reaction", {}, "both the response and a predictor"),
        ("cbind(count, Days) ~ 1", {}, "family='binomial'"),
        ("Reaction ~ (1 | row)", {}, "row has a level for each of the 180 rows"),
        ("Reaction ~ (Days | pair)", {}, "180 random effects"),
        ("Reaction ~ (1 | Subject) + (Days | Subject)", {}, "let the intercept vary by Subject"),
        ("Reaction ~ factor(row):Subject", {}, r"too large.*factor\(row\):Subject has 3,240"),
        ("Reaction ~ poly(Days, 10)", {}, "less than the number of distinct values, 10"),
        ("Reaction ~ bs(Days, df=2)", {}, "df must be a whole number from 3"),
        ("Reaction ~ scale(zero)", {}, "do not vary"),
        ("Reaction ~ relevel(Subject, ref='1')", {}, "one of the levels 308, 309"),
        ("Reaction ~ mean(Days)", {}, "not one per row"),
    ],
)
def test_impossible_models(formula, options, message):
    with pytest.raises(mm.ModelError, match=message):
        mm.fit(formula, SLEEP, **options)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("Reaction ~ Days", SLEEP.iloc[:0], {}, "table is empty"),
        ("Reaction ~ Days", SLEEP.assign(Days=None), {}, r"No complete rows.*missing Days: 180"),
        ("Reaction ~ Days", SLEEP.to_numpy(), {}, "not ndarray"),
        ("y ~ x", {"y": [1, 2, 3], "x": [1, 2]}, {}, "y has 3, x has 2"),
        ("Reaction ~ Days", SLEEP.rename(columns={"row": "Days"}), {}, "more than one column named 'Days'"),
        ("zero ~ Days", SLEEP, {}, "zero is constant"),
        ("Reaction ~ Days", edited("Reaction", np.inf), {}, "Reaction is inf in row 5"),
        ("Reaction ~ Days", edited("Days", -np.inf).iloc[3:], {}, "Days is -inf in row 5"),
        ("Reaction ~ Days", edited("Days", "five"), {}, "'Days'.* row 5 has 'five'"),
        ("Reaction ~ mass", SLEEP.assign(mass=(SLEEP.row / 7).astype(str)), {}, "numbers stored as text"),
        ("Reaction ~ wait", SLEEP.assign(wait=SLEEP.date - SLEEP.date[0]), {}, "count of days"),
        ("Reaction ~ log(Days)", SLEEP, {}, r"log\(Days\) is infinite or undefined in row 0 \(18 rows.*log1p"),
        ("Reaction ~ sqrt(Subject)", SLEEP, {}, "Subject must be numeric"),
        ("Subject ~ Days", SLEEP, {}, "gaussian family needs numbers"),
        ("Subject ~ Days", SLEEP, {"family": "binomial"}, "has 18 levels"),
        ("count ~ Days", edited("count", -1), {"family": "poisson"}, "-1 in row 5.*not negative"),
        ("count ~ Days", edited("count", 1.5), {"family": "poisson"}, "1.5 in row 5.*whole"),
        ("count ~ Days", SLEEP, {"family": "binomial"}, "2 in row 2.*cbind"),
        ("I(count / 4) ~ Days", SLEEP, {"family": "binomial"}, "0.25 in row 1.*weights"),
        ("I(count / 4) ~ Days", SLEEP, {"family": "binomial", "weights": [3] * 180}, "whole number of successes"),
        ("cbind(count, 2 - count) ~ Days", SLEEP, {"family": "binomial"}, "failures is -1 in row 3"),
        ("Reaction ~ Days", edited("count", -2), {"weights": "count"}, "weight is -2 in row 5"),
        ("Reaction ~ Days", SLEEP, {"weights": [1, 2]}, "each of the 180 rows"),
        ("Reaction ~ one", SLEEP, {}, "factor one has only one level, 'same'"),
        ("Reaction ~ (1 | one)", SLEEP, {}, "grouping factor one has only one level"),
        ("Reaction ~ (zero | Subject)", SLEEP, {}, "zero is 0 in every row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_data(formula, data, options, message):
    with pytest.raises(mm.DataError, match=message):
        mm.fit(formula, data, **options)


def test_counts_may_have_a_level_per_row():
    assert mm.fit("count ~ (1 | row)", SLEEP, "poisson").model.design.random[0].n_levels == 180


def test_a_design_beyond_memory_is_refused_before_it_is_allocated():
    rows = np.arange(1_000_000)
    with pytest.raises(mm.ModelError, match=r"need 7.5 GB, and the term factor\(g\) has 999"):
        mm.fit("y ~ factor(g)", {"y": rows, "g": rows % 1000})


@pytest.mark.parametrize(
    "formula", ["Reaction ~ factor(Days) + (1 | Subject)", "Reaction ~ (1 | Subject)", "Days ~ (1 | Subject)"]
)
def test_a_refusal_tells_of_the_rows_dropped(formula):
    once_per_block = SLEEP.assign(Subject=SLEEP.Subject.where(SLEEP.Days == 0))
    with pytest.raises(ValueError, match=r"180 rows given, 162 were dropped \(missing Subject: 162\).*repeat it"):
        mm.fit(formula, once_per_block)


def test_a_refusal_blames_blocks_only_if_much_is_missing():
    with pytest.raises(mm.DataError, match=r"rows used\. Remove one from"):
        mm.fit("Reaction ~ one", SLEEP)
    with pytest.raises(mm.DataError, match=r"1 was dropped \(missing Reaction: 1\)\. Remove one from"):
        mm.fit("Reaction ~ one", edited("Reaction", np.nan))


@pytest.mark.parametrize(
    ("formula", "name"),
    [("Mass (g) ~ Days", "Mass (g)"), ("Days ~ log(Mass(g))", "Mass(g)"), ("Mass ~ Days", "Mass (g)")],
)
def test_a_name_with_a_unit_is_shown_in_back_quotes(formula, name):
    data = SLEEP.rename(columns={"Reaction": name})
    with pytest.raises(mm.ModelError) as refusal:
        mm.fit(formula, data)
    assert f"`{name}`" in str(refusal.value)


@pytest.mark.parametrize(
    ("family", "meant"),
    [
        ("nbinom2", "negative_binomial"),
        ("negbin", "negative_binomial"),
        ("nb", "negative_binomial"),
        ("binom", "binomial"),
    ],
)
def test_the_family_suggested(family, meant):
    with pytest.raises(mm.ModelError, match=f"Did you mean '{meant}'"):
        mm.fit("count ~ Days", SLEEP, family)


@pytest.mark.parametrize("data", [edited("Reaction", "<0.5"), SLEEP.astype({"Reaction": str})])
def test_factor_is_offered_for_a_predictor_but_not_for_the_response(data):
    for formula, offered in [("Days ~ Reaction", True), ("Reaction ~ Days", False), ("log(Reaction) ~ Days", False)]:
        with pytest.raises(mm.DataError, match="Column 'Reaction'") as refusal:
            mm.fit(formula, data)
        assert ("factor(Reaction)" in str(refusal.value)) == offered
