"""The random effects' estimates in the user's units, and their tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mmreport.core.objective import Objective
from mmreport.core.optimum import Optimum
from mmreport.core.problem import Problem
from mmreport.core.views import Matrix, Vector
from mmreport.model import Model
from mmreport.model.design import RandomTerm


@dataclass(frozen=True, eq=False)
class Effects:
    """One random term's estimates."""

    term: RandomTerm
    factor: Matrix  # the effects' covariance is factor @ factor.T
    modes: Matrix  # (effects, levels)
    empty: Matrix  # combinations of the whitened effects, one to a row, that have no variance
    to_user: Matrix  # effects = to_user @ whitened effects

    @property
    def sds(self) -> Vector:
        """The standard deviations."""
        return np.linalg.norm(self.factor, axis=1)


def in_user_units(model: Model, problem: Problem, optimum: Optimum) -> list[Effects]:
    """Undo the whitening and the order of elimination."""
    found = {}
    for term, lambda_ in zip(problem.terms, optimum.lambdas, strict=True):
        to_user, modes = term.basis.map.T, optimum.modes[term.effects].reshape(term.width, -1)
        found[term.position] = Effects(
            model.design.random[term.position],
            optimum.sigma * to_user @ lambda_,
            np.einsum("ij,jk->ik", to_user * (to_user @ lambda_).any(axis=1, keepdims=True), modes),
            term.structure.empty_directions(lambda_),
            to_user,
        )
    return [found[position] for position in sorted(found)]


def borrow(earlier: Sequence[Effects], sigma: float, model: Model, problem: Problem) -> list[Matrix | None]:
    """For each term, the whitened Λ of an earlier fit's term for the same group and effects, if there is one."""
    lambdas: list[Matrix | None] = []
    for term in problem.terms:
        wanted = model.design.random[term.position]
        donors = (e for e in earlier if e.term.group == wanted.group and set(wanted.columns) <= set(e.term.columns))
        if (donor := next(donors, None)) is None:
            lambdas.append(None)
            continue
        factor = term.basis.whitened(donor.factor[[donor.term.columns.index(name) for name in wanted.columns]]) / sigma
        axes, sds, _ = np.linalg.svd(factor)
        lambdas.append(axes[:, : len(sds)] * sds @ np.eye(len(sds), len(axes)))
    return lambdas


def widest_group(problem: Problem, optimum: Optimum, model: Model) -> tuple[str | None, float]:
    """The group whose effects are largest beside σ, and their size."""
    pairs = zip(problem.terms, optimum.lambdas, strict=True)
    sizes = [(float(np.abs(lambda_).max()), model.design.random[term.position].group) for term, lambda_ in pairs]
    return max(sizes)[::-1] if sizes else (None, 0.0)


def separating_groups(model: Model) -> tuple[str, ...]:
    """The groups within whose levels a binomial outcome never varies, though most levels have several trials."""
    if model.family.name != "binomial":
        return ()
    groups = []
    for term in model.design.random:
        if "Intercept" in term.columns:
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


def mode_table(effects: Sequence[Effects], objective: Objective) -> pd.DataFrame:
    """The conditional modes, with standard deviations that take β and the variances as known."""
    positions = (term.position for term in objective.problem.terms)
    covariances = dict(zip(positions, objective.conditional_covariances(), strict=True))
    tables = []
    for position, each in enumerate(effects):
        variances = np.einsum("ia,abj,ib->ij", each.to_user, covariances[position], each.to_user)
        errors = objective.sigma * np.sqrt(variances.clip(0)) * (each.sds > 0)[:, None]
        for name, modes, error in zip(each.term.columns, each.modes, errors, strict=True):
            columns = {"level": each.term.levels, "term": name, "estimate": modes, "std_error": error}
            tables.append(pd.DataFrame({"group": each.term.group, **columns}))
    empty = pd.DataFrame(columns=["group", "level", "term", "estimate", "std_error"])
    return pd.concat(tables, ignore_index=True) if tables else empty
