import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import mmreport as mm

COMMAND = [sys.executable, "-m", "mmreport"]
FORMULA = "Reaction ~ Days + (Days | Subject)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mm.dataset("sleepstudy").to_csv("sleep study.csv", index=False)


def run(*arguments, **variables):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=os.environ | variables)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_help_and_version_load_nothing_heavy():
    imported = run("report", "--help", PYTHONPROFILEIMPORTTIME="1")
    assert "--contrasts" in imported.stdout
    assert "numpy" not in imported.stderr
    assert run("--version").stdout == f"mmreport {mm.__version__}\n"


def test_json_holds_lme4s_maximum_likelihood_fit():
    record = strict_json(run("fit", "sleep study.csv", FORMULA, "--ml", "--json").stdout)
    assert (record["format_version"], record["reml"], record["groups"]) == (1, False, {"Subject": 18})
    assert record["loglik"] == pytest.approx(-875.9697, abs=1e-4)
    assert record["coefficients"][1]["estimate"] == pytest.approx(10.46729, abs=1e-5)


def test_json_of_a_separated_fit_has_nulls_and_one_warning(separated):
    separated.model.frame.to_csv("doses.csv", index=False)
    result = run("fit", "doses.csv", "alive ~ dose", "--family", "binomial", "--json")
    record = strict_json(result.stdout)
    assert record["unbounded"] == ["dose[T.c]"]
    assert record["coefficients"][2]["estimate"] is None
    assert len(result.stderr.splitlines()) == 1


def test_options_reach_the_fit_and_an_ascii_terminal_gets_the_summary(tmp_path):
    (tmp_path / "small.csv").write_text("größe,g,w\n1,a,3\n5,a,1\n7,b,1\n9,b,1\n", encoding="utf-8")
    result = run("fit", "small.csv", "größe ~ g", "--weights", "w", "--contrasts", "g=sum", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (0, "")
    assert "g (a vs mean) -3.00 " in " ".join(result.stdout.split())  # half of 2 - 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "sleep study.csv", "Reaction ~ Dayz"], "Days"),
        (["fit", "absent.csv", FORMULA], "absent.csv"),
        (["report", "sleep study.csv", FORMULA, "-o", "sleep study.csv"], "is the data file"),
        (["report", "absent.csv", FORMULA, "-o", "nowhere/report.html"], "nowhere does not exist"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    result = run(*arguments)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert line.startswith("mmreport: error: ")
    assert message in line


def test_a_closed_pipe_is_quiet():
    arguments = [*COMMAND, "fit", "sleep study.csv", FORMULA]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_report_is_named_after_the_data(tmp_path):
    result = run("report", "sleep study.csv", FORMULA, "--title", "Sleep & reaction")
    assert (result.returncode, result.stdout) == (0, "sleep study-report.html\n")
    assert "<title>Sleep &amp; reaction</title>" in (tmp_path / "sleep study-report.html").read_text(encoding="utf-8")


def family_once_the_kernel_runs(process):
    while process.poll() is None:
        try:
            family = psutil.Process(process.pid).children(recursive=True)
            if any("ipykernel_launcher" in member.cmdline() for member in family):
                return family
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.05)
    pytest.fail("the command ended before a kernel started")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_render_leaves_no_process_and_no_trace(tmp_path, number):
    (earlier := tmp_path / "report.html").write_text("earlier")
    (temporary := tmp_path / "temporary").mkdir()
    with subprocess.Popen(
        [*COMMAND, "report", "sleep study.csv", FORMULA, "-o", earlier],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        family = family_once_the_kernel_runs(process)
        process.send_signal(number)
        assert process.stderr.read().splitlines()[-1] == "mmreport: interrupted"
    assert process.returncode == 130
    assert not [member for member in family if is_alive(member)]
    assert earlier.read_text() == "earlier"
    assert not list(temporary.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_inside_a_long_kernel_ends_the_command(tmp_path):
    rng = np.random.default_rng(1)
    columns = {"y": rng.normal(size=60_000), "a": rng.integers(0, 6000, 60_000), "b": rng.integers(0, 5000, 60_000)}
    pd.DataFrame(columns).to_csv(tmp_path / "crossed.csv", index=False)
    script = """
import os, signal, sys, threading, time
from mmreport.cli import main
from mmreport.core.threads import kernel_is_running

def interrupt():
    while not kernel_is_running():
        time.sleep(0.01)
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=interrupt, daemon=True).start()
sys.exit(main(["fit", sys.argv[1], "y ~ (1 | a) + (1 | b)"]))
"""
    command = [sys.executable, "-c", script, tmp_path / "crossed.csv"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "mmreport: interrupted")
