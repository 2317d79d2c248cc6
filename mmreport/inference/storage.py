"""The pickled form of a fit: plain values in the user's units, with a version."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from mmreport.core.classic.checks import Derivatives
from mmreport.core.climb import Optimum
from mmreport.core.problem import Problem
from mmreport.errors import DataError
from mmreport.inference.classic import Classic, ClassicRecord
from mmreport.inference.engine import Method, problem_for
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
        "nagq": fitted.method.nagq,
        "classic": fitted.classic and _pack_classic(fitted.classic),
        "sigma": optimum.scale,
        "shape": optimum.shape,
        "coefficients": fitted.coefficients,
        "unbounded": optimum.unbounded @ fitted.problem.basis.map,
        "rivals": [(deviance, beta @ fitted.problem.basis.map) for deviance, beta in optimum.rivals],
        "factors": [each.factor for each in fitted.effects],
        "lengths": [each.lengths for each in fitted.effects],
        "modes": [each.modes for each in fitted.effects],
    }


def unpack(state: dict[str, Any]) -> tuple[Model, Method, Problem, Optimum, ClassicRecord | None]:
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
        scale=sigma,
        shape=state["shape"],
        lambdas=[term.basis.whitened(state["factors"][term.position]) / sigma for term in problem.terms],
        lengths=[state["lengths"][term.position] for term in problem.terms],
        modes=np.concatenate([[], *modes]),
        shortfall=shortfall,
        evaluations=evaluations,
        unbounded=problem.basis.whitened(state["unbounded"].T).T,
        rivals=tuple((deviance, problem.basis.whitened(beta)) for deviance, beta in state.get("rivals", ())),
    )
    classic = _unpack_classic(state["classic"]) if state["classic"] else None
    return (
        model,
        Method(state["reml"], state["nagq"], classic.procedure if classic else None),
        problem,
        optimum,
        classic,
    )


def _pack_classic(record: ClassicRecord) -> dict[str, Any]:
    state = {field.name: getattr(record, field.name) for field in fields(record)}
    return state | {
        "procedure": asdict(record.procedure),
        "derivatives": record.derivatives and tuple(record.derivatives),
    }


def _unpack_classic(state: dict[str, Any]) -> ClassicRecord:
    derivatives = state["derivatives"] and Derivatives(*state["derivatives"])
    state = state | {"procedure": Classic(**state["procedure"]), "derivatives": derivatives}
    return ClassicRecord(**state)
