"""Bird counts in woods over calendar years: the design on which lme4's checks go wrong."""

import numpy as np
import pandas as pd

INTERCEPT, SLOPE = "count ~ year + dist + (1 | wood)", "count ~ year + dist + (1 + year | wood)"


def survey(seed, sd=0.6, slope_sd=0.0):
    rng, wood = np.random.default_rng(seed), np.repeat(np.arange(15), 20)
    year, dist = np.tile(np.arange(2001, 2021), 15), rng.uniform(50, 3000, 15)[wood]
    trend = rng.normal(-0.3, slope_sd, 15)[wood] * (year - 2010.5) / 10
    eta = 1 + rng.normal(0, sd, 15)[wood] + trend + 0.25 * (dist - 1500) / 1000
    return pd.DataFrame({"count": rng.poisson(np.exp(eta)), "wood": wood, "year": year, "dist": dist})


def recoded(data, centre, scale):
    year, dist = data["year"] - 2010.5 * centre, data["dist"] - 1500 * centre
    return data.assign(year=year / (10 if scale else 1), dist=dist / (1000 if scale else 1))
