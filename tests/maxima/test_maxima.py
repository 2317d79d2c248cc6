"""Small tables whose likelihood has several maxima, of which the nearest is not the highest."""

import json
import pickle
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


def test_a_second_maximum_with_another_slope_is_named_until_the_group_mean_is_added():
    table = TABLES["within against between"]
    fit = mm.fit("y ~ a + b + (1 | g)", table)
    pooled = mm.fit("y ~ a + b", table).fixef["a"]  # the lower maximum has no variance between groups
    for each in fit, pickle.loads(pickle.dumps(fit)):
        assert [message.kind for message in each.messages] == ["second_maximum"]
        assert f"the coefficient of a is {pooled:.3g} and not" in each.messages[0].text
    mended = mm.fit("y ~ a + b + mean + (1 | g)", table.assign(mean=table.groupby("g")["a"].transform("mean")))
    assert "second_maximum" not in [message.kind for message in mended.messages]
