"""Hands a model to the core."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from scipy import special

from mmreport.core.gaussian import Gaussian
from mmreport.core.laplace import Laplace
from mmreport.core.likelihood import CODES, Response
from mmreport.core.objective import Objective
from mmreport.core.problem import Block, Problem, prepare
from mmreport.core.structures import Diagonal, Unstructured
from mmreport.core.views import Matrix, Vector
from mmreport.model import Model
from mmreport.model.design import RandomTerm

_START = 0.3  # each whitened random effect's standard deviation, relative to σ


def is_gaussian(model: Model) -> bool:
    """Whether the model is linear, with an exact likelihood."""
    return model.family.name == "gaussian"


def problem_for(model: Model) -> Problem:
    """Whiten and lay out a model's design."""
    weights = model.weights if model.weighted and is_gaussian(model) else None
    return prepare(model.design.x, [_block(term) for term in model.design.random], weights)


def _block(term: RandomTerm) -> Block:
    structure = Diagonal if term.independent or len(term.columns) == 1 else Unstructured
    return Block(term.group, term.codes, term.n_levels, term.values, structure)


def objective_for(
    model: Model, problem: Problem, reml: bool, starts: Sequence[Matrix | None] | None = None, eta: Vector | None = None
) -> Objective:
    """The model's deviance, set to start from the given whitened Λ and linear predictor."""
    pairs = zip_longest(problem.terms, starts or ())
    lambdas = [_START * np.eye(term.width) if start is None else start for term, start in pairs]
    if is_gaussian(model):
        return Gaussian(problem, model.y - model.design.offset, reml, lambdas)
    guess, constant = _guess_and_constant(model)
    eta = model.family.link.apply(guess) if eta is None else eta
    return Laplace(problem, response_for(model, problem), constant, problem.arrange(eta), lambdas)


def response_for(model: Model, problem: Problem) -> Response:
    """A non-Gaussian response in the problem's order of rows."""
    columns = model.y / model.trials, model.weights * model.trials, model.design.offset
    return Response(CODES[model.family.name, model.family.link.name], *map(problem.arrange, columns))


def _guess_and_constant(model: Model) -> tuple[Vector, float]:
    """Means to start from, and the part of the deviance that the core's likelihood leaves out."""
    y, trials = model.y, model.trials
    if model.family.name != "binomial":
        return y + 0.5, -2 * float((model.weights * (special.xlogy(y, y) - y - special.gammaln(y + 1))).sum())
    guess = (y + 0.5) / (trials + 1)
    if trials.max() == 1:
        return guess, 0.0
    return guess, 2 * float((model.weights * (np.log1p(trials) + special.betaln(y + 1, trials - y + 1))).sum())
