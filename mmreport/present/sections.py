"""The sections of the model report, for use in any page. Each takes a fit, and says why if a part does not apply."""

from functools import partial

from mmreport.inference.record import Fitted
from mmreport.present import facts, interval_facts, plots, sentences, tables
from mmreport.present.checks import Checks, overdispersion
from mmreport.present.facts import INTERCEPT
from mmreport.present.figure import Illustration
from mmreport.present.inline import count, join
from mmreport.present.margin_section import marginal_means
from mmreport.present.parts import Callout, attempt
from mmreport.present.ratios import ratio_name
from mmreport.present.text import Block, Paragraph, Stack, Text, code, joined

__all__ = [
    "checks",
    "convergence",
    "design",
    "explained_variance",
    "fixed_effects",
    "marginal_means",
    "model",
    "variance_components",
]

_MOST_PLOTS = 4
_FEW_VALUES = 11  # as on a rating scale
_FEW_GROUPS = 30  # below this, tests that ignore the uncertainty of the variances are noticeably liberal


def design(fitted: Fitted) -> Block:
    """The rows and groups, how the groups are arranged, and each variable's range, centring and contrasts."""
    said = Text(joined(sentences.data(fitted).marked, sentences.grouping(fitted).marked))
    groups = [tables.groups(fitted)] if facts.group_sizes(fitted) else []
    return Stack([Paragraph(said), *groups, attempt("The table of variables", lambda: tables.variables(fitted))])


def model(fitted: Fitted) -> Block:
    """The paragraph for a methods section, the equation, and the likelihood with its information criteria."""
    methods = attempt("The methods paragraph", lambda: sentences.methods(fitted))
    return Stack([methods, sentences.equation(fitted), tables.fit_statistics(fitted)])


def convergence(fitted: Fitted) -> Block:
    """The verdict on the search, every message on the fit, and a warning of overdispersion."""
    tone = "important" if not fitted.converged else "warning" if fitted.singular or fitted.classic else "tip"
    verdict = Callout("Verdict", sentences.convergence(fitted), tone)
    caution = attempt("The test of dispersion", lambda: overdispersion(fitted))
    return Stack([verdict, *([tables.messages(fitted)] if fitted.messages else []), caution])


def fixed_effects(fitted: Fitted) -> Block:
    """The coefficients in words, in a table and as ratios; the tests of terms; and a plot if there are several."""
    parts = [attempt("The reading of the coefficients", lambda: sentences.estimates(fitted))]
    if len(fitted.fixef):
        parts.append(attempt("The table of coefficients", lambda: tables.coefficients(fitted)))
    finite = fitted.fixef.index.difference([INTERCEPT, *fitted.unbounded])
    if len(finite) and ratio_name(fitted):
        parts.append(attempt("The table of ratios", lambda: tables.ratios(fitted)))
    if len(finite) > 1:
        parts.append(attempt("Their plot", lambda: Illustration(plots.coefficients(fitted), "coefficients")))
    if fitted.model.terms.keys() - {INTERCEPT}:
        parts += [attempt("The table of tests", lambda: tables.anova(fitted)), Paragraph(_few_groups(fitted))]
    return Stack(parts)


def variance_components(fitted: Fitted) -> Block:
    """Standard deviations and correlations with their intervals, and plots of the predicted effects."""
    parts: list[Block] = [Paragraph(sentences.variance_components(fitted))]
    if len(fitted.varcorr):
        parts.append(attempt("The table of variance components", lambda: _components(fitted)))
    processes = [each.term.group for each in fitted.effects if each.term.process]
    if processes:
        parts.append(attempt("The table of processes", lambda: tables.processes(fitted)))
    varying = {row.group for row in facts.spreads(fitted) if row.sd > 0} - {*fitted.separating_groups}
    drawn = [group for group in facts.group_sizes(fitted) if group in varying - {*facts.by_row(fitted)}] + processes
    for number, group in enumerate(drawn[:_MOST_PLOTS], 1):
        parts.append(attempt(f"The plot of {code(group)}", partial(_predicted, fitted, group, f"random-{number}")))
    if rest := drawn[_MOST_PLOTS:]:
        parts.append(Paragraph(Text(f"The effects of {join(map(code, rest))} are not plotted.")))
    return Stack(parts)


