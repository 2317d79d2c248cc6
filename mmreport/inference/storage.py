"""The pickled form of a fit: plain values in the user's units, with a version."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mmreport.core.optimum import Optimum
from mmreport.core.problem import Problem
from mmreport.errors import DataError
from mmreport.inference.engine import problem_for
from mmreport.model import Model
from mmreport.model.storage import describe, rebuild

if TYPE_CHECKING:
    from mmreport.inference.record import Fitted

VERSION = 1


def pack(fitted: "Fitted") -> dict[str, Any]:
    """The state to pickle."""
    optimum = fitted.optimum
    return {
        "version": VERSION,
        "model": describe(fitted.model),
        "reml": fitted.reml,
        "search": (optimum.deviance, optimum.shortfall, optimum.evaluations),
        "sigma": optimum.sigma,
        "coefficients": fitted.coefficients,
        "unbounded": optimum.unbounded @ fitted.problem.basis.map,
        "factors": [each.factor for each in fitted.effects],
        "modes": [each.modes for each in fitted.effects],
    }


def unpack(state: dict[str, Any]) -> tuple[Model, bool, Problem, Optimum]:
    """The parts of the record that `pack` was given."""
    if state["version"] > VERSION:
        raise DataError("This fit was saved by a newer mmreport. Upgrade mmreport to open it.")
    model = rebuild(state["model"])
    problem, sigma = problem_for(model), state["sigma"]
    deviance, shortfall, evaluations = state["search"]
    modes = [term.basis.whitened(state["modes"][term.position]).ravel() for term in problem.terms]
    optimum = Optimum(
        deviance=deviance,
        beta=problem.basis.whitened(state["coefficients"]),
        sigma=sigma,
        lambdas=[term.basis.whitened(state["factors"][term.position]) / sigma for term in problem.terms],
        modes=np.concatenate([[], *modes]),
        shortfall=shortfall,
        evaluations=evaluations,
        unbounded=problem.basis.whitened(state["unbounded"].T).T,
    )
    return model, state["reml"], problem, optimum
