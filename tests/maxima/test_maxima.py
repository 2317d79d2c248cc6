"""Small tables whose likelihood has several maxima, of which the nearest is not the highest."""

import json
from pathlib import Path

import pandas as pd
import pytest

import mmreport as mm

HERE = Path(__file__).parent
TABLES = dict(list(pd.read_csv(HERE / "tables.csv").groupby("case")))


@pytest.mark.parametrize("lme4", json.loads((HERE / "answers.json").read_text()), ids=lambda each: each["case"])
def test_the_maximum_is_at_least_as_high_as_lme4s(lme4):
    fit = mm.fit(lme4["formula"], TABLES[lme4["case"]], lme4["family"], reml=lme4["reml"])
    assert fit.converged
    assert fit.loglik > lme4["loglik"] - 1e-3


def test_a_lower_maximum_is_not_certified_when_the_effects_can_fit_every_row():
    with pytest.warns(mm.ConvergenceWarning, match="15 random effects can fit the 7 rows exactly"):
        fit = mm.fit("y ~ a + b + (a + b || g) + (1 | h)", TABLES["no residual"], reml=False)
    assert not fit.converged
