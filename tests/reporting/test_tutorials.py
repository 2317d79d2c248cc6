import re
import subprocess
import sys

import pytest

import mmreport as mm

SMALL = {"woods": [15, 20, 30], "replicates": [16, 2, 2], "slope_replicates": 6}


@pytest.mark.parametrize("tutorial", mm.list_tutorials(), ids=lambda tutorial: tutorial.name)
def test_a_tutorial_has_a_seed_and_uses_public_names_only(tutorial):
    assert tutorial.description
    assert tutorial.parameters["seed"].type is int
    assert set(re.findall(r"\bmm\.(\w+)", tutorial.body)) <= set(mm.__all__)
    assert not re.search(r"(from|import) mmreport\.|\._[a-z]", tutorial.body)


def test_the_list_is_made_without_the_numerical_libraries():
    listed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mmreport", "list"], capture_output=True, text=True
    )
    assert "predictor-scale" in listed.stdout
    assert "first_year=2001" in listed.stdout
    assert not re.search("numpy|numba|pandas", listed.stderr)


def test_a_misspelt_tutorial_gets_a_suggestion():
    with pytest.raises(mm.RenderError, match="Did you mean 'predictor-scale'"):
        mm.render("predictor_scale")


def test_calendar_years_give_wrong_errors_and_their_cause(tmp_path, visit):
    # A small SD between woods makes the fault nearly certain, whatever the seed.
    path = mm.render("predictor-scale", tmp_path / "page.html", parameters=SMALL | {"wood_sd": 0.35, "seed": 5})
    page, requests = visit(path, width=360)
    text = " ".join(page.inner_text("main").split())
    assert requests == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("main img").evaluate_all("all => all.map(i => i.naturalWidth > 0 && !!i.alt)") == [True] * 6
    assert "that makes 80 fits" in text
    assert re.search(r"is wrong in all \d+ fits with an extra iteration", text)
    assert "every one of them has a wrong standard error" in text
    assert not re.search(r"\{|\?@|:::|\bnan\b|np\.", text)


def test_years_from_one_give_no_wrong_errors_and_the_text_says_so(tmp_path):
    path = mm.render("predictor-scale", tmp_path / "page.md", parameters=SMALL | {"wood_sd": 0.35, "first_year": 1})
    text = " ".join(path.read_text(encoding="utf-8").split())
    assert "standard error is wrong in none of the 16 surveys" in text
    assert "every one of them has a wrong standard error" not in text
    assert "the fault does not arise" in text
