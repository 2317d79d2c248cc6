"""The classic procedure's stages: lme4's parameters, its one or two searches, and its checks."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from mmreport.core.classic import checks
from mmreport.core.classic.deviance import LINEAR, Settings
from mmreport.core.classic.optimisers import OPTIMISERS, Task
from mmreport.core.classic.surface import Surface
from mmreport.core.climb import Optimum
from mmreport.core.gaussian import criterion_constant
from mmreport.core.likelihood import Response
from mmreport.core.problem import Problem
from mmreport.core.structures import lower_root
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError
from mmreport.inference.classic import Classic, ClassicRecord, StoppedError
from mmreport.inference.engine import is_gaussian, likelihood_constant, response_for
from mmreport.model import Model

if TYPE_CHECKING:
    from mmreport.inference.record import Fitted

_EDGE = 1e-5  # how near a bound lme4 looks for a better point on it, and how far inside it probes from one


class Entry(NamedTuple):
    """One element of θ: an entry of a term's lower-triangular factor, in the user's units."""

    term: int
    row: int
    column: int


def _theta_entries(model: Model) -> list[Entry]:
    """θ in lme4's order, which takes independent effects as separate terms and sorts the terms by their levels."""
    units = []
    for t, term in enumerate(model.design.random):
        k = len(term.columns)
        triangle = [Entry(t, row, column) for column in range(k) for row in range(column, k)]
        units += [[Entry(t, i, i)] for i in range(k)] if term.independent else [triangle]
    levels = [model.design.random[unit[0].term].n_levels for unit in units]
    if levels != sorted(levels, reverse=True):
        units = [units[i] for i in np.argsort(levels, kind="stable")[::-1]]
    return [entry for unit in units for entry in unit]


def _theta_of(model: Model, factors: Sequence[Matrix]) -> Vector:
    """The θ that gives each term the covariance of the given relative factor."""
    roots = [lower_root(factor) for factor in factors]
    sds = [np.diag(np.linalg.norm(factor, axis=1)) for factor in factors]
    terms = model.design.random
    return np.array(
        [(sds if terms[t].independent else roots)[t][row, column] for t, row, column in _theta_entries(model)]
    )


