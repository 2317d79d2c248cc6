"""The extension, in JupyterLab in Chromium."""

import re

import pytest
from driver import expect

import mmreport as mm

pytestmark = pytest.mark.xdist_group("lab")

PAGE = """---
title: Woods
---

```{python}
import mmreport as mm

p = mm.parameters(woods=mm.Parameter(int, 15, "Woods in a survey", min=0))
```

```{python}
#| label: share
share = 120 // p.woods
```

Each wood has `{python} share` visits.

<p id="reach"></p>
<script>
const blocked = attempt => { try { attempt(); return false } catch { return true } };
document.getElementById("reach").textContent =
  `Blocked: ${[() => parent.jupyterapp.commands, () => document.cookie].map(blocked)}`;
</script>
"""


def test_a_page_renders_with_a_changed_parameter_and_then_fails_at_a_cell(lab):
    (lab.enter("render") / "woods.qmd").write_text(PAGE)
    lab.from_context_menu("woods.qmd", "Render report")
    panel, woods = lab.page.locator(".mmr-render"), lab.page.locator(".mmr-render [name=woods]")
    woods.fill("many")
    woods.press("Enter")
    expect(panel.get_by_role("alert")).to_contain_text("woods must be a whole number")

    woods.fill("40")
    woods.press("Enter")
    expect(lab.preview).to_contain_text("Each wood has 3 visits.")
    expect(lab.preview).to_contain_text("Blocked: true,true")
    assert panel.bounding_box()["x"] > lab.page.locator(".jp-FileEditor").bounding_box()["x"] + 200
    rendered = (lab.folder / "woods.html").read_bytes()

    panel.get_by_text("Parameters").click()
    woods.fill("0")
    lab.press("Render", panel)
    expect(panel.locator(".mmr-failure p")).to_have_text(re.compile("^ZeroDivisionError: .*by zero$"))
    expect(panel.locator(".mmr-cell")).to_contain_text("share = 120 // p.woods")
    assert (lab.folder / "woods.html").read_bytes() == rendered
    assert (lab.folder / "woods.qmd").read_text() == PAGE


def test_a_render_is_started_from_the_palette_and_cancelled_by_keyboard(lab):
    (lab.enter("keys") / "slow.qmd").write_text("```{python}\nimport threading\nthreading.Event().wait()\n```\n")
    lab.command("docmanager:open", path="keys/slow.qmd")
    expect(lab.page.locator(".jp-Toolbar").get_by_text("Render report")).to_be_visible()
    lab.page.keyboard.press("Control+Shift+C")
    lab.page.locator(".lm-CommandPalette-input").fill("Render report")
    expect(lab.page.locator(".lm-CommandPalette-item.lm-mod-active")).to_contain_text("Render report")
    lab.page.keyboard.press("Enter")
    expect(lab.page.get_by_role("button", name="Render", exact=True)).to_be_focused()
    lab.page.keyboard.press("Enter")
    expect(lab.page.locator(".mmr-status")).to_contain_text("Running cell 1 of 1")
    lab.page.keyboard.press("Enter")
    expect(lab.page.locator(".mmr-status")).to_contain_text("Cancelled")
    assert not (lab.folder / "slow.html").exists()


def test_the_gallery_opens_a_tutorial_that_runs(lab):
    lab.enter("gallery")
    lab.card("Tutorials")
    expect(lab.page.locator(".mmr-gallery h2")).to_have_text([page.title for page in mm.list_tutorials()])
    lab.page.locator(".mmr-gallery [name=predictor-scale]").click()
    cells = lab.finished_cells()
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output["output_type"] == "error"] == []
    prose = " ".join("".join(output.get("data", {}).get("text/markdown", "")) for output in outputs)
    assert "a songbird in 15 woods" in prose
    assert "the *parameters* table" in prose and "@tbl-" not in prose
    assert "{python}" not in prose + "".join("".join(cell["source"]) for cell in cells if cell["cell_type"] != "code")
    assert list((lab.folder / "predictor-scale/figures").glob("*.png"))
