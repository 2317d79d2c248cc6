"""Marginal means and slopes, and the differences between them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.core.views import Matrix, Vector
from mmreport.data.factor import label_text
from mmreport.errors import ModelError, one_of
from mmreport.inference.combinations import SATTERTHWAITE, df_method, is_unbounded, t_tests
from mmreport.inference.engine import is_gaussian
from mmreport.inference.grid import MOST_ENTRIES, Grid, Names
from mmreport.inference.multiplicity import ADJUSTMENTS, adjusted
from mmreport.inference.record import Fitted
from mmreport.inference.result_frame import ResultFrame
from mmreport.model.formula import parse_formula
from mmreport.model.links import LINKS, Link

OK, NOT_ESTIMABLE, UNBOUNDED = "ok", "not estimable", "unbounded"
_MOST_PAIRS = 20_000
_STEP = 1e-5  # for derivatives, relative

At = Mapping[str, Any] | None


@dataclass(frozen=True)
class Margins:
    """A table of means, slopes or comparisons, with what a reader must be told about it.

    Attributes
    ----------
    labels, values : DataFrame
        Row by row: which cell or pair it is, and its estimates.
    of, by : list of str
        The predictors that are compared, and those that split the comparisons into families.
    scale : str
        "link", "response" or, for comparisons, "ratio".
    slope : str, optional
        The covariate, if the values are slopes or compare them.
    adjust, pairs : optional
        For comparisons: how they are adjusted, and the names of each one's two cells.
    """

    labels: pd.DataFrame
    values: pd.DataFrame
    grid: Grid
    of: list[str]
    by: list[str]
    method: str
    scale: str
    level: float
    slope: str | None = None
    adjust: str | None = None
    pairs: tuple[tuple[str, str], ...] = ()

    @property
    def frame(self) -> pd.DataFrame:
        """Both parts together. A predictor that is named like a column of results gets an underscore."""
        labels = self.labels.rename(columns=lambda name: name + "_" * (name in self.values))
        return ResultFrame(pd.concat([labels, self.values], axis=1))


class _Linear(NamedTuple):
    """Estimates, their derivatives in every column's coefficient, and whether they can be had."""

    estimate: Vector
    rows: Matrix
    status: NDArray


def marginal_means(
    fitted: Fitted,
    of: Names = None,
    *,
    by: Names = None,
    at: At = None,
    scale: str = "response",
    df: str = SATTERTHWAITE,
    level: float = 0.95,
) -> Margins:
    """The model's mean in each cell of `by` and `of`, averaged with equal weights over the other factors."""
    scale, method = one_of(scale, ("response", "link"), "scale"), df_method(fitted, df)
    grid, of, by = _lay_out(fitted, of, by, at)
    values = _tested(fitted, _linear(fitted, grid.averages(by + of)), method, level)
    if scale == "response":
        values = _transformed(values, response_link(fitted))
    values = values.drop(columns=["statistic", "p_value"])
    return Margins(grid.cells(by + of), values, grid, of, by, method, scale, level)


def marginal_slopes(
    fitted: Fitted,
    slope: str,
    *,
    by: Names = None,
    at: At = None,
    scale: str = "link",
    df: str = SATTERTHWAITE,
    level: float = 0.95,
) -> Margins:
    """The derivative of the marginal mean in a covariate, in each cell of `by`."""
    scale, method = one_of(scale, ("response", "link"), "scale"), df_method(fitted, df)
    grid, _, by = _lay_out(fitted, None, by, at)
    if at and grid.column(slope) in grid.columns(list(at)):
        by = grid.columns([*by, slope])
    values = _tested(fitted, _slopes(fitted, grid, by, slope, scale), method, level)
    return Margins(grid.cells(by), values, grid, [], by, method, scale, level, grid.column(slope))


