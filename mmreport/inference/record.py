"""The fitted record: a model, where its search ended, and the estimates in the user's units."""

import math
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from mmreport.core.climb import Optimum
from mmreport.core.conditional import Conditional
from mmreport.core.likelihood import WEIGHT, differentiate_each
from mmreport.core.objective import Objective
from mmreport.core.optimum import maximise
from mmreport.core.problem import Problem
from mmreport.core.uncertainty import covariance
from mmreport.core.views import Matrix, Vector
from mmreport.inference import effects, prediction, storage
from mmreport.inference.classic import ClassicRecord
from mmreport.inference.classic_search import ClassicSearch
from mmreport.inference.effects import Effects
from mmreport.inference.engine import Method, is_gaussian, objective_for, problem_for, response_for
from mmreport.inference.messages import Message, messages_for
from mmreport.model import Model


class Fitted:
    """A fitted model's estimates. Tables are built when first asked for.

    Attributes
    ----------
    model : Model
        The formula, family, response and design.
    classic : ClassicRecord or None
        The parameters, derivatives and covariances of a fit by the classic procedure.
    """

    def __init__(
        self, model: Model, method: Method, problem: Problem, optimum: Optimum, classic: ClassicRecord | None = None
    ) -> None:
        self.model, self.method, self.problem, self.optimum, self.classic = model, method, problem, optimum, classic
        if classic:
            self.whitened_vcov = np.linalg.solve(self.to_user.T, np.linalg.solve(self.to_user.T, classic.vcov).T)
            classic.rebuild = partial(ClassicSearch, model, method.reml, problem, classic.procedure)

    @classmethod
    def search(
        cls, model: Model, method: Method, problem: Problem, start: "Fitted | None" = None, with_vcov: bool = False
    ) -> Self:
        """Fit a model, in silence. `with_vcov` finds the covariance now, while it is cheapest."""
        if method.procedure:
            search = ClassicSearch(model, method.reml, problem, method.procedure)
            return cls(model, method, problem, *search.run(start))
        starts = effects.borrow(start.effects, start.optimum.scale, model, problem) if start else ()
        objective = objective_for(model, method, problem, starts)
        fitted = cls(model, method, problem, maximise(objective))
        if objective.fits_exactly:
            raise effects.no_residual_error(model, problem, fitted.optimum)
        if with_vcov or is_gaussian(model):
            fitted.whitened_vcov = covariance(objective, fitted.optimum.unbounded)
        return fitted

    def refitted(self, y: Any) -> Self:
        """The same design fitted to another response by the same method, with no warning if that fails to converge."""
        return self.search(self.model.with_response(y), self.method, self.problem)

    def with_formula(self, formula: str, method: Method | None = None) -> Self:
        """Another formula fitted to the same rows and response, in silence. It may use only this one's columns."""
        model = self.model if formula == self.model.formula else self.model.with_formula(formula)
        return self.search(model, method or self.method, self.problem if model is self.model else problem_for(model))

    def __getstate__(self) -> dict[str, Any]:
        return storage.pack(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Fitted.__init__(self, *storage.unpack(state))

    @property
    def reml(self) -> bool:
        """Whether the criterion is the restricted likelihood."""
        return self.method.reml

    @property
    def loglik(self) -> float:
        """The log-likelihood, or the restricted one, with all its constants."""
        return -self.optimum.deviance / 2

    @property
    def n_parameters(self) -> int:
        """The number of coefficients and variance parameters."""
        variances = sum(term.structure.count(term.width) for term in self.problem.terms)
        return len(self.optimum.beta) + variances + (self.model.family.has_scale or self.shape is not None)

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self.optimum.deviance + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self.optimum.deviance + math.log(self.nobs) * self.n_parameters

    @property
    def sigma(self) -> float:
        """The residual standard deviation; for the gamma family, the coefficient of variation; otherwise 1."""
        return math.sqrt(self.dispersion) if self.model.family.has_scale else 1.0

    @property
    def shape(self) -> float | None:
        """The shape of a gamma or negative binomial distribution, which MASS and lme4 call theta; otherwise None."""
        return self.optimum.shape

    @property
    def dispersion(self) -> float:
        """σ² for a Gaussian model, and 1 / `shape` where there is one; otherwise 1."""
        return 1 / self.shape if self.shape else self.optimum.scale**2

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.model.y)

    @property
    def evaluations(self) -> int:
        """How many times the search evaluated the likelihood."""
        return self.optimum.evaluations

    @property
    def converged(self) -> bool:
        """Whether the estimates are finite, and neither a Newton step nor added variance would raise the likelihood.

        Under the classic procedure: whether lme4 would report no failure.
        """
        if self.classic:
            return self.classic.converged
        return self.optimum.certified and not len(self.optimum.unbounded) and not self.separating_groups

    @property
    def singular(self) -> bool:
        """Whether some combination of a term's random effects has no variance. It does not depend on units.

        Under the classic procedure it is lme4's test, which does.
        """
        if self.classic:
            return self.classic.singular
        return any(len(term.empty) for term in self.effects)

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        """What a reader should know about the fit. A sound fit has none."""
        return tuple(messages_for(self))

    @property
    def redundant(self) -> tuple[str, ...]:
        """The fixed columns that were dropped because earlier ones determine them."""
        return tuple(name for i, name in enumerate(self.model.design.columns) if i not in self.problem.basis.kept)

    @cached_property
    def unbounded(self) -> tuple[str, ...]:
        """The coefficients that have no finite estimate, because of separation."""
        to_user = self.to_user / np.linalg.norm(self.to_user, axis=0)
        return tuple(self._names[np.linalg.norm(self.optimum.unbounded @ to_user, axis=0) > 1e-6])

    @cached_property
    def separating_groups(self) -> tuple[str, ...]:
        """The grouping factors whose variance has no finite estimate, because no level's outcomes differ."""
        return effects.separating_groups(self.model)

    @cached_property
    def coefficients(self) -> Vector:
        """A coefficient for every column of the design; 0 for a redundant one."""
        return self.optimum.beta @ self.problem.basis.map

    @cached_property
    def fixef(self) -> pd.Series:
        """The fixed-effect coefficients, by name."""
        return pd.Series(self.coefficients[self.problem.basis.kept], self._names, name="estimate")

    @cached_property
    def whitened_vcov(self) -> Matrix:
        """The covariance of the whitened coefficients."""
        return covariance(self.objective(), self.optimum.unbounded)

    @cached_property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients. One with no finite estimate has infinite variance."""
        vcov = self.to_user.T @ self.whitened_vcov @ self.to_user
        if len(self.optimum.unbounded):
            lost = self._names.isin(self.unbounded)
            vcov[lost], vcov[:, lost], vcov[lost, lost] = np.nan, np.nan, np.inf
        return pd.DataFrame(vcov, self._names, self._names, copy=False)

    @cached_property
    def effects(self) -> list[Effects]:
        """Each random term's estimates, in the order of the formula."""
        return effects.in_user_units(self.model, self.problem, self.optimum)

    @cached_property
    def varcorr(self) -> pd.DataFrame:
        """Columns `group`, `term`, `term2`, `estimate`: an SD where `term2` is missing, otherwise a correlation."""
        return effects.variance_table(
            self.effects, self.sigma if is_gaussian(self.model) and self.model.family.has_scale else None
        )

    @cached_property
    def ranef(self) -> pd.DataFrame:
        """Columns `group`, `level`, `term`, `estimate`, `std_error`: the conditional modes and their SDs."""
        return effects.mode_table(self.effects, self.conditional(), self.optimum.scale)

    @cached_property
    def linear_predictor(self) -> pd.Series:
        """The fitted values on the scale of the link, with the random effects and the offset."""
        eta = prediction.linear_predictor(self.model.design, self.coefficients, self.effects)
        return pd.Series(eta, self.model.index, name="linear_predictor")

    @cached_property
    def fitted(self) -> pd.Series:
        """The fitted means of the rows used; for the binomial family, probabilities."""
        mean = self.model.family.link.inverse(self.linear_predictor.to_numpy())
        return pd.Series(mean, self.model.index, name="fitted")

    def predict(self, newdata: Any = None, random: bool = True, *, memberships: Any = None) -> pd.Series:
        """Predict the mean response.

        Parameters
        ----------
        newdata : frame, dict or path, optional
            The rows to predict; by default, those that were fitted. A row with a missing value gets NaN.
        random : bool
            Whether to add each group's effects. A group that the fit has not seen gets none. Without them the
            prediction is for a typical group, which under a log or logit link is not the mean over groups.
        memberships : optional
            The new rows' weights for a ``members()`` term, in the forms that `fit` takes.

        Returns
        -------
        Series
            On the scale of the response, indexed like the rows given.
        """
        return prediction.predict(self.model, self.coefficients, self.effects if random else [], newdata, memberships)

    def residuals(self, kind: str = "response", scaled: bool = False) -> pd.Series:
        """The residuals of the rows used.

        Parameters
        ----------
        kind : {"response", "pearson", "deviance"}
            Observed less fitted; that divided by its standard deviation apart from σ; or the signed root of the
            row's deviance.
        scaled : bool
            Whether to divide by σ.
        """
        return prediction.residuals(
            self.model, self.fitted, kind, 1.0 if self.model.family.has_scale else self.dispersion
        ) / (self.sigma if scaled else 1.0)

    def simulate(self, n: int = 1, *, seed: Any = None, new_groups: bool = True) -> pd.DataFrame:
        """Draw responses from the fitted model.

        Parameters
        ----------
        n : int
            How many responses to draw.
        seed : int or numpy.random.Generator, optional
        new_groups : bool
            Whether to draw fresh random effects for each response, or to keep the fitted ones.

        Returns
        -------
        DataFrame
            A row for each row used and a column for each draw, which `refit` accepts. Binomial draws are successes.
        """
        return prediction.simulate(self.model, self.coefficients, self.effects, self.dispersion, n, seed, new_groups)

    def objective(self) -> Objective:
        """The deviance, evaluated at the estimates. Its buffers can be large, so the record does not keep it."""
        objective = objective_for(self.model, self.method, self.problem, self.optimum.lambdas)
        objective.revisit(self.optimum)
        return objective

    @cached_property
    def working_weights(self) -> Vector:
        """Each row's information about its linear predictor, in units of 1 / ``optimum.scale``²."""
        if is_gaussian(self.model):
            return self.model.weights
        response, rows = response_for(self.model, self.problem), np.empty((4, 1, self.nobs))
        eta = self.problem.arrange(self.linear_predictor.to_numpy() / self.optimum.scale)
        differentiate_each(rows, eta[None], response._replace(shape=self.shape or 1.0))
        return self.problem.restore(rows[WEIGHT, 0])

    def conditional(self) -> Conditional:
        """The covariance of the random effects, given the data and the parameters."""
        weights = np.ones(self.nobs) if is_gaussian(self.model) else self.problem.arrange(self.working_weights)
        return Conditional(self.problem, weights, self.optimum.lambdas, self.optimum.lengths)

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index([self.model.design.columns[i] for i in self.problem.basis.kept])

    @cached_property
    def to_user(self) -> Matrix:
        """The matrix that turns a row of whitened coefficients into `fixef`."""
        return self.problem.basis.map[:, self.problem.basis.kept]
