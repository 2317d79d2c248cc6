"""A seeded experiment: a three-level factor and a covariate within subjects, and an age between them."""

import numpy as np

import mmreport as mm

MAXIMAL = "y ~ f * x + (f * x | subject) + (x | item)"


def experiment():
    rng = np.random.default_rng(11)
    rows = mm.crossed(subject=30, item=12, x=[-0.5, 0.5])
    subject, item, x = rows["subject"].to_numpy() - 1, rows["item"].to_numpy() - 1, rows["x"].to_numpy()
    f = np.array(["a", "b", "c"])[(subject + item) % 3]
    u, v = rng.normal(size=(2, 30))[:, subject], rng.normal(size=(2, 12))[:, item]
    eta = 0.4 * x + 0.3 * (f == "b") + 0.8 * u[0] + 0.9 * u[1] * (f == "c") + 0.7 * v[0] + (0.8 * v[0] + 0.3 * v[1]) * x
    y, yes = eta + rng.normal(size=len(x)), rng.binomial(1, 1 / (1 + np.exp(-1.5 * eta)))
    return rows.assign(f=f, age=np.where(subject < 15, "young", "old"), y=y, yes=yes)
