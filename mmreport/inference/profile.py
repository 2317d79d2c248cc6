"""Profiles of the likelihood, and the limits at which they cross a cut-off."""

import math
import warnings
from dataclasses import dataclass

import pandas as pd
from scipy import special

from mmreport.core.threads import blas_threads
from mmreport.errors import ConvergenceWarning, ModelError, confidence_level
from mmreport.inference.parameters import Parameter, Selection, select
from mmreport.inference.record import Fitted
from mmreport.inference.slices import Slice, Station, slice_for
from mmreport.inference.surface import surface_for
from mmreport.replicate.progress import Progress, with_progress

_CLOSE = 0.005  # in ζ. From here one Newton step, taken on trust, is good to about five digits.
_TRIES = 60
_FARTHEST = 1e4  # an end that is not reached within this many times the expected distance is never reached
_RUNGS = 8  # points on each side of a curve
_HIGHER = 0.01  # a fall in deviance that shows another maximum


def normal_quantile(level: float) -> float:
    """The number of standard errors in half an interval."""
    return float(special.ndtri((1 + confidence_level(level)) / 2))


def _zeta(station: Station) -> float:
    return math.sqrt(max(station.rise, 0.0)) if math.isfinite(station.rise) else math.inf


class _Walk:
    """Goes out from the estimate on one side, by Newton's method on ζ = √rise, kept within a bracket."""

    def __init__(self, path: Slice, side: int) -> None:
        self.path, self.side, self.bound = path, side, path.bounds[side > 0]
        self.stations, self._unit = [path.origin], path.reach(1.0)

    def reach(self, target: float) -> float:
        """The coordinate at which ζ is `target`; infinite if it never is, and NaN if the search breaks down."""
        last = self.stations[-1]
        for _ in range(_TRIES):
            inner, outer = self._bracket(target)
            if self.side * (inner.t - self.bound) >= 0 or self._gone(inner) > _FARTHEST * self._unit:
                return self.side * math.inf
            t = self._newton(last, target)
            if abs(_zeta(last) - target) < _CLOSE and math.isfinite(t):
                return min(max(t, self.path.bounds[0]), self.path.bounds[1])
            if outer and abs(outer.t - inner.t) < 1e-6 * self._gone(outer):  # a jump, from one maximum to another
                return outer.t if math.isfinite(outer.rise) else math.nan
            t = self._guarded(t, inner, outer, target)
            nearer = outer and _zeta(outer) < target + 0.5 and abs(outer.t - t) < abs(inner.t - t)
            last = self.path.solve(t, outer if outer and nearer else inner)
            self.stations.append(last)
        return math.nan

    def _gone(self, station: Station) -> float:
        return abs(station.t - self.path.origin.t)

    def _bracket(self, target: float) -> tuple[Station, Station | None]:
        inner = max((each for each in self.stations if _zeta(each) < target), key=self._gone)
        beyond = (each for each in self.stations if self._gone(each) > self._gone(inner))
        return inner, min(beyond, key=self._gone, default=None)

    def _newton(self, station: Station, target: float) -> float:
        zeta = _zeta(station)
        rising = self.side * station.slope > 0 and 1e-2 < zeta < math.inf
        return station.t + (target - zeta) * 2 * zeta / station.slope if rising else math.nan

    def _guarded(self, t: float, inner: Station, outer: Station | None, target: float) -> float:
        """Bisect if Newton's step leaves the bracket. With no bracket yet, go at most three times as far out."""
        if outer:
            return t if (t - inner.t) * (outer.t - t) > 0 else (inner.t + outer.t) / 2
        step = 2 * self._gone(inner) or self.path.reach(target**2)
        step = self.side * (t - inner.t) if 0 < self.side * (t - inner.t) < step else step
        return self.bound if step >= abs(self.bound - inner.t) else inner.t + self.side * step


