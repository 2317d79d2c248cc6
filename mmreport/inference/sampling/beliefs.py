"""Which prior each parameter has, and their joint density in the sampler's coordinates."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize, special

from mmreport.core.views import Vector
from mmreport.data.table import suggest
from mmreport.errors import ModelError
from mmreport.inference.parameters import Parameter
from mmreport.inference.sampling import priors
from mmreport.inference.sampling.coordinates import Coordinates
from mmreport.inference.sampling.priors import Prior
from mmreport.model import Model
from mmreport.model.process import Process

_LEAST_SCALE, _SHORTEST, _TAIL = 2.5, 0.01, 0.01


class Beliefs:
    """The log prior density of the coordinates, Jacobians included.

    Attributes
    ----------
    priors : dict
        By the parameter's name. A term's correlations share one, named ``cor(group)``.
    """

    def __init__(self, coordinates: Coordinates, given: Any) -> None:
        fitted, parameters, p = coordinates.fitted, coordinates.parameters, coordinates.p
        chosen = _choose(fitted.model, parameters, given)
        self.priors = {_key(each): prior for each, prior in zip(parameters, chosen, strict=True)}
        _refuse_improper(fitted.unbounded, self.priors)

        rows = fitted.to_user.T.copy()
        if "Intercept" in fitted.fixef.index:  # its prior is for the predictors' means, and so for any origin
            rows[fitted.fixef.index.get_loc("Intercept")] = fitted.problem.basis.map @ fitted.model.design.x.mean(
                axis=1
            )
        proper = [i for i in range(p) if chosen[i].name != "flat"]
        self._rows, self._linear, self._p = rows[proper], [chosen[i] for i in proper], p

        units = coordinates.natural(np.zeros(len(parameters))).tolist()
        logged = [i for i, each in enumerate(parameters) if each.kind not in ("coefficient", "correlation")]
        self._logged = [(i, units[i], chosen[i]) for i in logged]

        # Under LKJ the partial correlations are independent, each with density (1 − z²) ** (power − 1).
        self._powers = np.zeros(len(parameters))
        for term in (term for term in coordinates.terms if term.pairs):
            eta = chosen[term.partials.start].arguments[0]
            self._powers[term.partials] = eta + (term.term.width - 2 - term.columns) / 2
        self._partials = np.flatnonzero(self._powers)

    def add_to(self, gradient: Vector, x: Vector) -> float:
        """Add the derivatives at `x` to a gradient, and return the log density."""
        total = 0.0
        for row, prior in zip(self._rows, self._linear, strict=True):
            density, slope = prior.log_density(float(row @ x[: self._p]))
            gradient[: self._p] += slope * row
            total += density
        for i, unit, prior in self._logged:
            value = unit * math.exp(x.item(i))
            density, slope = prior.log_density(value)
            gradient[i] += slope * value + 1
            total += density + x.item(i)
        if len(self._partials):
            y, powers = x[self._partials], 2 * self._powers[self._partials]
            gradient[self._partials] -= powers * np.tanh(y)
            total -= float(powers @ np.log(np.cosh(y)))
        return total


def _key(parameter: Parameter) -> str:
    return f"cor({parameter.group})" if parameter.kind == "correlation" else parameter.name


def _set_of(parameter: Parameter) -> str:
    if parameter.kind != "coefficient":
        return parameter.kind
    return "Intercept" if parameter.name == "Intercept" else "slopes"


def _choose(model: Model, parameters: list[Parameter], given: Any) -> list[Prior]:
    """Each parameter's prior: the one given for its name, or else for its set, or else the default."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(prior, Prior) for prior in given.values()):
        raise ModelError(
            'priors must be a dict of distributions from mm.priors, such as {"sd": mm.priors.normal(0, 1)}.'
        )
    known = list(dict.fromkeys([*map(_set_of, parameters), *map(_key, parameters)]))
    for key in given:
        if key not in known:
            raise ModelError(
                f"The model has no parameter {key!r} to give a prior.{suggest(str(key), known)} "
                f"Choose from {', '.join(map(repr, known[:12]))}{' and so on' * (len(known) > 12)}."
            )
    chosen, (centre, scale) = [], _centre_and_scale(model)
    for each in parameters:
        prior = given.get(_key(each)) or given.get(_set_of(each)) or _default(model, each, centre, scale)
        if prior.name not in (suited := priors.suited_to(each.kind)):
            raise ModelError(f"{_key(each)} cannot have the prior {prior}. Choose from {', '.join(suited)}.")
        chosen.append(prior)
    return chosen


def _refuse_improper(unbounded: tuple[str, ...], chosen: dict[str, Prior]) -> None:
    if loose := [name for name in unbounded if chosen[name].name == "flat"]:
        raise ModelError(
            f"The data are separated by {loose[0]}, so under a flat prior there is no posterior distribution. "
            'Give it a proper prior, as in priors={"slopes": mm.priors.normal(0, 2.5)}.'
        )


def _centre_and_scale(model: Model) -> tuple[float, float]:
    """The response's median and spread on the scale of the link, as brms takes them."""
    offset = float(model.design.offset.mean())
    if model.family.name == "binomial":
        return 0.0 - offset, _LEAST_SCALE
    y = model.y if model.family.name == "gaussian" else model.family.link.apply(model.y + 0.1 * (model.y == 0))
    median = float(np.median(y))
    return median - offset, max(_LEAST_SCALE, 1.4826 * float(np.median(np.abs(y - median))))


def _default(model: Model, parameter: Parameter, centre: float, scale: float) -> Prior:
    match _set_of(parameter):
        case "slopes":
            return priors.flat()
        case "Intercept":
            return priors.student_t(3, centre, scale)
        case "correlation":
            return priors.lkj(1)
        case "shape":
            return priors.gamma(0.01, 0.01) if model.family.name == "gamma" else priors.inverse_gamma(0.4, 0.3)
        case "length_scale":
            process = model.design.random[parameter.position].process
            assert process is not None
            return _between_the_distances(process, parameter.columns[0])
    return priors.student_t(3, 0, scale)


def _between_the_distances(process: Process, axis: int) -> Prior:
    """The inverse gamma that has 1% below the smallest distance between two positions, and 1% above the largest."""
    from scipy.spatial import KDTree

    points, largest = process.positions, 1.0
    if not process.settings.iso and np.ptp(points[:, axis]):
        points, largest = np.unique(points[:, axis])[:, None], float(np.ptp(points[:, axis]))
    smallest = KDTree(points).query(points, [2])[0].min()
    ratio = largest / np.clip(smallest, _SHORTEST * largest, largest / 2)
    shape = optimize.brentq(lambda a: special.gammainccinv(a, _TAIL) / special.gammaincinv(a, _TAIL) - ratio, 0.5, 1e3)
    return priors.inverse_gamma(shape, process.reach * largest * special.gammaincinv(shape, _TAIL))