class ClassicSearch:
    """One run of the classic procedure on one model."""

    def __init__(self, model: Model, reml: bool, problem: Problem, procedure: Classic) -> None:
        _refuse(model, problem)
        self.model, self.problem, self.procedure, self.linear = model, problem, procedure, is_gaussian(model)
        self.entries, self.notes = _theta_entries(model), list[tuple[str, str]]()
        self.lower = np.array([0.0 if row == column else -np.inf for _, row, column in self.entries])
        self.raw = model.design.x[problem.basis.kept]
        self.to_user = _autoscaling(self.raw) if procedure.autoscale else np.eye(len(self.raw))  # of the coefficients
        coded = np.einsum("ji,jn->in", self.to_user, self.raw) if procedure.autoscale else self.raw
        self.surface = Surface(
            problem, *_likelihood(model, reml, problem, procedure), self._mixing(), problem.arrange(coded)
        )
        self.from_whitened = np.linalg.solve(self.to_user, problem.basis.map[:, problem.basis.kept].T)

    def run(self, earlier: "Fitted | None") -> tuple[Optimum, ClassicRecord]:
        """Search and judge, from an earlier fit's estimates if there is one."""
        given = self.procedure.start if earlier is None else self._estimates_of(earlier)
        theta, beta = self._starts(None if given is None else np.array(given))
        try:
            with self.surface.threads:
                return self._judged(self._search_linear(theta) if self.linear else self._search_in_stages(theta, beta))
        except ModelError as error:
            raise StoppedError(str(error)) from None

    def last_stage(self, began: Vector) -> Surface:
        """The surface that the last stage searched."""
        self.surface.begin_at(began)
        if not self.linear:
            self.surface.free_coefficients()
        return self.surface

    def _estimates_of(self, earlier: "Fitted") -> Vector:
        terms = [(term.group, term.columns) for term in self.model.design.random]
        if terms != [(term.group, term.columns) for term in earlier.model.design.random]:
            raise ModelError("Classic can start only from a fit with the same random terms. Leave start out.")
        theta = _theta_of(self.model, [each.factor / earlier.optimum.scale for each in earlier.effects])
        same = tuple(earlier.fixef.index) == self._names()[len(theta) :]
        return np.append(theta, earlier.fixef) if same else theta

    def _mixing(self) -> Matrix:
        blocks = []
        for term in self.problem.terms:
            to_whitened = np.linalg.inv(term.basis.map.T)
            block = np.zeros((term.width, term.width, len(self.entries)))
            for i, (t, row, column) in enumerate(self.entries):
                if t == term.position:
                    block[:, column, i] = to_whitened[:, row]
            blocks.append(block.reshape(-1, len(self.entries)))
        return np.concatenate(blocks)

    def _starts(self, start: Vector | None) -> tuple[Vector, Vector | None]:
        thetas, p = len(self.entries), len(self.raw)
        if start is None:
            return self._moment_start() if self.linear else np.isfinite(self.lower) * 1.0, None
        if len(start) not in (thetas, thetas + p) or not (
            np.isfinite(start).all() and (start[:thetas] >= self.lower).all()
        ):
            raise ModelError(
                f"start needs finite values for {', '.join(self._names()[:thetas])}, then optionally for the {p} "
                "coefficients. Those on a factor's diagonal cannot be negative."
            )
        return start[:thetas], np.linalg.inv(self.to_user) @ start[thetas:] if len(start) > thetas else None

    def _moment_start(self) -> Vector:
        terms, y = [self.model.design.random[t] for t, _, _ in self.entries], self.model.y
        if any(term.columns != ("Intercept",) for term in terms):
            return np.isfinite(self.lower) * 1.0
        between = np.array([(np.bincount(t.codes, y) / np.bincount(t.codes))[t.codes].var(ddof=1) for t in terms])
        within = y.var(ddof=1) - between.sum()
        return np.sqrt(between / within) if within > 0 else np.ones(len(terms))

    def _optimise(self, default: str, start: Vector, steps: Vector | None = None) -> Vector:
        procedure, lower = self.procedure, np.append(self.lower, np.full(len(start) - len(self.lower), -np.inf))
        self.optimiser = procedure.optimiser or default
        most = procedure.max_evaluations and int(procedure.max_evaluations)
        if most == 1:  # a simplex would evaluate all its vertices before looking at the limit
            self.notes = [("not_converged", "The start was judged where it stands, with no search.")]
            return start
        x, complaint = OPTIMISERS[self.optimiser](Task(self.surface, start, lower, steps, procedure.search_slack, most))
        self.notes = [("not_converged", complaint)] if complaint else []
        return np.array(x)

    def _search_linear(self, theta: Vector) -> Vector:
        self.last_stage(np.zeros(len(self.model.y)))
        theta = self._optimise("nloptwrap", theta)
        inwards = theta + _EDGE * np.eye(len(theta))[theta == self.lower]
        if len(inwards) and self.surface.each(inwards)[0].min() < self.surface(theta):
            theta = self._optimise("nloptwrap", theta)
        return theta

    def _search_in_stages(self, theta: Vector, beta: Vector | None) -> Vector:
        model, surface = self.model, self.surface
        mean = (model.y + 0.5) / (model.trials + 1) if model.family.name == "binomial" else model.y + 0.1
        surface.begin_at(self.problem.arrange(model.design.offset + model.family.link.apply(mean)))
        surface(np.isfinite(self.lower) * 1.0)
        surface.begin_at(surface.eta)
        theta = self._optimise("bobyqa", theta)
        surface.settle(theta)
        errors = np.sqrt(np.einsum("ij,ij->i", self.from_whitened @ surface.vcov, self.from_whitened))
        start = np.append(theta, self.from_whitened @ surface.beta if beta is None else beta)
        self.last_stage(surface.eta)
        return self._optimise("Nelder_Mead", start, np.append(np.full(len(theta), 0.02), 0.2 * np.minimum(errors, 10)))

    def _judged(self, x: Vector) -> tuple[Optimum, ClassicRecord]:
        surface, procedure, thetas = self.surface, self.procedure, len(self.entries)
        evaluations, found, x = surface.evaluations, x, self._snapped(x)
        singular = bool((x[:thetas] - self.lower < procedure.singular_tolerance).any())
        large = len(self.model.y) >= 10_000 or len(x) >= (10 if self.linear else 20)
        if singular and (self.linear or not large or procedure.always_check):
            self.notes.append(("singular", checks.SINGULAR))
        derivatives = vcov = None
        if procedure.always_check or not (singular or large):
            derivatives = checks.differences(surface, found, procedure.step)
            self.notes += checks.judge(derivatives, procedure.gradient_tolerance, procedure.hessian_tolerance)
            if not self.linear and (vcov := checks.hessian_vcov(derivatives.hessian, thetas)) is None:
                self.notes.append(("degenerate_hessian", checks.FALLBACK))
        if not procedure.autoscale and checks.on_different_scales(self.raw):
            self.notes.append(("rescale", checks.SCALES))

        deviance, to_whitened = surface.settle(x), np.linalg.inv(self.from_whitened)
        optimum = Optimum(
            deviance=deviance,
            beta=surface.beta.copy() if self.linear else to_whitened @ x[thetas:],
            scale=surface.sigma,
            shape=None,
            lambdas=[lambda_.copy() for lambda_ in surface.lambdas],
            lengths=[term.structure.first_lengths for term in self.problem.terms],
            modes=surface.modes.copy(),
            shortfall=math.inf,
            evaluations=evaluations,
            unbounded=np.empty((0, len(self.raw))),
        )
        plain, to_user = surface.vcov, self.to_user @ self.from_whitened
        covariances = None if vcov is None else self.to_user @ vcov @ self.to_user.T, to_user @ plain @ to_user.T
        names = self._names()
        record = ClassicRecord(
            procedure,
            self.optimiser,
            names[: len(x)],
            names[thetas:],
            x,
            derivatives,
            covariances,
            tuple(self.notes),
            singular,
            surface.began,
        )
        return optimum, record

    def _snapped(self, x: Vector) -> Vector:
        """Try each parameter that is just off its bound on it."""
        near = np.flatnonzero((self.lower < x[: len(self.lower)]) & (x[: len(self.lower)] < self.lower + _EDGE))
        best = self.surface(x) if len(near) else 0.0
        for i in near:
            trial = np.where(np.arange(len(x)) == i, 0.0, x)
            x = trial if self.surface(trial) < best else x
        return x

    def _names(self) -> tuple[str, ...]:
        thetas = []
        for t, row, column in self.entries:
            term = self.model.design.random[t]
            thetas.append(f"theta[{term.group}: {', '.join(dict.fromkeys((term.columns[row], term.columns[column])))}]")
        return (*thetas, *(self.model.design.columns[i] for i in self.problem.basis.kept))


