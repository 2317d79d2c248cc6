"""What each of the explorer's tabs shows. Every table, sentence and plot is one that a report could hold."""

from collections.abc import Iterator

from mmreport.errors import ModelError
from mmreport.fitting import Fit
from mmreport.jupyter import markup
from mmreport.jupyter.markup import Item
from mmreport.present import facts, plots, sentences, tables
from mmreport.present.checks import clear_overdispersion
from mmreport.present.inline import count, fixed
from mmreport.present.text import Text, code
from mmreport.replicate import Progress
from mmreport.workflows.comparison import compare


def verdict(fit: Fit) -> tuple[str, str]:
    """The tone and the HTML of one line on a fit."""
    tone, word = ("good", "Converged") if fit.converged else ("bad", "Did not converge")
    if fit.converged and (fit.singular or fit.messages):
        tone, word = (
            "caution",
            "Singular fit" if fit.singular else f"Converged, with {count(len(fit.messages), 'note')}",
        )
    said = markup.as_html(Text(f"{sentences.data(fit)} AIC {fixed(fit.aic, 1)}."))
    return tone, f"<strong>{word}</strong>{said}"


def estimates(fit: Fit) -> Iterator[Item]:
    """The coefficients and the variances, in figures and in words."""
    yield clear_overdispersion(fit)
    yield tables.coefficients(fit, label=None)
    yield sentences.estimates(fit)
    if len(fit.varcorr):
        yield tables.variance_components(fit, label=None)


def convergence(fit: Fit) -> Iterator[Item]:
    """What was fitted, and whether the search can be trusted."""
    yield sentences.model(fit)
    yield sentences.convergence(fit)
    if fit.messages:
        yield tables.messages(fit, label=None)
    yield tables.fit_statistics(fit, label=None)


def random_effects(fit: Fit) -> Iterator[Item]:
    """How the groups differ."""
    if not fit.model.design.random:
        raise ModelError("Choose a group, such as a subject or a site, to see how its members differ.")
    yield tables.variance_components(fit, label=None)
    yield sentences.variance_components(fit)
    for group in facts.group_sizes(fit):
        yield plots.random_effects(fit, group)


def effects(fit: Fit, predictor: str, by: str) -> Iterator[Item]:
    """One predictor's effect over the data, and the test of each term."""
    if not predictor:
        raise ModelError("Choose a predictor to see its effect.")
    yield plots.effects(fit, predictor, by or None)
    yield tables.anova(fit, label=None)


def checks(fit: Fit, progress: Progress) -> Iterator[Item]:
    """The residual plots, which are quick, and then the readings, which refit the model."""
    yield plots.residuals(fit)
    yield plots.normal_quantiles(fit)
    yield fit.check(progress=progress)


def comparison(fits: dict[str, Fit]) -> Iterator[Item]:
    """The pinned fits and the present one, by name."""
    if len(fits) < 2:
        raise ModelError("Pin a fit and then change the model, to compare the two here.")
    compared = compare(*fits.values(), names=list(fits))
    yield tables.comparison(compared, label=None)
    yield sentences.comparison(compared)


def still_shown(fit: Fit | None) -> str:
    """HTML that says which fit the results belong to, after a change has failed."""
    return markup.as_html(Text(f"The results are still those of {code(fit.model.formula)}.")) if fit else ""
