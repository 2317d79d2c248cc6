"""Type II and III tests of the fixed terms.

Each hypothesis is built from the terms' columns with an indicator for every level, so no contrast enters it. A
term's hypothesis is what the model adds to the terms that do not contain it, made orthogonal to the hypotheses of
those that do. The two types differ in what contains what, and in the sense of orthogonal.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.core.threads import blas_threads
from mmreport.core.views import Matrix
from mmreport.core.whiten import whiten
from mmreport.errors import one_of
from mmreport.inference.combinations import SATTERTHWAITE, JointTest, df_method, joint_test, wobble_of
from mmreport.inference.engine import is_gaussian
from mmreport.inference.record import Fitted
from mmreport.model.variables import Term, Variable


def anova(fitted: Fitted, type: int = 3, df: str = SATTERTHWAITE) -> pd.DataFrame:
    """Test each fixed term: by F in a Gaussian model, and by Wald's chi-square otherwise."""
    terms = {label: term for label, term in fitted.model.terms.items() if term.variables}
    tests = np.reshape(term_tests(fitted, terms.values(), type, df), (-1, len(JointTest._fields)))
    columns = dict(zip(JointTest._fields, tests.T, strict=True)) | {"num_df": tests[:, 0].astype(int)}
    return pd.DataFrame(columns, pd.Index(list(terms), name="term"))


def term_tests(fitted: Fitted, terms: Iterable[Term], type: int = 3, df: str = SATTERTHWAITE) -> list[JointTest]:
    """The rows of `anova` for some terms."""
    type, method = one_of(type, (2, 3), "type"), df_method(fitted, df)
    wobble_of(fitted, method)  # first, for its factorisations may be worth many threads
    with blas_threads(len(fitted.optimum.beta)):
        space = _Space(fitted, type)
        return [joint_test(fitted, space.hypothesis(term), method) for term in terms]


def contains(outer: Term, inner: Term) -> bool:
    """Whether a term is an interaction of another with something more."""
    return {*inner.variables} < {*outer.variables}


def covariates_at_zero(fitted: Fitted, term: Term) -> list[str]:
    """Name the covariates that a term interacts with. Its Type III test is made where they are zero."""
    partners = (v for other in fitted.model.terms.values() if contains(other, term) for v in other.variables)
    return list(dict.fromkeys(v.name for v in partners if not v.is_factor and v not in term.variables))