class Profiler:
    """Profiles one fit's parameters, on the likelihood or on the restricted one."""

    def __init__(self, fitted: Fitted, reml: bool = False) -> None:
        if reml and not fitted.reml:
            raise ModelError("reml=True needs a Gaussian model that was fitted by REML. Leave it out.")
        self._surface, self._reml = surface_for(fitted, reml), reml
        self._order = fitted.problem.pattern.largest_square // 3  # so long a job risks threads only for much gain
        self._at_zero: dict[tuple[int, int], float] = {}  # ζ where each SD is zero; infinite if beyond the cut-off

    def limits(self, parameter: Parameter, z: float) -> tuple[float, float]:
        """Where ζ reaches `z` on each side. An end that is never reached is the end of the parameter's range."""
        with blas_threads(self._order):
            if self._ceiling(parameter, z) < z:
                return parameter.range
            low, high = (self._limit(parameter, walk, z) for walk in self._walks(parameter))
        return low, high

    def curve(self, parameter: Parameter, z: float) -> list[tuple[float, float]]:
        """Pairs of a value and its signed ζ, in order, out to where ζ reaches `z`."""
        with blas_threads(self._order):
            ceiling = self._ceiling(parameter, z)
            if ceiling < 0.1:
                return [(-1.0, -ceiling), (1.0, ceiling)]
            points = set()
            for walk in self._walks(parameter):
                top = min(z, 0.98 * ceiling)
                for rung in range(1, _RUNGS + 1):
                    self._limit(parameter, walk, top * rung / _RUNGS)
                found = [(walk.path.to_user(each.t), _zeta(each)) for each in walk.stations]
                points |= {(value, walk.side * zeta) for value, zeta in found if zeta < top + 2 * _CLOSE}
                if ceiling < z and _zeta(walk.stations[-1]) > top - _CLOSE:
                    points.add((float(walk.side), walk.side * ceiling))
        return sorted(points)

    def _walks(self, parameter: Parameter) -> list[_Walk]:
        if self._reml and parameter.kind == "coefficient":
            raise ModelError('The restricted likelihood has no coefficients. Add parameters="variance".')
        path = slice_for(self._surface, parameter)
        return [_Walk(path, -1), _Walk(path, 1)]

    def _limit(self, parameter: Parameter, walk: _Walk, z: float) -> float:
        separated = parameter.kind == "coefficient" and parameter.name in self._surface.fitted.unbounded
        t = walk.side * math.inf if separated and walk.side * walk.path.origin.t > 0 else walk.reach(z)
        if any(each.rise < -_HIGHER for each in walk.stations):
            text = f"Profiling {parameter.name} found a higher maximum than the fit's. Simplify the model."
            warnings.warn(text, ConvergenceWarning, stacklevel=2)
        if parameter.kind == "sd" and walk.side < 0:
            zero = next((_zeta(each) for each in walk.stations if each.t <= 0), math.inf)
            self._at_zero[parameter.position, parameter.columns[0]] = zero
        return parameter.range[walk.side > 0] if math.isinf(t) else walk.path.to_user(t)

    def _ceiling(self, parameter: Parameter, z: float) -> float:
        """The most that ζ can be. Where either SD is zero, every correlation gives the same model."""
        if parameter.kind != "correlation":
            return math.inf
        for column in parameter.columns:
            if (parameter.position, column) not in self._at_zero:
                sd = parameter._replace(kind="sd", columns=(column,))
                self._limit(sd, self._walks(sd)[0], z)
        return min(self._at_zero[parameter.position, column] for column in parameter.columns)


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """Profiles of the likelihood.

    Attributes
    ----------
    points : DataFrame
        Columns `parameter`, `kind`, `value` and `zeta`, the signed square root of the rise in deviance.
    level : float
        The confidence level out to which they were traced.
    reml : bool
        Whether the likelihood is the restricted one.
    fitted : Fit
        The fit that was profiled.
    """

    points: pd.DataFrame
    level: float
    reml: bool
    fitted: Fitted

    def __repr__(self) -> str:
        return f"Profile({self.points['parameter'].nunique()} parameters, {len(self.points)} points)"


def profile(
    fitted: Fitted, parameters: Selection = None, level: float = 0.99, reml: bool = False, progress: Progress = None
) -> Profile:
    """Trace each chosen parameter's profile."""
    z, chosen, profiler = normal_quantile(level), list(select(fitted, parameters)), Profiler(fitted, reml)
    steps = with_progress(chosen, progress, "Profiles")
    rows = [(each.name, each.kind, *at) for each in steps for at in profiler.curve(each, z)]
    return Profile(pd.DataFrame(rows, columns=["parameter", "kind", "value", "zeta"]), level, reml, fitted)
