"""The columns, rows and groups that a formula makes of a table."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mmreport as mm

ANSWERS = Path(__file__).with_name("model_matrices")
R_CASES = json.loads((ANSWERS / "answers.json").read_text())["formulas"]
each_r_case = pytest.mark.parametrize("case", R_CASES, ids=[case["right"] for case in R_CASES])


def table():
    return pd.read_csv(ANSWERS / "table.csv").assign(y=np.random.default_rng(0).normal(size=24))


def model(formula, data=None, **options):
    return mm.fit(formula, table() if data is None else data, **options).model


@each_r_case
def test_columns_equal_those_of_r(case):
    assert_allclose(model(f"y ~ {case['right']}").design.x, case["x"], rtol=1e-9, atol=1e-11)


@each_r_case
def test_one_row_alone_gets_its_fitted_columns(case):
    fitted = pickle.loads(pickle.dumps(model(f"y ~ {case['right']}")))
    for row in (0, 7, 23):
        design = fitted.design_for(table().iloc[[row]].drop(columns="y"))[0]
        assert_allclose(design.x[:, 0], np.array(case["x"])[:, row], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("right", ["a*x", "0 + a", "a*b", "I(x**2)", "poly(x, 2)", "bs(x, df=5)", "C(n)", "center(x)"])
def test_names_and_columns_equal_those_of_formulaic(right):
    expected, design = model_matrix(right, table()), model(f"y ~ {right}").design
    assert design.columns == tuple(expected.columns)
    assert_allclose(design.x.T, expected, atol=1e-12)


def test_terms_describe_their_variables():
    fitted = model("y ~ a * log(x)")
    assert fitted.fixed_terms == {
        "Intercept": slice(0, 1),
        "a": slice(1, 3),
        "log(x)": slice(3, 4),
        "a:log(x)": slice(4, 6),
    }
    a, x = fitted.terms["a:log(x)"].variables
    assert (a.is_factor, list(a.levels), a.contrast.name) == (True, ["p", "q", "r"], "treatment")
    assert_array_equal(a.contrast.matrix, [[0, 0], [1, 0], [0, 1]])
    assert (x.is_factor, x.name, x.sources) == (False, "log(x)", ("x",))


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["b", "C", "a"], ["a", "b", "C"]),
        (["10", "9", "1.5"], ["1.5", "9", "10"]),
        ([10**12, -3, 7], [-3, 7, 10**12]),
        ([2.5, 1.0, -1.0], [-1, 1, 2.5]),
        (pd.Categorical(["z", "m", "a"], ["m", "unused", "z", "a"]), ["m", "z", "a"]),
    ],
)
def test_order_of_levels(values, levels):
    data = table().assign(g=pd.concat([pd.Series(values)] * 8, ignore_index=True))
    (term,) = model("y ~ (1 | g)", data).design.random
    assert list(term.levels) == levels
    assert list(term.levels[term.codes]) == list(data["g"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(["int8", "int32", "int64", "uint8", "uint64"]), st.data())
def test_integer_identifiers_of_any_range_keep_their_rows(dtype, draw):
    limits = np.iinfo(dtype)
    ids = draw.draw(st.lists(st.integers(limits.min, limits.max), min_size=2, max_size=6, unique=True))
    column = np.resize(np.array(ids, dtype), 24)
    (term,) = model("y ~ (1 | g)", table().assign(g=column)).design.random
    assert term.levels.tolist() == sorted(ids)
    assert term.levels[term.codes].tolist() == column.tolist()


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.convert_dtypes(),
        lambda data: data.astype(object),
        lambda data: data.to_dict("list"),
        lambda data: data.set_axis(["same"] * 24),
        lambda data: pl.DataFrame(data.to_dict("list"), nan_to_null=True, strict=False),
        lambda data: pl.DataFrame(data.to_dict("list")).cast({"a": pl.Enum(["p", "q", "r"]), "f": pl.Categorical}),
    ],
)
def test_every_kind_of_table_gives_the_same_design(convert):
    data = table().assign(flag=lambda d: d.z > 0, x=lambda d: d.x.mask(d.index == 3))
    fitted, kept = model("y ~ x + a + flag + n + (1 | f)", convert(data)), data.dropna()
    assert fitted.design.columns == ("Intercept", "x", "a[T.q]", "a[T.r]", "flag[T.True]", "n")
    assert_array_equal(fitted.design.x[1:], np.array([kept.x, kept.a == "q", kept.a == "r", kept.flag, kept.n], float))
    assert list(fitted.design.random[0].levels[fitted.design.random[0].codes]) == list(kept.f)
    assert fitted.dropped == {"missing x": 1}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 23), st.sampled_from(["y", "x", "z", "a", "f"])), max_size=6))
def test_missing_values_equal_leaving_the_rows_out(holes):
    data, formula = table(), "y ~ scale(x) + poly(z, 2) + a + (1 | f)"
    for row, column in holes:
        data.loc[row, column] = None
    holed, complete = model(formula, data), model(formula, data.dropna())
    assert_array_equal(holed.design.x, complete.design.x)
    assert_array_equal(holed.design.random[0].codes, complete.design.random[0].codes)
    assert list(holed.index) == list(holed.used) == list(data.dropna().index)
    assert sum(holed.dropped.values()) == len({row for row, _ in holes})


def test_dropped_rows_are_counted_once_and_take_their_levels_with_them():
    data = table().assign(x=lambda d: d.x.mask(d.a == "p"), w=[0, 0, np.nan] + [2] * 21)
    fitted = model("y ~ x + a", data, weights="w")
    assert fitted.dropped == {"missing x": 8, "missing weight": 1, "zero weight": 1}
    assert fitted.design.columns == ("Intercept", "x", "a[T.r]")
    assert (fitted.rows_given, fitted.weighted, set(fitted.weights)) == (24, True, {2})


def test_later_edits_to_the_table_do_not_reach_the_model():
    columns = {name: table()[name].to_numpy().copy() for name in ["y", "x", "z", "n"]} | {"w": np.ones(24)}
    fitted = model("y ~ x + exp(z) + (1 | n)", columns, weights=columns["w"])
    for column in columns.values():
        column[:] = 0
    assert_array_equal(fitted.frame.astype(float), table()[["y", "x", "z", "n"]])
    assert_array_equal([fitted.y, fitted.design.x[1], fitted.weights], [table().y, table().x, np.ones(24)])


def test_new_rows_match_levels_across_types_and_mark_new_groups():
    text, numbers = table().astype({"n": str}), table()
    for fitted_on, new in [(text, [10, 5, 1.0]), (numbers, ["10", "5", "1"])]:
        design = model("y ~ (1 | n) + (1 | n:b)", fitted_on).design_for({"n": new, "b": "u"})[0]
        assert list(design.random[0].codes) == [2, -1, 0]
        crossing = design.random[1]
        assert (crossing.codes[1], list(crossing.levels[crossing.codes[::2]])) == (-1, ["10:u", "1:u"])


def test_new_rows_may_be_incomplete_or_lack_groups():
    fitted = model("y ~ a * x + offset(2 * z) + offset(x) + (1 | f)")
    new = pd.DataFrame({"a": ["q", None], "x": [3.0, 1.0], "z": [5.0, 1.0]}, ["first", "second"])
    design, index, complete = fitted.design_for(new, random=False)
    assert (list(index), list(complete), design.random) == (["first", "second"], [True, False], ())
    assert (design.x.T.tolist(), design.offset.tolist()) == ([[1, 1, 0, 3, 3, 0]], [13])
    assert fitted.design_for(new.iloc[1:].assign(f="k"))[0].x.shape == (6, 0)


def test_a_new_level_of_a_fixed_factor_is_refused():
    with pytest.raises(mm.DataError, match=r"a is 'new' in row 1.*p, q, r"):
        model("y ~ a").design_for({"a": ["p", "new"]})
