import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import mmreport as mm
from mmreport.data.cells import MISSING_CODES

BIRDS = pd.DataFrame(
    {"mass": [1.5, -20.25, 0.003, 4.0], "eggs": [1, 2, 3, 4], "site": ["Århus", "Genève", "a, b", "c;d"]}
)


def with_sites(sites, header="y,site"):
    return "\n".join([header, *(f"{row**2 % 7},{site}" for row, site in enumerate(sites * 3))])


@pytest.mark.parametrize(
    ("sep", "decimal"), [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), ("|", ".")]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_dialects_and_encodings(save, sep, decimal, encoding):
    for ending, quoting, pack in [("\n", 0, bytes), ("\r\n", 2, gzip.compress), ("\r", 1, bytes)]:
        text = BIRDS.to_csv(sep=sep, decimal=decimal, index=False, lineterminator=ending, quoting=quoting)
        pd.testing.assert_frame_equal(mm.read_table(save(pack(text.encode(encoding)))), BIRDS)


NUMBERS = st.floats(allow_nan=False).filter(lambda x: x not in MISSING_CODES)  # those are refused


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(NUMBERS, min_size=1, max_size=8, unique=True))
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
        ("y,site", ["1.9", "1.10"], ["1.10", "1.9"]),
        ("y,site", ["1E5", "2E3"], ["2E3", "1E5"]),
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
    assert group.notes[0] == "NA in column 'site' was read as a label, not as a missing value."


@pytest.mark.parametrize("stray", ["dead", "<0.5", '"1,23"', "(3)", "5%", "12 g", "1_0"])
def test_a_stray_word_among_numbers_is_named(save, stray):
    path = save(with_sites(["1.5", "2.5", stray, "4"]))
    with pytest.raises(mm.DataError, match=r"'site'.* row 4 of birds.csv has .*factor\(site\)"):
        mm.fit("y ~ site", path)
    with pytest.raises(mm.DataError, match="row 2 has"):
        mm.fit("y ~ site", mm.read_table(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("y,x\n", "empty"),
        ("1,2\n3,4\n5,6\n", "no column names"),
        ("y,x,y\n1,2,3", "2 columns named 'y'"),
        ("y,x\n1,2\n3\n", "Row 3 of birds.csv has 1 cell"),
        ("y,x\n1,2\n3,4,5\n", "Row 3 of birds.csv has 3 cells"),
        ("y,x\n1,2,5\n2,3,5\n", "Row 2 of birds.csv has 3 cells.*after column 'x'"),
        ('y,x\n1,a\n2,"\n3,"\n4,b\n', "Row 3 .* quotation mark"),
        ("site,y,x\n,g,cm\na,1,2\nb,2,3\n", "Row 2 of birds.csv has 'g' in column 'y'.*units.*skip_rows=2"),
        ("site,y,x\na,1,u\na Total,1,\n" + "b,2,v\n" * 9, "row 3 of birds.csv is marked 'a Total'"),
        ("site,y\n" + "a,1\nb,2\n" * 4 + "Yhteensä,12\n", "row 10 of birds.csv is marked 'Yhteensä'"),
        ('y,x\n1,2\n3,"4\n5,6\n', "Row 3 .* quotation mark"),
        ("site,y\na,1\nb,2\nTotal,3\n", "row 4 of birds.csv is marked 'Total'"),
        (b"PK\x03\x04\x14\x00", "cannot be read as a workbook"),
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


@pytest.mark.parametrize("word", ["é", "Å", "forêt", "−1−2", "µg ±5°", "地姬", "Лобе", "“a”", "✅"])
def test_utf8_is_never_taken_for_another_encoding(save, word):
    assert mm.read_table(save(f"y,site\n1,{word}\n2,{word}\n"))["site"].tolist() == [word, word]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8-sig", "utf-16-le"])
def test_another_encoding_can_be_named(save, encoding):
    frame = mm.read_table(save("y,site\n1,Łódź\n".encode(encoding)), encoding=encoding)
    assert frame["site"].tolist() == ["Łódź"]


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nsite;y\na;1\nb;2\nc;4\n",
        "Birds of 2020\n\nsite,y\na,1\nb,2\nc,4\n",
        "Birds; all of them,\n,\nsite,y\na,1\nb,2\nc,4\n",
        "Author,Survey office\n\nsite,y\na,1\nb,2\nc,4\n",
        "Year,2020\n\nsite,y\na,1\nb,2\nc,4\n",
        "# exported\nsite\ty\na\t1\n\nb\t2\nc\t4\n",
        ",site,,y,\n,a,,1,\n,,,,\n,b,,2,\n,c,,4,\n",
        "site,y\na,1,\nb,2,\nc,4,\n",
        '"","site","y"\n"1","a",1\n"2","b",2\n"3","c",4\n',
        '"site" "y"\n"1" "a" 1\n"2" "b" 2\n"3" "c" 4\n',
        "  site   y\n  a      1  \n  b      2\n  c      4\n",
        ' "site" , "y" \n "a" , 1\n "b" , 2\n "c" , 4\n',
        "place,place\nsite,y\na,1\nb,2\nc,4\n",
    ],
)
def test_layouts(save, text):
    frame = mm.read_table(save(text)).drop(columns="column_1", errors="ignore")
    assert frame.to_dict("list") == {"site": ["a", "b", "c"], "y": [1, 2, 4]}


