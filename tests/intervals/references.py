"""What R said (see make.R), and the data that it was given."""

import json
from functools import cache
from pathlib import Path

import numpy as np

import mmreport as mm

ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_text())
SLEEP = "Reaction ~ Days + (Days | Subject)"
LIMITS = ["conf_low", "conf_high"]


def unbalanced_sleep():
    data = mm.dataset("sleepstudy")
    late = (data["Days"] > 4) & data["Subject"].astype(str).isin(["308", "335"])
    return data[(np.arange(1, 181) % 7 != 0) & ~late]


@cache
def sleep_fit():
    return mm.fit(SLEEP, unbalanced_sleep())
