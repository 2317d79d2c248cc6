import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from references import LIMITS, SLEEP, sleep_fit
from scipy import stats

import mmreport as mm


def test_draws_follow_the_exact_distributions_of_a_balanced_design():
    fit = mm.fit("diameter ~ 1 + (1 | sample)", mm.dataset("penicillin"))
    draws = fit.bootstrap(600, seed=1, workers=1).draws
    assert stats.kstest(draws["Intercept"], stats.norm(fit.fixef.iloc[0], fit.vcov.iloc[0, 0] ** 0.5).cdf).pvalue > 0.01
    assert stats.kstest(138 * (draws["sigma"] / fit.sigma) ** 2, stats.chi2(138).cdf).pvalue > 0.01


def test_the_seed_alone_decides_and_confint_takes_the_percentiles():
    seen = []
    first = sleep_fit().bootstrap(40, workers=1, progress=lambda done, total: seen.append((done, total)))
    assert seen[-1] == (40, 40)
    assert_frame_equal(first.draws, sleep_fit().bootstrap(40, seed=first.seed, workers=2).draws)
    found = sleep_fit().confint("bootstrap", level=0.8, n=40, seed=first.seed)
    assert_allclose(found[LIMITS], np.nanquantile(first.draws, [0.1, 0.9], axis=0).T)


def test_missing_values_change_nothing():
    data = mm.dataset("sleepstudy")
    holed = data.assign(Reaction=data["Reaction"].where(data.index % 9 != 0))
    assert_frame_equal(*(mm.fit(SLEEP, each).bootstrap(5, seed=1).draws for each in (holed, holed.dropna())))


@pytest.mark.parametrize(
    ("statistic", "names"),
    [
        (lambda fit: fit.sigma, ["statistic"]),
        (lambda fit: fit.r_squared(), ["marginal", "conditional"]),
        (lambda fit: {"sigma": fit.sigma, "aic": fit.aic}, ["sigma", "aic"]),
        (lambda fit: fit.fixef.to_numpy(), [0, 1]),
    ],
)
def test_a_statistic_keeps_its_names(statistic, names):
    draws = sleep_fit().bootstrap(4, statistic, seed=1).draws
    assert (list(draws.columns), len(draws.drop_duplicates())) == (names, 4)


def test_failed_refits_are_counted_and_left_out():
    fit = mm.fit("cbind(hits, misses) ~ f", {"hits": [5, 1], "misses": [5, 9], "f": ["a", "b"]}, "binomial")
    result = fit.bootstrap(200, seed=1)
    assert result.failed == pytest.approx(200 * 0.9**10, abs=20)  # no hit in the second row
    assert sorted([*result.errors, *result.draws.index]) == list(range(200))
    assert f"{result.failed} failed" in mm.sentences.bootstrap(result)
    assert set(fit.confint("bootstrap", n=200, seed=1)["failed"]) == {result.failed}


def test_a_statistic_that_is_no_number_is_refused():
    with pytest.raises(mm.ModelError, match="must return a number"):
        sleep_fit().bootstrap(3, lambda fit: fit.varcorr)


def test_every_model_can_be_bootstrapped(fit):
    result = fit.bootstrap(3, seed=1, workers=1)
    assert (result.draws.shape, result.failed) == ((3, fit.n_parameters), 0)
