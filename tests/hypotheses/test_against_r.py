import json

import numpy as np
import pytest
from designs import HERE, fit_to
from numpy.testing import assert_allclose

import mmreport as mm

ANSWERS = json.loads((HERE / "answers.json").read_text())
MARGINS = ["estimate", "std_error", "df", "conf_low", "conf_high", "p_value"]


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: f"{answer['method']}: {answer['formula']}")
def test_each_design_agrees_with_r(answer):
    expected = np.array([[np.nan if value == "NA" else float(value) for value in row] for row in answer["values"]])
    found = getattr(fit_to(answer["formula"], **answer["fit"]), answer["method"])(**dict(answer["options"]))
    if "status" in found:
        assert list(found["status"] == "not estimable") == list(np.isnan(expected[:, 0]))
        found = found[MARGINS[: expected.shape[1]]]
    assert_allclose(found.to_numpy(float)[:, : expected.shape[1]], expected, rtol=1e-3, atol=2e-5)


def test_the_unbalanced_cake_experiment():
    cake = mm.dataset("cake")
    fit = mm.fit("angle ~ recipe * factor(temperature) + (1 | recipe:replicate)", cake[cake.index % 11 != 10])
    assert_allclose(fit.anova().iloc[1], [5, 186.78828, 18.593778, 5.6538024e-15], rtol=1e-3)
    assert_allclose(fit.anova(2).iloc[1], [5, 186.77307, 18.686404, 4.8703702e-15], rtol=1e-3)
    assert_allclose(fit.anova(df="kenward-roger").iloc[1], [5, 186.68532, 18.589845, 5.7093914e-15], rtol=1e-3)
    assert_allclose(fit.pairwise("recipe")["p_value"], [0.8388356, 0.79538055, 0.9964639], rtol=1e-4)


def test_odds_ratios_and_deletion_in_cbpp():
    fit = mm.fit("cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", mm.dataset("cbpp"), "binomial")
    first = fit.pairwise("period").iloc[0]
    assert first["contrast"] == "1 / 2"
    assert_allclose(list(first[["estimate", "std_error", "p_value"]]), [2.6975197, 0.82717351, 0.0066493886], rtol=1e-3)
    assert_allclose(list(fit.drop1().iloc[0, :4]), [25.610063, 3, 1.1509367e-05, 19.610063], rtol=1e-4)
