"""The classic procedure's options, and the record that it leaves on a fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmreport.core.classic.checks import Derivatives
from mmreport.core.classic.optimisers import OPTIMISERS
from mmreport.core.views import Matrix, Vector
from mmreport.data.table import suggest
from mmreport.errors import ModelError

if TYPE_CHECKING:
    from mmreport.core.classic.surface import Surface
    from mmreport.inference.classic_search import ClassicSearch


class StoppedError(ModelError):
    """The classic procedure met one of the errors with which lme4 stops. `reason` is lme4's text."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f'lme4\'s procedure stops on this model with "{self.reason}". Use the default fitter.'


@dataclass(frozen=True)
class Classic:
    """A `procedure` for `fit` that searches and judges as lme4 does, with lme4's faults.

    Use it to learn why lme4 warned, or to study the warnings. The defaults are lme4's.

    Parameters
    ----------
    optimiser : str, optional
        "bobyqa", "Nelder_Mead", "nloptwrap", "nlopt_neldermead", "L-BFGS-B" or "SLSQP". By default a Gaussian model
        uses nloptwrap; the others use bobyqa for the variances and then Nelder_Mead for all parameters.
    start : sequence of float, optional
        Starting values in the order of ``fit.classic.parameters``: θ alone, or θ and then the coefficients.
        A fit passed to `fit` as `start` gives both.
    autoscale : bool
        Whether to centre and scale the fixed columns for the search. The random columns are left alone.
    always_check : bool
        Whether to make the checks on singular and large models too, which lme4 skips.
    gradient_tolerance, hessian_tolerance, singular_tolerance : float
        The thresholds of the three checks.
    inner_tolerance : float
        Where the inner iteration for the modes stops: lme4's ``tolPwrss``.
    search_slack : float
        Multiplies the optimiser's stopping tolerances.
    step : float
        The step of the finite differences.
    max_evaluations : int, optional
        For each stage; by default the optimiser's usual limit.
    """

    optimiser: str | None = None
    start: Sequence[float] | None = field(default=None, kw_only=True)
    autoscale: bool = field(default=False, kw_only=True)
    always_check: bool = field(default=False, kw_only=True)
    gradient_tolerance: float = field(default=0.002, kw_only=True)
    hessian_tolerance: float = field(default=1e-6, kw_only=True)
    singular_tolerance: float = field(default=1e-4, kw_only=True)
    inner_tolerance: float = field(default=1e-7, kw_only=True)
    search_slack: float = field(default=1.0, kw_only=True)
    step: float = field(default=1e-4, kw_only=True)
    max_evaluations: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.optimiser is not None and self.optimiser not in OPTIMISERS:
            nearest = suggest(str(self.optimiser), list(OPTIMISERS))
            raise ModelError(f"Unknown optimiser {self.optimiser!r}.{nearest} Choose from {', '.join(OPTIMISERS)}.")
        for name, value in vars(self).items():
            numeric = name.endswith(("tolerance", "slack", "step")) or (name == "max_evaluations" and value is not None)
            if numeric and not (isinstance(value, Real) and 0 < float(value) < np.inf):
                raise ModelError(f"{name} must be a positive number, not {value!r}.")
        if self.start is not None:
            try:
                object.__setattr__(self, "start", tuple(np.asarray(self.start, float).ravel().tolist()))
            except (TypeError, ValueError):
                raise ModelError("start must be a list of numbers. To start from a fit, pass it to fit().") from None


