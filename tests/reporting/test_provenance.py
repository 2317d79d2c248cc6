"""Formats, grids, manifests and verification."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from html import unescape
from pathlib import Path

import nbformat
import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader

import mmreport as mm

PAGE = r"""
```{python}
#| label: setup
#| include: false
import mmreport as mm
from mmreport.present.table import Column, Table
p = mm.parameters(text=mm.Parameter(str, "", "Any text"), seed=mm.Parameter(int, 4, "A seed"))
mean = sum(map(float, open("heights.txt").read().split())) / 2
```

Before `{python} mm.inline.text(p.text)` after. The mean is `{python} mm.inline.fixed(mean, 1)`; see @tbl-a, @fig-dot
and $\beta^2$.

```{python}
Table([Column(p.text, [p.text], numeric=False), Column("Twice", [mm.inline.fixed(2 * mean, 0)])], p.text, label="a")
```

![A dot](art/dot.png){#fig-dot fig-alt="Round"}
"""


@pytest.fixture
def source(tmp_path):
    from PIL import Image

    (tmp_path / "art").mkdir()
    Image.new("RGB", (9, 9)).save(tmp_path / "art/dot.png")
    (tmp_path / "heights.txt").write_text("1.111111 2.0")
    (tmp_path / "page.qmd").write_text(PAGE)
    return tmp_path / "page.qmd"


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "mmreport", *map(str, arguments)], capture_output=True, text=True)


def as_read(path):
    """The text that a reader sees, and the number of images."""
    if path.suffix == ".pdf":
        pages = PdfReader(path, strict=True).pages
        return "".join(page.extract_text() for page in pages), sum(len(page.images) for page in pages)
    if path.suffix == ".docx":
        xml = zipfile.ZipFile(path).read("word/document.xml").decode()
        return unescape(re.sub("<[^>]+>", "", xml)), xml.count("<pic:pic")
    if path.suffix == ".md":
        text = path.read_text(encoding="utf-8")
        images = sum((path.parent / link).exists() for link in re.findall(r"!\[Round\]\((.+)\)", text))
    else:
        nbformat.validate(notebook := nbformat.read(path, 4))
        assert "mean = sum(" in next(cell.source for cell in notebook.cells if cell.cell_type == "code")
        parts = [
            [out.data["text/markdown"] for out in c.outputs] if "outputs" in c else [c.source] for c in notebook.cells
        ]
        text, images = "\n\n".join(map("\n\n".join, parts)), sum("attachments" in cell for cell in notebook.cells)
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert "<table>" in html
    return unescape(re.sub("<[^>]+>", "", html)), images


@pytest.mark.parametrize("suffix", [".docx", ".pdf", ".md", ".ipynb"])
def test_each_format_keeps_text_references_images_and_a_manifest(source, awkward, suffix):
    page = replace(mm.read_page(source), front_matter={"title": mm.inline.text(awkward).markdown(quarto=True)})
    (out := source.parent / "out").mkdir()
    result = mm.render(page, out / f"my page{suffix}", parameters={"text": awkward})
    text, images = as_read(result)
    text = "".join(text.split())
    assert text.count("".join(awkward.split())) == 5  # title, prose, caption, heading and cell
    assert ("is1.6;seeTable1,Figure1" in text, images) == (True, 1)
    manifest = mm.read_manifest(result)
    assert (manifest["parameters"], manifest["seeds"]) == ({"text": awkward, "seed": 4}, ["seed=4"])
    assert (manifest["source"]["file"], list(manifest["inputs"])) == ("../page.qmd", ["heights.txt"])
    assert manifest["values"]["`mm.inline.fixed(mean, 1)`"] == "1.6"
    assert manifest["values"][f"tbl-a, {awkward}, Twice"] == "3"
    assert not re.search(f"{source.parent}|{Path.home()}/|1\\.1111", json.dumps(manifest))


def test_verify_names_the_values_that_one_edited_cell_moves(tmp_path):
    data, report = tmp_path / "yield.csv", tmp_path / "report.html"
    mm.dataset("dyestuff").to_csv(data, index=False)
    assert command("report", data, "Yield ~ 1 + (1 | Batch)", "-o", report).returncode == 0
    untouched = mm.verify(report)
    assert (bool(untouched), untouched.checked > 10) == (True, True), str(untouched)
    data.write_text(data.read_text().replace("1545", "1845", 1))
    edited = command("verify", report)
    assert edited.returncode == 3
    # The design is balanced, so the intercept is the mean of the 30 yields.
    assert re.search(r"Intercept, Estimate: 1,527\.5 -> 1,537\.5", edited.stdout)
    assert "Inputs that changed:\n  yield.csv\n" in edited.stdout


def test_verify_runs_the_local_source_and_only_that(source, tmp_path_factory):
    page = mm.render(source, source.with_name("result.ipynb"))
    page.write_text(page.read_text(encoding="utf-8").replace("mean = sum", "1 / 0; mean = sum"), encoding="utf-8")
    moved = shutil.copy(page, tmp_path_factory.mktemp("elsewhere"))
    with pytest.raises(mm.RenderError, match="--source"):
        mm.verify(moved)
    with pytest.raises(mm.RenderError, match="cannot be the source"):
        mm.verify(page, source=page)
    source.with_name("heights.txt").write_text("1.111112 2.0")  # too little to show
    found = mm.verify(moved, source=source)
    assert (bool(found), found.failure, found.values) == (False, "", [])
    assert [change.name for change in found.inputs] == ["heights.txt"]


@pytest.mark.parametrize(
    ("stored", "message"), [('{"format_version": 99}', "newer mmreport"), ("{", "no manifest"), ("[]", "no manifest")]
)
def test_a_manifest_that_cannot_be_read_is_refused(tmp_path, stored, message):
    (page := tmp_path / "a.html").write_text(
        f'<script type="application/json" id="mmreport-manifest">{stored}</script>'
    )
    with pytest.raises(mm.RenderError, match=message):
        mm.verify(page)


def test_a_grid_writes_a_page_for_each_value_and_counts_failures(tmp_path):
    (tmp_path / "_quarto.yml").write_text("project:\n  type: website\nauthor: The survey\n")
    code = 'import mmreport as mm\np = mm.parameters(bird=mm.Parameter(str, "", "A bird"))\nassert p.bird != "dodo"'
    (page := tmp_path / "page.qmd").write_text(f"---\ntitle: T\n---\n```{{python}}\n{code}\nprint(p.bird)\n```\n")
    result = command("render", page, "--each", "bird=dodo,../blue tit", "-o", tmp_path / "out/about{bird}.md")
    assert (result.returncode, "1 of the 2 pages failed" in result.stderr) == (1, True)
    (written,) = (tmp_path / "out").glob("*.md")
    assert written.read_text().split() == ["#", "T", "The", "survey", "../blue", "tit"]


@pytest.mark.parametrize(
    ("grid", "output", "message"),
    [
        ({"seed": [1, "x"]}, "out", "whole number"),
        ({"seed": [1, 2]}, "same.html", "Two pages would be named"),
        ({"text": ["a b", "A/b"]}, "out", "Two pages would be named"),
        ({"seed": [1]}, "{sede}.html", "what varies is seed"),
        ({"seed": range(1001)}, "out", "1,001 combinations"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(source, grid, output, message):
    before = set(source.parent.iterdir())
    with pytest.raises(mm.RenderError, match=message):
        mm.render_grid(source, grid, source.parent / output)
    assert set(source.parent.iterdir()) == before
