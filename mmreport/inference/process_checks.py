"""Where a Gaussian process is not the model that was meant: noise at its nugget, too few functions, or no bend."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mmreport.core.covariance import NUGGET
from mmreport.errors import DataError, ModelError
from mmreport.inference.engine import problem_for
from mmreport.model.process import Process
from mmreport.model.special import process_term

if TYPE_CHECKING:
    from mmreport.inference.record import Fitted

_MISSED = 3.0  # the gain in log-likelihood from a larger basis that shows a smaller one to be too small
_OVERDISPERSION = " Overdispersion should be ruled out first, because a larger basis would also absorb it."
_STRAIGHT = 30  # a length scale this many times the span of the data leaves only a straight line within it
_TRIES = 4  # each doubles the number of basis functions


def at_the_nugget(fitted: "Fitted") -> Iterator[str]:
    """Describe each exact process whose nugget is, at a tenth of its positions, a standard error of the noise."""
    for position, term in enumerate(fitted.model.design.random):
        if term.process and term.process.settings.k is None:
            variances = fitted.effects[position].variances(term) / fitted.optimum.scale**2
            ratio = float(np.quantile(NUGGET * (variances * fitted.working_weights) @ term.weights, 0.9))
            if ratio >= math.sqrt(2 / term.n_levels):
                yield (
                    f"The noise has fallen to the nugget of {term.group}, the white noise of a millionth of its SD "
                    "that keeps it computable. The fitted values are sound, but the residual SD, the process's SD and "
                    "its length scale may read low. The remedy is to use k=, which has no nugget, or to add the trend "
                    "as a fixed effect."
                )


def without_a_bend(fitted: "Fitted") -> Iterator[str]:
    """Describe each process whose every length scale has run far past the data, and taken its SD along."""
    for each in fitted.effects:
        if each.term.process and not len(each.empty) and each.lengths.min() > math.log(_STRAIGHT):
            yield (
                f"The data show no bend in {each.term.group}: its length scale is over {_STRAIGHT} times their span, "
                "so it acts as a straight line. Its SD and length scale, and the intercept and its standard error, "
                f"mean nothing. It should be replaced by the fixed {' + '.join(each.term.process.inputs)}, or removed."
            )


def too_few_functions(fitted: "Fitted") -> Iterator[str]:
    """Describe each approximate process that a larger basis fits clearly better, with the `k` that suffices."""
    for position, term in enumerate(fitted.model.design.random):
        if not (term.process and (k := term.process.settings.k)):
            continue
        best, enough, tried = fitted, k, k
        for _ in range(_TRIES):
            tried = math.ceil(tried * 2 ** (1 / len(term.process.inputs)))
            larger = _with_k(fitted, position, tried)
            if larger is not None and larger.loglik > best.loglik + _MISSED:
                best, enough = larger, tried
            elif larger is None or not _neighbours_agree(larger, term.process):
                break
        if enough > k:
            rigid = fitted.model.family.name in ("poisson", "binomial")
            yield (
                f"k={k} is too small for {term.group}: the data vary faster than its basis can, so the rest is "
                f"taken for noise. With k={enough} the log-likelihood is {best.loglik - fitted.loglik:.1f} higher. "
                f"The remedy is k={enough}{' or more' * (best is larger)}.{_OVERDISPERSION * rigid}"
            )


def _neighbours_agree(fitted: "Fitted", process: Process) -> bool:
    """Whether residuals at neighbouring positions are clearly alike, as they are when a basis misses a fast wave."""
    from scipy.spatial import KDTree

    sums = np.bincount(process.places + 1, fitted.residuals("pearson").to_numpy())[1:]
    nearest = KDTree(process.positions).query(process.positions, [2])[1][:, 0]
    return bool(sums @ sums[nearest] > 5 * (sums @ sums) / math.sqrt(len(sums)))


def _with_k(fitted: "Fitted", position: int, k: int) -> "Fitted | None":
    terms = list(fitted.model.design.random)
    process = terms[position].process
    assert process is not None
    try:
        terms[position] = process_term(
            replace(process, settings=replace(process.settings, k=k)), terms[position].values
        )
        model = replace(fitted.model, design=replace(fitted.model.design, random=tuple(terms)))
        return fitted.search(model, fitted.method, problem_for(model))
    except (DataError, ModelError):  # past the limit on the size of a basis
        return None
