import pickle

import numpy as np
import pandas as pd
import pytest
from experiment import experiment

import mmreport as mm

DATA = experiment()


@pytest.mark.parametrize(
    "picked, contrasts, by_level",
    [
        ("f[T.c]", "treatment", [0, 0, 1]),
        ("f[a]", "treatment", [1, 0, 0]),
        ('f["S.b"]', "sum", [0, 1, -1]),
        ("f[b]", pd.DataFrame({"b": [-1, 2, -1]}), [-1, 2, -1]),
        ("f[=b]", pd.DataFrame({"b": [-1, 2, -1]}), [0, 1, 0]),
    ],
)
def test_one_column_of_a_factor_equals_that_column_as_numbers(picked, contrasts, by_level):
    fit = mm.fit(f"y ~ x + ({picked} * x || subject)", DATA, contrasts={"f": contrasts})
    by_hand = mm.fit(
        "y ~ x + (z * x || subject)", DATA.assign(z=DATA["f"].map(dict(zip("abc", by_level, strict=True))))
    )
    assert fit.loglik == pytest.approx(by_hand.loglik, abs=1e-6)
    restored = pickle.loads(pickle.dumps(fit))
    assert restored.predict(DATA.iloc[[4]]).item() == pytest.approx(by_hand.fitted[4], abs=1e-5)


@pytest.mark.parametrize(
    "formula, words",
    [
        ("y ~ (f[T.z] | subject)", r"no column \[T.z\].*\[T.b\]"),
        ("y ~ (x[1] | subject)", "single numeric column"),
        ("y ~ f[T.b] + (1 | subject)", "only before a bar"),
        ("y ~ (log(f[T.b]) | subject)", "only before a bar"),
        ("y[ms] ~ (1 | subject)", "back quotes"),
    ],
)
def test_misplaced_columns_are_refused(formula, words):
    with pytest.raises(mm.ModelError, match=words):
        mm.fit(formula, DATA)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ (x | item) + x - 1",
        "y ~ ((x | item)) - 1 + f",
        "y ~ x + I(x > 0 | f == 'a') + (0 + f | subject) + (1 | item)",
        "y ~ (x + (f:x | subject))",
        "y ~ (f / x || subject/item)",
        "y ~ poly(item, 2) + (poly(item, 2) * `odd ]name` | subject)",
    ],
)
def test_rewriting_a_formula_changes_no_column(formula):
    data = DATA.assign(**{"odd ]name": np.where(DATA["x"] > 0, "a]", '"b'), "item": DATA["item"] % 4})
    begun = mm.reduce(formula, data, stepwise=True)
    rewritten = begun.accept() if begun.suggestion.change == "uncorrelate" else begun.override()
    designs = begun.fit.model.design, mm.fit(rewritten.formula, data).model.design
    assert designs[0].columns == designs[1].columns
    if begun.suggestion.change == "uncorrelate":
        before, after = ({(t.group, z.tobytes()) for t in d.random for z in t.values + 0.0} for d in designs)
        assert before == after
    assert mm.fit(begun.finish().formula, data).loglik == pytest.approx(begun.finish().fit.loglik, abs=1e-4)


@pytest.mark.parametrize(
    "fixed, slopes",
    [
        ("f * x * age", "1 + f + x + f:x"),
        ("age / x", "1 + x"),
        ("age", "1"),
        ("x + old + old_x", "1 + x"),  # a product made in the table
    ],
)
def test_the_maximal_formula_has_slopes_only_within_levels(fixed, slopes):
    data = DATA.assign(old=(DATA["age"] == "old") - 0.5).eval("old_x = old * x")
    assert mm.maximal_formula(f"y ~ {fixed}", data, "subject") == f"y ~ {fixed} + ({slopes} | subject)"


def test_groups_can_come_from_the_formula():
    found = mm.maximal_formula("y ~ x * age + (1 | subject) + (x || item)", DATA)
    assert found == "y ~ x * age + (1 + x | subject) + (1 + x + age + x:age | item)"
    with pytest.raises(mm.ModelError, match="Name the grouping factors"):
        mm.maximal_formula("y ~ x", DATA)


def test_one_row_in_each_cell_leaves_out_the_highest_interaction_unless_there_is_no_residual():
    rows = mm.crossed(g=12, a=["p", "q"], b=["r", "s"]).assign(y=np.arange(48) ** 2 % 7)
    assert mm.maximal_formula("y ~ a * b", rows, "g") == "y ~ a * b + (1 + a + b | g)"
    assert mm.possible_slopes("y ~ a * b", rows, "g")["reason"].iloc[-1] == "too few rows in a level"
    assert mm.maximal_formula("y ~ a * b", rows, "g", "poisson") == "y ~ a * b + (1 + a + b + a:b | g)"


def test_one_mistyped_row_does_not_make_a_slope():
    data = DATA.assign(age=DATA["age"].mask(DATA.index == 0, "old"))
    assert mm.possible_slopes("y ~ age", data, "subject").iloc[0, 2:].tolist() == [
        1,
        False,
        "varies within too few levels",
    ]
