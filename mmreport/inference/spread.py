"""The variance of a predicted linear predictor that includes the random effects."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mmreport.core.conditional import Conditional
from mmreport.core.problem import Block, Problem, prepare
from mmreport.core.views import Matrix, Vector
from mmreport.inference.effects import Effects, whitened_lambda
from mmreport.inference.engine import block_for
from mmreport.inference.record import Fitted
from mmreport.model.design import Design, RandomTerm


def predictor_variances(fitted: Fitted, design: Design | None = None) -> Vector:
    """For each row, the variance of the error in its predicted Xβ + Zb, taking the variance parameters as known.

    A level that the fit has not seen adds its term's whole variance. Without a design, the rows are the fitted ones,
    and multiplying by ``working_weights / optimum.scale**2`` gives their leverages.

    New rows join the fitted ones with no weight, so one selected inverse serves them all, in linear time.
    """
    old, scale, effects = fitted.model.design, fitted.optimum.scale, fitted.effects
    x = as_given(fitted.problem, fitted.problem.x)
    x = np.hstack([x, fitted.problem.basis.map @ design.x]) if design else x
    joined = list(map(_joined, effects, design.random)) if design else [(block_for(term), 0.0) for term in old.random]
    problem = prepare(x[:0], [block for block, _ in joined])
    weights = np.append(fitted.working_weights, np.zeros(x.shape[1] - fitted.nobs))
    lambdas = [whitened_lambda(term, effects[term.position].factor / scale) for term in problem.terms]
    lengths = [effects[term.position].lengths for term in problem.terms]
    conditional = Conditional(problem, problem.arrange(weights), lambdas, lengths, len(x))
    wanted = _places(problem)[fitted.nobs if design else 0 :]
    random, unabsorbed = (each.take(wanted, axis=-1) for each in conditional.by_row(problem.arrange(x)))
    fixed = np.einsum("in,in->n", fitted.whitened_vcov @ unabsorbed, unabsorbed)
    return scale**2 * random + fixed + sum(unknown for _, unknown in joined)


def as_given(problem: Problem, columns: Matrix) -> Matrix:
    """Undo `Problem.arrange`: put the columns' rows in the data's order, and take the weights out."""
    return (columns if problem.row_scales is None else columns / problem.row_scales).take(_places(problem), axis=1)


def _places(problem: Problem) -> NDArray[np.intp]:
    """Where each of the data's rows is in the problem."""
    return problem.restore(np.arange(problem.x.shape[1], dtype=float)).astype(np.intp)


def _joined(effects: Effects, new: RandomTerm) -> tuple[Block, Vector | float]:
    """Both sets of rows, and the variance of the new rows' effects that the data say nothing of."""
    old, (weights, unknown) = effects.term, effects.weights(new)
    if old.is_grouping:
        codes, values = np.append(old.codes, np.maximum(new.codes, 0)), new.values * (new.codes >= 0)
        return block_for(old)._replace(codes=codes, columns=np.hstack([old.values, values])), unknown
    members = sparse.vstack([old.members, weights], format="csr")
    return block_for(old)._replace(members=members, columns=np.hstack([old.values, new.values])), unknown
