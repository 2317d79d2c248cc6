"""The random effects' estimates in the user's units, and their tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, cast

import numpy as np
import pandas as pd

from mmreport.core.climb import Optimum
from mmreport.core.conditional import Conditional
from mmreport.core.covariance import NUGGET
from mmreport.core.problem import Problem, Term
from mmreport.core.process import ExactProcess, Process
from mmreport.core.structures import Structure
from mmreport.core.views import Matrix, Vector
from mmreport.errors import DataError
from mmreport.model import Model
from mmreport.model.design import RandomTerm

_POSITIONS = 2000  # new positions interpolated together


@dataclass(frozen=True, eq=False)
class Effects:
    """One random term's estimates."""

    term: RandomTerm
    factor: Matrix  # the effects' covariance is factor @ factor.T
    modes: Matrix  # (effects, levels)
    empty: Matrix  # combinations of the whitened effects, one to a row, that have no variance
    to_user: Matrix  # effects = to_user @ whitened effects
    structure: Structure
    lengths: Vector  # a process's log length scales, relative to its largest distance

    @property
    def sds(self) -> Vector:
        """The standard deviations."""
        return np.linalg.norm(self.factor, axis=1)

    def contribution(self, term: RandomTerm) -> Vector:
        """The term's part of the linear predictor of the rows that `term` describes, fitted or new."""
        if not self._interpolates(term):
            return term.times(self.modes)
        pieces = [known @ (dual.T @ self.modes[0]) for known, dual in self._kriging(term)]
        return term.times(np.concatenate([[], *pieces])[None])

    def weights(self, term: RandomTerm) -> tuple[Any, Vector]:
        """Those rows' sparse weights on the fitted levels, and the variance of what the levels leave open."""
        weights, unseen = term.weights, term.unseen
        if self._interpolates(term):
            pieces = list(self._kriging(term))
            by_position = np.vstack([known @ dual.T for known, dual in pieces])
            left = np.concatenate([1 + NUGGET - np.square(known).sum(axis=1) for known, _ in pieces])
            weights, unseen = type(weights)(weights @ by_position), weights @ left.clip(0)
        return weights, unseen * self.variances(term)

    def variances(self, term: RandomTerm) -> Vector:
        """The variance of one level's effects at each of those rows' values."""
        return np.square(np.einsum("ab,an->bn", self.factor, term.values)).sum(axis=0)

    @cached_property
    def across_levels(self) -> Matrix | None:
        """A root of the correlation between a process's levels; None where the levels are independent."""
        return self.structure.fresh().correlation(self.lengths).root if isinstance(self.structure, Process) else None

    def row_variances(self, term: RandomTerm) -> Vector:
        """The variance that the term gives the linear predictor of each of those rows, before any data."""
        if term.members is None or isinstance(self.structure, ExactProcess):
            return self.variances(term)
        by_level = np.ones(term.n_levels) if self.across_levels is None else np.square(self.across_levels.diagonal())
        return self.variances(term) * (term.members.power(2) @ by_level + term.unseen)

    def _interpolates(self, term: RandomTerm) -> bool:
        return isinstance(self.structure, ExactProcess) and term.process is not self.term.process

    def _kriging(self, term: RandomTerm) -> Iterator[tuple[Matrix, Matrix]]:
        assert isinstance(self.structure, ExactProcess) and term.process
        structure, positions = cast(ExactProcess, self.structure.fresh()), term.process.positions
        for first in range(0, max(len(positions), 1), _POSITIONS):
            yield (
                structure.kriging(self.lengths, positions[first : first + _POSITIONS]),
                structure.correlation(self.lengths).dual,
            )


def in_user_units(model: Model, problem: Problem, optimum: Optimum) -> list[Effects]:
    """Undo the whitening and the order of elimination."""
    found = {}
    for term, lambda_, lengths in zip(problem.terms, optimum.lambdas, optimum.lengths, strict=True):
        to_user, modes = term.basis.map.T, optimum.modes[term.effects].reshape(term.width, -1)
        found[term.position] = Effects(
            model.design.random[term.position],
            optimum.scale * to_user @ lambda_,
            np.einsum("ij,jk->ik", to_user * (to_user @ lambda_).any(axis=1, keepdims=True), modes),
            term.structure.empty_directions(lambda_),
            to_user,
            term.structure,
            lengths,
        )
    return [found[position] for position in sorted(found)]