def _refuse(model: Model, problem: Problem) -> None:
    if model.family.name not in ("gaussian", "poisson", "binomial"):
        raise ModelError(f"Classic has no {model.family.name} family. Leave procedure out to use the default fitter.")
    if model.family.name == "gaussian" and not model.family.has_scale:
        raise ModelError("Classic has no se(), as lme4 has none. Leave procedure out to use the default fitter.")
    if special := [term.group for term in model.design.random if not term.is_grouping]:
        raise ModelError(
            f"Classic cannot fit {special[0]}, as lme4 cannot. Leave procedure out to use the default fitter."
        )
    if not problem.terms:
        raise ModelError("No random effects terms specified in formula. Classic needs one, as lme4 does.")
    for term in problem.terms:
        if term.width < len(model.design.random[term.position].columns):
            group = model.design.random[term.position].group
            raise ModelError(f"Classic cannot search the term for {group}, which has a redundant column. Remove it.")


def _autoscaling(x: Matrix) -> Matrix:
    """The matrix that turns coefficients of centred and scaled columns into the user's. Centring needs an intercept."""
    means, sds = x.mean(axis=1), x.std(axis=1, ddof=1)
    to_user = np.diag(1 / np.where(sds > 0, sds, 1))
    for intercept in np.flatnonzero(sds == 0):
        to_user[intercept] -= (sds > 0) * means * to_user.diagonal() / means[intercept]
    return to_user


def _likelihood(model: Model, reml: bool, problem: Problem, procedure: Classic) -> tuple[Response, Settings]:
    p, n = problem.x.shape
    if is_gaussian(model):
        y, zeros = problem.arrange(model.y - model.design.offset), np.zeros(n)
        dof, constant = criterion_constant(problem, reml)
        return Response(LINEAR, y, zeros, zeros, zeros), Settings(p, True, dof, 0.0, 0.0, constant)
    response = response_for(model, problem)._replace(expected=True)
    entropy = special.entr(response.y) + special.entr(1 - response.y) if model.family.name == "binomial" else 0.0
    saturated = -float((response.prior * entropy).sum())
    return response, Settings(
        p, True, n, procedure.inner_tolerance, saturated, likelihood_constant(model) - 2 * saturated
    )
