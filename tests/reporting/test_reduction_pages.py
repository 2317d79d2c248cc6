import re
import subprocess
import sys

import mmreport as mm


def text_of(path):
    return " ".join(path.read_text(encoding="utf-8").split())


def test_the_report_of_a_reduction(tmp_path):
    mm.dataset("sleepstudy").to_csv(tmp_path / "sleep.csv", index=False)
    command = [sys.executable, "-m", "mmreport", "report", "sleep.csv", "Reaction ~ Days + (Days | Subject)"]
    refused = subprocess.run([*command, "--alpha", "0.2"], cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, "Add --reduce" in refused.stderr) == (1, True)
    subprocess.run([*command, "--reduce", "--criterion", "bic", "-o", "page.md"], cwd=tmp_path, check=True)
    text = text_of(tmp_path / "page.md")
    for words in ("(1 + Days || Subject)", "judged by BIC", "Leave uncorrelated", "How the fixed effects moved"):
        assert words in text


def test_the_first_tutorial_takes_a_readers_own_table(tmp_path):
    mm.dataset("cake").to_csv(tmp_path / "cake.csv", index=False)
    own = {"data": tmp_path / "cake.csv", "formula": "angle ~ recipe + temp + (recipe + temp | replicate)"}
    text = text_of(mm.render("parsimonious-models", tmp_path / "page.md", parameters=own))
    assert "This is your own table" in text
    assert "depends on their contrasts: sum for `recipe`" in text
    assert "These data are simulated" not in text


def test_the_second_tutorial_at_its_smallest(tmp_path, visit):
    small = {"replicates": 4, "classic_replicates": 2, "largest_replicates": 0, "subjects": 16, "items": 16}
    page, _ = visit(mm.render("random-structure", tmp_path / "page.html", parameters=small | {"tested_factors": 1}))
    text = " ".join(page.inner_text("main").split())
    assert "there are 144 fits" in text
    assert page.locator("main img").evaluate_all("all => all.map(i => i.naturalWidth > 0 && !!i.alt)") == [True] * 4
    assert not re.search(r"\{|\?@|:::|\bnan\b|np\.", text)