def explained_variance(fitted: Fitted) -> Block:
    """R², the intraclass correlation, and the share of the variance from each source."""
    parts = [attempt("R²", lambda: sentences.r_squared(fitted))]
    if fitted.effects and not facts.separated(fitted):
        if facts.group_sizes(fitted).keys() - {*facts.by_row(fitted)}:
            parts.append(attempt("The intraclass correlation", lambda: sentences.icc(fitted)))
        parts.append(attempt("The table of shares", lambda: tables.variance_partition(fitted)))
        if fitted.model.family.name != "gaussian":
            included = "".join(f", with the variance of {code(group)}" for group in facts.by_row(fitted))
            parts.append(Paragraph(Text(f"The residual is the family's own variance carried to that scale{included}.")))
    return Stack(parts)


def checks(fitted: Fitted) -> Block:
    """Each check with a plain reading, the most influential levels where they matter, and the residual plots."""
    panel = attempt("The plot of residuals", lambda: Illustration(plots.residual_panel(fitted), "residuals"))
    return Stack([attempt("The list of checks", lambda: _readings(fitted)), panel])


def _predicted(fitted: Fitted, group: str, label: str) -> Block:
    plot = plots.random_effects if group in facts.group_sizes(fitted) else plots.process
    return Illustration(plot(fitted, group), label)


def _few_groups(fitted: Fitted) -> Text:
    sizes = facts.group_sizes(fitted)
    few = [f"{count(size, 'level')} of {code(group)}" for group, size in sizes.items() if size < _FEW_GROUPS]
    if not few or not fitted.converged or facts.df_source(fitted, "satterthwaite"):
        return Text()
    return Text(
        f"Wald's method assumes many groups. With {join(few)}, its p-values may be too small and its intervals too "
        "short, above all for a predictor that varies only between groups."
    )


def _components(fitted: Fitted) -> Block:
    """The table with intervals; or without them, and the reason."""
    reading = attempt("Each interval", lambda: _read_intervals(fitted))
    found = isinstance(reading, Stack)
    return Stack([tables.variance_components(fitted, intervals=found), reading])


def _read_intervals(fitted: Fitted) -> Block | Text:
    said = sentences.variance_intervals(fitted)
    if interval_facts.has_none(fitted, True):
        return said
    method = interval_facts.method_note(fitted, interval_facts.variance_intervals(fitted, True, 0.95))
    return Stack([Paragraph(Text(said.marked.removeprefix(method).strip()))])  # the table's note has the method


def _readings(fitted: Fitted) -> Block:
    found = Checks.of(fitted, workers=1, progress=False)  # its refits take less time than starting workers would
    flagged = [each for group, each in found.influence.items() if f"Influence of {group}" in found.flagged]
    levels = [tables.influence(each, label=f"influence-{number}") for number, each in enumerate(flagged, 1)]
    return Stack([sentences.checks(found), Paragraph(_blind_spots(fitted)), tables.checks(found), *levels])


def _blind_spots(fitted: Fitted) -> Text:
    """Say what the checks cannot see in this model."""
    model, said = fitted.model, []
    if fitted.shape or (facts.by_row(fitted) and model.family.name != "gaussian"):
        said.append("This model estimates its own dispersion, so the test of dispersion can find little.")
    if model.family.name not in facts.DISCRETE_FAMILIES and (values := len(set(model.y))) <= _FEW_VALUES < fitted.nobs:
        said.append(f"The response takes only {values} values, but the model treats it as continuous.")
    if facts.group_sizes(fitted):
        said.append("No check tests whether the random effects are normal.")
    return Text(joined(*said))
