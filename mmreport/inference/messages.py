"""What a fit has to say for itself. Each message names the parameter concerned and what to do.

Reports print them, so a remedy is stated and not commanded: the reader may not be the analyst.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mmreport.inference.effects import Effects, saturation, widest_group
from mmreport.inference.identification import unidentified
from mmreport.inference.process_checks import at_the_nugget, too_few_functions, without_a_bend

if TYPE_CHECKING:
    from mmreport.inference.record import Fitted

_FAR_APART = 3.0  # standard errors


class Message(NamedTuple):
    """A stored message.

    Attributes
    ----------
    kind : str
        One of "separation", "not_converged", "second_maximum", "nugget", "small_k", "length_scale", "singular",
        "no_overdispersion", "unidentified", "redundant" and "dropped_rows". The classic procedure adds "gradient",
        "degenerate_hessian" and "rescale".
    text : str
    """

    kind: str
    text: str


def messages_for(fitted: "Fitted") -> Iterator[Message]:
    """A fit's messages, the gravest first."""
    yield from map(Message._make, fitted.classic.notes) if fitted.classic else _about_the_search(fitted)
    yield from _about_the_design(fitted)


def _about_the_search(fitted: "Fitted") -> Iterator[Message]:
    if fitted.unbounded:
        yield Message("separation", _separation(fitted))
    for group in fitted.separating_groups:
        yield Message(
            "separation",
            f"Complete separation by {group}: the outcome never varies within a level of {group}, so its variance has "
            f"no finite estimate and no coefficient can be trusted. The remedy is one row for each {group}, with no "
            "term for it.",
        )
    for text in too_few_functions(fitted):
        yield Message("small_k", text)
    if not fitted.optimum.certified and not fitted.unbounded and not fitted.separating_groups:
        yield Message("not_converged", _not_converged(fitted))
    if fitted.optimum.rivals and fitted.converged and (text := _second_maximum(fitted)):
        yield Message("second_maximum", text)
    for text in at_the_nugget(fitted):
        yield Message("nugget", text)
    for text in without_a_bend(fitted):
        yield Message("length_scale", text)
    for each in fitted.effects:
        if len(each.empty):
            yield Message("singular", _singular(each))
    if fitted.model.family.name == "negative_binomial" and fitted.dispersion * fitted.fitted.max() < 1e-5:
        yield Message(
            "no_overdispersion",
            "The counts vary no more than a Poisson model allows, so the negative binomial's shape has no finite "
            "estimate. A fit with family='poisson' gives the same coefficients with one parameter fewer.",
        )


def _about_the_design(fitted: "Fitted") -> Iterator[Message]:
    for text in unidentified(fitted.model, fitted.problem):
        yield Message("unidentified", text)
    if fitted.redundant:
        yield Message("redundant", _redundant(fitted.redundant, "the fixed effects"))
    for each in fitted.effects:
        if lost := [name for name, row in zip(each.term.columns, each.to_user, strict=True) if not row.any()]:
            yield Message("redundant", _redundant(lost, f"the term for {each.term.group}"))
    if dropped := fitted.model.dropped:
        count, reasons = sum(dropped.values()), ", ".join(f"{reason}: {count}" for reason, count in dropped.items())
        yield Message(
            "dropped_rows",
            f"{count} of {fitted.model.rows_given} rows {'was' if count == 1 else 'were'} left out ({reasons}). "
            "The results may be biased if such rows differ from the rest, which is worth checking.",
        )


def _listed(names: Sequence[str]) -> str:
    names = [*names[:8], f"{len(names) - 8} more"] if len(names) > 9 else names
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _separation(fitted: "Fitted") -> str:
    names = fitted.unbounded
    cause = "predict the outcome perfectly" if fitted.model.family.name == "binomial" else "single out only zero counts"
    return (
        f"Complete separation: in some rows the predictors {cause}, so {_listed(names)} "
        f"{'has' if len(names) == 1 else 'have'} no finite estimate and no meaningful test. "
        "The remedy is to merge or remove the levels concerned, drop the predictor, or collect more data."
    )


def _not_converged(fitted: "Fitted") -> str:
    widest, size = widest_group(fitted.problem, fitted.optimum, fitted.model)
    if fitted.model.family.has_scale and size > 1e4 and not any(each.term.process for each in fitted.effects):
        return "The search did not converge: " + (
            saturation(fitted.problem)
            or f"the effects of {widest} leave almost no residual variation. If the response is constant within its "
            "levels, the remedy is one row for each."
        )
    remedy = f"simplify the random effects, starting with those of {widest}, and look" if widest else "look"
    return (
        f"The search did not converge: after {fitted.evaluations} evaluations the log-likelihood could still rise by "
        f"about {fitted.optimum.shortfall / 2:.2g}, so these estimates cannot be trusted. "
        f"The remedy is to {remedy} for extreme values."
    )


def _second_maximum(fitted: "Fitted") -> str:
    """Describe the highest other maximum at which a slope is far outside its interval, if there is one."""
    slopes = fitted.fixef.index != "Intercept"
    errors = fitted.vcov.to_numpy().diagonal() ** 0.5
    for deviance, beta in sorted(fitted.optimum.rivals, key=lambda rival: rival[0]):
        other = beta @ fitted.to_user
        distances = slopes * abs(other - fitted.fixef.to_numpy()) / errors
        if distances.max(initial=0) > _FAR_APART:
            at = distances.argmax()
            name, gap = fitted.fixef.index[at], (deviance - fitted.optimum.deviance) / 2
            return (
                f"The log-likelihood has a second maximum, lower by {gap:.3g}, at which the coefficient of {name} is "
                f"{other[at]:.3g} and not {fitted.fixef.iloc[at]:.3g}. Tests and intervals describe only the higher "
                "one. The usual cause is a slope within groups that differs from the slope between them, and the "
                "remedy is the group's mean of that predictor as a further term."
            )
    return ""


def _singular(each: Effects) -> str:
    group, names, width = each.term.group, each.term.columns, each.to_user.shape[1]
    sound = "This is where the likelihood is highest, not a failure of the search."
    if each.term.process:
        return (
            f"Singular fit: the variance of {group} is estimated as zero, so its length scale means nothing. {sound} "
            "Removing it gives the same estimates."
        )
    if each.term.independent or len(each.empty) == width:
        lost = [name for name, row in zip(names, each.to_user @ each.empty.T, strict=True) if row.any()]
        they, them = ("it", "it") if len(lost) == 1 else ("they", "them")
        return (
            f"Singular fit: the variance of {_listed(lost)} between levels of {group} is estimated as zero. {sound} "
            f"Removing {them} gives the same estimates, so {they} can stay if the design calls for {them}."
        )
    how = "are perfectly correlated" if width == 2 else f"vary in only {width - len(each.empty)} of {width} dimensions"
    return (
        f"Singular fit: the effects {_listed(names)} of {group} {how}. {sound} The data do not support so many "
        "variances and correlations. A simpler model would drop the correlations (with ||) or the slope that varies "
        "least."
    )


def _redundant(names: Sequence[str], where: str) -> str:
    one = len(names) == 1
    return (
        f"{_listed(names)} {'was' if one else 'were'} dropped from {where}: {'it is' if one else 'each is'} a "
        "combination of earlier columns. The usual cause is a duplicate predictor, which can be removed, or an empty "
        "cell in an interaction."
    )
