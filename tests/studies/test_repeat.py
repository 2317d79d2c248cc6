import os
import sys
import threading
import time
import warnings
from functools import cache

import joblib
import numpy as np
import psutil
import pytest
import threadpoolctl

import mmreport as mm
from mmreport.replicate import repeat

pytestmark = pytest.mark.usefixtures("two_cores")


def test_streams_are_numpys_spawned_ones():
    expected = [np.random.default_rng(child).random() for child in np.random.SeedSequence(7).spawn(5)]
    assert repeat(lambda rng: rng.random(), 5, seed=7).values == expected
    assert repeat(lambda rng, item: (item, rng.random()), ["a", "b"], seed=7).values[1] == ("b", expected[1])


@pytest.mark.parametrize("seed", [None, np.random.default_rng(1)])
def test_the_recorded_seed_repeats_a_job(seed):
    first, second = (repeat(lambda rng: rng.random(), 3, seed=seed) for _ in range(2))
    assert first.values != second.values
    assert repeat(lambda rng: rng.random(), 3, seed=first.seed).values == first.values


def test_failures_and_warnings_are_recorded_in_silence(recwarn):
    def task(rng, number):
        if number % 2:
            warnings.warn("slow", mm.ConvergenceWarning, stacklevel=1)
        return 6 // number

    result = repeat(task, range(4))
    assert (result.values, result.failed) == ([6, 3, 2], 1)
    assert result.errors[0].startswith("ZeroDivisionError: ")
    assert [outcome.warning for outcome in result.outcomes] == [None, "ConvergenceWarning: slow"] * 2
    assert not recwarn


def test_a_bootstrap_is_the_same_to_the_last_bit_in_a_worker(shared):
    fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))

    def task(rng):
        threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}
        return fit.refit(fit.simulate(seed=rng)[0]).fixef.tolist(), threads

    together = shared(task, seed=3)
    assert together == repeat(task, len(together), seed=3, workers=1).values
    assert together[-1][1] == {1}


FACTOR = 2


@cache
def factor():
    return FACTOR


def test_workers_see_a_module_as_it_is_now(shared, monkeypatch):
    monkeypatch.setitem(globals(), "FACTOR", 5)
    assert set(shared(lambda rng: factor() * FACTOR)) == {25}


def test_workers_import_an_edited_file_again(shared, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("code")
    monkeypatch.syspath_prepend(folder)
    for value in (1, 22):
        (folder / "edited.py").write_text(f"VALUE = {value}")
        sys.modules.pop("edited", None)
        assert set(shared(lambda rng: __import__("edited").VALUE)) == {value}


def test_two_slow_replicates_share_a_running_worker(shared):
    shared(lambda rng: None)
    time.sleep(0.2)  # for the worker to be handed back
    pause = {os.getpid(): 0.5}
    assert len(set(repeat(lambda rng: time.sleep(pause.get(os.getpid(), 0.8)) or os.getpid(), 2).values)) == 2


def test_a_short_job_starts_no_process():
    before = set(psutil.Process().children())
    assert len(repeat(lambda rng: rng.random(), 200).values) == 200
    assert set(psutil.Process().children()) <= before


def test_one_configured_job_means_one_process():
    with joblib.parallel_config(n_jobs=1):
        assert set(repeat(lambda rng: time.sleep(0.02) or os.getpid(), 30).values) == {os.getpid()}


@pytest.mark.parametrize("backend", ["threading", "multiprocessing", "sequential"])
def test_other_backends_give_the_same_results(backend):
    expected = repeat(lambda rng: rng.random(), 50, seed=1)
    with joblib.parallel_config(backend, n_jobs=2):
        assert repeat(lambda rng: rng.random(), 50, seed=1) == expected


def test_a_job_within_a_job_runs_where_it_is(shared):
    inner = shared(lambda rng: set(repeat(lambda rng: os.getpid(), 3, seed=rng).values) == {os.getpid()})
    assert all(inner)


def test_work_that_cannot_be_sent_is_done_here():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="fewer cores.*lock"):
        assert repeat(lambda rng: time.sleep(0.02) or lock.locked(), 70).values == [False] * 70


def test_the_work_of_a_worker_that_dies_is_not_lost(tmp_path):
    here, died = os.getpid(), tmp_path / "died"

    def task(rng, number):
        if os.getpid() != here:
            died.touch()
            os._exit(1)
        time.sleep(0 if died.exists() and number > 40 else 0.03)
        return number

    with pytest.warns(UserWarning, match="worker process ended"):
        assert repeat(task, range(2000)).values == list(range(2000))


def test_a_callback_hears_of_progress_in_the_calling_thread():
    calls = []
    repeat(lambda rng: time.sleep(0.01), 40, progress=lambda *call: calls.append((*call, threading.get_ident())))
    done, totals, threads = zip(*calls, strict=True)
    assert (done[0], done[-1], set(totals), set(threads)) == (0, 40, {40}, {threading.get_ident()})
    assert len(done) > 2
    assert list(done) == sorted(done)


def test_a_callback_cancels_by_raising(tmp_path):
    here = os.getpid()

    def task(rng):
        if os.getpid() != here:
            (tmp_path / str(os.getpid())).touch()
        time.sleep(0.01 if os.getpid() == here else 60)

    def cancel(done, total):
        if any(tmp_path.iterdir()):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        repeat(task, 10_000, progress=cancel)
    worker = psutil.Process(int(next(tmp_path.iterdir()).name))
    time.sleep(0.5)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"count": 2.5}, "whole number"),
        ({"count": 10**9}, "limit"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"progress": "yes"}, "progress"),
        ({"task": 3}, "function"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(mm.ModelError, match=words):
        repeat(**{"task": lambda rng: 0, "count": 3} | options)
