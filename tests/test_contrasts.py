import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_design import ANSWERS, model, table

import mmreport as mm

R_COLUMNS = json.loads((ANSWERS / "answers.json").read_text())["contrasts"]


@pytest.mark.parametrize(
    ("scheme", "first"),
    [("treatment", "T.l"), ("sum", "S.k"), ("helmert", "H.l"), ("difference", "D.l"), ("polynomial", ".L")],
)
def test_schemes_equal_those_of_r_in_fixed_and_random_terms(scheme, first):
    design = model("y ~ f * x + (f || b)", contrasts={"f": scheme}).design
    assert_allclose(design.x, R_COLUMNS[scheme], atol=1e-10)
    assert design.columns[1] == f"f[{first}]"
    (term,) = model("y ~ x + (f || b)", contrasts={"f": scheme}).design.random
    assert_allclose(term.values, R_COLUMNS[scheme][:4], atol=1e-10)


def test_sum_contrasts_estimate_deviations_from_the_grand_mean():
    means = table().groupby("n")["y"].mean()
    fit = mm.fit("y ~ factor(n)", table(), contrasts={"n": "sum"})
    assert_allclose(fit.fixef, [means.mean(), *(means - means.mean()).iloc[:2]])


def test_a_frame_names_its_contrasts_and_is_matched_by_level():
    coding = pd.DataFrame({"r_vs_rest": [2, -1, -1], "q_vs_p": [0, -1, 1]}, ["r", "p", "q"])
    design = model("y ~ a", contrasts={"a": coding}).design
    assert design.columns == ("Intercept", "a[r_vs_rest]", "a[q_vs_p]")
    assert_array_equal(design.x[1:].T, coding.loc[table().a])


def test_a_vector_is_one_contrast():
    design = model("y ~ b", contrasts={"b": [-0.5, 0.5]}).design
    assert design.columns == ("Intercept", "b[1]")
    assert_array_equal(design.x[1], np.where(table().b == "v", 0.5, -0.5))


@pytest.mark.parametrize(
    ("contrasts", "message"),
    [
        ({"a": "helmet"}, "Did you mean 'helmert'"),
        ({"A": "sum"}, "Did you mean 'a'"),
        ({"x": "sum"}, "not a factor"),
        ("sum", "must map factors"),
        ({"a": np.eye(3)}, r"shape \(3, 3\).*at most 2 columns"),
        ({"a": [1, 1, 1]}, "constant"),
        ({"a": [1, np.nan, 0]}, "not finite"),
        ({"a": ["x", "y", "z"]}, "not numbers"),
        ({"a": pd.DataFrame({"c": [1, -1]}, ["p", "q"])}, "no row 'r'"),
    ],
)
def test_unusable_contrasts_are_refused(contrasts, message):
    with pytest.raises(mm.ModelError, match=message):
        model("y ~ a + x", contrasts=contrasts)
