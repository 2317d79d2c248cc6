"""Hands a model to the core."""

from collections.abc import Sequence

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


def problem_for(model: Model) -> Problem:
    """Whiten and lay out a model's design."""
    blocks = [
        Block(
            term.codes,
            term.n_levels,
            term.values,
            Diagonal if term.independent or len(term.columns) == 1 else Unstructured,
        )
        for term in model.design.random
    ]
    return prepare(model.design.x, blocks, model.weights if model.weighted and is_gaussian(model) else None)


def is_gaussian(model: Model) -> bool:
    """Whether the model is linear, with an exact likelihood."""
    return model.family.name == "gaussian"


def objective_for(
    model: Model, problem: Problem, reml: bool, lambdas: Sequence[Matrix] | None = None, eta: Vector | None = None
) -> Objective:
    """The model's deviance, set to start from the given whitened Λ and linear predictor."""
    if lambdas is None:
        lambdas = [0.3 * np.eye(term.width) for term in problem.terms]
    if is_gaussian(model):
        return Gaussian(problem, model.y - model.design.offset, reml, lambdas)
    y, trials, arrange = model.y, model.trials, problem.arrange
    if model.family.name == "binomial":
        guess, choices = (
            (y + 0.5) / (trials + 1),
            0.0 if trials.max() == 1 else -np.log1p(trials) - special.betaln(y + 1, trials - y + 1),
        )
    else:
        guess, choices = y + 0.5, special.xlogy(y, y) - y - special.gammaln(y + 1)
    code = CODES[model.family.name, model.family.link.name]
    response = Response(code, arrange(y / trials), arrange(model.weights * trials), arrange(model.design.offset))
    eta = model.family.link.apply(guess) if eta is None else eta
    return Laplace(problem, response, -2 * float((model.weights * choices).sum()), arrange(eta), lambdas)
