import html
import re
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import mmreport as mm

PAGE = """---
jupyter: python3
---

```{python}
import pandas as pd, plotnine as p9, mmreport as mm
text = mm.parameters(text=mm.Parameter(str, "", "Any text")).text
```

## First heading

[`{python} mm.inline.text(text)`]{#prose} [`{python} mm.inline.code(text)`]{#code}
[`{python} mm.inline.text("")`]{#empty} @tbl-a @fig-b

$`{python} mm.inline.fixed(-1.5)` + `{python} mm.inline.percent(0.2)` + `{python} mm.inline.scientific(3e-5).math`$

```{python}
mm.tables.table(pd.DataFrame({text: [text]}), text, label="a", note=text)
```

```{python}
plot = p9.ggplot(pd.DataFrame({"x": [1]}), p9.aes("x", "x")) + p9.geom_point() + p9.labs(x=mm.plots.literal(text))
mm.plots.figure(plot, "b", caption=text, alt=text)
```
"""


@pytest.fixture(scope="module")
def sleep_report(sleep, tmp_path_factory):
    return mm.report(sleep, tmp_path_factory.mktemp("a folder") / "my report.html")


def test_the_report_is_one_file_with_the_results(sleep_report, visit):
    page, requests = visit(sleep_report)
    assert requests == [sleep_report.as_uri()]
    assert list(sleep_report.parent.iterdir()) == [sleep_report]
    assert page.title() == "A mixed model of Reaction"
    assert "Tails." in page.inner_text("#checks .callout-warning")
    page.locator(".callout-warning .screen-reader-only").evaluate("word => word.remove()")  # the callout's kind
    text = " ".join(page.inner_text("main").split())
    for expected in ("180 rows", "+10.47 (95% CI 7.21 to 13.73", "is not singular", "Their correlation is 0.07"):
        assert expected in text
    assert not re.search(r"\{python\}|\?@|:::|Warning", text)
    assert page.locator("main img").evaluate_all("all => all.map(i => i.naturalWidth > 0 && !!i.alt)") == [True] * 3
    assert "Reactioni∼Normal(μi,σ2)" in "".join(page.locator("math :is(mi, mo, mn, mtext)").all_text_contents())
    assert page.locator("details").count() > 0
    assert page.locator("details[open]").count() == 0


def test_the_report_fits_a_phone(sleep_report, visit):
    page, _ = visit(sleep_report, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_report_holds_no_machine_paths(sleep_report):
    source = sleep_report.read_text(encoding="utf-8")
    for folder in (tempfile.gettempdir(), Path.home(), sys.prefix, Path(mm.__file__).parents[1]):
        assert f"{folder}/" not in source


def test_a_separated_fit_without_random_terms_as_markdown(separated, tmp_path):
    text = mm.report(separated, tmp_path / "survival", "Survival", to="gfm").read_text(encoding="utf-8")
    for expected in ("# Survival", "did not converge", "unbounded", "1 was dropped", "no random effects"):
        assert expected in text
    images = re.findall(r"(?m)^!\[.+\]\((.+)\)$", text)
    assert [(tmp_path / image).exists() for image in images] == [True, True]


@pytest.fixture(scope="module")
def odd_name(awkward):
    return awkward.replace("`", "")


@pytest.fixture(scope="module")
def oddly_named(odd_name):
    """A singular fit with a name that the equation can hold, and one that it cannot."""
    data = mm.dataset("dyestuff2").rename(columns={"Yield": "dry_mass.größe", "Batch": odd_name})
    return mm.fit(f"dry_mass.größe ~ f + (1 | `{odd_name}`)", data.assign(f=list("abcde") * 6))


def test_a_singular_fit_for_word(oddly_named, odd_name, tmp_path):
    with zipfile.ZipFile(mm.report(oddly_named, tmp_path / "report.docx")) as document:
        xml = html.unescape(document.read("word/document.xml").decode())
    assert "it is singular" in xml
    assert "<m:t>dry_mass.größe</m:t>" in xml
    assert f">{odd_name}</w:t>" in xml
    assert "<m:t>&</m:t>" not in xml  # an alignment mark, which LibreOffice cannot read


def test_odd_names_as_pdf(oddly_named, tmp_path):
    assert mm.report(oddly_named, tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


def test_users_text_stays_literal_everywhere(awkward, tmp_path, visit):
    (source := tmp_path / "page.qmd").write_text(PAGE)
    titled = replace(mm.read_page(source), front_matter={"title": mm.inline.text(awkward).markdown(quarto=True)})
    page, _ = visit(mm.render(titled, tmp_path / "page.html", parameters={"text": awkward}))
    for place in ("h1.title", "#prose", "#code", "#tbl-a th", "#tbl-a td", ".table-note"):
        assert page.inner_text(place).strip() == awkward
    for place in ("#tbl-a figcaption", "#fig-b figcaption"):
        assert page.inner_text(place).strip().partition(": ")[2] == awkward
    assert page.title() == page.get_attribute("#fig-b img", "alt") == awkward
    assert page.inner_text("#empty") == ""
    assert "".join(page.locator("math mn, math mo, math mi").all_text_contents()) == "−1.50+20%+3.0×10−5"


def test_a_failing_cell_is_shown_and_the_earlier_page_kept(tmp_path):
    (source := tmp_path / "page.qmd").write_text("```{python}\nbirds = 1 / 0\n```\n")
    (earlier := tmp_path / "page.html").write_text("earlier")
    with pytest.raises(mm.RenderError, match=r"(?s)birds = 1 / 0.*ZeroDivisionError") as caught:
        mm.render(source, earlier)
    assert not re.search("\x1b|Starting python3|quarto.js", str(caught.value))
    assert earlier.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == [earlier, source]


def test_a_cross_reference_to_nothing_fails(tmp_path):
    (source := tmp_path / "page.qmd").write_text("See @fig-lost.\n")
    with pytest.raises(mm.RenderError, match="@fig-lost"):
        mm.render(source, tmp_path / "page.md")


@pytest.mark.parametrize(
    ("name", "to", "message"),
    [
        ("absent/report.html", None, "does not exist"),
        (".", None, "is a folder"),
        ("report.pptx", None, "cannot be named report.pptx"),
        ("report.html", "pdf", r"End it in \.pdf"),
        ("report", "epub", "no format 'epub'"),
    ],
)
def test_an_impossible_output_is_refused(sleep, tmp_path, name, to, message):
    with pytest.raises(mm.RenderError, match=message):
        mm.report(sleep, tmp_path / name, to=to)
