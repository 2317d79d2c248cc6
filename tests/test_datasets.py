import pytest

import mmreport as mm


@pytest.mark.parametrize(
    ("name", "rows", "levels"),
    [
        ("cake", 270, {"replicate": 15, "recipe": 3, "temperature": 6}),
        ("cbpp", 56, {"herd": 15, "period": 4}),
        ("dyestuff", 30, {"Batch": 6}),
        ("Dyestuff2", 30, {"Batch": 6}),
        ("grouseticks", 403, {"INDEX": 403, "BROOD": 118, "YEAR": 3, "LOCATION": 63}),
        ("pastes", 60, {"batch": 10, "cask": 3, "sample": 30}),
        ("penicillin", 144, {"plate": 24, "sample": 6}),
        ("sleepstudy", 180, {"Subject": 18}),
        ("warblers", 300, {"wood": 15}),
        ("warblers_slope", 300, {"wood": 15}),
    ],
)
def test_data_sets_have_their_published_size_and_factors(name, rows, levels):
    data = mm.dataset(name)
    assert len(data) == rows
    assert {column: len(values.cat.categories) for column, values in data.select_dtypes("category").items()} == levels


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(mm.DataError, match="Did you mean 'sleepstudy'"):
        mm.dataset("sleep_study")
