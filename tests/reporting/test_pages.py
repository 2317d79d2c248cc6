"""Parameters, claims and users' own pages."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mmreport as mm
from mmreport.publish.parameter import as_typed
from mmreport.publish.quarto import find_quarto

DECLARATION = """
from pathlib import Path
import mmreport as mm
p = mm.parameters(
    seed=mm.Parameter(int, 1, "The seed", min=0),
    share=mm.Parameter(float, 0.5, "A share", min=0, max=1),
    items=mm.Parameter(list[int], [2, 3], "Two counts", min=1, length=2),
    site=mm.Parameter(str, "north", "A site"),
    family=mm.Parameter(str, "poisson", "A family", choices=["poisson", "binomial"]),
    log=mm.Parameter(bool, False, "Whether to take logs"),
    data=mm.Parameter(Path, "birds.csv", "A table"),
    extra=mm.Parameter(Path, None, "Another table"),
)
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def cell(code):
    return f"```{{python}}\n{code.strip()}\n```\n\n"


def command(*arguments, **variables):
    arguments = [sys.executable, "-m", "mmreport", *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, env=os.environ | variables)


@pytest.fixture(autouse=True)
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "my pages" / "birds.csv", "count\n7\n")
    return write(tmp_path / "my pages" / "birds.v2.qmd", cell(DECLARATION + "Path('ran').touch()"))


def test_text_is_read_as_the_declared_type(page):
    given = {"seed": str(2**70 + 1), "share": "1e-1", "items": "4, 5", "site": "007", "log": "True", "extra": ""}
    assert mm.read_page(page).values(given) == {
        **{"seed": 2**70 + 1, "share": 0.1, "items": [4, 5], "site": "007", "family": "poisson", "log": True},
        **{"data": page.with_name("birds.csv"), "extra": None},
    }


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_a_listed_value_can_be_typed_back(numbers):
    assert mm.Parameter(list[float], [0], "Numbers").checked(as_typed(numbers)) == numbers


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sede": 2}, "no parameter 'sede'. Did you mean 'seed'"),
        ({"seed": -1}, "seed must be a whole number of at least 0, not '-1'"),
        ({"seed": 1.5}, "whole number"),
        ({"seed": True}, "whole number"),
        ({"seed": None}, "whole number"),
        ({"share": "nan"}, "a number from 0 to 1"),
        ({"items": "1,2,3"}, "2 whole numbers of at least 1, separated by commas"),
        ({"items": [1, 0]}, "at least 1"),
        ({"family": "gamma"}, "must be poisson or binomial"),
        ({"log": "maybe"}, "true or false"),
        ({"data": "birds.csv"}, "an existing file, not 'birds.csv'"),
    ],
)
def test_a_bad_parameter_is_refused_before_anything_runs(page, given, message):
    with pytest.raises(mm.ParameterError, match=message):
        mm.render(page, parameters=given)
    assert not page.with_name("ran").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (cell("mm.parameters(n=3)"), r"Declare n as mm.Parameter\("),
        (cell("mm.parameters(n=mm.Parameter(int, size, 'N'))"), "plain values"),
        (cell("mm.parameters(**others)"), "Declare each parameter"),
        (cell("mm.parameters(n=mm.Parameter(int, 0, 'N', min=1))"), "n is declared wrongly. The default must be"),
        (cell("mm.parameters(n=mm.Parameter(str, 'a', 'N', min=1))"), "Only numbers"),
        (cell("mm.parameters(n=mm.Parameter('whole', 1, 'N'))"), "type is int, float"),
        (cell("mm.parameters(n="), "not valid Python"),
        (cell(DECLARATION) * 2, "more than once"),
        ("---\ntitle: a: b\n---\n", "not valid YAML"),
    ],
)
def test_a_bad_source_is_refused(page, source, message):
    with pytest.raises(mm.RenderError, match=message):
        mm.read_page(write(page, source))


def test_code_that_is_only_shown_declares_nothing(page):
    shown = f"````markdown\n{cell(DECLARATION)}````\n\n" + cell("#| eval: false" + DECLARATION)
    real = cell("%matplotlib inline\nnet.parameters()\nm.parameters(n=m.Parameter(int, 1, 'N'))")
    assert list(mm.read_page(write(page, shown + real)).parameters) == ["n"]


def test_outside_a_render_the_defaults_hold():
    values = mm.parameters(items=mm.Parameter(int, 24, "Items"), spread=mm.Parameter(float, 1, "An SD"))
    assert vars(pickle.loads(pickle.dumps(values))) == {"items": 24, "spread": 1.0}
    assert "| items | 24 | Items |" in values._repr_markdown_()


def test_the_list_shows_parameters_and_loads_nothing_heavy(page):
    listed = command("list", page, PYTHONPROFILEIMPORTTIME="1")
    assert "items=2,3 Two counts (2 whole numbers of at least 1)" in " ".join(listed.stdout.split())
    assert "numpy" not in listed.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.qmd"], 1, "no file or tutorial 'absent.qmd'"),
        (["my pages"], 1, "is not a page"),
        (["my pages/birds.v2.qmd", "-P", "seed"], 2, "NAME=VALUE"),
        (["my pages/birds.v2.qmd", "-P", "seed=1", "-P", "seed=2"], 1, "given twice"),
        (["my pages/birds.v2.qmd", "-P", "data=table.html", "-o", "table.html"], 1, "would overwrite it"),
    ],
)
def test_the_command_refuses_in_a_sentence(arguments, status, message):
    Path("table.html").touch()
    result = command("render", *arguments)
    assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (status, True, False)