@dataclass(eq=False, repr=False)
class ClassicRecord:
    """What the classic procedure saw, as ``fit.classic``. Where it skipped the derivatives, their tables are None.

    Parameters are named ``theta[group: effect]`` or ``theta[group: effect, other]``, and then by their coefficients.
    Under `autoscale` they are those of the scaled columns, and the two covariances are mapped back.

    Attributes
    ----------
    procedure : Classic
    optimiser : str
        The optimiser of the last stage.
    """

    procedure: Classic
    optimiser: str
    names: tuple[str, ...]
    coefficient_names: tuple[str, ...]
    values: Vector
    derivatives: Derivatives | None
    covariances: tuple[Matrix | None, Matrix]  # from the Hessian, and from the model matrix
    notes: tuple[tuple[str, str], ...]  # the kind and text of each message
    singular: bool
    began: Vector  # the linear predictor from which each evaluation of the last stage began

    def __post_init__(self) -> None:
        self.rebuild: Callable[[], ClassicSearch]  # set by the fit, which holds the model

    def __repr__(self) -> str:
        return f"ClassicRecord({self.optimiser}, max|grad| = {self.max_gradient:g}, worst: {self.worst_parameter})"

    @property
    def vcov(self) -> Matrix:
        """The covariance that lme4 would print."""
        return self.covariances[1] if self.covariances[0] is None else self.covariances[0]

    @property
    def converged(self) -> bool:
        """Whether lme4 would report no failure. A singular fit and advice to rescale are not failures."""
        return all(kind in ("singular", "rescale") for kind, _ in self.notes)

    @cached_property
    def parameters(self) -> pd.Series:
        """Where the search ended."""
        return pd.Series(self.values, self.names)

    @property
    def gradient(self) -> pd.Series | None:
        """The finite-difference gradient of the deviance."""
        return pd.Series(self.derivatives.gradient, self.names) if self.derivatives else None

    @property
    def scaled_gradient(self) -> pd.Series | None:
        """The gradient divided by the Hessian's Cholesky factor; NaN if it has none."""
        return pd.Series(self.derivatives.scaled_gradient, self.names) if self.derivatives else None

    @property
    def hessian(self) -> pd.DataFrame | None:
        """The finite-difference Hessian of the deviance."""
        return pd.DataFrame(self.derivatives.hessian, self.names, self.names) if self.derivatives else None

    @property
    def inner_iterations(self) -> pd.DataFrame | None:
        """The inner iterations taken a step `below`, `at` and a step `above` each parameter."""
        return (
            pd.DataFrame(self.derivatives.iterations, self.names, ["below", "at", "above"])
            if self.derivatives
            else None
        )

    @property
    def max_gradient(self) -> float:
        """The figure in the gradient warning; NaN if it was not found."""
        return float(self.derivatives.criterion.max()) if self.derivatives else np.nan

    @property
    def worst_parameter(self) -> str | None:
        """The parameter that `max_gradient` belongs to. lme4's message always says component 1."""
        known = self.derivatives and not np.isnan(self.max_gradient)
        return self.names[self.derivatives.criterion.argmax()] if self.derivatives and known else None

    @property
    def condition_number(self) -> float:
        """The Hessian's largest eigenvalue over its smallest, in size; NaN if it was not found."""
        known = self.derivatives and np.isfinite(self.derivatives.hessian).all()
        return float(np.linalg.cond(self.derivatives.hessian)) if self.derivatives and known else np.nan

    @property
    def vcov_hessian(self) -> pd.DataFrame | None:
        """The coefficients' covariance from the Hessian, which lme4 prefers; None if there is no usable one."""
        names, (vcov, _) = self.coefficient_names, self.covariances
        return None if vcov is None else pd.DataFrame(vcov, names, names)

    @property
    def vcov_model_matrix(self) -> pd.DataFrame:
        """The coefficients' covariance from the weighted model matrix, which takes θ as known."""
        return pd.DataFrame(self.covariances[1], self.coefficient_names, self.coefficient_names)

    def deviance(self, parameters: ArrayLike) -> tuple[float, int]:
        """The function that the last stage searched, and the number of inner iterations that it takes there."""
        x = np.array(parameters, float)
        if x.shape != self.values.shape:
            raise ModelError(f"Give one value for each of the parameters: {', '.join(self.names)}.")
        values, iterations = self._surface.each(x[None])
        return values.item(), iterations.item()

    @cached_property
    def _surface(self) -> "Surface":
        return self.rebuild().last_stage(self.began)
