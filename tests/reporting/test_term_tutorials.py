"""The tutorials on multiple membership and Gaussian processes."""

import re

import mmreport as mm

LEFTOVERS = r"\{|\?@|:::|\bnan\b|\bNA\b|np\."


def read(visit, path, figures):
    page, requests = visit(path, width=360)
    assert requests == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    drawn = page.locator("main img").evaluate_all("all => all.map(i => i.naturalWidth > 0 && !!i.alt)")
    assert drawn == [True] * figures
    page.evaluate("document.querySelectorAll('details').forEach(code => code.remove())")
    text = " ".join(page.inner_text("main").split())
    assert not re.search(LEFTOVERS, text)
    return text


def test_ignoring_shared_membership_costs_coverage(tmp_path, visit):
    path = mm.render("multiple-membership", tmp_path / "page.html", parameters={"replicates": 30, "seed": 2})
    text = read(visit, path, 4)
    assert "All five give the same fit" in text
    ignored = re.search(r"interval for training contains the truth in (\d+)%", text)[1]
    assert int(ignored) < 80 < int(re.search(r"full model’s does so in (\d+)%", text)[1])


def test_the_process_tutorial_shows_both_messages_and_a_posterior(tmp_path, visit):
    text = read(visit, mm.render("gaussian-process", tmp_path / "page.html", parameters={"draws": 100, "seed": 2}), 4)
    assert "k=30 is too small" in text
    assert "fallen to the nugget" in text
    assert "The largest R-hat is" in text


def test_the_process_tutorial_says_when_sampling_is_not_installed(tmp_path):
    source = mm.read_page("gaussian-process").path.read_text(encoding="utf-8")
    page = tmp_path / "page.qmd"
    hidden = 'import sys\nsys.modules["nutpie"] = None\nimport warnings\n'
    page.write_text(source.replace("import warnings\n", hidden), encoding="utf-8")
    text = " ".join(mm.render(page, tmp_path / "page.md").read_text(encoding="utf-8").split())
    assert "The posterior is missing from this page" in text
    assert "The largest R-hat is 1" not in text
