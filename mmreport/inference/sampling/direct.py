"""The joint density of the data and the random effects, each written as its factor times standard normal values."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mmreport.core.covariance import NUGGET
from mmreport.core.latent import to_effects, to_rows
from mmreport.core.likelihood import LOGP, SCORE, differentiate_each
from mmreport.core.process import BasisProcess, Process
from mmreport.core.shape import Shape
from mmreport.core.views import Matrix, Vector
from mmreport.core.workspace import Workspace
from mmreport.inference.engine import is_gaussian, predictor_unit, response_for
from mmreport.inference.record import Fitted
from mmreport.inference.sampling.coordinates import Values

# Effects correlated across their levels, and the map from a gradient in them to those in z and the log lengths.
_Field = tuple[Matrix, Callable[[Matrix], tuple[Matrix, Vector]]]


class Direct:
    """The non-centred model, which makes no approximation for any family."""

    def __init__(self, fitted: Fitted) -> None:
        model, problem = fitted.model, fitted.problem
        self.latents, self._space, self._unit = problem.pattern.size, Workspace(problem, 1), predictor_unit(model)
        if is_gaussian(model):
            self._y, self._by_row = problem.arrange(model.y - model.design.offset), self._gaussian
        else:
            self._response, self._by_row = response_for(model, problem), self._generalised
            self._shape = Shape(self._response) if fitted.shape else None
        self._fields = [_field_of(each) for each in self._space.structures]

    def _gaussian(self, eta: Vector, extra: float) -> tuple[float, Vector, float]:
        """The log-likelihood, with its derivatives in each linear predictor and in log σ or the log shape."""
        sigma = math.exp(extra)
        errors = (self._y - eta) / sigma
        squares = errors @ errors
        return -squares / 2 - len(eta) * extra, errors / sigma, squares - len(eta)

    def _generalised(self, eta: Vector, extra: float) -> tuple[float, Vector, float]:
        response, rows = self._response._replace(shape=math.exp(extra)), np.empty((4, 1, len(eta)))
        eta = eta / self._unit + response.offset
        differentiate_each(rows, eta[None], response)
        value, by_shape = rows[LOGP].sum(), 0.0
        if self._shape:
            own = self._shape.normaliser(response.shape)
            value, by_shape = value + own[0], self._shape.by_row(rows[:, 0], eta, response)[0].sum() + own[1]
        return value, rows[SCORE, 0] / self._unit, by_shape

    def _spread(self, values: Values, latent: Vector) -> tuple[Vector, list[_Field]]:
        terms = zip(self._space.problem.terms, self._fields, values.lengths, strict=True)
        fields = [field(latent[term.effects].reshape(term.width, -1), logs) for term, field, logs in terms]
        effects = [(factor @ field).ravel() for factor, (field, _) in zip(values.factors, fields, strict=True)]
        return np.concatenate(effects), fields

    def log_density(self, values: Values, latent: Vector) -> tuple[float, Values, Vector]:
        """The log density, with its derivatives in the parameters and in the latent values."""
        problem, (effects, fields) = self._space.problem, self._spread(values, latent)
        value, scores, by_extra = self._by_row(values.beta @ problem.x + to_rows(self._space, effects), values.extra)
        by_effects, by_latent = to_effects(self._space, scores), -latent
        slopes = Values(problem.x @ scores, by_extra, [], [])
        for term, factor, (field, pull_back) in zip(problem.terms, values.factors, fields, strict=True):
            pull = by_effects[term.effects].reshape(term.width, -1)
            by_z, by_lengths = pull_back(factor.T @ pull)
            by_latent[term.effects] += by_z.ravel()
            slopes.factors.append(pull @ field.T)
            slopes.lengths.append(by_lengths)
        return value - float(latent @ latent) / 2, slopes, by_latent

    def effects(self, values: Values, latent: Vector, rng: np.random.Generator) -> Vector:
        """The whitened effects that the latent values stand for."""
        return self._spread(values, latent)[0]


def _field_of(structure: object) -> Callable[[Matrix, Vector], _Field]:
    if isinstance(structure, BasisProcess):
        return partial(_on_a_basis, structure)
    if isinstance(structure, Process):
        return partial(
            _at_positions, structure, np.linalg.eigh(structure.correlation(structure.first_lengths).matrix)[1]
        )
    return lambda z, lengths: (z, lambda pull: (pull, lengths))


def _on_a_basis(structure: Process, z: Matrix, lengths: Vector) -> _Field:
    found = structure.correlation(lengths)
    sds = found.root.diagonal()
    return z * sds, lambda pull: (pull * sds, found.slopes.diagonal(axis1=1, axis2=2) @ (pull * z / (2 * sds))[0])


def _at_positions(structure: Process, modes: Matrix, z: Matrix, lengths: Vector) -> _Field:
    """R's symmetric root is smooth in the length scales, as a pivoted Cholesky factor is not.

    `modes` is a fixed rotation, after which the data bear on a few values of z and leave the rest alone.
    """
    found = structure.correlation(lengths)
    variances, axes = np.linalg.eigh(found.matrix)
    sds, turned = np.sqrt(variances.clip(NUGGET)), z @ modes.T @ axes

    def pull_back(pull: Matrix) -> tuple[Matrix, Vector]:
        pull = pull @ axes
        by_matrix = axes @ (pull.T @ turned / (sds + sds[:, None])) @ axes.T
        return pull * sds @ axes.T @ modes, found.slopes.reshape(len(lengths), -1) @ by_matrix.ravel()

    return turned * sds @ axes.T, pull_back
