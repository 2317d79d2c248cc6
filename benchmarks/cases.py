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
    "nested, 300,000 rows": Case(
        "y ~ x + (1 | g) + (1 | h) + (1 | k)", partial(generated, 300_000, nested=True, g=30_000, h=2000, k=100)
    ),
    "slopes, 1,000,000 rows": Case("y ~ x + z + (x | g)", partial(generated, 1_000_000, 0.3, g=40_000)),
}
