"""Hands a model to the core."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from numbers import Integral

import numpy as np
from scipy import special

from mmreport.core.covariance import SMOOTHNESS
from mmreport.core.gaussian import Gaussian
from mmreport.core.laplace import Laplace
from mmreport.core.likelihood import CODES, Response
from mmreport.core.objective import Objective
from mmreport.core.problem import Block, Problem, prepare
from mmreport.core.process import BasisProcess, ExactProcess
from mmreport.core.quadrature import Quadrature
from mmreport.core.structures import DIAGONAL, UNSTRUCTURED, Structure
from mmreport.core.views import Matrix, Vector
from mmreport.errors import ModelError
from mmreport.inference.classic import Classic
from mmreport.model import Model
from mmreport.model.design import RandomTerm

_START = 0.3  # each whitened random effect's standard deviation, relative to σ
_MOST_POINTS, _MOST_NODES = 100, 25**3


@dataclass(frozen=True)
class Method:
    """How a model is fitted."""

    reml: bool
    nagq: int = 1
    procedure: Classic | None = None


def choose_method(model: Model, reml: bool | None, nagq: int, procedure: Classic | None) -> Method:
    """Check the options against the model."""
    family, terms = model.family.name, model.design.random
    if reml and not is_gaussian(model):
        raise ModelError(f"REML is defined for Gaussian models only. Leave it out for the {family} family.")
    if procedure is not None and not isinstance(procedure, Classic):
        raise ModelError(f"procedure must be None or a Classic, such as mm.Classic(), not {procedure!r}.")
    if not isinstance(nagq, Integral) or not 1 <= nagq <= _MOST_POINTS:
        raise ModelError(
            f"nagq must be a whole number from 1 (the Laplace approximation) to {_MOST_POINTS}, not {nagq!r}."
        )
    if is_gaussian(model) or not terms or nagq == 1:  # where the likelihood is exact, more points change nothing
        return Method(is_gaussian(model) if reml is None else bool(reml), 1, procedure)
    effects = sum(len(term.columns) for term in terms)
    if procedure is not None:
        raise ModelError("Classic has no quadrature. Leave out nagq or procedure.")
    if len({term.group for term in terms}) > 1 or effects > 3 or not terms[0].is_grouping:
        raise ModelError("Quadrature needs a single grouping factor, with at most three effects. Leave nagq out.")
    if nagq**effects > _MOST_NODES:
        most = int(_MOST_NODES ** (1 / effects) + 1e-9)
        raise ModelError(f"nagq={nagq} makes {nagq**effects:,} nodes for {effects} effects. Use at most {most}.")
    return Method(False, int(nagq))


def is_gaussian(model: Model) -> bool:
    """Whether the model is linear, with an exact likelihood."""
    return model.family.name == "gaussian"


def problem_for(model: Model) -> Problem:
    """Whiten and lay out a model's design."""
    weights = model.weights if model.weighted and is_gaussian(model) else None
    return prepare(model.design.x, [block_for(term) for term in model.design.random], weights)


def block_for(term: RandomTerm) -> Block:
    """A random term as the core takes it."""
    return Block(term.group, term.codes, term.n_levels, term.values, _structure(term), term.members)


def _structure(term: RandomTerm) -> Structure:
    if term.process is None:
        return DIAGONAL if term.independent or len(term.columns) == 1 else UNSTRUCTURED
    settings = term.process.settings
    return (BasisProcess if settings.k else ExactProcess)(
        term.process.points, SMOOTHNESS[settings.kernel], settings.iso
    )


def objective_for(model: Model, method: Method, problem: Problem, starts: Sequence[Matrix | None] = ()) -> Objective:
    """The model's deviance, set to start from the given whitened Λ."""
    pairs = zip_longest(problem.terms, starts)
    lambdas = [_START * np.eye(term.width) if start is None else start for term, start in pairs]
    if is_gaussian(model):
        return Gaussian(problem, model.y - model.design.offset, method.reml, not model.family.has_scale, lambdas)
    scale = predictor_unit(model)
    eta = problem.arrange(model.family.link.apply(_guess(model))) / scale
    arguments = problem, response_for(model, problem), likelihood_constant(model), eta, scale, lambdas
    return Quadrature(method.nagq, *arguments) if method.nagq > 1 else Laplace(*arguments)


def predictor_unit(model: Model) -> float:
    """The unit that the core measures a non-Gaussian model's linear predictor in. Only the inverse link has one."""
    return 1 / float(model.y.mean()) if model.family.link.name == "inverse" else 1.0


def response_for(model: Model, problem: Problem) -> Response:
    """A non-Gaussian response in the problem's order of rows."""
    unit, code = predictor_unit(model), CODES[model.family.name, model.family.link.name]
    y = problem.arrange(model.y * unit / model.trials)
    anchor = y if model.family.name == "binomial" else np.log(y + (y == 0))
    return Response(
        code, y, anchor, problem.arrange(model.weights * model.trials), problem.arrange(model.design.offset / unit)
    )


def _guess(model: Model) -> Vector:
    """Means to start from."""
    if model.family.name == "gamma":  # under the inverse link, a fit to the rows themselves could go negative
        return model.y if model.family.link.name == "log" else np.full(len(model.y), model.y.mean())
    return (model.y + 0.5) / (model.trials + 1) if model.family.name == "binomial" else model.y + 0.5


def likelihood_constant(model: Model) -> float:
    """The part of the deviance that the core's likelihood leaves out."""
    y, trials = model.y, model.trials
    match model.family.name:
        case "binomial":
            logs = np.log1p(trials) + special.betaln(y + 1, trials - y + 1) if trials.max() > 1 else 0.0
        case "poisson":
            logs = special.gammaln(y + 1) + y - special.xlogy(y, y)
        case "negative_binomial":
            logs = special.gammaln(y + 1)
        case _:
            logs = np.log(y)
    return 2 * float((model.weights * logs).sum())
