"""Whatever the formula and the table, the answer is a fit or one of our two errors."""

import os
import random
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mmreport as mm

ROUNDS = int(os.environ.get("MMREPORT_ROUNDS", "300"))
NAMES = ["x", "z", "a", "g", "h"]
CELLS = [
    "",
    " ",
    "NA",
    "nan",
    "inf",
    "-",
    "1,5",
    "1.200",
    "1,234",
    "007",
    "TRUE",
    "Total",
    "<0.5",
    "é",
    "1e999",
    "-999",
]
CELLS += ['"', '""', "a\nb", "2024-02-30", "01/02/03", "31 Foo 2024", "0000-00-00", "9" * 400, "²", "٣", ";", ",", "\t"]
CALLS = ["log({})", "sqrt({})", "scale({})", "center({})", "factor({})", "poly({}, 2)", "bs({}, df=4)", "exp({})"]
CALLS += ["I({}^2)", "I({} > 1)", "I({} == 'a')", "I(1/{})", "offset({})", "relevel({}, ref='b')", "I({} - mean(x))"]
CALLS += ["poly({}, 3, raw=TRUE)", "factor({}, levels=c(1, 2))", "I(-{} %% 2)", "I(!{})", "scale({}, FALSE)", "sd({})"]
CALLS += ["gp({}, k=5)"]
TOKENS = [*"~+-*/:^()|,`'\".=!&<% 01", "||", "%in%", "1e999", "cbind(", "I(", "c()", "TRUE", "é", "\n", *NAMES]


def column(pick, rng, n):
    small = rng.integers(0, pick.choice([1, 2, 3, 6]), n)
    makers = [
        lambda: rng.normal(size=n) * pick.choice([1, 1, 1e-300, 1e-9, 1e9, 1e160, 1e307]),
        lambda: rng.gamma(2, size=n),
        lambda: small.astype(pick.choice(["i1", "u8", "f2", "f4", "i8", "?", "c16", "m8[D]", "M8[D]", "U3", "S3"])),
        lambda: small * pick.choice([1, 2**60, -(2**60)]),
        lambda: np.array(list("abcdef"))[small],
        lambda: pd.Categorical.from_codes(small - 1, pick.choice([list("fedcba"), range(6), pd.interval_range(0, 6)])),
        lambda: pd.array(small).astype(pick.choice(["Int64", "Float64", "string", "int64[pyarrow]"])),
        lambda: pd.Timestamp("2024-01-01", tz=pick.choice([None, "Europe/Oslo"])) + pd.to_timedelta(small, "D"),
        lambda: [
            pick.choice([Decimal(1), 10**400, 2.5, "a", None, True, (1,), pd.NaT, pd.NA, b"a", [1]]) for _ in small
        ],
        lambda: [pick.choice(CELLS) for _ in small],
    ]
    return pick.choice(makers)()


def table(pick, rng):
    n = pick.choice([0, 1, 2, 3, 5, 12, *[40] * 14])
    y = pick.choice([rng.normal(size=n), rng.poisson(3, n), rng.integers(0, 2, n), rng.gamma(2, size=n)])
    data = {"y": y, "x": rng.gamma(2, size=n), "z": rng.integers(1, 6, n), "a": rng.choice(list("abc"), n)}
    data |= {"g": rng.integers(0, 5, n), "h": rng.choice(list("uvw"), n)}
    for name in pick.sample(list(data), pick.choice([0, 1, 1, 2])):
        data[name] = column(pick, rng, n)
    if n and pick.random() < 0.3:
        name = pick.choice(list(data))
        data[name] = list(data[name])
        data[name][pick.randrange(n)] = pick.choice([None, np.nan, np.inf, *CELLS])
    return data


def formula(pick):
    def variable():
        depth = pick.choice([0, 0, 0, 0, 1, 1, 2])
        name = pick.choice(NAMES + ["x", "z"] * 6 * depth)
        for _ in range(depth):
            name = pick.choice(CALLS).format(name)
        return name

    def terms():
        text = pick.choice([variable(), variable(), "1", "0"])
        for _ in range(pick.randrange(3)):
            text += pick.choice([" + ", " + ", " + ", ":", " * ", "/", " - "]) + variable()
        return text

    groups = ["g", "g", "h", "g/h", "g:h", "members(h)", variable()]
    bars = [f"({pick.choice(['1', '1', terms()])} {pick.choice(['|', '||'])} {pick.choice(groups)})" for _ in range(2)]
    left = pick.choice(["y"] * 14 + ["cbind(y, z)", "se(y, x)", pick.choice(CALLS).format("y")])
    text = " + ".join([f"{left} ~ {terms()}", *bars[: pick.choice([0, 1, 1, 1, 1, 2])]])
    while pick.random() < 0.15:
        at = pick.randrange(len(text) + 1)
        text = text[:at] + pick.choice(TOKENS) + text[at + pick.randrange(3) :]
    return text


def as_file(data, pick, path):
    mark = pick.choice(",,;\t ")
    lines = [mark.join(map(str, row)) for row in [data, *zip(*data.values(), strict=True)]]
    while pick.random() < 0.3:
        lines.insert(pick.randrange(len(lines) + 1), mark.join(pick.choices(CELLS, k=pick.choice([1, 2, 6, 6, 7]))))
    path.write_bytes("\n".join(lines).encode(pick.choice(["utf-8", "utf-16", "cp1252"]), "replace"))
    return path


def packed(data, pick, path):
    kind = pick.choice(["dict", "pandas", "polars", "file", "read"])
    if kind in ("file", "read"):
        path = as_file(data, pick, path)
        return path if kind == "file" else mm.read_table(path)
    try:
        return {"dict": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame}[kind](data)
    except (Exception, pl.exceptions.PanicException):  # the library cannot hold such a column
        return data


def attempt(seed, path):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    text, data = formula(pick), table(pick, rng)
    family = pick.choice(["gaussian"] * 8 + ["poisson", "binomial", "gamma", "negative_binomial"])
    try:
        data = packed(data, pick, path)
        with warnings.catch_warnings(action="ignore", category=mm.ConvergenceWarning):
            fit = mm.fit(text, data, family, weights=pick.choice([None] * 8 + ["z", "x"]))
    except (mm.ModelError, mm.DataError):
        return False
    except Exception as error:
        error.add_note(f"seed {seed}: {text!r}, {family}")
        raise
    assert np.isfinite(fit.model.design.x).all(), (seed, text)
    assert np.isfinite(fit.loglik) or not fit.converged, (seed, text)
    return True


@pytest.mark.parametrize("part", range(3))
def test_a_fit_or_one_of_our_errors(tmp_path, part):
    fitted = [attempt(seed, tmp_path / "a.csv") for seed in range(part * ROUNDS, (part + 1) * ROUNDS)]
    assert 0.1 < np.mean(fitted) < 0.9  # both outcomes are exercised
