"""One catalogue of model shapes, on seeded unbalanced data, that every contract test runs over."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

import mmreport as mm


@cache
def _table(seed):
    rng = np.random.default_rng(seed)
    n = 420
    pupil = np.sort(rng.integers(0, 60, n))
    room = pupil // 3
    columns = {"pupil": pupil, "room": room, "school": room // 2 + 100, "item": rng.integers(0, 12, n)}
    columns["word"] = (room * 3 + rng.integers(0, 3, n)) % 50 + 50 * rng.integers(0, 2, n)  # sparsely crossed
    columns["row"] = np.arange(n)
    x, z, f = rng.normal(2, 1, n), rng.normal(size=n), rng.choice(["a", "b", "c"], n)

    def effect(group, sd):
        return rng.normal(0, sd, columns[group].max() + 1)[columns[group]]

    eta = 0.3 * (x - 2) + 0.4 * (f == "b") + sum(effect(g, 0.5) for g in ("pupil", "room", "school", "item", "word"))
    eta += (x - 2) * (effect("room", 0.4) + effect("item", 0.3)) + z * effect("room", 0.4)
    w, exposure, trials = rng.uniform(0.5, 2, n), rng.uniform(1, 3, n), rng.integers(1, 9, n)
    chance = 1 / (1 + np.exp(-eta))
    wins = rng.binomial(trials, chance)
    responses = {
        "y": eta + rng.normal(0, 0.7, n),
        "count": rng.poisson(exposure * np.exp(eta / 1.5)),
        "yes": rng.binomial(1, chance),
        "wins": wins,
        "losses": trials - wins,
        "spread": rng.poisson(rng.gamma(2, np.exp(eta / 1.5) / 2) * 3),
        "time": rng.gamma(8, 40 * np.exp(eta / 6)),
    }
    columns["team"] = [f"{a};{b}" if a != b else str(a) for a, b in zip(room, rng.integers(0, 20, n), strict=True)]
    columns["day"] = room + 0.5 * (pupil % 2)
    frame = pd.DataFrame(columns | responses | {"x": x, "z": z, "f": f, "w": w, "exposure": exposure})
    return frame.sample(frac=1, random_state=seed)


def table(seed=1):
    return _table(seed).copy()


@dataclass(frozen=True)
class Shape:
    formula: str
    options: dict = field(default_factory=dict)

    def fit(self, data=None, formula=None, **options):
        return mm.fit(formula or self.formula, table() if data is None else data, **self.options | options)

    @property
    def gaussian(self):
        return "family" not in self.options


POISSON, BINOMIAL = {"family": "poisson"}, {"family": "binomial"}
NEGATIVE_BINOMIAL, GAMMA = {"family": "negative_binomial"}, {"family": "gamma"}
SHAPES = {
    "regression": Shape("y ~ x + f"),
    "no fixed effects": Shape("y ~ 0 + (1 | room)"),
    "intercept": Shape("y ~ x + f + (1 | room)"),
    "slopes": Shape("y ~ x + f + (x + z | room)", {"reml": False}),
    "independent": Shape("y ~ x + f + (x + z || room)"),
    "two terms on a group": Shape("y ~ x + (1 | room) + (0 + z | room)"),
    "nested": Shape("y ~ x + (1 | school) + (x | room) + (1 | pupil)"),
    "crossed": Shape("y ~ x + f + (x | room) + (x | item)"),
    "sparsely crossed": Shape("y ~ x + (1 | word) + (1 | pupil)", {"reml": False}),
    "nested and crossed": Shape("y ~ x + (x | pupil) + (1 | room) + (1 | word) + (z || item)"),
    "nested, fully crossed": Shape("y ~ x + (1 | school) + (x | room) + (x | item)"),
    "weighted": Shape("y ~ poly(x, 2) + offset(z / 5) + (x | room)", {"weights": "w"}),
    "poisson regression": Shape("count ~ x + f + offset(log(exposure))", POISSON),
    "poisson slopes": Shape("count ~ x + f + offset(log(exposure)) + (x | room)", POISSON),
    "poisson nested": Shape("count ~ x + (1 | row) + (1 | room) + (1 | item)", POISSON | {"weights": "w"}),
    "binary crossed": Shape("yes ~ x + f + (1 | room) + (1 | item)", BINOMIAL),
    "binomial sparse": Shape("cbind(wins, losses) ~ x + (x | pupil) + (1 | school) + (1 | word)", BINOMIAL),
    "probit": Shape("yes ~ x + f + (1 | room) + (1 | item)", BINOMIAL | {"link": "probit"}),
    "cloglog": Shape("cbind(wins, losses) ~ x + (x | room)", BINOMIAL | {"link": "cloglog"}),
    "negative binomial": Shape("spread ~ x + f + (x | room) + (1 | item)", NEGATIVE_BINOMIAL | {"weights": "w"}),
    "negative binomial regression": Shape("spread ~ x + offset(log(exposure))", NEGATIVE_BINOMIAL),
    "gamma": Shape("time ~ x + f + (1 | school) + (1 | pupil)", GAMMA),
    "gamma inverse": Shape("time ~ x + (1 | room) + (1 | item)", GAMMA | {"link": "inverse"}),
    "quadrature": Shape("yes ~ x + f + (1 | pupil)", BINOMIAL | {"nagq": 7}),
    "quadrature slopes": Shape("spread ~ x + (x | room)", NEGATIVE_BINOMIAL | {"nagq": 4}),
    "quadrature two terms": Shape("count ~ x + (1 | room) + (0 + z | room)", POISSON | {"nagq": 3}),
    "members": Shape("y ~ x + f + (x | members(team)) + (1 | pupil)"),
    "members alone": Shape("count ~ x + (1 | members(team, average=TRUE))", POISSON),
    "process": Shape("y ~ x + f + gp(day, kernel='matern52') + (1 | item)"),
    "approximate process": Shape("count ~ x + gp(exposure, k=12)", POISSON),
    "known errors": Shape("se(y, w / 3) ~ x + f + (1 | row) + (1 | room)"),
}


@cache
def fitted(name):
    return SHAPES[name].fit()
