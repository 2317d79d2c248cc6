"""The variance of a predicted linear predictor that includes the random effects."""

import numpy as np

from mmreport.core.conditional import Conditional
from mmreport.core.problem import Block, prepare
from mmreport.core.views import Vector
from mmreport.inference.effects import whitened_lambda
from mmreport.inference.engine import block_for
from mmreport.inference.record import Fitted
from mmreport.model.design import Design, RandomTerm


def predictor_variances(fitted: Fitted, design: Design | None = None) -> Vector:
    """For each row, the variance of the error in its predicted Xβ + Zb, taking the variance parameters as known.

    A level that the fit has not seen adds its term's whole variance. Without a design, the rows are the fitted ones,
    and multiplying by ``working_weights / optimum.scale**2`` gives their leverages.

    New rows join the fitted ones with no weight, so one selected inverse serves them all, in linear time.
    """
    old, scale = fitted.model.design, fitted.optimum.scale
    x = fitted.problem.basis.map @ (np.hstack([old.x, design.x]) if design else old.x)
    problem = prepare(x[:0], list(map(_joined, old.random, design.random) if design else map(block_for, old.random)))
    weights = np.append(fitted.working_weights, np.zeros(x.shape[1] - fitted.nobs))
    lambdas = [whitened_lambda(term, fitted.effects[term.position].factor / scale) for term in problem.terms]
    random, unabsorbed = Conditional(problem, problem.arrange(weights), lambdas, len(x)).by_row(problem.arrange(x))
    variances = problem.restore(
        scale**2 * random + np.einsum("in,in->n", fitted.whitened_vcov @ unabsorbed, unabsorbed)
    )
    if not design:
        return variances
    pairs = zip(fitted.effects, design.random, strict=True)
    return variances[fitted.nobs :] + sum(
        np.square(e.factor.T @ t.values).sum(axis=0) * (t.codes < 0) for e, t in pairs
    )


def _joined(old: RandomTerm, new: RandomTerm) -> Block:
    """Both sets of rows. One with an unseen level gets zeros, since the data say nothing of its effects."""
    codes = np.append(old.codes, np.maximum(new.codes, 0))
    return block_for(old)._replace(codes=codes, columns=np.hstack([old.values, new.values * (new.codes >= 0)]))