def borrow(earlier: Sequence[Effects], sigma: float, model: Model, problem: Problem) -> list[Matrix | None]:
    """For each term, the whitened Λ of an earlier fit's term for the same group and effects, if there is one."""
    lambdas: list[Matrix | None] = []
    for term in problem.terms:
        wanted = model.design.random[term.position]
        donors = (e for e in earlier if e.term.group == wanted.group and set(wanted.columns) <= set(e.term.columns))
        donor = next(donors, None)
        rows = [donor.term.columns.index(name) for name in wanted.columns] if donor else []
        lambdas.append(whitened_lambda(term, donor.factor[rows] / sigma) if donor else None)
    return lambdas


def whitened_lambda(term: Term, factor: Matrix) -> Matrix:
    """A square whitened Λ with the covariance of a factor in the user's units, which may have any number of columns."""
    axes, sds, _ = np.linalg.svd(term.basis.whitened(factor))
    return axes[:, : len(sds)] * sds @ np.eye(len(sds), len(axes))


def widest_group(problem: Problem, optimum: Optimum, model: Model) -> tuple[str | None, float]:
    """The group whose effects are largest beside σ, and their size."""
    pairs = zip(problem.terms, optimum.lambdas, strict=True)
    sizes = [(float(np.abs(lambda_).max()), model.design.random[term.position].group) for term, lambda_ in pairs]
    return max(sizes)[::-1] if sizes else (None, 0.0)


def saturation(problem: Problem) -> str:
    """The cause and remedy of a vanishing residual, if there are enough effects to pass through every row."""
    random, rows = problem.pattern.size, problem.x.shape[1]
    if not problem.is_saturated:
        return ""
    return (
        f"{random} random effects can fit the {rows} rows exactly, and the likelihood is highest when they do. "
        "The model needs fewer random terms or slopes, or more rows."
    )


def no_residual_error(model: Model, problem: Problem, optimum: Optimum) -> DataError:
    """The refusal of a model that fits its response exactly."""
    group, size = widest_group(problem, optimum, model)
    if not size:
        return DataError(f"The predictors fit {model.response} exactly. Remove the one that it was computed from.")
    if cause := saturation(problem):
        return DataError(f"No residual variance is left: {cause}")
    return DataError(
        f"The response {model.response} does not vary within levels of {group}, beyond what the predictors explain, "
        f"so no residual variance is left. Use one row for each {group}, with no term for it."
    )


def separating_groups(model: Model) -> tuple[str, ...]:
    """The groups within whose levels a binomial outcome never varies, though most levels have several trials."""
    if model.family.name != "binomial":
        return ()
    groups = []
    for term in model.design.random:
        if term.is_grouping and "Intercept" in term.columns:
            successes, trials = (np.bincount(term.codes, counts) for counts in (model.y, model.trials))
            if ((successes == 0) | (successes == trials)).all() and trials.max() > 1:
                groups.append(term.group)
    return tuple(groups)


def variance_table(effects: Sequence[Effects], sigma: float | None) -> pd.DataFrame:
    """Each term's SDs and then its correlations, and the residual SD last."""
    rows: list[tuple[str, str, str | None, float]] = []
    for each in effects:
        group, names, sds = each.term.group, each.term.columns, each.sds
        rows += [(group, name, None, sd) for name, sd in zip(names, sds, strict=True)]
        for i, j in () if each.term.independent else combinations(range(len(names)), 2):
            correlation = each.factor[i] @ each.factor[j] / (sds[i] * sds[j]) if sds[i] * sds[j] else np.nan
            rows.append((group, names[i], names[j], np.clip(correlation, -1, 1)))
    if sigma is not None:
        rows.append(("Residual", "", None, sigma))
    return pd.DataFrame(rows, columns=["group", "term", "term2", "estimate"]).astype({"estimate": float})


def mode_table(effects: Sequence[Effects], conditional: Conditional, scale: float) -> pd.DataFrame:
    """The conditional modes, with standard deviations that take β and the variances as known."""
    positions = (term.position for term in conditional.problem.terms)
    covariances = dict(zip(positions, conditional.by_level(), strict=True))
    tables = []
    for position, each in enumerate(effects):
        variances = np.einsum("ia,abj,ib->ij", each.to_user, covariances[position], each.to_user)
        errors = scale * np.sqrt(variances.clip(0)) * (each.sds > 0)[:, None]
        for name, modes, error in zip(each.term.columns, each.modes, errors, strict=True):
            columns = {"level": each.term.levels, "term": name, "estimate": modes, "std_error": error}
            tables.append(pd.DataFrame({"group": each.term.group, **columns}))
    empty = pd.DataFrame(columns=["group", "level", "term", "estimate", "std_error"])
    return pd.concat(tables, ignore_index=True) if tables else empty
