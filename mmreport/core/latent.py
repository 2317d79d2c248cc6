"""Products with Z and K for callers in Python, and draws of the random effects given everything else."""

import numpy as np

from mmreport.core.factor import Factor, solve
from mmreport.core.jit import kernel
from mmreport.core.pattern import Pattern
from mmreport.core.rows import Rows, collect, expand
from mmreport.core.views import Matrix, Vector, loose
from mmreport.core.workspace import Workspace


def to_rows(space: Workspace, effects: Vector) -> Vector:
    """Zb."""
    out = np.empty((1, space.problem.x.shape[1]))
    _expand(out, effects[None], space.problem.pattern, space.problem.rows, space.scratch)
    return out[0]


def to_effects(space: Workspace, values: Vector) -> Vector:
    """Zᵀv."""
    out = np.empty((1, space.problem.pattern.size))
    _collect(out, values[None], space.problem.pattern, space.problem.rows, space.scratch)
    return out[0]


def perturbed(space: Workspace, values: Vector, rng: np.random.Generator) -> Vector:
    """K(Zᵀv + F⁻ᵀξ) at the last factorisation, for standard normal ξ.

    If v holds noise with covariance W, the sum has covariance M + Σ⁻¹ = K⁻¹, and so the result has covariance K.
    """
    problem, pull = space.problem, to_effects(space, values)
    noise = rng.standard_normal(len(pull))
    for term, views in zip(problem.terms, space.views, strict=True):
        pull[term.effects] += (views.dual @ noise[term.effects].reshape(len(views.dual), -1)).ravel()
    _solve(pull[None], noise[None], problem.pattern, space.factor, space.scratch)
    return pull


@kernel
def _expand(out: Matrix, b: Matrix, pattern: Pattern, rows: Rows, scratch: Vector) -> None:
    expand(loose(out), loose(b), pattern, rows, scratch)


@kernel
def _collect(out: Matrix, x: Matrix, pattern: Pattern, rows: Rows, scratch: Vector) -> None:
    collect(loose(out), loose(x), pattern, rows, scratch)


@kernel
def _solve(x: Matrix, spare: Matrix, pattern: Pattern, factor: Factor, scratch: Vector) -> None:
    solve(loose(x), loose(spare), loose(x), pattern, factor, scratch)