class _Space:
    """The terms' columns in whitened coordinates, one to a row. A term that is wholly redundant is left out."""

    def __init__(self, fitted: Fitted, type: int) -> None:
        self.fitted, self.type = fitted, type
        kept = np.isin(np.arange(len(fitted.model.design.columns)), fitted.problem.basis.kept)
        self.terms = [term for term in fitted.model.terms.values() if kept[term.columns].any()]
        self.columns = cache(partial(_indicator_columns, fitted, fitted.model.variable_values()))
        self.covariance = _type_2_covariance(fitted)

    def hypothesis(self, term: Term) -> Matrix:
        """Independent combinations of the whitened coefficients that are zero if the term has no effect."""
        if term not in self.terms:
            return np.empty((0, len(self.covariance)))
        above = [other for other in self.terms if self._contains(other, term)]
        own, higher = self._added(term, above)
        if len(own) and len(higher):
            if self.type == 2:
                pull = higher @ self.covariance
            else:
                containing = np.vstack([self.columns(other) for other in above])
                pull = higher @ containing.T @ containing
            own = own - np.linalg.lstsq(pull @ higher.T, pull @ own.T)[0].T @ higher
        if len(own) < 2 or not is_gaussian(self.fitted.model):
            return own
        alone = sum(bool(each.variables) for each in self.terms) == 1
        return self._as_lmertest(own, term, sequential=alone or (self.type == 2 and bool(above)))

    def _contains(self, outer: Term, inner: Term) -> bool:
        return contains(outer, inner) and (
            self.type == 2 or all(v.is_factor for v in outer.variables if v not in inner.variables)
        )

    def _added(self, term: Term, above: list[Term]) -> tuple[Matrix, Matrix]:
        """Orthonormal bases for what the term adds to the others, and for what the terms above then add."""
        fitted = self.fitted
        if not (above or fitted.redundant or any(term.full)):  # its own coefficients, whatever the number of terms
            return np.linalg.qr(fitted.to_user[:, term.columns])[0].T, np.empty(0)
        order = [other for other in self.terms if other is not term and other not in above] + [term, *above]
        stacked = np.vstack([self.columns(each) for each in order])
        owner = np.repeat(np.arange(len(order)), [len(self.columns(each)) for each in order])
        basis = np.empty(stacked.shape)
        owner = owner[whiten(basis, stacked).kept] - order.index(term)
        basis = basis[: len(owner)] / np.sqrt(len(self.covariance))
        return basis[owner == 0], basis[owner > 0]

    def _as_lmertest(self, rows: Matrix, term: Term, sequential: bool) -> NDArray:
        """Restate a hypothesis as differences from the first level, if `sequential` each adjusted for those before.

        F does not depend on how it is stated, but Satterthwaite's denominator df do, slightly.
        """
        columns = self.columns(term)[np.argsort(~_treatment_columns(term), kind="stable")]
        weights = columns @ rows.T
        weights[np.linalg.norm(weights, axis=1) < 1e-11 * np.linalg.norm(columns, axis=1)] = 0
        leading = whiten(np.empty(weights.shape), weights).kept
        if len(leading) != len(rows):
            return rows
        if not sequential:
            return np.linalg.solve(weights[leading].T, rows)
        root = np.linalg.cholesky(rows @ self.covariance @ rows.T)
        rotation, triangle = np.linalg.qr(np.linalg.solve(root, weights[leading].T))
        return rotation.T @ np.linalg.solve(root, rows) / triangle.diagonal()[:, None]


def _type_2_covariance(fitted: Fitted) -> NDArray:
    """What Type II hypotheses are uncorrelated in: least squares, as in lmerTest, or else the fit itself, as in car."""
    if not is_gaussian(fitted.model):
        return fitted.whitened_vcov
    x, scales = fitted.problem.x, fitted.problem.row_scales
    return np.eye(len(x)) if scales is None else np.linalg.inv(x / scales**2 @ x.T)


def _indicator_columns(fitted: Fitted, values: dict[str, NDArray], term: Term) -> Matrix:
    """A term's columns with an indicator for every level, in whitened coordinates."""
    problem, x = fitted.problem, np.empty((len(_treatment_columns(term)), fitted.nobs))
    replace(term, full=tuple(v.is_factor for v in term.variables)).fill(x, values)
    return _within_contrasts(term, problem.arrange(x) @ problem.x.T / fitted.nobs)


def _within_contrasts(term: Term, columns: Matrix) -> Matrix:
    """Contrasts with too few columns restrict the model. Restrict the indicators in the same way."""
    for axis, variable in enumerate(reversed(term.variables)):
        if variable.contrast and len(variable.suffixes) < _width(variable) - 1:
            spanned = np.linalg.qr(np.column_stack([np.ones(_width(variable)), variable.contrast.matrix]))[0]
            before = int(np.prod([_width(v) for v in term.variables[::-1][:axis]]))
            columns = (spanned @ spanned.T @ columns.reshape(before, len(spanned), -1)).reshape(columns.shape)
    return columns


def _treatment_columns(term: Term) -> NDArray[np.bool_]:
    """Mark those of a term's indicator columns that treatment contrasts would keep."""
    marks = [
        np.arange(_width(v)) >= (v.is_factor and not full) for v, full in zip(term.variables, term.full, strict=True)
    ]
    return reduce(np.kron, reversed(marks), np.ones(1, bool))


def _width(variable: Variable) -> int:
    return len(variable.suffixes if variable.levels is None else variable.levels)
