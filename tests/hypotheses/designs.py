"""The unbalanced table that make.R wrote, and fits to it."""

from functools import cache
from pathlib import Path

import pandas as pd

import mmreport as mm

HERE = Path(__file__).parent
DATA = pd.read_csv(HERE / "table.csv")


@cache
def fit_to(formula, **options):
    return mm.fit(formula, DATA, **options)


@cache
def separated():
    data = DATA.assign(count=DATA["count"].where(DATA["a"] != "a3", 0))
    model = mm.fit("count ~ a + x + (1 | g)", DATA, "poisson")
    return model.refitted(data["count"])
