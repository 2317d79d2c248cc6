"""Holding one parameter still. In the right axes every such constraint is a plane, whatever the user's units."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmreport.core.process import LONGEST
from mmreport.core.search import Point, descend, propose
from mmreport.core.views import Matrix, Vector
from mmreport.inference.parameters import Parameter
from mmreport.inference.surface import Surface

_COARSE = 1e-3  # the search is shown the deviance times this, so it stops at the precision that a limit needs
_FOOTHOLD = 0.03  # a variance of zero is a saddle, so each search starts this far from it
_STEPS = 40
_LOG_SHAPE = 25.0  # beyond this a negative binomial is a Poisson


class Station(NamedTuple):
    """The best point on the plane for coordinate `t`, with the rise in deviance there and its derivative in `t`."""

    t: float
    rise: float
    slope: float
    point: Point


class Slice:
    """A coordinate t that equals ``normal @ x``, and from which `to_user` gives a parameter."""

    def __init__(
        self,
        surface: Surface,
        normal: Vector,
        to_user: Callable[[float], float],
        bounds: tuple[float, float] = (-math.inf, math.inf),
    ) -> None:
        self.surface, self._normal, self.to_user, self.bounds = surface, normal, to_user, bounds
        self.origin = Station(self._coordinate(surface.origin.x), 0.0, 0.0, surface.origin)
        triangles = [(surface.starts[t], surface.entries(t)) for t in range(len(surface.starts) - 1)]
        diagonal = [at + i for at, entries in triangles for i, (a, b) in enumerate(entries.tolist()) if a == b]
        self._diagonal = np.array([i for i in diagonal if not normal[i]], np.intp)

    def _coordinate(self, x: Vector) -> float:
        return float(self._normal @ x)

    def _plane(self, t: float) -> tuple[Vector, float]:
        return self._normal, t

    def _speed(self, t: float, x: Vector) -> float:
        """How fast the plane moves along its normal as `t` grows."""
        return 1.0

    def _allows(self, t: float, x: Vector) -> bool:
        return True

    def reach(self, rise: float) -> float:
        """How far `t` should move from the estimate for the deviance to rise so much, were it quadratic."""
        t, point = self.origin.t, self.origin.point
        small = 1e-4
        move = _follow(point._replace(gradient=0 * point.x), *_frame(self._plane(t)[0] * point.scale), small)
        curvature = max(move @ point.curvature @ move / 2, rise * np.square(move / point.scale).sum()) / small**2
        speed = abs(self._speed(t, point.x)) / np.linalg.norm(self._plane(t)[0] * point.scale)
        return math.sqrt(rise / curvature) / max(speed, 1e-12)

    def solve(self, t: float, start: Station) -> Station:
        """Minimise the deviance on the plane for `t`. The rise is NaN if it cannot be computed there."""
        (normal, offset), scale = self._plane(t), start.point.scale
        across, along = _frame(normal * scale)
        length = float(np.linalg.norm(normal * scale))
        x = start.point.x + _follow(start.point, across, along, (offset - float(normal @ start.point.x)) / length)
        low = self._diagonal[abs(x[self._diagonal]) < _FOOTHOLD * scale[self._diagonal]]
        x[low] = np.copysign(_FOOTHOLD * scale[low], x[low])
        point = self._minimise(t, x, along * scale)
        slope = (point.gradient * scale) @ across / length * self._speed(t, point.x)
        return Station(t, point.value - self.origin.point.value, float(slope), point)

    def _minimise(self, t: float, anchor: Vector, along: Matrix) -> Point:
        seen: dict[bytes, Point] = {}
        ones = np.ones(len(along))

        def on_plane(u: Vector, evaluate: Callable[[Vector], Point] = self.surface) -> Point:
            x = anchor + u @ along
            point = evaluate(x) if self._allows(t, x) else self.origin.point._replace(value=math.nan)
            seen[u.tobytes()] = point
            gradient, curvature = along @ point.gradient, along @ point.curvature @ along.T
            return Point(u, _COARSE * point.value, _COARSE * gradient, _COARSE * curvature, ones)

        def observed(u: Vector) -> Point:
            return on_plane(u, self.surface.exactly)

        best = on_plane(np.zeros(len(along)))
        if math.isfinite(best.value):
            best, finished = descend(on_plane, best, _STEPS)
            if not finished:
                best = descend(observed, observed(best.x), _STEPS)[0]
        return seen[best.x.tobytes()]


class Angle(Slice):
    """A correlation, as −cos t.

    With the two effects leading the triangle, the first is (L₁₁, 0) and the second is (c L₁₁ + s L₂₁, s L₂₂). The
    angle between them is fixed by a plane through zero, on the part of it where neither effect has changed sign.
    """

    def __init__(self, surface: Surface, t: int, leading: Matrix) -> None:
        first, second = leading / np.linalg.norm(leading, axis=1, keepdims=True)
        cosine = float(first @ second)
        sine = float(np.linalg.norm(second - cosine * first))
        self._first, self._second = surface.starts[t], np.zeros((2, len(surface.origin.x)))
        self._second[0, self._first : self._first + 2] = -cosine, -sine
        self._second[1, self._first + leading.shape[1]] = sine
        super().__init__(surface, np.abs(self._second).sum(axis=0), lambda t: -math.cos(t), (0.0, math.pi))

    def _coordinate(self, x: Vector) -> float:
        along, across = self._second @ x
        return math.atan2(abs(across), along)

    def _plane(self, t: float) -> tuple[Vector, float]:
        return math.cos(t) * self._second[1] - math.sin(t) * self._second[0], 0.0

    def _speed(self, t: float, x: Vector) -> float:
        return float([math.cos(t), math.sin(t)] @ self._second @ x)

    def _allows(self, t: float, x: Vector) -> bool:
        return x[self._first] >= 0 and self._speed(t, x) >= 0


def slice_for(surface: Surface, parameter: Parameter) -> Slice:
    """Turn the surface to suit a parameter, and return its slice. An earlier slice is then of no more use."""
    fitted, unit, normal = surface.fitted, surface.unit, np.zeros(len(surface.origin.x))
    if parameter.kind in ("sd", "correlation"):
        t, effects = surface.place(parameter.position), fitted.effects[parameter.position]
        leading = effects.to_user[list(parameter.columns)]
        correlated = len(effects.factor) > 1 and not effects.term.independent
        surface.reset(t, leading if correlated else None)
        if parameter.kind == "correlation":
            return Angle(surface, t, leading)
        normal[surface.starts[t] + (0 if correlated else parameter.columns[0])] = 1.0
        size = unit * float(np.linalg.norm(leading))
        return Slice(surface, normal, lambda t: size * t, (0.0, math.inf))
    surface.reset()
    if parameter.kind == "coefficient":
        normal[: surface.coefficients] = unit * fitted.to_user[:, parameter.columns[0]]
        return Slice(surface, normal, float)
    if process := parameter.kind == "length_scale" and fitted.effects[parameter.position].term.process:
        normal[surface.starts[surface.place(parameter.position)] + 1 + parameter.columns[0]] = 1.0
        return Slice(surface, normal, lambda t: process.reach * math.exp(t), (-LONGEST, LONGEST))
    normal[surface.coefficients] = 1.0
    if parameter.kind == "sigma":
        return Slice(surface, normal, lambda t: unit * math.exp(t))
    return Slice(surface, normal, math.exp, (-_LOG_SHAPE, _LOG_SHAPE))


def _frame(normal: Vector) -> tuple[Vector, Matrix]:
    """The unit normal, and orthonormal rows that span its plane: a Householder reflection."""
    across = normal / np.linalg.norm(normal)
    mirror = across.copy()
    mirror[0] += math.copysign(1.0, across[0])
    return across, (np.eye(len(normal)) - np.outer(mirror, mirror / abs(mirror[0])))[1:]


def _follow(point: Point, across: Vector, along: Matrix, distance: float) -> Vector:
    """The move to a plane at a distance, with the other parameters following as the quadratic model says."""
    move, along, size = distance * across * point.scale, along * point.scale, len(along)
    gradient, curvature = along @ (point.gradient + point.curvature @ move), along @ point.curvature @ along.T
    model = Point(np.zeros(size), 0.0, gradient, curvature, np.ones(size))
    return move + propose(model, np.zeros((size, size)), 10 * abs(distance) + 1e-9)[0] @ along
