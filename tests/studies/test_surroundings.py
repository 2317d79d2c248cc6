"""Jobs in a terminal, a notebook, a page and a cluster."""

import os
import select
import signal
import subprocess
import sys
import time

import joblib
import nbformat
import pandas as pd
import psutil
import pytest
from nbclient import NotebookClient

import mmreport as mm
from mmreport.publish.quarto import find_quarto
from mmreport.replicate import repeat

posix = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal and signals")

# The caller dawdles until a worker has run the closure, and for long enough to need a bar.
CELL = """
import os, pathlib, time
from mmreport.replicate import repeat

def make(here, marker, until):
    def task(rng):
        if os.getpid() != here:
            marker.touch()
        time.sleep(0 if marker.exists() and time.time() > until else 0.05)
        return os.getpid()
    return task

found = repeat(make(os.getpid(), pathlib.Path("seen").absolute(), time.time() + 2.7), 5000, workers=2)
print("processes:", len(set(found.values)))
"""


def test_a_notebook_shows_a_bar_and_does_not_keep_it(tmp_path):
    shown = []

    class Watcher(NotebookClient):
        def process_message(self, message, cell, index):
            shown.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, cell, index)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    Watcher(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert any("/5,000" in text for text in shown)
    kept = "".join(output.get("text") or output["data"]["text/plain"] for output in notebook.cells[0].outputs)
    assert kept == "processes: 2\n"


def test_a_page_shows_nothing_but_the_result(tmp_path):
    (tmp_path / "page.qmd").write_text(f"```{{python}}\n#| echo: false\n{CELL}```\n")
    options = "--to", "markdown", "--no-execute-daemon"
    succeeded, printed = find_quarto().run("render", "page.qmd", *options, folder=tmp_path, variables={})
    assert succeeded, printed
    page = (tmp_path / "page.md").read_text()
    assert "processes: 2" in page
    assert page.count("cell-output ") == 1


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_a_terminal_shows_a_bar_and_stopping_leaves_no_work_running(tmp_path, stop):
    screen, terminal = os.openpty()
    script = CELL.replace("2.7", "1000")
    job = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=terminal, start_new_session=True)
    try:
        shown = b""
        while not (b"/5,000" in shown and (tmp_path / "seen").exists()):
            assert select.select([screen], [], [], 60)[0], shown
            shown += os.read(screen, 4096)
        children = psutil.Process(job.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
        job.wait(20)
    finally:
        job.kill()
    for _ in range(200):
        if not (alive := [child for child in children if running(child)]):
            break
        time.sleep(0.1)
    assert children
    assert alive == []


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_only_one_process_compiles_a_kernel(tmp_path):
    """A cold cache: the second process asks for the kernel while the first is compiling it."""
    script = """
import pathlib, sys, time
import numpy as np
from numba.core import event
from mmreport.core.whiten import _gram
from mmreport.replicate import repeat

def wait_for(name):
    while not pathlib.Path(name).exists():
        time.sleep(0.01)

class Pause(event.Listener):
    def on_start(self, step):
        pathlib.Path("compiling").touch()
        wait_for("asking")
    def on_end(self, step): ...

def task(rng):
    from mmreport.core.whiten import _gram
    if sys.argv[1] == "first":
        event.register("numba:compile", Pause())
    else:
        wait_for("compiling")
        pathlib.Path("asking").touch()
    _gram(np.zeros((1, 1)), np.ones((1, 3)))
    return len(_gram.stats.cache_misses)

print(repeat(task, 1).values)
"""
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    jobs = [subprocess.Popen([sys.executable, "-c", script, role], **options) for role in ("first", "second")]
    assert [job.communicate(timeout=120)[0].strip() for job in jobs] == [b"[1]", b"[0]"]


def test_a_dask_cluster_gives_the_same_study(tmp_path):
    from distributed import Client, LocalCluster

    design = mm.crossed(group=8, x=range(5))

    def trial(rng, slope):
        if rng.random() < 0.2:
            raise ValueError("unlucky")
        y = mm.simulate("~ x + (1 | group)", design, coefficients=[0, slope], sds=1, sigma=1, seed=rng)
        return mm.fit("y ~ x + (1 | group)", design.assign(y=y)).fixef

    def cancel(done, total):
        if done:
            raise InterruptedError

    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            there = mm.study(trial, {"slope": [0, 1]}, 30, seed=1)
            with pytest.raises(InterruptedError):
                repeat(lambda rng: time.sleep(0.01), 100_000, progress=cancel)
            processes = set(repeat(lambda rng: os.getpid(), 10).values)
        assert processes <= set(client.run(os.getpid).values())
    assert there["error"].notna().any()
    pd.testing.assert_frame_equal(there, mm.study(trial, {"slope": [0, 1]}, 30, seed=1, workers=1), check_exact=True)