@pytest.mark.parametrize(
    "text",
    [
        "site,2019,2020\na,1,2\nb,3,4\nc,5,6\n",
        "site,2019,2020,note\na,1,2,\nb,3,4,wet\nc,5,6,\n",
        "site,kind,fate\na,u,dead\nb,v,alive\nc,u,dead\n",
        "site,y,x\na,NA,\nb,2,3\nc,5,6\n",
        "site,y,note\na,1,\nb,2,\nc,5,average\n",
        "site,y\nmean,1\nmax,2\nmean,3\n",
    ],
)
def test_a_plain_table_loses_no_row(save, text):
    frame = mm.read_table(save(text))
    assert (list(frame), len(frame)) == (text.split("\n")[0].split(","), 3)


def test_choices_are_stated_and_can_be_overridden(save):
    path = save("Survey\ny;x;z\ng;m;m\n1,5;1;0,5\n2,5;n/a;1\n4;5;2\n3;2;2\n7;é;1\n".encode("cp1252"))
    notes = " ".join(mm.fit("y ~ x", mm.read_table(path, skip_rows=[3, 8])).model.notes)
    for choice in ["Windows-1252", "semicolons", "from row 2", "request: 3, 8", "'y' were read with decimal commas"]:
        assert choice in notes
    assert "'n/a' was read as missing" in notes
    assert "'z'" not in notes
    assert list(mm.read_table(path, header=3, delimiter="bar", skip_rows=1)) == ["g;m;m"]


@pytest.mark.parametrize(
    "options",
    [
        {"sheet": 1},
        {"header": 0},
        {"header": 9},
        {"skip_rows": "a"},
        {"decimal": ";"},
        {"encoding": "x"},
        {"delimiter": "ab"},
        {"date_order": "d"},
        {"letter_case": True},
    ],
    ids=str,
)
def test_options_that_cannot_be_followed(save, options):
    with pytest.raises(mm.DataError, match=next(iter(options))):
        mm.read_table(save("y,x\n1,2\n"), **options)


def test_the_limit_on_size_holds_before_and_after_unpacking(save, monkeypatch):
    with (path := save("")).open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(mm.DataError, match="more than 1 GB"):
        mm.read_table(path)
    monkeypatch.setattr("mmreport.data.decoding.MAX_FILE_BYTES", 1000)
    with pytest.raises(mm.DataError, match="limit for a file"):
        mm.read_table(save(gzip.compress(b"y\n" + b"1\n" * 1000)))


@pytest.mark.parametrize(("sep", "decimal", "quoting"), [(",", ".", 0), (";", ",", 2), ("\t", ".", 1), (" ", ".", 0)])
@pytest.mark.parametrize("late", ["", "\n", "{0}{0}{0}\n", "9{0}1{0}dead{0}a\n", "9{0}1{0}-999{0}a\n", "9{0}1{0}2\n"])
def test_large_files_read_as_small_ones_do(save, monkeypatch, sep, decimal, quoting, late):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(60), "y": rng.normal(size=60), "x": rng.normal(size=60), "g": ["a, b", "007"] * 30}
    )
    table.loc[50, "x"] = np.nan
    lines = table.to_csv(sep=sep, decimal=decimal, quoting=quoting, index=False, na_rep="NA").splitlines(True)
    path = save("".join(["Title\n", *lines[:45], late.format(sep), *lines[45:]]))

    def outcome(formula, read):
        try:
            model = mm.fit(formula, read(path)).model
        except ValueError as error:
            return str(error)
        return model.frame.to_dict("list"), model.notes, model.dropped

    cases = [("y ~ id + x + (1 | g)", str), ("y ~ id + x + (1 | g)", mm.read_table), ("y ~ (1 | x)", str)]
    small = [outcome(*case) for case in cases]
    monkeypatch.setattr("mmreport.data.delimited._HEAD_ROWS", 20)
    monkeypatch.setattr("mmreport.data.delimited._LARGE", 2000)
    assert [outcome(*case) for case in cases] == small