def pairwise(
    fitted: Fitted,
    of: Names,
    *,
    by: Names = None,
    at: At = None,
    slope: str | None = None,
    reverse: bool = False,
    adjust: str = "tukey",
    scale: str | None = None,
    df: str = SATTERTHWAITE,
    level: float = 0.95,
) -> Margins:
    """Compare the means, or the slopes, of each pair of cells of `of`. Each cell of `by` is a family."""
    scale = one_of(scale or ("link" if slope else "response"), ("response", "link", "difference"), "scale")
    adjust, method, link = one_of(adjust, ADJUSTMENTS, "adjust"), df_method(fitted, df), response_link(fitted)
    grid, of, by = _lay_out(fitted, of, by, at)
    pairs, first, second = _pairs(grid, of, by)
    if reverse:
        pairs, first, second = tuple((b, a) for a, b in pairs), second, first
    if slope:
        slope, scale = grid.column(slope), "link" if scale == "link" else "response"
        cells = _slopes(fitted, grid, by + of, slope, scale)
    else:
        ratio = "ratio" if link.name in ("log", "logit") else "link"
        scale = {"link": "link", "response": ratio, "difference": "response"}[scale]
        cells = _linear(fitted, grid.averages(by + of))
        if scale == "response":
            eta = cells.estimate
            cells = cells._replace(estimate=link.inverse(eta), rows=link.slope(eta)[:, None] * cells.rows)
    differences = _differences(fitted, cells, first, second, linear=scale != "response" or link.name == "identity")
    values = adjusted(_tested(fitted, differences, method, level), first // len(grid.cells(of)), adjust, level)
    if scale == "ratio":
        values = _transformed(values, LINKS["log"])
    labels = grid.cells(by + of)[by].iloc[first].reset_index(drop=True).rename(columns={"contrast": "contrast_"})
    labels["contrast"] = [(" / " if scale == "ratio" else " - ").join(pair) for pair in pairs]
    return Margins(labels, values, grid, of, by, method, scale, level, slope, adjust, pairs)


def response_link(fitted: Fitted) -> Link:
    """What takes the data's units to the linear predictor: the link, or the logarithm in ``log(y) ~ ...``."""
    left = parse_formula(fitted.model.formula).response
    logged = is_gaussian(fitted.model) and left.calls("log") and len(left.args) == 1 and not left.options
    return LINKS["log"] if logged and left.args[0].kind == "name" else fitted.model.family.link


def _lay_out(fitted: Fitted, of: Names, by: Names, at: At) -> tuple[Grid, list[str], list[str]]:
    grid = Grid.of(fitted.model, at)
    families = grid.columns(by)
    return grid, [name for name in grid.columns(of) if name not in families], families


def _pairs(grid: Grid, of: list[str], by: list[str]) -> tuple[tuple[tuple[str, str], ...], NDArray, NDArray]:
    """The names of each pair's two cells, and the positions of its first and of its second."""
    cells, families = grid.cells(of), len(grid.cells(by))
    if len(cells) < 2:
        raise ModelError("There is nothing to compare. Name a factor, or give a covariate values: at={'x': [0, 10]}.")
    count = families * len(cells) * (len(cells) - 1) // 2
    if count > (most := min(_MOST_PAIRS, MOST_ENTRIES // (len(grid.model.design.columns) + 1))):
        raise ModelError(f"That makes {count:,} pairs, and the limit is {most:,}. Choose some levels with at.")
    names = [" ".join(map(cell_text, cell)) for cell in cells.itertuples(index=False)]
    starts = len(cells) * np.arange(families)[:, None]
    first, second = ((starts + within).ravel() for within in np.triu_indices(len(cells), 1))
    return tuple(combinations(names, 2)) * families, first, second


def cell_text(value: Any) -> str:
    """A level, or a covariate's value without the digits that a mean brings."""
    return f"{value:.7g}" if isinstance(value, float) and value % 1 else label_text(value)


def _linear(fitted: Fitted, averages: Matrix) -> _Linear:
    rows = averages[:, :-1]
    return _Linear(rows @ fitted.coefficients + averages[:, -1], rows, _status(fitted, rows))


def _slopes(fitted: Fitted, grid: Grid, kept: list[str], covariate: str, scale: str) -> _Linear:
    """Central differences, at each of the covariate's values before any average over them."""
    name = grid.column(covariate)
    variables = (v for term in fitted.model.terms.values() for v in term.variables)
    if name in grid.factors or any(v.is_factor and name in v.sources for v in variables):
        raise ModelError(f"{name} enters the model as a factor, so it has no slope. Compare its means with pairwise().")
    values, spread = grid.values[name], float(np.ptp(fitted.model.frame[name].to_numpy(float))) or 1.0
    step = _STEP * np.where(abs(values) > 1e-3 * spread, np.minimum(abs(values), spread), 1e-3 * spread)
    cells = kept if name in kept else [*kept, name]
    up, down = (replace(grid, values=grid.values | {name: values + side * step}) for side in (1, -1))
    change = _difference(up.averages(cells), down.averages(cells))
    change /= (up.cells(cells)[name] - down.cells(cells)[name]).to_numpy()[:, None]
    slopes = _linear(fitted, change.reshape(len(grid.cells(kept)), -1, change.shape[1]).mean(axis=1))
    link = response_link(fitted)
    if scale == "link" or link.name == "identity":
        return slopes
    means = _linear(fitted, grid.averages(kept))
    eta = means.estimate
    nudge = _STEP * (abs(eta) if link.name == "inverse" else 1.0)
    steepness, bend = link.slope(eta), (link.slope(eta + nudge) - link.slope(eta - nudge)) / (2 * nudge)
    rows = steepness[:, None] * slopes.rows + (bend * slopes.estimate)[:, None] * means.rows
    return _Linear(steepness * slopes.estimate, rows, np.where(means.status == OK, slopes.status, means.status))


def _differences(fitted: Fitted, cells: _Linear, first: NDArray, second: NDArray, linear: bool) -> _Linear:
    """On the link's scale, what cannot be estimated in two cells may cancel between them."""
    estimate, rows = (_difference(part[first], part[second]) for part in (cells.estimate, cells.rows))
    either = np.where(cells.status[first] != OK, cells.status[first], cells.status[second])
    return _Linear(estimate, rows, _status(fitted, rows) if linear else either)


def _difference(first: NDArray, second: NDArray) -> NDArray:
    """Subtract, so that what should cancel leaves no rounding error to be mistaken for an effect."""
    return np.where(abs(first - second) <= 1e-15 * abs(first), 0, first - second)


def _status(fitted: Fitted, rows: Matrix) -> NDArray:
    """A combination is estimable if it weighs each redundant column as it does the columns that determine it."""
    problem = fitted.problem
    whitened, dropped = rows @ problem.basis.map.T, np.setdiff1d(range(rows.shape[1]), problem.basis.kept).astype(int)
    determined = problem.arrange(fitted.model.design.x[dropped]) @ problem.x.T / fitted.nobs
    size = np.outer(np.linalg.norm(whitened, axis=1), np.linalg.norm(determined, axis=1))
    lost = (abs(rows[:, dropped] - whitened @ determined.T) > 1e-7 * size).any(axis=1)
    return np.select([lost, is_unbounded(fitted, whitened)], [NOT_ESTIMABLE, UNBOUNDED], OK)


def _tested(fitted: Fitted, linear: _Linear, method: str, level: float) -> pd.DataFrame:
    tests = t_tests(fitted, linear.rows @ fitted.problem.basis.map.T, linear.estimate, method, level)
    tests.loc[linear.status != OK] = np.nan
    return tests.assign(status=linear.status)


def _transformed(tests: pd.DataFrame, link: Link) -> pd.DataFrame:
    """Carry estimates and limits through the inverse link, and standard errors by the delta method."""
    eta, limits = tests["estimate"].to_numpy(), tests[["conf_low", "conf_high"]].to_numpy()
    with np.errstate(over="ignore"):
        low, high = link.inverse(limits).T
        estimate, error = link.inverse(eta), abs(link.slope(eta)) * tests["std_error"]
    if link.name == "inverse":  # it decreases, and runs off to infinity at zero
        low, high = high, np.where(limits[:, 0] <= 0, np.inf, low)
        tests = tests.assign(status=tests["status"].mask(eta <= 0, NOT_ESTIMABLE))
        low, high = np.where(eta > 0, [low, high], np.nan)
    return tests.assign(estimate=estimate, std_error=error, conf_low=low, conf_high=high)
