"""How results print."""

import pickle

import pandas as pd
import pytest

import mmreport as mm

RESULTS = {
    "coefficients": lambda fit: fit.coef_table(),
    "intervals": lambda fit: fit.confint(),
    "pairs": lambda fit: fit.pairwise("Days", at={"Days": [0, 5]}),
    "predictions": lambda fit: fit.predict_intervals({"Days": [1]}, random=False),
    "comparison": lambda fit: mm.compare(fit.with_formula("Reaction ~ Days + (1 | Subject)"), fit),
    "reduction": lambda fit: mm.reduce(fit).steps,
    "study": lambda fit: mm.study(lambda rng: fit.coef_table(), replicates=2),
}


@pytest.fixture(params=RESULTS)
def result(request):
    return RESULTS[request.param](mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy")))


def test_a_terminal_shows_every_column(result, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pd.option_context("display.max_columns", 0):
        assert set(result.columns) <= set(str(result).split())


def test_a_pickle_opens_with_pandas_alone(result):
    stored = pickle.dumps(result)
    assert b"mmreport" not in stored
    pd.testing.assert_frame_equal(result, pickle.loads(stored))
    assert pickle.loads(stored).attrs == result.attrs
