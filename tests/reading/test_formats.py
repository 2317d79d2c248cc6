"""Workbooks and the files of other statistical packages."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import mmreport as mm

FILES = Path(__file__).with_name("files")
PLOTS = pd.DataFrame(
    {
        "mass": [1.5, 2.125, np.nan, 4, 3, 7],
        "site": ["007", "7", "1.10", "1.1", "007", "7"],
        "burnt": [True, False] * 3,
        "date": pd.date_range("2024-03-01", periods=6),
    }
)


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet"])
def test_values_survive(tmp_path, suffix):
    path = tmp_path / f"plots.{suffix}"
    PLOTS.to_parquet(path) if suffix == "parquet" else PLOTS.to_excel(path, index=False, startrow=2, startcol=1)
    pd.testing.assert_frame_equal(mm.read_table(path), PLOTS, check_dtype=False)
    model = mm.fit("mass ~ date + (1 | site)", path).model
    assert (model.source, model.design.random[0].levels.tolist()) == (path.name, ["1.1", "007", "7"])


def test_sheets(tmp_path):
    rows = [["y", "x"], [1, 2], [2, 5], [4, 4]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"], ["y", "mass"]], spring=rows, autumn=[["z"], [7]])
    assert "'spring' was read" in mm.fit("y ~ x", path).model.notes[0]
    assert [list(mm.read_table(path, sheet=sheet)) for sheet in ("autumn", 3, "3")] == [["z"]] * 3
    with pytest.raises(mm.DataError, match=r"no sheet 'Autumn'\. Did you mean 'autumn'"):
        mm.read_table(path, sheet="Autumn")
    with pytest.raises(mm.ModelError, match="the others are notes, autumn"):
        mm.fit("z ~ 1", path)


def test_numeric_cells_have_one_reading_and_merged_cells_fill_their_rows(tmp_path):
    rows = [["site", "y", "id"], ["a", 1.234, 7], [None, "2,5", "7"], ["b", 3, "007"]]
    path = workbook(tmp_path / "a.xlsx", "A2:A3", data=rows)
    frame = mm.read_table(path)
    assert (frame["site"].tolist(), frame["y"].tolist()) == (["a", "a", "b"], [1.234, 2.5, 3])
    for data in (path, frame):
        assert mm.fit("y ~ (1 | id)", data).model.design.random[0].levels.tolist() == ["007", "7"]


def test_the_commands_take_the_options(tmp_path):
    rows = [["y", "x"], ["g", "m"], [1, 2], [2, 5], [4, 4], [3, -999]]
    path = workbook(tmp_path / "a.xlsx", first=[["y", "x"], *rows[2:]], second=rows)
    command = ["fit", str(path), "y ~ x", "--json", "--sheet", "second", "--skip-rows", "2", "--missing", "-999"]
    result = json.loads(subprocess.run([sys.executable, "-m", "mmreport", *command], capture_output=True).stdout)
    assert (result["nobs"], result["dropped"]) == (3, {"missing x": 1})
    assert "'second' was read" in result["notes"][0]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_keep_the_order_of_their_codes(tmp_path, write):
    data = PLOTS[["mass", "site", "date"]].assign(dose=[3, 1, 2, 1, 2, 3], score=[1, 2, 3, 4, 5, 5])
    labels = {"dose": {1: "low", 2: "mid", 3: "high"}, "score": {1: "never", 5: "always"}}
    write(data, str(path := tmp_path / "plots"), variable_value_labels=labels)
    fit = mm.fit("mass ~ dose + score", path)
    assert list(fit.fixef.index) == ["Intercept", "dose[T.mid]", "dose[T.high]", "score"]
    assert "only some have labels (1 = never, 5 = always)" in fit.model.notes[1]
    assert mm.fit("mass ~ date", path).model.design.x[1, 0] == 19783
    assert mm.read_table(path, value_labels=False)["dose"].tolist() == [3, 1, 2, 1, 2, 3]


def test_values_that_spss_declares_missing(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 99]}), str(tmp_path / "a.sav"), missing_ranges={"x": [99]})
    assert_array_equal(mm.read_table(tmp_path / "a.sav")["x"], [1, np.nan])


@pytest.mark.parametrize(("name", "options"), [("plots.rds", {}), ("workspace.RData", {"sheet": "plots"})])
def test_files_written_by_r(name, options):
    frame = mm.read_table(FILES / name, **options)
    assert frame["site"].fillna("?").tolist() == ["007", "7", "NA", "Åsa", "?", "7"]
    assert list(frame["dose"].cat.categories) == ["low", "mid", "high"]
    assert (list(frame["sex"].cat.categories), frame["sex"][0]) == (["male", "female"], "female")
    assert (frame["date"][1], frame["time"][0]) == (pd.Timestamp("2024-03-02"), pd.Timestamp("2024-03-01 18:00"))
    dropped = {"missing eggs": 1, "missing burnt": 1}
    assert mm.fit("eggs ~ burnt", frame).model.dropped == dropped


def test_typed_files_take_marks_for_missing_values():
    frame = mm.read_table(FILES / "plots.rds", missing=["low", 3])
    assert frame[["dose", "eggs", "mass"]].isna().sum().tolist() == [2, 2, 2]


def test_a_workspace_of_several_frames_needs_a_choice():
    with pytest.raises(mm.DataError, match=r"plots, other.*sheet='plots'"):
        mm.read_table(FILES / "workspace.RData")


def test_a_missing_reader_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(mm.DataError, match=r"pip install 'mmreport\[formats\]'"):
        mm.read_table(FILES / "plots.rds")


@pytest.mark.parametrize("start", [b"PAR1\x15", b"$FL2", b"<stata_dta>", b"X\n\x00\x00", b"\xd0\xcf\x11\xe0"])
def test_damaged_files(save, start):
    with pytest.raises(mm.DataError, match=r"birds\.csv cannot be read"):
        mm.read_table(save(start + b"\x01" * 40))
