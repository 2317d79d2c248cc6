"""The models that a reduction tries, and how it judges between two of them."""

import math
from dataclasses import dataclass

from scipy.special import chdtrc

from mmreport.core.climb import CERTIFIED, Optimum
from mmreport.errors import one_of, significance_level
from mmreport.fitting import Fit
from mmreport.inference.engine import choose_method, problem_for
from mmreport.workflows.reduction.structure import Structure

CRITERIA = ("lrt", "aic", "bic")


@dataclass(frozen=True, eq=False)
class Trial:
    """Where one structure's search ended. It holds no rows, so a reduction can keep many."""

    structure: Structure
    formula: str
    optimum: Optimum
    n_parameters: int
    loglik: float
    aic: float
    bic: float
    converged: bool
    singular: bool

    @classmethod
    def of(cls, fit: Fit, structure: Structure) -> "Trial":
        """Keep what is needed of a fit."""
        figures = fit.n_parameters, fit.loglik, fit.aic, fit.bic, fit.converged, fit.singular
        return cls(structure, fit.model.formula, fit.optimum, *figures)

    @classmethod
    def run(cls, start: Fit, structure: Structure, near: Fit) -> "Trial":
        """Fit a structure to the rows of `start`, from the estimates of `near` and, if that fails, afresh."""
        model = start.model.with_formula(structure.formula)
        arguments = model, choose_method(model, start.reml, start.method.nagq, None), problem_for(model)
        fit = Fit.search(*arguments, near)
        if not fit.converged:
            fit = max(fit, Fit.search(*arguments), key=lambda each: (each.converged, each.loglik))
        return cls.of(fit, structure)

    def fit(self, start: Fit) -> Fit:
        """The whole fit again, without a search."""
        if self.formula == start.model.formula:
            return start
        model = start.model.with_formula(self.formula)
        return Fit(model, choose_method(model, start.reml, start.method.nagq, None), problem_for(model), self.optimum)


@dataclass(frozen=True)
class Evidence:
    """How much better a richer model fits than a simpler one.

    Attributes
    ----------
    chisq, df, p_value : float
        The likelihood-ratio test. They are NaN if neither model is a special case of the other.
    aic, bic : float
        The simpler model's criterion less the richer one's, so that positive values favour the richer.
    sound : bool
        Whether both fits converged.
    """

    chisq: float
    df: float
    p_value: float
    aic: float
    bic: float
    sound: bool

    @classmethod
    def between(cls, simple: Trial, rich: Trial, one_variance: bool = False) -> "Evidence":
        """Compare two models. A variance of zero is on the boundary, where χ² on df − 1 and on df mix equally."""
        gains = simple.aic - rich.aic, simple.bic - rich.bic, simple.converged and rich.converged
        if not rich.structure.contains(simple.structure):
            return cls(math.nan, math.nan, math.nan, *gains)
        chisq, df = 2 * (rich.loglik - simple.loglik), rich.n_parameters - simple.n_parameters
        if chisq < 10 * CERTIFIED or df < 1:
            return cls(0.0, df, 1.0, *gains)
        return cls(chisq, df, _tail(chisq, df, one_variance), *gains)


def _tail(chisq: float, df: float, one_variance: bool) -> float:
    return float(sum(chdtrc(each, chisq) for each in (df, df - one_variance) if each)) / 2


@dataclass(frozen=True)
class Rule:
    """The criterion, and the level of a likelihood-ratio test."""

    criterion: str
    alpha: float

    def __post_init__(self) -> None:
        one_of(self.criterion, CRITERIA, "criterion")
        significance_level(self.alpha)

    def support(self, evidence: Evidence) -> tuple[float, float]:
        """Ranks the case for the richer model. The first number is positive if the criterion prefers it."""
        margin = self.alpha - evidence.p_value if self.criterion == "lrt" else getattr(evidence, self.criterion)
        return margin, evidence.chisq

    def prefers_richer(self, evidence: Evidence) -> bool:
        """Whether the added parameters earn their place."""
        return self.support(evidence)[0] > 0

    def threshold(self, df: float, one_variance: bool, rows: int) -> float:
        """The χ² beyond which they do."""
        from scipy.optimize import brentq

        if self.criterion != "lrt":
            return df * (2 if self.criterion == "aic" else math.log(rows))
        if df < 1 or _tail(0, df, one_variance) <= self.alpha:
            return 0.0
        return brentq(lambda chisq: _tail(chisq, df, one_variance) - self.alpha, 0, 1e5)
