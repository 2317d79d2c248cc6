"""Multiple membership: every way to state it, and what happens at its edges."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import mmreport as mm

FORMULA = "y ~ x + (1 | members(team))"


@pytest.fixture(scope="module")
def teams():
    return mm.dataset("teams").astype({"team": object}).fillna({"team": ""})


@pytest.fixture(scope="module")
def matrix(teams):
    return teams["team"].str.get_dummies(",")


def check_known_answer(fit):
    """From lme4, given the membership matrix in place of a grouping factor's."""
    assert -2 * fit.loglik == pytest.approx(1506.767, abs=1e-3)
    assert_allclose(fit.varcorr["estimate"], [0.9580, 0.9944], atol=1e-4)
    assert_allclose(fit.coef_table()[["estimate", "std_error"]], [[0.8534, 0.1456], [2.2106, 0.1579]], atol=1e-4)


def test_columns_in_every_form(teams, tmp_path):
    lists = [text.split(",") if text else [] for text in teams["team"]]
    for column in (teams["team"], teams["team"].str.replace(",", " ; "), lists, [dict.fromkeys(x, 1) for x in lists]):
        check_known_answer(mm.fit(FORMULA, teams.assign(team=column)))
    check_known_answer(mm.fit(FORMULA, pl.DataFrame({"y": teams["y"].values, "x": teams["x"].values, "team": lists})))
    spaced = teams.assign(team=teams["team"].str.replace(",", " "))
    check_known_answer(mm.fit('y ~ x + (1 | members(team, sep=" "))', spaced))
    wide = teams["team"].str.split(",", expand=True).add_prefix("m")
    pd.concat([teams[["y", "x"]], wide], axis=1).to_csv(tmp_path / "wide.csv", index=False)
    check_known_answer(mm.fit(f"y ~ x + (1 | members({', '.join(wide)}))", tmp_path / "wide.csv"))


def test_memberships_in_every_form(teams, matrix):
    long = matrix.stack().rename_axis(["row", "member"]).rename("weight").reset_index().query("weight > 0")
    pairs = [(form(matrix.to_numpy()), list(matrix)) for form in (np.asarray, sparse.csr_array, sparse.csc_matrix)]
    for given in (matrix, matrix[::-1], matrix.T, matrix.to_numpy(), long, long[["row", "member"]], *pairs):
        check_known_answer(mm.fit(FORMULA, teams[["y", "x"]], memberships=given))
    fit = mm.fit(FORMULA, teams[["y", "x"]], memberships={"team": matrix})
    assert_allclose(fit.predict(teams[["x"]][5:8], memberships=matrix), fit.fitted[5:8])
    assert fit.ranef["level"].tolist() == list(matrix)


def test_averaging_and_units_of_weights(teams, matrix):
    shares = matrix.div(matrix.sum(axis=1).clip(1), axis=0)
    averaged = mm.fit("y ~ x + (1 | members(team, average=TRUE))", teams)
    scaled = mm.fit(FORMULA, teams, memberships=shares * 1e6)
    assert scaled.loglik == pytest.approx(averaged.loglik)
    assert (scaled.varcorr["estimate"][0] * 1e6, scaled.singular) == (
        pytest.approx(averaged.varcorr["estimate"][0]),
        False,
    )
    assert "the average of its members" in mm.sentences.model(averaged)
    assert "the sum of its members" in mm.sentences.model(mm.fit(FORMULA, teams))


def test_single_members_are_an_ordinary_group():
    data = mm.dataset("sleepstudy")
    fit = mm.fit("Reaction ~ Days + (Days | members(Subject))", data)
    assert fit.loglik == pytest.approx(-871.81414, abs=1e-5)  # lme4


def test_signed_weights_give_paired_comparisons():
    rng = np.random.default_rng(1)
    strength, pairs = rng.normal(0, 1.5, 20), np.array([rng.choice(20, 2, replace=False) for _ in range(1500)])
    won = rng.random(1500) < 1 / (1 + np.exp(strength[pairs[:, 1]] - strength[pairs[:, 0]]))
    fit = mm.fit(
        "won ~ 0 + (1 | members(side))", {"won": won, "side": [{a: 1, b: -1} for a, b in pairs.tolist()]}, "binomial"
    )
    assert np.corrcoef(fit.ranef["estimate"], strength)[0, 1] > 0.97


def test_empty_repeated_and_unseen_members(teams):
    fit = mm.fit(FORMULA, teams)
    effect, base = fit.ranef.set_index("level")["estimate"], fit.fixef["Intercept"]
    new = {"x": 0, "team": ["", "A,A", "A,nobody", None]}
    assert_allclose(fit.predict(new), base + effect["A"] * np.array([0, 2, 1, 0]))
    assert fit.predict_intervals(new)["new_group"].tolist() == [False, False, True, False]


def test_dropped_rows_leave_the_matrix_in_step(teams, matrix):
    data = teams[["y", "x"]].assign(x=teams["x"].mask(teams.index % 7 == 0))
    fit = mm.fit(FORMULA, data, memberships=sparse.csr_array(matrix.to_numpy()))
    assert fit.loglik == pytest.approx(mm.fit(FORMULA, teams[teams.index % 7 > 0]).loglik)


def test_what_does_not_fit_is_refused(teams, matrix):
    rows, members = matrix.shape
    for given, text in [
        (matrix.to_numpy()[1:], rf"shape \({rows - 1}, {members}\).*\({rows}, {members}\)"),
        (matrix.to_numpy().T, rf"shape \({members}, {rows}\).*\({rows}, {members}\). Transpose"),
        (matrix.mask(matrix == 0), "missing or infinite"),
        (pd.DataFrame({"row": [rows], "member": ["A"]}), f"row {rows}, which the data lack"),
    ]:
        with pytest.raises(mm.DataError, match=text):
            mm.fit(FORMULA, teams, memberships=given)
    with pytest.raises(mm.ModelError, match="Did you mean 'team'"):
        mm.fit(FORMULA, teams, memberships={"teams": matrix})
    with pytest.raises(mm.ModelError, match="pass memberships="):
        mm.fit(FORMULA, teams[["y", "x"]])
