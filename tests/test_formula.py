import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from test_design import model, table

import mmreport as mm


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("(x | f)", [("f", "Intercept x", False)]),
        ("(0 + x | f) + (1 | f)", [("f", "x", False), ("f", "Intercept", False)]),
        ("(x - 1 | f)", [("f", "x", False)]),
        ("(a || f)", [("f", "Intercept a[T.q] a[T.r]", True)]),
        ("(0 + b | f)", [("f", "b[u] b[v]", False)]),
        ("(1 | a:b)", [("a:b", "Intercept", False)]),
        ("(1 | a/b)", [("b:a", "Intercept", False), ("a", "Intercept", False)]),
        ("(1 | a/b/n)", [("n:b:a", "Intercept", False), ("b:a", "Intercept", False), ("a", "Intercept", False)]),
        ("(1 | a/b) + (1 | a) + (1 | a:b)", [("b:a", "Intercept", False), ("a", "Intercept", False)]),
    ],
)
def test_random_terms_expand_as_in_lme4(right, expected):
    terms = model(f"y ~ {right}").design.random
    assert [(term.group, " ".join(term.columns), term.independent) for term in terms] == expected


def test_nested_levels_are_the_combinations_that_occur():
    data = table().query("a != 'p' or b != 'u'")
    inner = model("y ~ (1 | a/b)", data).design.random[0]
    assert list(inner.levels) == ["u:q", "u:r", "v:p", "v:q", "v:r"]
    assert list(inner.levels[inner.codes]) == list(data.b + ":" + data.a)


def test_columns_may_have_awkward_names():
    names = {"y": "body mass", "x": "scale", "z": "Days.c", "n": "C", "b": "F", "f": "año"}
    fitted = model("`body mass` ~ scale + scale(Days.c, scale=F) + C(C) + F + (1 | año)", table().rename(columns=names))
    assert fitted.response == "body mass"
    assert list(fitted.fixed_terms) == ["Intercept", "scale", "scale(Days.c, scale=False)", "C(C)", "F"]


def test_spellings_of_one_term_are_one_term():
    assert model("y ~ I(x^2) +\n I( `x` ** 2 ) + x:z + z:x").design.columns == ("Intercept", "I(x ** 2)", "x:z")


def test_a_response_may_be_computed():
    fitted = model("log(x)/2 - z ~ z")
    assert fitted.response == "log(x) / 2 - z"
    assert_allclose(fitted.y, np.log(table().x) / 2 - table().z)


def test_a_long_sum_is_not_deep():
    assert model("y ~ " + "+".join(["x"] * 2000)).design.columns == ("Intercept", "x")


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("»x + z", "needs a response"),
        ("»~ x", "needs a response"),
        ("y ~ x +»", "formula ends"),
        ("y ~ (1 | f»", "closes position 5"),
        ("y ~ x»)", "found ')'"),
        ("y ~ x »z", "back quotes"),
        ("y ~ x »~ z", "found '~'"),
        ("y ~ »`x", "never closed"),
        ("y ~ d»$x", "cannot hold '$'"),
        ("y ~ x + 1 »| f", "own brackets"),
        ("y ~ x:(1 »| f)", "own brackets"),
        ("y ~ (0 »| f)", "no effects"),
        ("y ~ (1 | a »+ b)", "crossed groups"),
        ("y ~ »x^2", "I(x^2)"),
        ("y ~ x / »10", "use I()"),
        ("y ~ ».", "Name the columns"),
        ("y ~ »lgo(x)", "Did you mean 'log'"),
        ("y ~ »poly(x, power=2)", "poly(x, degree, raw)"),
        ("y ~ C(a, »contr.sum)", "contrasts="),
        ("y ~ x:»offset(z)", "term of its own"),
        ("y ~ (1 | g:»members(f))", "whole right side of a bar"),
        ("y ~ z:»gp(x)", "term of its own"),
        ("y ~ »gp(x, k=1)", "at least 2"),
        ("»se(y) ~ z", "its standard errors"),
        ("y ~ I(»eval('1'))", "cannot call eval"),
        ("y ~ »x.sum()", "cannot call x.sum"),
    ],
)
def test_a_malformed_formula_is_shown_with_a_caret(marked, message):
    formula = marked.replace("»", "")
    with pytest.raises(mm.ModelError, match=re.escape(message)) as error:
        model(formula)
    assert str(error.value).splitlines()[-2:] == ["    " + formula, "    " + " " * marked.index("»") + "^"]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(" * 200 + "x" + ")" * 200, "nested more than"),
        ("-" * 200 + "x", "nested more than"),
        ("x + " * 3000 + "x", "limit is 10,000"),
        ("*".join(f"v{i}" for i in range(40)), "more than 2,000 terms"),
    ],
    ids=["brackets", "signs", "length", "terms"],
)
def test_limits(right, message):
    with pytest.raises(mm.ModelError, match=message):
        model(f"y ~ {right}")


expressions = st.recursive(
    st.sampled_from(["x", "z", "a", "b", "f", "n", "0", "1", "2", "'p'", "TRUE"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from([*"+-*/:^|>&,", "||", "=="]), inner),
        st.builds(
            "{}({})".format,
            st.sampled_from(["", "", "-", "!", "I", "log", "scale", "poly", "bs", "C", "offset"]),
            inner,
        ),
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(expressions)
@pytest.mark.filterwarnings("ignore::mmreport.errors.ConvergenceWarning")
def test_any_formula_gives_a_repeatable_design_or_one_of_our_errors(right):
    try:
        fitted = model(f"y ~ {right}")
    except (mm.ModelError, mm.DataError):
        return
    assert np.isfinite(fitted.design.x).all()
    assert_array_equal(fitted.design_for(table())[0].x, fitted.design.x)
