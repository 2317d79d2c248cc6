"""The models that the benchmarks time: bundled data, and seeded tables of several shapes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import mmreport as mm


class Case(NamedTuple):
    formula: str
    data: Callable[[], pd.DataFrame]
    family: str = "gaussian"


def generated(rows: int, slope: float = 0.0, nested: bool = False, **levels: int) -> pd.DataFrame:
    """Uneven groups of the given numbers of levels, with a Gaussian, a count and a binary response."""
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "z", "v"])
    eta, codes = 0.4 * frame["x"].to_numpy(), None
    for name, count in levels.items():
        shares = rng.gamma(3, size=count)
        if nested and codes is not None:
            codes = codes * count // (codes.max() + 1)
        else:
            codes = rng.choice(count, rows, p=shares / shares.sum())
        effects = rng.normal(0, [0.6, slope], (count, 2))[codes]
        frame[name], eta = codes, eta + effects[:, 0] + effects[:, 1] * frame["x"].to_numpy()
    responses = {"y": rng.normal(eta), "n": rng.poisson(np.exp(eta)), "ok": rng.binomial(1, 1 / (1 + np.exp(-eta)))}
    return frame.assign(**responses).sort_values(next(iter(levels)), ignore_index=True)


def wide(rows: int, columns: int) -> pd.DataFrame:
    covariates = pd.DataFrame(np.random.default_rng(8).normal(size=(rows, columns))).add_prefix("c")
    return generated(rows, g=rows // 40).join(covariates)


def named(rows: int) -> pd.DataFrame:
    """Text identifiers, in no order."""
    frame = generated(rows, g=rows // 20).sample(frac=1, random_state=1)
    return frame.assign(g="site " + frame["g"].astype(str))


def skewed(rows: int) -> pd.DataFrame:
    """One group holds half the rows, and the others have a few each."""
    frame = generated(rows, g=rows // 5)
    return frame.assign(g=frame["g"].clip(lower=rows // 10))


def schools(count: int, movers: float) -> pd.DataFrame:
    """Each school has 200 pupils, who meet 4 of its 24 teachers. A share of the rows are at another school."""
    rng = np.random.default_rng(9)
    g = np.arange(200 * count).repeat(4)
    k = np.where(rng.random(len(g)) < movers, rng.integers(0, count, len(g)), g // 200)
    h, x = 24 * k + rng.integers(0, 24, len(g)), rng.normal(size=len(g))
    eta = 0.4 * x + sum(rng.normal(0, 0.6, codes.max() + 1)[codes] for codes in (g, h, k))
    return pd.DataFrame({"y": rng.normal(eta), "x": x, "g": g, "h": h, "k": k})


THREE = "y ~ x + (1 | g) + (1 | h) + (1 | k)"
CASES = {
    "sleepstudy": Case("Reaction ~ Days + (Days | Subject)", partial(mm.dataset, "sleepstudy")),
    "penicillin": Case("diameter ~ 1 + (1 | plate) + (1 | sample)", partial(mm.dataset, "penicillin")),
    "warblers": Case("count ~ year + dist + (1 | wood)", partial(mm.dataset, "warblers"), "poisson"),
    "grouseticks": Case(
        "TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)",
        partial(mm.dataset, "grouseticks"),
        "poisson",
    ),
    "crossed slopes, 3,000 rows": Case(
        "y ~ x + z + v + (x + z + v | g) + (x + z + v | h)", partial(generated, 3000, 0.3, g=60, h=40)
    ),
    "binary crossed, 10,000 rows": Case(
        "ok ~ x + (1 | g) + (1 | h)", partial(generated, 10_000, g=300, h=50), "binomial"
    ),
    "Poisson slopes, 20,000 rows": Case("n ~ x + (x | g)", partial(generated, 20_000, 0.3, g=1000), "poisson"),
    "crossed, 80,000 rows": Case("y ~ x + (1 | g) + (1 | h)", partial(generated, 80_000, g=4000, h=1000)),
    "nested, 300,000 rows": Case(THREE, partial(generated, 300_000, nested=True, g=30_000, h=2000, k=100)),
    "slopes, 1,000,000 rows": Case("y ~ x + z + (x | g)", partial(generated, 1_000_000, 0.3, g=40_000)),
    "three crossed factors, 50,000 rows": Case(THREE, partial(generated, 50_000, g=2000, h=300, k=50)),
    "pupils and teachers in 120 schools": Case(THREE, partial(schools, 120, 0.0)),
    "the same, with 2% of rows elsewhere": Case(THREE, partial(schools, 120, 0.02)),
    "200 covariates, 20,000 rows": Case(
        f"y ~ {' + '.join(f'c{i}' for i in range(200))} + (1 | g)", partial(wide, 20_000, 200)
    ),
    "very uneven groups, 200,000 rows": Case("y ~ x + (1 | g)", partial(skewed, 200_000)),
    "text identifiers, 400,000 rows": Case("y ~ x + (1 | g)", partial(named, 400_000)),
}
