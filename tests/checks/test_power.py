import numpy as np
import pytest
from catalogue import fitted
from scipy import stats

import mmreport as mm
from mmreport.model.resampling import take_groups

STATED = {"term": "treated", "coefficients": [0, 1], "sds": 0.5, "sigma": 1, "workers": 1}


def trial():
    return mm.crossed(clinic=30, patient=range(4)).assign(treated=np.repeat([0, 1], 60))


def test_a_cluster_trial_has_the_power_of_its_t_test():
    found = mm.power("~ treated + (1 | clinic)", trial(), groups=[16, 40], n=250, **STATED)
    assert found.table["rows"].tolist() == [64, 160]
    assert found.table.loc[16, "power"] == pytest.approx(0.7487, abs=0.07)  # R's power.t.test
    assert found.needed(0.9) == 40
    row = found.table.loc[16]
    exact = stats.binomtest(int(row["detected"]), 250).proportion_ci()
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(list(exact))
    assert mm.plots.power(found).draw().axes


def test_no_effect_gives_the_significance_level():
    found = mm.power(fitted("intercept"), term="f", effect=[0, 0], groups=12, n=200, workers=1)
    assert found.table.loc[12, "conf_low"] < 0.05 < found.table.loc[12, "conf_high"]
    assert "false positives" in mm.sentences.power(found)


def test_failed_fits_are_counted_as_misses():
    stated = {"family": "binomial", "coefficients": [-3, 2], "sds": 0.5}
    found = mm.power("~ treated + (1 | clinic)", trial(), term="treated", groups=8, n=30, **stated)
    row = found.table.loc[8]
    assert 0 < row["failed"] == sum(found.errors.values())
    assert row["power"] == row["detected"] / 30


def test_repeated_groups_bring_their_nested_levels_and_share_crossed_ones():
    model = fitted("nested and crossed").model
    grown = take_groups(model, "room", np.tile(np.arange(20), 2))
    ratios = {a.group: b.n_levels / a.n_levels for a, b in zip(model.design.random, grown.design.random, strict=True)}
    assert ratios == {"pupil": 2, "room": 2, "word": 1, "item": 1}


def test_every_shape_is_simulated_or_refused(fit):
    terms, random = [label for label in fit.model.terms if label != "Intercept"], fit.model.design.random
    if terms and random and all(term.is_grouping for term in random):
        found = mm.power(fit, term=terms[0], along=random[0].group, groups=random[0].n_levels + 1, n=2, workers=1)
        assert "own estimate" in " ".join(str(found).split())
    else:
        with pytest.raises(mm.ModelError):
            mm.power(fit, term=[*terms, "x"][0])


def test_a_stated_process_is_refused_by_name():
    with pytest.raises(mm.ModelError, match=r"cannot grow a design with gp\(x\)"):
        mm.power("~ x + gp(x) + (1 | g)", mm.crossed(g=5, x=6), term="x", coefficients=[0, 1], sigma=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"term": "X"}, "Did you mean 'x'"),
        ({"along": None}, "along="),
        ({"term": "f", "effect": 1}, "needs 2 values"),
        ({"groups": [1]}, "at least 2"),
        ({"groups": 10**9}, "limit"),
        ({"alpha": 5}, "alpha"),
        ({"sigma": 1}, "takes no sigma"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mm.ModelError, match=message):
        mm.power(fitted("crossed"), **{"term": "x", "along": "room"} | options)
