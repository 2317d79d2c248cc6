"""What tables, sentences and plots all need to say about a fit, worked out once so that they cannot disagree."""

import math
import statistics
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from mmreport.errors import ModelError
from mmreport.inference.coefficients import coef_table
from mmreport.inference.combinations import ASYMPTOTIC, KENWARD_ROGER, SATTERTHWAITE, df_method
from mmreport.inference.record import Fitted
from mmreport.model import Model
from mmreport.model.formula import parse_formula
from mmreport.model.variables import Term, Variable
from mmreport.present.inline import Number, decimals_for, join, percent, to_place
from mmreport.present.memory import remembered
from mmreport.present.text import code

INTERCEPT = "Intercept"
DISCRETE_FAMILIES = ("poisson", "binomial", "negative_binomial")

_FAMILIES = {"gaussian": "Gaussian", "poisson": "Poisson", "gamma": "Gamma"}
_SCALES = {"log": "log", "logit": "log-odds", "cloglog": "complementary log-log"}


@dataclass(frozen=True)
class Estimate:
    """One finite coefficient, and the decimal place to which it is shown."""

    name: str
    estimate: float
    std_error: float
    df: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    place: int

    def rounded(self, value: float) -> Number:
        """Format a value that is in this coefficient's units."""
        return to_place(value, self.place)

    @property
    def interval(self) -> str:
        """The confidence interval, formatted."""
        return f"{self.rounded(self.conf_low)} to {self.rounded(self.conf_high)}"


@dataclass(frozen=True)
class Spread:
    """One random effect's standard deviation, and its correlations with the effects before it in its group."""

    group: str
    term: str
    sd: float  # infinite when the group separates the outcomes
    correlations: dict[str, float | None]  # None where the model has no such correlation


def estimates(fitted: Fitted, level: float = 0.95, df: str = SATTERTHWAITE) -> list[Estimate]:
    """Return the coefficients that have a finite estimate."""
    return _estimates(fitted, level, df)


@remembered
def _estimates(fitted: Fitted, level: float, df: str) -> list[Estimate]:
    table = coef_table(fitted, level, df).drop(index=list(fitted.unbounded))
    table = table.assign(name=table.index, place=places(list(table["std_error"])))
    return [Estimate(**row) for row in table[[field.name for field in fields(Estimate)]].to_dict("records")]


def foremost(fitted: Fitted, found: list[Estimate], limit: int) -> list[Estimate]:
    """Choose at most `limit` estimates from the terms in turn, so that one large factor does not crowd out the rest."""
    columns = fitted.model.design.columns
    turns = {name: turn for term in fitted.model.terms.values() for turn, name in enumerate(columns[term.columns])}
    chosen = {row.name for row in sorted(found, key=lambda row: turns[row.name])[:limit]}
    return [row for row in found if row.name in chosen]


def places(std_errors: list[float]) -> list[int]:
    """Give each standard error three significant digits, or from two to four if that lines it up with the rest."""
    wanted = [decimals_for(error, 3) for error in std_errors]
    common = statistics.median_low(wanted or [0])
    return [common if abs(place - common) <= 1 else place for place in wanted]


def spreads(fitted: Fitted) -> list[Spread]:
    """Return the random effects in the order of the formula, and then the residual if the family has one."""
    table = fitted.varcorr
    is_sd = table["term2"].isna()
    pairs = {(row.group, frozenset((row.term, row.term2))): row.estimate for row in table[~is_sd].itertuples()}
    found: list[Spread] = []
    for row in table[is_sd].itertuples():
        earlier = [other.term for other in found if other.group == row.group and row.term]
        correlations = {term: pairs.get((row.group, frozenset((term, row.term)))) for term in earlier}
        sd = math.inf if row.group in fitted.separating_groups else row.estimate
        found.append(Spread(row.group, row.term, sd, correlations))
    return found


def term_of(fitted: Fitted, coefficient: str) -> Term:
    """Return the term of the formula that a coefficient belongs to."""
    columns = fitted.model.design.columns
    return next(term for term in fitted.model.terms.values() if coefficient in columns[term.columns])


def provisional(fitted: Fitted) -> str:
    """Return the warning that goes with the values of a fit that did not converge; otherwise nothing."""
    return "" if fitted.converged else "The fit did not converge, so these values are provisional."


def group_sizes(fitted: Fitted) -> dict[str, int]:
    """Return the number of levels of each grouping factor."""
    return {term.group: term.n_levels for term in fitted.model.design.random if not term.process}


def known_group(fitted: Fitted, group: str | None) -> str:
    """Check the name of a grouping factor, or choose the first."""
    groups = list(group_sizes(fitted))
    if not groups:
        raise ModelError("This model has no random effects to plot.")
    if group is not None and group not in groups:
        raise ModelError(f"The model has no grouping factor {group!r}. It has {join(map(repr, groups))}.")
    return group or groups[0]


