"""`diagnose` and `all_fit`."""

import subprocess
import sys

import numpy as np
import pytest
from catalogue import table
from surveys import INTERCEPT, SLOPE, recoded, survey

import mmreport as mm

pytestmark = pytest.mark.filterwarnings("ignore::mmreport.ConvergenceWarning")


def classic(formula, data, family="poisson"):
    return mm.fit(formula, data, family, procedure=mm.Classic())


def test_a_stalled_search():
    data = survey(0, slope_sd=0.3).eval("y = log(1 + count)")
    found = mm.diagnose(classic(SLOPE.replace("count", "y"), data, "gaussian"))
    assert (found.verdict, found.culprit) == ("stalled", "year")
    assert found.shortfall > 0.01
    assert found.recoding.formula == "y ~ year_c + dist_c + (1 + year_c | wood)"
    assert found.recoded.verdict == "sound"
    assert "below the maximum" in found.paragraph


def test_a_wrong_standard_error():
    found = mm.diagnose(classic(INTERCEPT, survey(1, sd=0.3)))
    assert (found.verdict, found.culprit, found.wrong_errors) == ("wrong_standard_error", "year", ("Intercept", "year"))
    assert found.differences.loc["year", "error_ratio"] < 0.5
    assert found.differences["shift"].abs().max() < 0.01
    assert found.recoding.columns["year_c"] == "(year - 2010) / 10"
    assert "of its true size for year" in found.paragraph


def test_a_true_singularity():
    found = mm.diagnose(classic("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2"), "gaussian"))
    assert (found.verdict, found.culprit, found.recoding) == ("singular", None, None)
    assert "variance of Intercept between levels of Batch" in " ".join(str(found).split())


def test_a_default_fit_is_not_compared_with_itself():
    found = mm.diagnose(mm.fit(INTERCEPT, mm.dataset("warblers"), "poisson"))
    assert found.verdict == "sound"
    assert "convergence is certified" in found.paragraph
    assert not any(words in " ".join(str(found).split()) for words in ("first fitted", "agreed", "beside"))
    assert "procedure=mm.Classic()" in str(found)


def test_a_false_warning():
    found = mm.diagnose(classic(INTERCEPT, mm.dataset("warblers")))
    assert (found.verdict, found.suspects) == ("false_warning", ["year", "dist"])
    assert found.recoding.fit.loglik == pytest.approx(found.fit.loglik, abs=1e-4)


def test_all_is_well():
    found = mm.diagnose(classic(INTERCEPT, recoded(survey(1), True, True)))
    assert (found.verdict, found.culprit, found.warnings) == ("sound", None, ())


def test_separation_is_not_blamed_on_the_search():
    found = mm.diagnose(mm.fit("yes ~ x + (1 | room)", table().eval("yes = x > 2"), "binomial"))
    assert found.verdict == "no_maximum"
    assert "separation" in found.paragraph
    assert "no optimiser will help" in " ".join(str(found).split())


def test_every_default_fit_is_sound_or_singular(fit):
    found = mm.diagnose(fit)
    assert found.verdict == ("singular" if fit.singular else "sound")
    assert "Verdict" in str(found)


def test_a_recoding_does_not_change_the_model():
    data = survey(2, slope_sd=0.3).rename(columns={"year": "the year"})
    found = mm.diagnose(classic("count ~ `the year` + log(dist) + dist + (`the year` || wood)", data))
    assert found.recoding.columns == {"the year_s": "`the year` / 10", "dist_s": "dist / 1000"}
    assert found.recoded.certified.loglik == pytest.approx(found.certified.loglik, abs=1e-6)


def test_optimisers_agree_on_a_wrong_standard_error():
    tried = mm.all_fit(classic(INTERCEPT, survey(1, sd=0.3)))
    assert len(tried.fits) == 6
    assert tried.table["shortfall"].abs().max() < 0.01
    assert (tried.std_errors["year"] < 0.5 * np.sqrt(tried.certified.vcov.loc["year", "year"])).all()
    assert tried.table["messages"].str.contains("gradient").all()
    assert "proves nothing" in " ".join(str(tried).split())


def test_jobs_of_many_fits_report_their_progress():
    fit, calls = mm.fit("Reaction ~ Days + (1 | Subject)", mm.dataset("sleepstudy")), []
    mm.all_fit(fit, ["bobyqa", "SLSQP"], progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == ((0, 2), (2, 2))
    fit.drop1(progress=lambda *call: calls.append(call))
    assert calls[-2:] == [(0, 1), (1, 1)]


def test_starting_from_the_estimates_needs_less_search():
    fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))
    fresh, warm = (mm.all_fit(fit, ["L-BFGS-B", "SLSQP"], start=start) for start in ("independent", "estimates"))
    assert (warm.table["evaluations"] < fresh.table["evaluations"] / 2).all()
    assert warm.sds.to_numpy() == pytest.approx(np.tile([24.74045, 5.92213], (2, 1)), rel=1e-4)


@pytest.mark.parametrize("name", ["gamma", "regression", "quadrature"])
def test_all_fit_refuses_what_the_classic_procedure_lacks(fit):
    with pytest.raises(mm.ModelError, match=r"[Cc]lassic"):
        mm.all_fit(fit)


def test_the_command(tmp_path):
    survey(1, sd=0.3).to_csv(tmp_path / "woods.csv", index=False)
    command = [sys.executable, "-m", "mmreport", "diagnose", tmp_path / "woods.csv", INTERCEPT, "--family", "poisson"]
    done = subprocess.run([*command, "--all-fit"], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("Verdict: The estimates are right, but a standard error is wrong.")
    assert "year_c = (year - 2010) / 10" in done.stdout
    assert "Nelder_Mead" in done.stdout
