"""The derivative-free and finite-difference optimisers, with the settings that lme4 gives them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmreport.core.classic.simplex import simplex
from mmreport.core.classic.surface import Surface
from mmreport.core.views import Vector
from mmreport.errors import ModelError

_HOPELESS = 1e30


class Task(NamedTuple):
    """One run of an optimiser."""

    surface: Surface
    start: Vector
    lower: Vector
    steps: Vector | None  # the simplex's steps when the coefficients are among the parameters; otherwise None
    slack: float  # multiplies the stopping tolerances
    most: int | None  # evaluations, if not the optimiser's usual limit


Result = tuple[Vector, str | None]  # the best point, and the optimiser's complaint if it has one


def _nelder_mead(task: Task) -> Result:
    steps, most = np.full(len(task.start), 0.02) if task.steps is None else task.steps, task.most or 10_000
    best, finished = simplex(task.surface, task.start, task.lower, steps, 5e-4 * task.slack * steps, most)
    return best, None if finished else f"convergence code 4 from Nelder_Mead: failure to converge in {most} evaluations"


def _bobyqa(task: Task) -> Result:
    first = 2e-4 if task.steps is not None else min(0.95, 0.2 * np.abs(task.start).max()) or 0.2
    last = 2e-7 if task.steps is not None else 1e-6 * first
    return _nlopt(task, "LN_BOBYQA", "bobyqa", task.most or 10_000, initial_step=first, xtol_abs=last * task.slack)


def _nloptwrap(algorithm: str) -> Callable[[Task], Result]:
    def run(task: Task) -> Result:
        tolerances = {"xtol_abs": 1e-8 * task.slack, "ftol_abs": 1e-8 * task.slack, "xtol_rel": 1e-4 * task.slack}
        return _nlopt(task, algorithm, "nloptwrap", task.most or 100_000, **tolerances)

    return run


def _nlopt(task: Task, algorithm: str, name: str, most: int, **settings: float) -> Result:
    import nlopt

    best, lowest, failures = task.start, np.inf, list[BaseException]()

    def objective(x: Vector, _: Vector) -> float:
        nonlocal best, lowest
        try:
            value = task.surface(x)
        except BaseException as failure:  # NLopt's wrapper garbles an exception that passes through it
            failures.append(failure)
            optimiser.force_stop()
            return np.inf
        if value < lowest:
            best, lowest = x.copy(), value
        return value

    optimiser = nlopt.opt(getattr(nlopt, algorithm), len(task.start))
    optimiser.set_exceptions_enabled(False)
    optimiser.set_min_objective(objective)
    optimiser.set_lower_bounds(task.lower)
    optimiser.set_maxeval(most)
    for setting, value in settings.items():
        getattr(optimiser, f"set_{setting}")(float(value))
    optimiser.optimize(task.start)
    if failures:
        raise failures[0]
    code = optimiser.last_optimize_result()
    reasons = {nlopt.MAXEVAL_REACHED: "NLOPT_MAXEVAL_REACHED", nlopt.ROUNDOFF_LIMITED: "NLOPT_ROUNDOFF_LIMITED"}
    quiet = 0 < code < nlopt.MAXEVAL_REACHED or (name == "bobyqa" and code == nlopt.ROUNDOFF_LIMITED)
    return best, None if quiet else f"convergence code {code} from {name}: {reasons.get(code, 'NLOPT_FAILURE')}"


def _scipy(method: str, tolerance: float) -> Callable[[Task], Result]:
    def run(task: Task) -> Result:
        from scipy import optimize

        def objective(x: Vector) -> float:
            try:
                return task.surface(x)
            except ModelError:  # a line search may try a point where PIRLS fails, and must be able to back off
                return _HOPELESS

        # As in R, the search is not told the parameters' scales, and its gradients are differences.
        options = {"maxiter": (task.most or 100_000) // (2 * len(task.start) + 1) + 1, "ftol": tolerance * task.slack}
        bounds = optimize.Bounds(task.lower, np.inf)
        with np.errstate(all="ignore"):
            found = optimize.minimize(
                objective, task.start, method=method, jac="3-point", bounds=bounds, options=options
            )
        return found.x, None if found.success else f"convergence code {found.status} from {method}: {found.message}"

    return run


OPTIMISERS: dict[str, Callable[[Task], Result]] = {
    "bobyqa": _bobyqa,
    "Nelder_Mead": _nelder_mead,
    "nloptwrap": _nloptwrap("LN_BOBYQA"),
    "nlopt_neldermead": _nloptwrap("LN_NELDERMEAD"),
    "L-BFGS-B": _scipy("L-BFGS-B", 2.2e-9),
    "SLSQP": _scipy("SLSQP", 1e-8),
}
