"""`Fit.sample` as a user meets it."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from catalogue import table

import mmreport as mm

pytestmark = pytest.mark.filterwarnings("ignore::mmreport.ConvergenceWarning")
BRIEF = {"draws": 10, "warmup": 20, "chains": 2, "seed": 1, "target_accept": 0.7}


@pytest.fixture(scope="module")
def sleep():
    return mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))


@pytest.fixture(scope="module")
def posterior(sleep):
    return sleep.sample(600, warmup=150, chains=2, seed=1)


def test_every_shape_is_sampled_and_predicted_near_its_fit(fit):
    posterior = fit.sample(**BRIEF)
    assert ((posterior.draws[fit.fixef.index].mean() - fit.fixef).abs() < 3 * np.sqrt(np.diag(fit.vcov))).all()
    predicted = posterior.predict()
    assert predicted.index.equals(fit.fitted.index)
    assert np.corrcoef(predicted["mean"], fit.fitted)[0, 1] > 0.9
    first = fit.fitted.index[:3]
    again = posterior.predict_draws(table().loc[first]).mean(axis=1)
    assert again.tolist() == pytest.approx(predicted.loc[first, "mean"].tolist(), rel=1e-4)


def test_the_result_is_arviz_data(sleep, posterior, tmp_path):
    import arviz

    assert isinstance(posterior, arviz.InferenceData)
    assert posterior.converged
    assert posterior.summary().index.tolist() == sleep.confint("wald").index.tolist()
    theirs = arviz.summary(posterior, round_to="none")
    assert theirs.loc["sd[Days | Subject]", "r_hat"] == posterior.summary().loc["sd(Days | Subject)", "r_hat"]
    modes = sleep.ranef.query("term == 'Days'")
    means = theirs.loc[[f"effect(Days | Subject)[{level}]" for level in modes["level"]], "mean"]
    assert means.tolist() == pytest.approx(modes["estimate"].tolist(), abs=1)
    assert (arviz.bfmi(posterior) > 0.3).all()
    assert arviz.from_netcdf(posterior.to_netcdf(str(tmp_path / "draws.nc"))).posterior.equals(posterior.posterior)
    assert pickle.loads(pickle.dumps(posterior)).predict().equals(posterior.predict())
    assert posterior.sel(chain=[1]).predict_draws().shape == (180, 600)
    assert "2 chains of 600 draws" in repr(posterior)


def test_the_default_priors_are_those_of_brms(posterior):
    y = mm.dataset("sleepstudy")["Reaction"]
    scale = 1.4826 * (y - y.median()).abs().median()
    spread = mm.priors.student_t(3, 0, scale)
    assert posterior.priors == {
        "Intercept": mm.priors.student_t(3, y.median(), scale),
        "Days": mm.priors.flat(),
        "sd(Intercept | Subject)": spread,
        "sd(Days | Subject)": spread,
        "cor(Subject)": mm.priors.lkj(1),
        "sigma": spread,
    }


def test_a_missing_value_gets_no_prediction(posterior):
    rows = pd.DataFrame({"Days": [np.nan, 2], "Subject": 308}, index=["a", "b"])
    assert posterior.predict(rows).isna().all(axis=1).to_dict() == {"a": True, "b": False}


def test_the_draws_depend_on_the_seed_and_not_on_the_workers():
    fit, seen = mm.fit("count ~ year + (1 | wood)", mm.dataset("warblers"), "poisson"), []
    one = fit.sample(**BRIEF, workers=1, progress=lambda done, total: seen.append(done / total))
    assert one.posterior.equals(fit.sample(**BRIEF, workers=2).posterior)
    assert not one.draws.equals(fit.sample(**BRIEF | {"seed": 2}).draws)
    assert (seen[0], seen[-1]) == (0, 1)
    assert seen == sorted(seen)


def test_an_exception_from_progress_stops_the_chains(sleep):
    def cancel(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sleep.sample(100_000, progress=cancel)


def test_poor_chains_become_messages_and_a_warning():
    fit = mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff"))
    with pytest.warns(mm.ConvergenceWarning, match="R-hat"):
        posterior = fit.sample(**BRIEF | {"draws": 30, "target_accept": 0.1}, latent="sample")
    assert [message.kind for message in posterior.messages] == ["r_hat", "effective_size", "divergences"]
    assert not posterior.converged


def test_a_singular_fit_has_a_posterior_away_from_zero():
    fit = mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2"))
    assert fit.singular
    assert fit.sample(**BRIEF | {"draws": 100}).draws["sd(Intercept | Batch)"].median() > 0.2


def test_separated_data_need_a_proper_prior():
    fit = mm.fit("y ~ x", {"x": [0] * 10 + [1] * 10, "y": [0, 1] * 5 + [1] * 10}, "binomial")
    with pytest.raises(mm.ModelError, match=r"separated by x.*proper prior"):
        fit.sample()
    slope = fit.sample(**BRIEF | {"draws": 100}, priors={"slopes": mm.priors.normal(0, 2.5)}).draws["x"]
    assert 1.5 < slope.mean() < 4.5


def test_omitted_effects_leave_only_typical_predictions(sleep):
    posterior = sleep.sample(**BRIEF, latent="omit")
    assert posterior.predict({"Days": [0]}, random=False).loc[0, "mean"] == posterior.draws["Intercept"].mean()
    with pytest.raises(mm.ModelError, match="omitted"):
        posterior.predict()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"draws": 2.5}, "draws must be a whole number"),
        ({"chains": 1}, "chains must be a whole number of at least 2"),
        ({"draws": 10**7}, "GB.*latent='omit'"),
        ({"latent": "laplace"}, "latent must be 'integrate'"),
        ({"target_accept": 1}, "between 0 and 1"),
        ({"priors": {"Days": "normal(0, 1)"}}, "mm.priors"),
        ({"priors": {"days": mm.priors.flat()}}, "Did you mean 'Days'"),
        ({"priors": {"sd": mm.priors.flat()}}, r"sd\(Intercept \| Subject\) cannot have the prior flat"),
        ({"priors": {"slopes": mm.priors.gamma(1, 1)}}, "Choose from flat, normal, student_t"),
        ({"priors": {"correlation": mm.priors.normal(0, 1)}}, "Choose from lkj"),
    ],
)
def test_bad_options_are_refused(sleep, options, words):
    with pytest.raises(mm.ModelError, match=words):
        sleep.sample(**options)


def test_a_prior_checks_its_arguments():
    with pytest.raises(mm.ModelError, match="sd must be a positive number"):
        mm.priors.normal(0, -1)


def test_without_the_extra_a_fit_works_and_sampling_says_what_to_install():
    script = """
import sys
sys.modules["nutpie"] = sys.modules["arviz"] = None
import mmreport as mm
mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff")).sample(priors={"sd": mm.priors.normal(0, 50)})
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last.startswith("mmreport.errors.ModelError")
    assert "mmreport[sample]" in last
