"""The model in words, and the paragraph for a methods section."""

from itertools import groupby

import mmreport
from mmreport.errors import ModelError
from mmreport.inference.record import Fitted
from mmreport.model.formula import parse_formula
from mmreport.present import facts, interval_facts, labels
from mmreport.present.facts import INTERCEPT
from mmreport.present.inline import join
from mmreport.present.processes import construction
from mmreport.present.text import Text, code, joined


def model(fitted: Fitted) -> Text:
    """Say what kind of model was fitted, by which method, and with which effects."""
    spec = fitted.model
    kind = facts.with_article(facts.model_kind(fitted))
    said = [f"The response, {code(facts.response(fitted))}, is described by {kind}, fitted by {facts.method(fitted)}."]
    if spec.success is not None:
        said.append(f"The value {code(spec.success)} counts as a success.")
    if terms := [code(labels.plain(fitted, term)) for term in spec.fixed_terms if term != INTERCEPT]:
        said.append(f"The fixed {'effect is' if len(terms) == 1 else 'effects are'} {join(terms, limit=12)}.")
    else:
        said.append("There are no fixed predictors.")
    bars = (term for term in spec.design.random if not term.process)
    for (columns, independent), alike in groupby(bars, lambda term: (term.columns, term.independent)):
        varying = facts.capitalised(join(labels.effect_name(fitted, column) for column in columns))
        groups = join(code(term.group) for term in alike)
        relation = ", independently" if independent else ", and may be correlated"
        said.append(f"{varying} vary by {groups}{relation}." if len(columns) > 1 else f"{varying} varies by {groups}.")
    said += filter(None, map(construction, spec.design.random))
    if offsets := parse_formula(spec.formula).offsets:
        said.append(f"The offset is {code(' + '.join(node.label for node in offsets))}.")
    if spec.weighted:
        known = spec.family.name == "gaussian" and not spec.family.has_scale
        said.append("Each row's standard error is taken as known." if known else "The rows are weighted.")
    if fitted.shape is not None:
        said.append("The shape of the distribution is estimated with the other parameters.")
    return Text(" ".join(said))


def methods(fitted: Fitted) -> Text:
    """Write the paragraph for a methods section: the model, its coding, and how the report tests and checks it."""
    classic = ", following the search and the standard errors of R's lme4" * bool(fitted.classic)
    return Text(
        joined(
            model(fitted).marked,
            _contrasts(fitted),
            _tests(fitted),
            _intervals(fitted),
            "R² follows Nakagawa's definition for mixed models." * bool(fitted.effects and not facts.separated(fitted)),
            "The assumptions are checked with simulated quantile residuals.",
            f"The model was fitted with mmreport {mmreport.__version__}{classic}.",
        )
    )


def _contrasts(fitted: Fitted) -> str:
    schemes: dict[str, list[str]] = {}
    for factor, scheme in fitted.model.contrasts.items():
        name = scheme.replace("helmert", "Helmert") if isinstance(scheme, str) else "custom"
        schemes.setdefault(name, []).append(code(factor))
    if len(schemes) == 1:
        return f"Factors have {next(iter(schemes))} contrasts."
    return " ".join(f"{facts.capitalised(name)} contrasts code {join(factors)}." for name, factors in schemes.items())


def _tests(fitted: Fitted) -> str:
    if not len(fitted.fixef):
        return ""
    source = facts.df_source(fitted, "satterthwaite")
    how = f"t tests and intervals with {source} degrees of freedom" if source else "Wald z tests and intervals"
    said = f"Coefficients are judged by two-sided {how}, with no adjustment for their number."
    terms = [term for term in fitted.model.terms.values() if term.variables]
    if not terms:
        return said
    said += f" Each term is tested by a Type III {'F' if source else 'Wald chi-square'} test"
    if all(len(term.variables) == 1 for term in terms):
        return f"{said}{', adjusted for the others' * (len(terms) > 1)}."
    return (
        f"{said}, which averages over the factors that the term interacts with, and is made where the covariates that "
        "it interacts with are zero."
    )


def _intervals(fitted: Fitted) -> str:
    if not fitted.effects or interval_facts.has_none(fitted, True):
        return ""
    try:
        note = interval_facts.method_note(fitted, interval_facts.variance_intervals(fitted, True, 0.95))
    except ModelError:  # the section on the variances gives the reason
        return ""
    return note.replace("Intervals are", "Intervals for the variance components are", 1)