def test_a_page_uses_what_lies_beside_it_and_leaves_its_folder_clean(page, tmp_path, visit):
    write(page.with_name("helper.py"), "def double(x):\n    return 2 * x\n")
    write(page.with_name("_part.qmd"), "![A dot](../art/dot.svg)\n")
    write(tmp_path / "art/dot.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    write(page.with_name("works.bib"), "@book{wren, author={Wren, A.}, title={Birds}, year={1999}}")
    write(tmp_path / "mine.csv", "count\n21\n")
    code = """
import helper, pandas as pd, plotnine as p9
birds = pd.read_csv("birds.csv")
mm.plots.figure(p9.ggplot(birds, p9.aes("count", "count")) + p9.geom_point(), "birds", caption="Birds")
"""
    text = """[`{python} int(birds["count"][0])` `{python} helper.double(int(pd.read_csv(p.data)["count"][0]))`
`{python} mm.prose("*{site}* is {verdict}", site=p.site, verdict=mm.claim(p.seed == 3, "seeded"))`]{#result} @wren

{{< include _part.qmd >}}
"""
    header = "---\nbibliography: works.bib\nformat:\n  html:\n    code-summary: Show me\n---\n\n"
    write(page, header + cell(DECLARATION + code) + text)
    before = set(tmp_path.rglob("*"))
    result = command("render", page, "-P", "seed=3", "-P", "site=a=*b*", "-P", "data=mine.csv")
    assert (result.stdout, result.stderr) == ("birds.v2.html\n", "")
    assert set(tmp_path.rglob("*")) - before == {tmp_path / "birds.v2.html"}
    shown, _ = visit(tmp_path / "birds.v2.html")
    assert (shown.inner_text("#result"), shown.inner_text("#result em")) == ("7 42 a=*b* is seeded", "a=*b*")
    assert shown.inner_text("summary") == "Show me"
    assert "Wren (1999)" in shown.inner_text("main")
    assert shown.locator("main img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True, True]


def test_plain_quarto_runs_a_page_on_its_defaults(page):
    write(page, cell(DECLARATION) + "The site is `{python} p.site`.\n")
    succeeded, printed = find_quarto().run(
        "render", page.name, "--to", "gfm", "--no-execute-daemon", folder=page.parent, variables={}
    )
    assert succeeded, printed
    assert "The site is north." in page.with_suffix(".md").read_text()


def test_a_notebook_is_run_afresh_and_not_rewritten(page):
    cells = [
        {"cell_type": "code", "source": DECLARATION + "print(p.seed * 111)", "outputs": [{"text": "stale"}]},
        {"cell_type": "markdown", "source": ["Some ", "words."]},
    ]
    notebook = write(page.with_suffix(".ipynb"), stored := json.dumps({"cells": cells}))
    seen = []
    text = mm.render(notebook, to="gfm", parameters={"seed": 4}, progress=lambda *step: seen.append(step)).read_text()
    assert text.split() == ["444", "Some", "words."]
    assert (notebook.read_text(), seen) == (stored, [(1, 1, "")])


def test_a_render_ends_when_progress_raises(page):
    def cancel(*_):
        started.extend(psutil.Process().children(recursive=True))
        raise KeyboardInterrupt

    started, earlier = [], set(psutil.Process().children(recursive=True))
    with pytest.raises(KeyboardInterrupt):
        mm.render(write(page, cell("import time; time.sleep(600)")), progress=cancel)
    _, alive = psutil.wait_procs(set(started) - earlier, timeout=1)
    assert set(started) - earlier
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_false_claim_stops_the_render_and_is_named(page):
    earlier = write(Path("birds.html"), "earlier")
    write(page, cell("import mmreport as mm") + 'Here `{python} mm.claim(1 > 2, "counts rise")`.\n')
    with pytest.raises(mm.ClaimError, match='"counts rise"'):
        mm.render(page, earlier)
    assert earlier.read_text() == "earlier"


def test_an_error_in_a_sentence_stops_the_render(page):
    with pytest.raises(mm.RenderError, match=r"NameError.*birdz"):
        mm.render(write(page, cell("birds = 1") + "There are `{python} birdz`.\n"))


@pytest.mark.parametrize("test", [False, np.False_, pd.Series([True, False]), [], np.array([np.nan]) < 1])
def test_a_claim_needs_evidence_that_is_all_in_favour(test):
    with pytest.raises(mm.ClaimError, match="all are small"):
        mm.claim(test, "all are small")


@pytest.mark.parametrize("test", [np.nan, "no", None, pd.Series([True, None], dtype="boolean")])
def test_a_claim_is_not_passed_by_something_that_is_no_test(test):
    with pytest.raises(TypeError, match="true or false"):
        mm.claim(test, "all are small")
