"""`fit` and `Fit`: the front over the model, the core, inference and presentation."""

import warnings
from typing import Any

import pandas as pd

from mmreport.core.optimum import maximise
from mmreport.core.problem import Problem
from mmreport.errors import ConvergenceWarning, ModelError
from mmreport.inference.coefficients import coef_table
from mmreport.inference.engine import is_gaussian, objective_for, problem_for
from mmreport.inference.record import Fitted
from mmreport.model import Model, build_model


class Fit(Fitted):
    """A fitted mixed model."""

    def coef_table(self, level: float = 0.95) -> pd.DataFrame:
        return coef_table(self, level)

    def refit(self, y: Any) -> "Fit":
        return _fit(self.model.with_response(y), self.reml, self.problem)

    def summary(self) -> Any:
        from mmreport.present.summary import summary

        return summary(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_markdown_(self) -> str:
        return self.summary()._repr_markdown_()


def fit(formula, data, family="gaussian", *, link=None, reml=None, weights=None, contrasts=None) -> Fit:
    model = build_model(formula, data, family, link=link, weights=weights, contrasts=contrasts)
    if reml and not is_gaussian(model):
        raise ModelError(f"REML is defined for Gaussian models only. Leave reml out for the {family} family.")
    return _fit(model, is_gaussian(model) if reml is None else bool(reml), problem_for(model))


def _fit(model: Model, reml: bool, problem: Problem) -> Fit:
    objective = objective_for(model, problem, reml)
    optimum = maximise(objective)
    from mmreport.core.uncertainty import joint_vcov
    result = Fit(model, reml, problem, optimum, objective.vcov if is_gaussian(model) else joint_vcov(objective, optimum.unbounded))
    if not result.converged:
        warnings.warn(result.messages[0].text, ConvergenceWarning, stacklevel=3)
    return result
