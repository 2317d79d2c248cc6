"""Prior distributions for `Fit.sample`. On a positive parameter, a distribution is cut off at zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

from mmreport.errors import ModelError

__all__ = ["Prior", "exponential", "flat", "gamma", "inverse_gamma", "lkj", "lognormal", "normal", "student_t"]

# Each gives the log density, less a constant, and its derivative.
_REAL: dict[str, Callable[..., tuple[float, float]]] = {
    "flat": lambda x: (0.0, 0.0),
    "normal": lambda x, mean, sd: (-(((x - mean) / sd) ** 2) / 2, (mean - x) / sd**2),
    "student_t": lambda x, df, centre, scale: (
        -(df + 1) / 2 * math.log1p(((x - centre) / scale) ** 2 / df),
        (df + 1) * (centre - x) / (df * scale**2 + (x - centre) ** 2),
    ),
}
_POSITIVE: dict[str, Callable[..., tuple[float, float]]] = {
    "exponential": lambda x, rate: (-rate * x, -rate),
    "gamma": lambda x, shape, rate: ((shape - 1) * math.log(x) - rate * x, (shape - 1) / x - rate),
    "inverse_gamma": lambda x, shape, scale: (-(shape + 1) * math.log(x) - scale / x, (scale / x - shape - 1) / x),
    "lognormal": lambda x, mean, sd: (
        -(((math.log(x) - mean) / sd) ** 2) / 2 - math.log(x),
        ((mean - math.log(x)) / sd**2 - 1) / x,
    ),
}
_DENSITIES = _REAL | _POSITIVE


@dataclass(frozen=True, repr=False)
class Prior:
    """A distribution, as the functions of this module make it."""

    name: str
    arguments: tuple[float, ...]

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{value:.4g}' for value in self.arguments)})"

    def log_density(self, value: float) -> tuple[float, float]:
        """The log density, less a constant, and its derivative."""
        return _DENSITIES[self.name](value, *self.arguments)


def suited_to(kind: str) -> list[str]:
    """The names of the distributions that a kind of parameter may have."""
    if kind == "correlation":
        return ["lkj"]
    return [*_REAL] if kind == "coefficient" else [name for name in _DENSITIES if name != "flat"]


def _checked(name: str, **arguments: float) -> Prior:
    for label, value in arguments.items():
        signed = label in ("mean", "centre")
        if not (isinstance(value, Real) and math.isfinite(value) and (signed or value > 0)):
            raise ModelError(
                f"In {name}(), {label} must be a {'finite' if signed else 'positive'} number, not {value!r}."
            )
    return Prior(name, tuple(map(float, arguments.values())))


def flat() -> Prior:
    """The same density everywhere. For coefficients only."""
    return _checked("flat")


def normal(mean: float, sd: float) -> Prior:
    """The normal distribution."""
    return _checked("normal", mean=mean, sd=sd)


def student_t(df: float, centre: float, scale: float) -> Prior:
    """Student's t distribution, which is Cauchy's when `df` is 1."""
    return _checked("student_t", df=df, centre=centre, scale=scale)


def exponential(rate: float) -> Prior:
    """The exponential distribution, with mean 1 / `rate`."""
    return _checked("exponential", rate=rate)


def gamma(shape: float, rate: float) -> Prior:
    """The gamma distribution, with mean `shape` / `rate`."""
    return _checked("gamma", shape=shape, rate=rate)


def inverse_gamma(shape: float, scale: float) -> Prior:
    """The distribution of `scale` over a gamma variable with rate 1."""
    return _checked("inverse_gamma", shape=shape, scale=scale)


def lognormal(mean: float, sd: float) -> Prior:
    """The distribution whose logarithm has this mean and SD."""
    return _checked("lognormal", mean=mean, sd=sd)


def lkj(eta: float) -> Prior:
    """For a correlation matrix, the density det(R) ** (`eta` − 1): uniform at 1, and nearer to zero above that."""
    return _checked("lkj", eta=eta)
