"""The errors and warnings that mmreport raises."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


class ModelError(ValueError):
    """The formula or an option describes a model that cannot be fitted. The text names the cause and the remedy."""


class DataError(ValueError):
    """The table or file cannot be used as it is. The text names the cause and the remedy."""


class RenderError(RuntimeError):
    """A page could not be rendered. Any earlier output is left as it was."""


class ParameterError(RenderError, ValueError):
    """A page's parameter is unknown, is declared wrongly, or was given a value that it does not allow."""


class ClaimError(RenderError):
    """The results do not bear out something that a page claims."""


class NuggetWarning(UserWarning):
    """The noise is so small beside an exact Gaussian process that its nugget affects the estimates."""


class ConvergenceWarning(UserWarning):
    """A fit did not reach a certified maximum of the likelihood, or a sampler's chains cannot be trusted."""


def whole_number(value: Any, subject: str, least: int = 1) -> int:
    """Return a count, or refuse it in a sentence that begins with `subject`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{subject} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def confidence_level(level: Any) -> float:
    """Return a confidence level, or refuse it."""
    return _share(level, "The confidence level", 0.95)


def significance_level(alpha: Any) -> float:
    """Return the level of a test, or refuse it."""
    return _share(alpha, "alpha", 0.05)


def _share(value: Any, subject: str, example: float) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ModelError(f"{subject} must lie between 0 and 1, such as {example}, not {value!r}.")
    return float(value)


def one_of(value: Any, choices: Sequence[Any], option: str) -> Any:
    """Return the value of an option, or refuse it with a list of the choices."""
    if not isinstance(value, str | Integral) or value not in choices:
        listed = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
        raise ModelError(f"{option} must be {listed}, not {value!r:.60}.")
    return value
