import os
import sqlite3
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import mmreport as mm


def draw(rng, n=5, sd=1.0):
    return {"mean": rng.normal(0, sd, n).mean()}


def test_the_table_is_tidy_and_a_failure_is_a_row():
    def trial(rng, n):
        return [{"half": half, "ratio": 6 // n, "big": n > 2} for half in "ab"]

    table = mm.study(trial, {"n": [0, 3]}, 2)
    assert list(table) == ["n", "replicate", "half", "ratio", "big", "error", "warning"]
    assert table[["n", "replicate"]].to_numpy().tolist() == [[0, 1], [0, 2], [3, 1], [3, 1], [3, 2], [3, 2]]
    assert table["error"].str.startswith("ZeroDivisionError").fillna(False).tolist() == [True] * 2 + [False] * 4
    assert table.loc[table["big"], "ratio"].tolist() == [2] * 4


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (np.float32(2), {"value": [2]}),
        (pd.Series({"a": 1, "b": 2}), {"a": [1], "b": [2]}),
        ({"a": np.array([1, 2]), "b": "x"}, {"a": [1, 2], "b": ["x", "x"]}),
        (pd.DataFrame({"a": [1, 2]}, ["p", "q"]), {"term": ["p", "q"], "a": [1, 2]}),
        ([], {}),
    ],
)
def test_shapes_of_output(result, expected):
    table = mm.study(lambda rng: result, replicates=1)
    assert table.drop(columns=["replicate", "error", "warning"]).to_dict("list") == expected


@pytest.mark.parametrize(
    ("result", "words"),
    [(None, "returned nothing"), ({"error": 1}, "Rename"), ({"a": [1], "b": [1, 2]}, "length"), (object(), "object")],
)
def test_unusable_output_is_explained(result, words):
    with pytest.warns(UserWarning, match=f"Every replicate failed.*{words}"):
        mm.study(lambda rng: result, replicates=2)


def test_more_conditions_and_replicates_leave_the_others_alone():
    small = mm.study(draw, {"n": [5], "sd": [0.3, 2]}, 3, seed=1)
    large = mm.study(draw, {"sd": [2.0, 7.0, 0.1 * 3], "n": np.array([9, 5])}, 6, seed=1).round({"sd": 9})
    both = small.merge(large, on=["n", "sd", "replicate"])
    assert len(both) == 6
    np.testing.assert_allclose(both["mean_x"], both["mean_y"], rtol=1e-14)
    assert (large["mean"] / large["sd"]).round(12).is_unique
    assert not set(mm.study(draw, {"n": [5], "sd": [0.3, 2]}, 3, seed=2)["mean"]) & set(small["mean"])


