import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mmreport as mm
from mmreport.workflows import summaries


@pytest.fixture(scope="module")
def table():
    def trial(rng, n, mu):
        if rng.random() < 0.1:
            raise ValueError("unlucky")
        x = rng.normal(mu, 1, n)
        margin = stats.norm.ppf(0.975) / np.sqrt(n)
        estimate = np.array([x.mean(), x.mean() + 1])
        return {
            "how": ["fair", "off"],
            "estimate": estimate,
            "conf_low": estimate - margin,
            "conf_high": estimate + margin,
        }

    return mm.study(trial, {"n": [25, 4], "mu": 3}, 300, seed=1)


@pytest.mark.parametrize("events", [0, 1, 17, 40])
def test_rates_have_exact_bounds(events):
    row = summaries.rate(pd.DataFrame({"hit": np.arange(40) < events}), "hit", level=0.9).iloc[0]
    assert [row.conf_low, row.conf_high] == pytest.approx(stats.binomtest(events, 40).proportion_ci(0.9))
    assert [row.rate, row.mc_error] == pytest.approx([events / 40, stats.binom.std(40, events / 40) / 40])


def test_a_mean_has_students_interval():
    x = np.random.default_rng(1).normal(size=12)
    row = summaries.mean(pd.DataFrame({"x": x}), "x").iloc[0]
    assert [row["mean"], row.mc_error] == pytest.approx([x.mean(), stats.sem(x)])
    assert [row.conf_low, row.conf_high] == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval())


def test_bias_rmse_and_coverage_match_theory(table):
    by, n, shift = ["n", "how"], np.array([25, 25, 4, 4]), np.array([0, 1, 0, 1])
    bias, rmse = summaries.bias(table, "estimate", "mu", by), summaries.rmse(table, "estimate", 3, by)
    assert (abs(bias["bias"] - shift) < 4 * bias.mc_error).all()
    square = shift**2 + 1 / n
    assert (abs(rmse["rmse"] - np.sqrt(square)) < 4 * rmse.mc_error).all()
    theory = np.sqrt((2 / n**2 + 4 * shift**2 / n) / rmse.replicates / (4 * square))
    np.testing.assert_allclose(rmse.mc_error, theory, rtol=0.25)
    covered = summaries.coverage(table, "mu", by, level=0.999)
    expected = stats.norm.cdf(1.96 - shift * np.sqrt(n)) - stats.norm.cdf(-1.96 - shift * np.sqrt(n))
    assert ((covered.conf_low < expected) & (expected < covered.conf_high)).all()


def test_a_failure_counts_against_each_group_of_its_condition(table):
    summary = summaries.mean(table, "estimate", ["n", "how"])
    failures = table.groupby("n")["error"].count()
    assert summary["failed"].tolist() == [failures[25]] * 2 + [failures[4]] * 2
    assert (summary["failed"] + summary["replicates"] == 300).all()
    assert summaries.mean(table, "estimate", "how")["failed"].tolist() == [failures.sum()] * 2
    assert "failed" in str(mm.tables.table(summary))


def test_rows_are_told_apart_by_default_and_a_subset_keeps_its_failures(table):
    whole = summaries.mean(table, "estimate")
    pd.testing.assert_frame_equal(whole, summaries.mean(table, "estimate", ["n", "mu", "how"]))
    part = summaries.mean(summaries.subset(table, "how == 'off' and n == 4"), "estimate")
    assert part[["n", "mean", "failed"]].to_numpy().tolist() == [whole[["n", "mean", "failed"]].iloc[3].tolist()]


def test_a_missing_value_is_a_failure_and_not_a_no():
    table = mm.study(lambda rng, sd: {"p": 0.01 / sd if sd < 2 else np.nan}, {"sd": [0, 1, 2]}, 4)
    summary = summaries.rate(table, "p < 0.05")
    assert summary[["sd", "replicates", "failed"]].to_numpy().tolist() == [[0, 0, 4], [1, 4, 0], [2, 0, 4]]
    np.testing.assert_array_equal(summary["rate"], [np.nan, 1, np.nan])
    assert summaries.mean(table, "p")["sd"].tolist() == [0, 1, 2]


def test_messages_by_outcome():
    table = pd.DataFrame({"said": ["odd", "odd", "odd", None, "", "odd"], "gap": [2, 3, 0, 0, 0, np.nan]})
    found = summaries.crosstab(table, "said", "gap > 1")
    assert found.pivot(index="said", columns="gap > 1", values="count").to_dict("index") == {
        "none": {False: 2, True: 0},
        "odd": {False: 1, True: 2},
    }
    assert found["rate"].tolist() == pytest.approx([2 / 3, 1 / 3, 0, 1])
    assert set(found["failed"]) == {1}


@pytest.mark.parametrize(
    ("summary", "arguments", "words"),
    [
        ("mean", ["estimat"], "Did you mean 'estimate'"),
        ("mean", ["estimate", "hoe"], "Did you mean 'how'"),
        ("mean", ["estimate", "n"], "several rows"),
        ("mean", ["how"], "holds text"),
        ("mean", [[1, 2]], "one value for each"),
        ("rate", ["estimate", "how"], "true or false"),
    ],
)
def test_refusals(table, summary, arguments, words):
    with pytest.raises(mm.DataError, match=words):
        getattr(mm.summaries, summary)(table, *arguments)
