import json

import psutil
import pytest
from served import until

from mmreport.jupyter.job import Job, Request

pytestmark = pytest.mark.xdist_group("lab")

PAGE = """---
title: Woods
---

```{python}
from pathlib import Path
import mmreport as mm

p = mm.parameters(woods=mm.Parameter(int, 15, "Woods", min=3), table=mm.Parameter(Path, None, "A table"))
```
"""
ENDLESS = """```{python}
import os, pathlib, subprocess, sys, threading
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(900)"], start_new_session=True)
pathlib.Path("started").touch()
threading.Event().wait()
```
"""


@pytest.fixture(scope="module", autouse=True)
def files(served):
    (outside := served.root.parent / "outside").mkdir()
    (inside := served.root / "routes").mkdir()
    for folder in (outside, inside):
        (folder / "page.qmd").write_text(PAGE)
        (folder / "table.csv").write_text("x,y\n1,2\n")
    (inside / "door").symlink_to(outside)
    (inside / "linked.qmd").symlink_to(outside / "page.qmd")
    (inside / "linked.csv").symlink_to(outside / "table.csv")
    (inside / "trap.qmd").write_text(PAGE)
    (inside / "trap.html").symlink_to(outside / "trap.html")
    (inside / "figures.qmd").write_text(PAGE)
    (inside / "figures_files").symlink_to(outside)
    (inside / ".hidden.qmd").write_text(PAGE)
    yield
    assert sorted(path.name for path in outside.iterdir()) == ["page.qmd", "table.csv"]


@pytest.mark.parametrize(
    "request_line",
    [
        "GET catalogue",
        "GET location?path=routes",
        "POST notebooks",
        "POST page",
        "POST renders",
        "GET renders/a",
        "DELETE renders/a",
    ],
)
def test_a_request_without_the_token_is_refused(served, request_line):
    method, route = request_line.split()
    body = {"path": "routes/page.qmd", "data": "routes/table.csv"} if method == "POST" else None
    assert served.ask(method, f"mmreport/{route}", body, authenticated=False)[0] == 403


@pytest.mark.parametrize(
    "way", ["../outside/{}", "routes/../../outside/{}", "routes/door/{}", "routes/linked", "absolute"]
)
def test_a_path_outside_the_root_is_refused(served, way):
    def path(name):
        known = {"absolute": str(served.root.parent / "outside" / name), "routes/linked": f"routes/linked{name[-4:]}"}
        return known.get(way, way.format(name))

    requests = [
        ("POST", "page", {"path": path("page.qmd")}),
        ("POST", "renders", {"path": path("page.qmd")}),
        ("POST", "renders", {"path": "routes/page.qmd", "parameters": {"table": str(served.root / path("table.csv"))}}),
        ("POST", "notebooks", {"data": path("table.csv")}),
        ("POST", "notebooks", {"folder": path("page.qmd"), "example": "cake"}),
        ("GET", f"location?path={path('page.qmd')}", None),
    ]
    for method, route, body in requests:
        status, answer = served.ask(method, f"mmreport/{route}", body)
        assert status == 403 and "outside the folder" in answer["message"], (route, body)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"path": "routes/trap.qmd"}, 403, "outside the folder"),
        ({"path": "routes/figures.qmd", "to": "gfm"}, 403, "outside the folder"),
        ({"path": "routes/.hidden.qmd"}, 403, "hidden"),
        ({"path": "routes/100% gone.qmd"}, 404, "no file routes/100% gone.qmd"),
        ({"path": "routes/table.csv"}, 400, "not a page"),
        ({"path": 3}, 400, "wrong type"),
        ([], 400, "missing"),
        ({"path": "routes/page.qmd", "to": "tex"}, 400, "no format"),
        ({"path": "routes/page.qmd", "parameters": {"woods": "2%"}}, 400, "at least 3, not '2%'"),
        ({"path": "routes/page.qmd", "parameters": {"wood": 4}}, 400, "Did you mean 'woods'"),
    ],
)
def test_a_bad_render_is_refused_in_a_sentence(served, body, status, words):
    found, answer = served.ask("POST", "mmreport/renders", body)
    assert found == status
    assert words in answer["message"]


def test_parameters_come_from_the_editor_before_the_file(served):
    for source, default in [(None, "15"), (PAGE.replace("15", "40"), "40")]:
        _, page = served.ask("POST", "mmreport/page", {"path": "routes/page.qmd", "source": source})
        assert page["parameters"][0]["default"] == default
    assert (served.root / "routes/page.qmd").read_text() == PAGE


def test_a_new_notebook_replaces_nothing_and_quotes_its_file(served):
    name = 'it\'s "a" \\ b.csv'
    (served.root / "routes" / name).write_text("x\n1\n")
    paths = [served.ask("POST", "mmreport/notebooks", {"data": f"routes/{name}"})[1]["path"] for _ in range(2)]
    assert paths == [f"routes/{name[:-4]}.ipynb", f"routes/{name[:-4]}-2.ipynb"]
    code = "".join(json.loads((served.root / paths[0]).read_text())["cells"][1]["source"])
    assert eval(code.split("mm.explore")[1].splitlines()[0]) == name


def test_cancel_leaves_no_process_and_no_file_and_the_server_answers_meanwhile(served):
    (folder := served.root / "endless").mkdir()
    (folder / "page.qmd").write_text(ENDLESS)
    before = set(served.family())
    route = "mmreport/renders/" + served.ask("POST", "mmreport/renders", {"path": "endless/page.qmd"})[1]["id"]
    until((folder / "started").exists)
    assert served.ask("GET", route)[1]["state"] == "running"
    started = set(served.family()) - before
    assert len(started) >= 4  # the job, Quarto, its kernel and the cell's own child
    assert served.ask("DELETE", route) == (200, {"state": "cancelled"})
    until(lambda: not any(map(_alive, started)))
    assert sorted(path.name for path in folder.iterdir()) == ["page.qmd", "started"]


def test_a_render_can_be_cancelled_before_it_has_begun(tmp_path):
    (tmp_path / "page.qmd").write_text(ENDLESS)
    job = Job(Request(str(tmp_path / "page.qmd"), str(tmp_path / "page.html")))
    job.cancel()
    assert job.wait() == {"state": "cancelled"}


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
