"""Distributions of the response, and the links from their means to the linear predictor."""

# ruff: noqa: D102 (the methods are described once, on Family)

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from mmreport.data.table import suggest
from mmreport.errors import DataError, ModelError
from mmreport.model.links import LINKS, Link
from mmreport.model.sample import Sample


@dataclass(frozen=True)
class Family(ABC):
    """A distribution with a link. A binomial mean is a proportion.

    Attributes
    ----------
    name : str
    link : Link
    links : tuple of str
        The links that the family allows; the first is its default.
    has_scale : bool
        Whether a residual variance is estimated.
    """

    link: Link
    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    has_scale: ClassVar[bool] = False

    @abstractmethod
    def variance(self, mu: NDArray, dispersion: float) -> NDArray:
        """Return the variance of an observation with weight 1 and one trial."""

    @abstractmethod
    def deviance(self, y: NDArray, mu: NDArray, dispersion: float) -> NDArray:
        """Return the unit deviances, before weights and trials, and not divided by a residual variance."""

    @abstractmethod
    def draw(
        self, rng: np.random.Generator, mu: NDArray, dispersion: float, weights: NDArray, trials: NDArray
    ) -> NDArray:
        """Draw a response for each mean in `mu`, whose last axis is the rows."""

    def validate(self, y: NDArray, trials: NDArray, name: str, sample: Sample) -> None:
        """Refuse a response that the family cannot describe."""
        low, high = y.min(), y.max()
        if not -np.inf < low <= high < np.inf:
            sample.require(np.isfinite(y), y, f"The response {name}", "Give every fitted row a finite value.")
        if low == high:
            raise DataError(
                f"The response {name} is constant: it is {low:g} in every row used.{sample.losses} Check the column."
            )


class Gaussian(Family):
    """Normal errors with variance ``dispersion / weight``."""

    name, links, has_scale = "gaussian", ("identity",), True

    def variance(self, mu: NDArray, dispersion: float) -> NDArray:
        return np.full(np.shape(mu), float(dispersion))

    def deviance(self, y: NDArray, mu: NDArray, dispersion: float) -> NDArray:
        return (y - mu) ** 2

    def draw(
        self, rng: np.random.Generator, mu: NDArray, dispersion: float, weights: NDArray, trials: NDArray
    ) -> NDArray:
        return mu + np.sqrt(dispersion / weights) * rng.standard_normal(np.shape(mu))


class KnownErrors(Gaussian):
    """Normal errors whose variance is ``1 / weight``, as ``se(y, errors)`` states."""

    has_scale = False


class Poisson(Family):
    """Counts whose variance is their mean."""

    name, links = "poisson", ("log",)

    def variance(self, mu: NDArray, dispersion: float) -> NDArray:
        return mu

    def deviance(self, y: NDArray, mu: NDArray, dispersion: float) -> NDArray:
        return 2 * _divergence(y, mu)

    def draw(
        self, rng: np.random.Generator, mu: NDArray, dispersion: float, weights: NDArray, trials: NDArray
    ) -> NDArray:
        return np.asarray(rng.poisson(mu), np.float64)

    def validate(self, y: NDArray, trials: NDArray, name: str, sample: Sample) -> None:
        remedy = "Counts must be whole and not negative. For a rate, model the count with offset(log(exposure))."
        sample.require(is_count(y), y, f"The response {name}", remedy)
        super().validate(y, trials, name, sample)


class Binomial(Family):
    """Successes in a known number of trials."""

    name, links = "binomial", ("logit", "probit", "cloglog")

    def variance(self, mu: NDArray, dispersion: float) -> NDArray:
        return mu * (1 - mu)

    def deviance(self, y: NDArray, mu: NDArray, dispersion: float) -> NDArray:
        return 2 * (_divergence(y, mu) + _divergence(1 - y, 1 - mu))

    def draw(
        self, rng: np.random.Generator, mu: NDArray, dispersion: float, weights: NDArray, trials: NDArray
    ) -> NDArray:
        return np.asarray(rng.binomial(np.asarray(trials, np.int64), mu), np.float64)

    def validate(self, y: NDArray, trials: NDArray, name: str, sample: Sample) -> None:
        remedy = (
            "Successes must be whole numbers between 0 and the number of trials. Give a response of 0 and 1, "
            "cbind(successes, failures), or proportions with the trials as weights."
        )
        sample.require(is_count(y) & (y <= trials), y, f"The response {name}", remedy)
        super().validate(y / trials, trials, name, sample)


