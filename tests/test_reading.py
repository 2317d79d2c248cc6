import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import mmreport as mm

BIRDS = pd.DataFrame(
    {"mass": [1.5, -20.25, 0.003, 4.0], "eggs": [1, 2, 3, 4], "site": ["Århus", "Genève", "a, b", "c;d"]}
)


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "birds.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def with_sites(sites, header="y,site"):
    return "\n".join([header, *(f"{row**2 % 7},{site}" for row, site in enumerate(sites * 3))])


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ",")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_dialects_and_encodings(save, sep, decimal, encoding):
    for ending, quoting, pack in [("\n", 0, bytes), ("\r\n", 2, gzip.compress), ("\r", 1, bytes)]:
        text = BIRDS.to_csv(sep=sep, decimal=decimal, index=False, lineterminator=ending, quoting=quoting)
        pd.testing.assert_frame_equal(mm.read_table(save(pack(text.encode(encoding)))), BIRDS)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=8, unique=True))
def test_numbers_are_read_exactly(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("numbers") / "x.csv"
    path.write_text("\n".join(["x", *map(repr, numbers)]))
    assert mm.read_table(path)["x"].tolist() == numbers


def test_spaces_blank_rows_missing_marks_and_truth_values(save):
    frame = mm.read_table(save("\n x , ok \n 1 ,TRUE\n\n,\nNA,false\n#N/A,True\n"))
    assert_array_equal(frame["x"], [1, np.nan, np.nan])
    assert frame["ok"].tolist() == [True, False, True]


@pytest.mark.parametrize("read", [str, mm.read_table], ids=["path", "frame"])
@pytest.mark.parametrize(
    ("header", "sites", "levels"),
    [
        ("y,site", ["007", "7", "1.10", "1.1"], ["1.1", "1.10", "007", "7"]),
        ("y,site", ["007", "NA", "1.10"], ["007", "1.10", "NA"]),
        ("y,site", ["EU", "NA", "AS", ""], ["AS", "EU", "NA"]),
        ("y,site", ["1_1", "11", "1_2"], ["11", "1_1", "1_2"]),
        ("y,site", ["9007199254740993", "9007199254740992"], ["9007199254740992", "9007199254740993"]),
        ("y,site", ["10", "NA", "9"], ["9", "10"]),
        ('"y","site"', ['"EU"', '"NA"', "NA"], ["EU", "NA"]),
        ('"y","site"', ['"EU"', '"a,NA,b"', "NA"], ["a,NA,b", "EU"]),
    ],
)
def test_identifiers_are_neither_merged_nor_lost(save, read, header, sites, levels):
    model = mm.fit("y ~ (1 | site)", read(save(with_sites(sites, header)))).model
    assert list(map(str, model.design.random[0].levels)) == levels
    assert len(model.y) == 3 * len(levels)


@pytest.mark.parametrize("read", [str, mm.read_table], ids=["path", "frame"])
def test_the_formula_says_which_columns_are_numbers(save, read):
    data = read(save(with_sites(["01", "2.0", "2"])))
    assert mm.fit("y ~ site", data).model.design.x[1].tolist() == [1, 2, 2] * 3
    assert list(mm.fit("y ~ factor(site)", data).fixef.index[1:]) == ["factor(site)[T.2]", "factor(site)[T.2.0]"]


def test_a_doubtful_na_is_reported_either_way(save):
    path = save(with_sites(["EU", "NA", "AS"]))
    predictor, group = mm.fit("y ~ site", path).model, mm.fit("y ~ (1 | site)", path).model
    assert (predictor.dropped, predictor.source) == ({"missing site": 3}, "birds.csv")
    assert predictor.design_for(path)[2].tolist() == [True, False, True] * 3
    assert "NA in column 'site' was read as a label" in group.notes[0]


@pytest.mark.parametrize("stray", ["dead", "<0.5", '"1,234"', "12 g", "1_0"])
def test_a_stray_word_among_numbers_is_named(save, stray):
    path = save(with_sites(["1.5", "2.5", stray, "4"]))
    with pytest.raises(mm.DataError, match=r"'site'.* row 4 of birds.csv has .*factor\(site\)"):
        mm.fit("y ~ site", path)
    with pytest.raises(mm.DataError, match="row 2 has"):
        mm.fit("y ~ site", mm.read_table(path))


@pytest.mark.parametrize(
    "text",
    [
        "y;x\n1,5;1.200\n2,5;3\n4;5",
        "y\tx\n1\t1,200\n2\t3,400\n4\t5,600",
        "y,x\n1,2020-01-05\n2,2020-02-05\n4,2020-01-05",
    ],
)
def test_thousands_and_dates_are_not_guessed(save, text):
    with pytest.raises(mm.DataError, match="'x' should hold plain numbers, but row 2"):
        mm.fit("y ~ x", save(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("y,x\n", "empty"),
        ("y x\n1 2\n", "separated by spaces"),
        ("y,x,y\n1,2,3", "2 columns named 'y'"),
        ("y,x\n1,2\n3\n", "Row 3 of birds.csv has 1 cell"),
        ("y,x\n1,2\n3,4,5\n", "Row 3 of birds.csv has 3 cells"),
        ("Birds of 2020\ny,x\n1,2\n", "names in the first row"),
        ('y,x\n1,2\n3,"4\n5,6\n', "Row 3 .* quotation mark"),
        ("site,y\na,1\nb,2\nTotal,3\n", "row 4 of birds.csv, is marked 'Total'"),
        (b"PK\x03\x04\x14\x00", "Excel workbook.*Save it as CSV"),
        (bytes(range(256)), "not text"),
        (gzip.compress(b"y,x\n1,2\n", mtime=0)[:-6], "damaged gzip"),
    ],
)
def test_unreadable_files(save, content, message):
    with pytest.raises(mm.DataError, match=message):
        mm.read_table(save(content))


def test_missing_files_and_folders(save):
    path = save("y\n1")
    with pytest.raises(mm.DataError, match=r"Did you mean 'birds\.csv'"):
        mm.read_table(path.with_name("bird.csv"))
    with pytest.raises(mm.DataError, match="is a folder"):
        mm.read_table(path.parent)
