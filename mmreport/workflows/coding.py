"""One model under chosen centres and scales for its predictors, fitted by lme4's procedure and by the default."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mmreport.errors import ModelError
from mmreport.fitting import Fit
from mmreport.inference.classic import Classic
from mmreport.inference.engine import problem_for
from mmreport.inference.surface import surface_for
from mmreport.present.facts import INTERCEPT
from mmreport.workflows.recoding import recoded

LEVELS = (0.5, 0.95, 0.99)
_RADII = np.array([0, 1.2, 2.4, 3.2, 5])  # in standard errors
_ANGLES = np.linspace(0, 2 * np.pi, 49)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True, eq=False)
class Coding:
    """The two fits of a recoded model.

    Attributes
    ----------
    column : str
        What the predictor of interest is now called.
    recipes : dict
        The arithmetic that makes each new column.
    fit : Fit
        By the default method.
    classic : Fit or None
        By lme4's procedure; None if that `stopped` with an error.
    same_model : bool
        Whether the fitted values are the original's. Under ``||`` or with no intercept, a new centre changes them.
    """

    column: str
    recipes: dict[str, str]
    fit: Fit
    classic: Fit | None
    stopped: str
    same_model: bool

    @classmethod
    def of(cls, original: Fit, moves: dict[str, tuple[float, float]], predictor: str) -> Self:
        """Refit with each predictor in `moves` less its centre and over its scale, and attend to `predictor`."""
        moved = {name: move for name, move in moves.items() if move != (0, 1)}
        model, recipes = recoded(original.model, moved)
        column = dict(zip(moved, recipes, strict=True)).get(predictor, predictor)
        problem, method = problem_for(model), original.method
        fit = Fit.search(model, replace(method, procedure=None), problem)
        same = np.allclose(fit.fitted, original.fitted, rtol=1e-4, atol=1e-3 * original.fitted.std())
        try:
            classic = Fit.search(model, replace(method, procedure=Classic()), problem)
        except ModelError as error:  # it stops as lme4 does, or lme4 has no such model
            return cls(column, recipes, fit, None, str(error), same)
        return cls(column, recipes, fit, classic, "", same)

    @property
    def condition_number(self) -> float:
        """That of the Hessian on which the default fitter works, whose coordinates are whitened."""
        objective = self.fit.objective()
        x = objective.point.x
        return float(np.linalg.cond(objective.exactly(x).curvature.reshape(len(x), len(x)))) if len(x) else np.nan

    def regions(self) -> pd.DataFrame:
        """The outlines of likelihood regions for the `intercept` and the `slope`, at each `level`.

        The other coefficients follow their best linear path, and the variances stay at their ML estimates.
        """
        pair = self._pair()
        surface = surface_for(self.fit, reml=False)
        ml, origin = surface.fitted, surface.origin
        root = np.linalg.cholesky(ml.vcov.loc[pair, pair])
        to_pair = ml.to_user[:, ml.fixef.index.get_indexer(pair)]
        moves = np.zeros((2, len(origin.x)))
        moves[:, : surface.coefficients] = np.linalg.solve(root, to_pair.T @ ml.whitened_vcov) / surface.unit

        def reach(direction: np.ndarray) -> np.ndarray:
            rises = [surface(origin.x + radius * direction @ moves).value - origin.value for radius in _RADII[1:]]
            return np.interp(_radius(np.array(LEVELS)), np.sqrt(np.fmax.accumulate([0, *rises])), _RADII)

        radii = np.array([reach(direction) for direction in _CIRCLE])
        outlines = (_outline(ml.fixef[pair], root, radii[:, [i]]).assign(level=at) for i, at in enumerate(LEVELS))
        return pd.concat(outlines, ignore_index=True)

    def classic_region(self, level: float = 0.95) -> pd.DataFrame | None:
        """The outline of the region that the classic fit's standard errors imply, if they imply one."""
        pair = self._pair()
        if self.classic is None:
            return None
        try:
            return _outline(
                self.classic.fixef[pair], np.linalg.cholesky(self.classic.vcov.loc[pair, pair]), _radius(level)
            )
        except np.linalg.LinAlgError:
            return None

    def _pair(self) -> list[str]:
        pair = [INTERCEPT, self.column]
        if not set(pair) <= set(self.fit.fixef.index) - set(self.fit.unbounded):
            raise ModelError(f"The surface is drawn for a model with an intercept and a fixed slope for {self.column}.")
        return pair


def _radius(level: float | np.ndarray) -> np.ndarray:
    """The root of a quantile of χ² on two degrees of freedom."""
    return np.sqrt(-2 * np.log1p(-level))


def _outline(centre: pd.Series, root: np.ndarray, radii: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(centre.to_numpy() + (radii * _CIRCLE) @ root.T, columns=["intercept", "slope"])