def by_row(fitted: Fitted) -> list[str]:
    """Return the grouping factors that have a level for each row."""
    terms = fitted.model.design.random
    return list(dict.fromkeys(term.group for term in terms if term.is_grouping and term.n_levels == fitted.nobs))


def separated(fitted: Fitted) -> bool:
    """Whether some coefficient or variance has no finite estimate."""
    return bool(fitted.unbounded or fitted.separating_groups)


def shape(fitted: Fitted) -> float | None:
    """Return the shape, which is infinite if counts vary no more than Poisson counts."""
    return math.inf if any(message.kind == "no_overdispersion" for message in fitted.messages) else fitted.shape


def response(fitted: Fitted) -> str:
    """Name the response: `y` for ``se(y, errors)``."""
    node = parse_formula(fitted.model.formula).response
    return node.args[0].label if node.calls("se") else fitted.model.response


def event(fitted: Fitted) -> str:
    """Say what a binomial model gives the probability of, as in "of a success"."""
    model = fitted.model
    if model.success is not None:
        return f"that {code(model.response)} is {code(model.success)}"
    binary = model.trials.max() == 1 and not model.response.startswith("cbind(")
    return f"that {code(model.response)} is 1" if binary else "of a success"


def numeric_source(model: Model, variable: Variable) -> NDArray | None:
    """Return the column that a variable is computed from, if there is only one and it holds numbers."""
    if len(variable.sources) != 1 or model.frame[variable.sources[0]].dtype == "category":
        return None
    return model.frame[variable.sources[0]].to_numpy(float)


def rescaling(source: NDArray, column: NDArray) -> tuple[float, float] | None:
    """Return the centre and the unit if `column` is ``(source - centre) / unit``, with a positive unit."""
    if not np.ptp(column):
        return None
    unit = float(f"{np.ptp(source) / np.ptp(column):.10g}")
    centres = source - unit * column
    if np.ptp(centres) > 1e-8 * np.ptp(source) or len(np.unique(source)) < 3:
        return None
    return float(centres.mean()) if abs(centres.mean()) > 1e-8 * np.abs(source).max() else 0.0, unit


def model_kind(fitted: Fitted) -> str:
    """Name the kind of model, as in "Poisson mixed model with a log link"."""
    family = fitted.model.family
    kind = "mixed model" if fitted.model.design.random else "regression"
    if family.name == "gaussian" and family.link.name == "identity":
        return f"linear {kind}"
    link = with_article(f"{family.link.name} link")
    return f"{family_name(fitted)} {kind} with {link}"


def family_name(fitted: Fitted) -> str:
    """Spell the family's name for prose."""
    name = fitted.model.family.name
    return _FAMILIES.get(name, name.replace("_", " "))


def method(fitted: Fitted) -> str:
    """Name the method of estimation."""
    if fitted.reml:
        return "restricted maximum likelihood (REML)"
    if fitted.method.nagq > 1:
        return f"maximum likelihood (adaptive quadrature, {fitted.method.nagq} points)"
    approximate = fitted.model.family.name != "gaussian" and fitted.model.design.random
    return "maximum likelihood (Laplace approximation)" if approximate else "maximum likelihood"


def inference_method(fitted: Fitted, df: str = SATTERTHWAITE, tests: bool = True) -> str:
    """Name the method behind intervals, and their tests if they have any."""
    subject, source = "Tests and intervals" if tests else "Intervals", df_source(fitted, df)
    return f"{subject} use {source} degrees of freedom" if source else f"{subject} are by Wald's method"


def df_source(fitted: Fitted, df: str) -> str:
    """Say whose degrees of freedom are used; nothing if they are infinite."""
    names = {SATTERTHWAITE: "Satterthwaite", KENWARD_ROGER: "Kenward–Roger", ASYMPTOTIC: ""}
    name = names[df_method(fitted, df)]
    return name if fitted.model.design.random or not name else "the residual"


def on_scale(fitted: Fitted) -> str:
    """Say on which scale the effects lie, as in " on the log scale"; nothing for the response's own."""
    return link_scale(fitted.model)


def link_scale(model: Model) -> str:
    """Say the same of a model that need not have been fitted."""
    link = model.family.link.name
    return "" if link == "identity" else f" on the {_SCALES.get(link, link)} scale"


def confidence(level: float) -> Number:
    """Write a confidence level with no more decimals than it needs."""
    return percent(level, len(f"{100 * level:g}".partition(".")[2]))


def with_article(phrase: str) -> str:
    """Put "a" or "an" before one of our own phrases."""
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def capitalised(phrase: str) -> str:
    """Raise the first letter, and leave the rest as it is."""
    return phrase[:1].upper() + phrase[1:]
