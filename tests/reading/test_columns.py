"""Numbers, dates and labels as each locale writes them."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mmreport as mm
from mmreport.data.reading import as_table

DAYS = pd.to_datetime(["2024-01-05", "2024-02-13", "2024-02-29", "2024-11-01", "2025-01-02"])
SINCE_1970 = [19727, 19766, 19782, 20028, 20090]  # as.numeric(as.Date(...)) in R
Y = [1.0, 3.5, 2.0, 6.0, 5.5]


def table(cells, sep=",", y="1"):
    quoted = [f'"{cell}"' if sep in cell else cell for cell in cells]
    return "\n".join([f"y{sep}x", *(f"{y}{sep}{cell}" for cell in quoted)])


@pytest.mark.parametrize(
    ("cells", "sep", "y", "numbers"),
    [
        (["1,234.5", "12"], ",", "1", [1234.5, 12]),
        (["1.234,5", "1.200"], ";", "1", [1234.5, 1200]),
        (["1,234,567", "1,000"], "\t", "1", [1234567, 1000]),
        (["1\u00a0234,5", "−2"], ";", "1", [1234.5, -2]),
        (["1'234.5", "1 000"], ";", "1", [1234.5, 1000]),
        (["1.200", "3"], ";", "1,5", [1200, 3]),
        (["1.200", "3"], ";", "1.5", [1.2, 3]),
        (["1,200", "3"], ";", "1,5", [1.2, 3]),
        (["1,200", "3"], ",", "1.5", [1200, 3]),
        (["1.200", "3"], ",", "1", [1.2, 3]),
        (["1.200", "3.125"], "\t", "1", [1.2, 3.125]),
        (["0,125", "1,200"], ",", "1", [0.125, 1.2]),
        (["1,5E-03", "-", "#DIV/0!", "."], ";", "1", [0.0015, np.nan, np.nan, np.nan]),
    ],
)
def test_numbers(save, cells, sep, y, numbers):
    assert_array_equal(as_table(save(table(cells, sep, y))).column("x", "any"), numbers)


@pytest.mark.parametrize(
    ("cells", "sep"),
    [
        (["3", "1.200"], ";"),
        (["950", "1.200"], "\t"),
        (["3", "1,200"], "\t"),
        (["3", "1,200"], ","),
        (["3", "1,200"], ";"),
    ],
)
def test_a_mark_with_two_readings_is_not_guessed(save, cells, sep):
    path = save(table(cells, sep))
    with pytest.raises(mm.DataError, match=r"column 'x', row 3 of birds\.csv has '1.200'.*decimal="):
        mm.fit("y ~ x", path)
    with pytest.raises(mm.DataError, match="decimals or thousands"):
        mm.fit("y ~ x", mm.read_table(path))
    readings = {mark: mm.read_table(path, decimal=mark)["x"][1] for mark in ".,"}
    assert (readings.pop(cells[1][1]), *readings.values()) == (1.2, 1200)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.25", "1,234"], "row 4 .* decimals or thousands"),
        (["3", "12", "-"], "row 4 .* has '-'.*missing='-'"),
        (["3", "12", "-999"], "row 4 .* has '-999'.*missing=-999"),
        ([f"{mass} g" for mass in range(30)], "row 2 .* has '0 g'"),
        ([f"{n}.5" for n in range(30)] + [f"lost {n}" for n in range(40)], "row 32 .* has 'lost 0'"),
        (["01/02/2024", "03/04/2024"], "row 2 .* day or the month first.*date_order"),
        (["2024-01-05", "2024-02-30", "2024-03-01"], "should hold dates, but row 3"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "should hold dates, but row 4"),
        (["2024-01-05", "2024-02-03", "spring"], "should hold dates, but row 4"),
        (["oak", "ash", "Oak", "oak"], "row 4 .* has 'Oak', which differs from 'oak' only in letter case"),
    ],
)
def test_doubtful_cells_are_named(save, cells, message):
    path = save(table(cells))
    with pytest.raises(mm.DataError, match=message):
        mm.fit("y ~ x", path)
    with pytest.raises(mm.DataError, match="'x'"):
        mm.fit("y ~ x", mm.read_table(path))


def test_missing_marks_can_be_declared(save):
    path = save("x,site\n3,NA\n-999.0,n/a\nlost,b\n")
    frame = mm.read_table(path, missing=[-999, "lost"])
    assert_array_equal(frame["x"], [3, np.nan, np.nan])
    assert frame["site"].tolist() == ["NA", "n/a", "b"]


def test_labels_that_differ_in_case_can_be_kept_or_merged(save):
    path = save(table(["Aa", "AA", "aa", "AA", "b"]))
    assert mm.read_table(path, letter_case="keep")["x"].tolist() == ["Aa", "AA", "aa", "AA", "b"]
    assert mm.read_table(path, letter_case="merge")["x"].tolist() == ["AA", "AA", "AA", "AA", "b"]
    assert "'a' and 'A' in column 'g'" in mm.fit("y ~ g", {"y": Y, "g": list("aAaAa")}).model.notes[0]


@pytest.mark.parametrize("read", [str, mm.read_table])
@pytest.mark.parametrize(
    "cells",
    [
        ["F,I,J", "", "F"],
        ["3;7", "3", ""],
        ["3,7", "3,70", "4"],
        ["3,7", "4", "1,2"],
        ["101,205", "7"],
        ["1.2.10", "1-2-10"],
    ],
)
def test_lists_and_codes_come_through_untouched(save, read, cells):
    labels = as_table(read(save(table(cells, y="1.5")))).column("x", "identifier")
    assert labels.spread(labels.levels, "").tolist() == cells


def test_labels_that_look_alike_are_one_level(save):
    assert mm.read_table(save(table(["fore\u0302t", "forêt\u00a0", "forêt"])))["x"].tolist() == ["forêt"] * 3


@pytest.mark.parametrize("read", [str, mm.read_table])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]
)
def test_dates_count_days_since_1970(save, read, form):
    path = save(pd.DataFrame({"y": Y, "date": DAYS.strftime(form)}).to_csv(index=False))
    fit = mm.fit("y ~ date", read(path))
    assert_array_equal(fit.model.design.x[1], SINCE_1970)
    assert "days since 1970-01-01, so the earliest, 2024-01-05, is day 19727" in fit.model.notes[-1]
    assert_allclose(fit.predict(path), fit.fitted)


@pytest.mark.parametrize("cell", ["1970-01-02 18:00", "1970-01-02T20:00:00+02:00", "2 Jan 1970 6:00 PM"])
def test_a_time_is_a_fraction_of_a_day(save, cell):
    assert as_table(save(table([cell]))).column("x", "any").tolist() == [1.75]


def test_serial_dates_are_numbers_with_their_origin_stated(save):
    model = mm.fit("y ~ Date", save("y,Date\n1,45352\n3,45353\n2,45360\n")).model
    assert (model.design.x[1, 0], "0 is 1899-12-30" in model.notes[0]) == (45352, True)


def test_the_order_of_a_date_can_be_given(save):
    path = save(table(["01/02/2024"]))
    assert [mm.read_table(path, date_order=order)["x"][0].month for order in ("dmy", "mdy")] == [2, 1]


@pytest.mark.parametrize(
    "dates", [DAYS, DAYS.tz_localize("UTC"), list(DAYS.date), pl.Series(list(DAYS.date)), DAYS.to_numpy("M8[D]")]
)
def test_dates_in_frames_and_new_rows(dates):
    fit = pickle.loads(pickle.dumps(mm.fit("y ~ date", {"y": Y, "date": dates})))
    expected = np.polyval(np.polyfit(SINCE_1970, Y, 1), 19783)
    for new in ["2024-03-01", datetime.date(2024, 3, 1), pd.Timestamp("2024-03-01"), 19783]:
        assert_allclose(fit.predict({"date": [new, None]}), [expected, np.nan])


def test_a_date_cannot_stand_for_a_plain_number():
    with pytest.raises(mm.DataError, match="'x' should hold plain numbers"):
        mm.fit("y ~ x", {"y": Y, "x": range(5)}).predict({"x": DAYS})


def test_dates_as_groups_match_however_they_are_written(save):
    data = pd.DataFrame({"y": np.add.outer(Y, [0, 0.1]).ravel(), "day": DAYS.repeat(2)})
    fit = mm.fit("y ~ (1 | day)", data)
    assert_allclose(fit.predict(save(data.to_csv(index=False, date_format="%d/%m/%Y"))), fit.fitted)


def test_the_widest_integers_of_polars():
    data = pl.DataFrame({"y": Y, "x": pl.Series([1, 2, 3, 4, 2**100], dtype=pl.Int128)})
    assert mm.fit("y ~ x", data).model.design.x[1].tolist() == [1, 2, 3, 4, 2.0**100]


def survey(last="", plot=lambda row: f"P{row // 6}"):
    """48 rows and a last one, in which {0} and {1} stand for the means of rain and mass."""
    values = np.random.default_rng(1).normal([5, 8], 2, (48, 2)).round(2)
    rows = [f"{plot(row)},{'ab'[row % 2]},{rain},{mass}" for row, (rain, mass) in enumerate(values)]
    return "\n".join(["plot,habitat,rain,mass", *rows, last.format(*values.mean(axis=0))])


@pytest.mark.parametrize(
    "last",
    ["Overall,both,{0},{1}", "Overall,both,{0:.1f},{1:.1f}", "Grand mean,,,{1:.2f}", "Keskiarvo,,{0:.5f},{1:.5f}"],
)
def test_a_last_row_of_means_is_refused(save, last):
    path = save(survey(last))
    with pytest.raises(mm.DataError, match=r"row 50 of birds\.csv is marked .* seems to sum up.*skip_rows=50"):
        mm.read_table(path)
    assert len(mm.read_table(path, skip_rows=50)) == 48


@pytest.mark.parametrize(
    "content",
    [
        survey("P8,a,{0:.2f},{1:.2f}"),
        survey("P8,a,{0},3.5"),
        survey("P8,a,,{1}"),
        survey("P7,a,{0},{1}"),
        survey("Overall,a,1.5,3.5"),
        survey("S48,a,{0},{1}", plot="S{}".format),
        "run,x,z\n" + "low,0.0001,0.0004\nhigh,1,2\n" * 4 + "centre,0.50005,1.0002",
    ],
    ids=["typical", "one mean", "imputed", "known group", "not means", "individuals", "centre point"],
)
def test_an_observation_at_the_means_is_kept(save, content):
    assert len(mm.read_table(save(content))) == content.count("\n")