def test_ways_to_give_conditions():
    expected = mm.study(draw, {"n": [2, 3], "sd": 1}, lambda n, sd: n, seed=1)
    assert expected["n"].tolist() == [2, 2, 3, 3, 3]
    for rows in ([{"n": 2, "sd": 1}, {"sd": 1, "n": 3}], pd.DataFrame({"n": [2, 3], "sd": 1})):
        pd.testing.assert_frame_equal(mm.study(draw, rows, lambda n, sd: n, seed=1), expected)
    named = mm.study(lambda rng, pick: pick([1, 2]), {"pick": {"least": min, "most": max}}, 1)
    assert named[["pick", "value"]].to_numpy().tolist() == [["least", 1], ["most", 2]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"conditions": {"size": [1]}}, r"take \(rng, size\)"),
        ({"conditions": {"n": [1, 1.0]}}, "twice"),
        ({"conditions": {"n": []}}, "no conditions"),
        ({"conditions": {"n": [object()]}}, "Give the levels names"),
        ({"conditions": {"replicate": [1]}}, "Rename"),
        ({"conditions": [{"n": 1}, {"sd": 1}]}, "same names"),
        ({"conditions": 100}, "dict of lists"),
        ({"replicates": 0}, "at least 1"),
        ({"checkpoint": "study.db"}, "seed"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(mm.ModelError, match=words):
        mm.study(draw, **options)


def resumed(function, path, conditions=None, replicates=3, seed=1):
    """How many replicates a study took from its checkpoint."""
    calls = []
    mm.study(function, conditions, replicates, seed=seed, checkpoint=path, progress=lambda done, _: calls.append(done))
    return calls[0]


def test_an_interrupted_study_resumes_to_the_same_table(tmp_path):
    def slow(rng, n):
        time.sleep(0.005)
        return {"x": rng.random(), "odd": np.nan, "flag": n > 1, "text": "é", "huge": np.inf}

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    arguments, path = (slow, {"n": [1, 2]}, 40), tmp_path / "study.db"
    with pytest.raises(KeyboardInterrupt):
        mm.study(*arguments, seed=1, checkpoint=path, progress=interrupt)
    assert 0 < resumed(slow, path, *arguments[1:]) < 80
    assert resumed(slow, path, {"n": [2, 3]}, 50) == 40
    pd.testing.assert_frame_equal(mm.study(*arguments, seed=1, checkpoint=path), mm.study(*arguments, seed=1))


SOURCE = """
import dataclasses, enum, functools, numba, pandas as pd
SHIFT = 10
TABLE = pd.DataFrame({"a": [1.5, 2.5], "b": ["p", "q"]})
UNUSED = 90

class Kind(enum.Enum):
    ONLY = 11

@dataclasses.dataclass
class Settings:
    size: int = 20
    def doubled(self):
        return self.size * 30

@functools.cache
def helper(depth, extra=40):
    return helper(depth - 1) if depth else extra + 50

@numba.njit
def compiled():
    return 12

def make(captured):
    def trial(rng):  # a comment
        inner = [SHIFT for _ in "a"][0] + Kind.ONLY.value + compiled.py_func()
        return inner + helper(1) + SETTINGS.doubled() + TABLE.a.sum() + captured + ("x" in {"x", "y", "z"}) + 60
    return trial

SETTINGS = Settings()
trial = make(70)
"""


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["trial"]


@pytest.mark.parametrize("old", ["10", "11", "12", "20", "30", "40", "50", "60", "70", "2.5", '"q"'])
def test_changed_code_is_not_reused(tmp_path, old):
    path = tmp_path / "study.db"
    assert resumed(defined(SOURCE), path) == 0
    assert resumed(defined("\n" + SOURCE.replace("a comment", "reworded").replace("90", "91")), path) == 3
    assert resumed(defined(SOURCE.replace(old, "99")), path) == 0


def test_changed_seed_level_data_file_or_version_is_not_reused(tmp_path, monkeypatch):
    path, data = tmp_path / "study.db", tmp_path / "data.csv"

    def trial(rng, size):
        return size + len(data.read_text())

    data.write_text("1")
    grid = {"size": {"small": 1}}
    assert [resumed(trial, path, grid) for _ in range(2)] == [0, 3]
    assert resumed(trial, path, grid, seed=2) == 0
    assert resumed(trial, path, {"size": {"small": 2}}) == 0
    data.write_text("2")
    assert resumed(trial, path, grid) == 0
    monkeypatch.setattr(mm, "__version__", "99")
    assert resumed(trial, path, grid) == 0


def test_another_process_resumes_unless_an_imported_helper_changed(tmp_path):
    script = f"""{SOURCE}
import mmreport as mm
from scipy.stats import norm
fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))
def outer(rng):
    from helpers import value
    return trial(rng) + value() + fit.sigma + norm.cdf(0)
calls = []
mm.study(outer, replicates=2, seed=1, checkpoint="study.db", progress=lambda done, total: calls.append(done))
print(calls[0])
"""
    found = []
    for run, value in enumerate([1, 1, 22]):
        (tmp_path / "helpers.py").write_text(f"def value():\n    return {value}\n")
        environment = os.environ | {"PYTHONHASHSEED": str(run)}
        found.append(int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)))
    assert found == [0, 2, 0]


def test_failures_are_tried_again(tmp_path):
    assert [resumed(lambda rng, n: 1 / n, tmp_path / "study.db", {"n": [0, 1]}) for _ in range(2)] == [0, 3]


def test_unusable_checkpoints_are_refused_and_left_alone(tmp_path):
    data, newer, lock = tmp_path / "data.csv", tmp_path / "newer.db", threading.Lock()
    data.write_text("a,b\n1,2\n")
    resumed(draw, newer)
    sqlite3.connect(newer).execute("PRAGMA user_version = 2").connection.close()
    for path, words in [(data, "checkpoint"), (newer, "newer mmreport"), (tmp_path / "no" / "x.db", "folder")]:
        with pytest.raises(mm.DataError, match=words):
            resumed(draw, path)
    assert data.read_text() == "a,b\n1,2\n"
    with pytest.raises(mm.ModelError, match="lock"):
        resumed(lambda rng: lock.locked(), tmp_path / "new.db")
