"""Variances that the design cannot determine, whatever the response. The likelihood is flat along them."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from mmreport.core.problem import Problem, Term
from mmreport.core.views import Matrix
from mmreport.inference.nesting import same_groups
from mmreport.model import Model
from mmreport.model.design import RandomTerm

_FLAT = 1e-9


def unidentified(model: Model, problem: Problem) -> Iterator[str]:
    """Describe each such variance, with the remedy."""
    terms = model.design.random
    for core in sorted((t for t in problem.terms if terms[t.position].is_grouping), key=lambda term: term.position):
        term = terms[core.position]
        if term.n_levels <= len(problem.x) and _is_fixed_too(term, problem):
            yield (
                f"The fixed effects already give each level of {term.group} its own {' and '.join(term.columns)}, "
                f"so the variance between levels is unknown. The model should have {term.group} as fixed or random, "
                "not both."
            )
        elif model.family.name == "binomial" and term.n_levels == model.trials.sum():
            yield (
                f"Each level of {term.group} holds a single trial, so its variance cannot be told from the size of the "
                "coefficients. Its random term should be removed."
            )
        elif core.width > 1 and _has_flat_direction(term, core, model.family.has_scale):
            yield (
                f"The data cannot determine every variance and correlation of {', '.join(term.columns)} for "
                f"{term.group}, usually because a predictor does not vary within levels of {term.group}. The "
                "coefficients are sound, but those variances are arbitrary. That predictor should be removed from the "
                "random term."
            )
    for one, other in combinations((term for term in terms if term.is_grouping), 2):
        if set(one.columns) & set(other.columns) and same_groups(one.codes, other.codes):
            yield (
                f"{one.group} and {other.group} divide the rows into the same groups, so only the sum of their "
                "variances can be estimated. One of the two terms should be removed."
            )


def _is_fixed_too(term: RandomTerm, problem: Problem) -> bool:
    """Whether the whitened X, which is orthonormal, leaves nothing of the term's columns."""
    codes = term.codes if problem.order is None else term.codes[problem.order]
    z = problem.arrange(term.values)
    explained = sum(
        np.square(np.bincount(codes, x * column)).sum() / (column @ column) for column in z for x in problem.x
    )
    return explained > (1 - _FLAT) * len(z) * len(codes)


def _has_flat_direction(term: RandomTerm, core: Term, with_residual: bool) -> bool:
    """Whether the parameters' changes in the response's covariance, with the residual's, are linearly dependent."""
    z, k = np.einsum("ij,jn->in", core.basis.map, term.values), core.width
    blocks = np.array([np.bincount(term.codes, a * b) for a in z for b in z])  # each level's ZᵀZ
    v = core.structure.spanning(k)
    changes = np.einsum("ia,ib->iab", v, v)
    fourth: Matrix = (blocks @ blocks.T).reshape(k, k, k, k).transpose(0, 2, 1, 3).reshape(k * k, k * k)
    changes = changes.reshape(len(v), -1)
    gram = changes @ fourth @ changes.T
    if with_residual:
        traces = changes @ blocks.sum(axis=1)
        gram = gram - np.outer(traces, traces) / len(term.codes)
    values = np.linalg.eigvalsh(gram)
    return values[0] < _FLAT * values[-1]