class NegativeBinomial(Poisson):
    """Counts with variance ``mu + dispersion * mu**2``. The shape, or size, is ``1 / dispersion``."""

    name = "negative_binomial"

    def variance(self, mu: NDArray, dispersion: float) -> NDArray:
        return mu + dispersion * mu**2

    def deviance(self, y: NDArray, mu: NDArray, dispersion: float) -> NDArray:
        excess = (y + 1 / dispersion) * np.log1p((y - mu) / (mu + 1 / dispersion)) - (y - mu)
        return 2 * np.maximum(_divergence(y, mu) - excess, 0)

    def draw(
        self, rng: np.random.Generator, mu: NDArray, dispersion: float, weights: NDArray, trials: NDArray
    ) -> NDArray:
        return super().draw(rng, rng.gamma(1 / dispersion, mu * dispersion), dispersion, weights, trials)


class Gamma(Family):
    """Positive measurements with variance ``dispersion * mu**2``. The shape is ``1 / dispersion``."""

    name, links, has_scale = "gamma", ("log", "inverse"), True

    def variance(self, mu: NDArray, dispersion: float) -> NDArray:
        return dispersion * mu**2

    def deviance(self, y: NDArray, mu: NDArray, dispersion: float) -> NDArray:
        return 2 * _divergence(np.ones(np.shape(mu)), y / mu)

    def draw(
        self, rng: np.random.Generator, mu: NDArray, dispersion: float, weights: NDArray, trials: NDArray
    ) -> NDArray:
        return np.maximum(rng.gamma(1 / dispersion, mu * dispersion), np.finfo(float).tiny)

    def validate(self, y: NDArray, trials: NDArray, name: str, sample: Sample) -> None:
        remedy = "The gamma family needs values above zero. Leave those rows out, or choose another family."
        sample.require(y > 0, y, f"The response {name}", remedy)
        super().validate(y, trials, name, sample)


_FAMILIES = {family.name: family for family in (Gaussian, Poisson, Binomial, NegativeBinomial, Gamma)}
# Other packages' names for it, which are spelt more like "binomial".
_NEGATIVE_BINOMIAL = re.compile(r"nb|neg|.*\.nb$", re.I)


def make_family(name: str, link: str | None = None, *, known_errors: bool = False) -> Family:
    """Return the family of that name, with its default link unless another is named."""
    family = _FAMILIES.get(str(name).lower())
    if family is None:
        meant = NegativeBinomial.name if _NEGATIVE_BINOMIAL.match(str(name)) else str(name)
        nearest = suggest(meant, list(_FAMILIES))
        raise ModelError(f"Unknown family {name!r}.{nearest} Choose from {', '.join(_FAMILIES)}.")
    if link is not None and link not in family.links:
        raise ModelError(f"The {family.name} family has no link {link!r}. Choose from {', '.join(family.links)}.")
    if known_errors and family is not Gaussian:
        raise ModelError(f"se() gives the errors of a Gaussian response. Remove it, or the {family.name} family.")
    return (KnownErrors if known_errors else family)(LINKS[link or family.links[0]])


def is_count(values: NDArray) -> NDArray[np.bool_]:
    """Mark the finite whole numbers that are not negative."""
    return (values >= 0) & (values == np.rint(values)) & (values < np.inf)


def _divergence(y: NDArray, mu: NDArray) -> NDArray:
    from scipy.special import kl_div

    return np.maximum(kl_div(y, mu), 0)  # rounding can leave it just below 0, and residuals take its root
