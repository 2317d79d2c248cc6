"""A reduction in words."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from mmreport.model.varying import Varying
from mmreport.present import facts
from mmreport.present.inline import count, fixed, join, p_value, percent
from mmreport.present.labels import plain
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text, code
from mmreport.workflows.reduction.evidence import Evidence, Rule
from mmreport.workflows.reduction.steps import Step

if TYPE_CHECKING:
    from mmreport.workflows.reduction.reduction import Reduction

_LEVEL = 0.05  # at which the tests of fixed effects are compared


def summary(reduction: "Reduction") -> Block:
    """The whole result."""
    start = _marked(reduction.start.pca().sentence())
    opening = f"At the start, {start[0].lower()}{start[1:]} Decisions are by {_rule(reduction)}."
    if reduction.done:
        closing = [Text(f"The reduced model is {code(reduction.formula)}."), movement(reduction)]
    else:
        closing = [Text(f"The model is now {code(reduction.formula)}."), Text(f"Next: {_marked(reduction.describe())}")]
    blocks = [Paragraph(Text(opening)), reduction.table(label=None), *map(Paragraph, closing)]
    return Stack([*blocks, notes(reduction)] if reduction.done else blocks)


def decision(reduction: "Reduction", step: Step) -> Text:
    """One decision and the reason for it."""
    what = f" {_name(reduction, step.effect)}" if step.effect else ""
    where = f"for {code(step.group)}" if step.group else "throughout"
    reasons = {
        "procedure": ", as the procedure requires whatever the test says",
        "failure": ", because one of the two fits did not converge",
        "analyst": ", by the analyst's choice",
    }
    evidence = _evidence(step.evidence, reduction.procedure.rule)
    return Text(f"{facts.capitalised(step.action)}{what} {where}{reasons.get(step.basis, '')} ({evidence}).")


def methods(reduction: "Reduction") -> Text:
    """What was done and where it ended."""
    procedure, start, history = reduction.procedure, reduction.start, reduction.history
    said = [
        "The random-effect structure was chosen by the procedure of Bates, Kliegl, Vasishth and Baayen (2015).",
        f"The starting model, {_terms(procedure.origin.structure.terms)}, had {count(start.n_parameters, 'parameter')} "
        f"in all and was fitted by {facts.method(start)}, as were the others.",
        _marked(start.pca().sentence()).replace("The random effects vary", "Its random effects vary"),
    ]
    if any(step.group is None and step.taken for step in history) and procedure.origin.structure.is_correlated():
        said.append("All correlations were first set to zero.")
    if any(step.change == "drop" for step in history):
        boundary = ", allowing for the boundary at zero" * (procedure.rule.criterion == "lrt")
        dropped = sum(step.change == "drop" and step.taken for step in history)
        said.append(
            "Variance components were considered one at a time, higher-order terms before those nested in them, and "
            f"judged by {_rule(reduction)}{boundary}; {dropped or 'none'} {'were' if dropped > 1 else 'was'} dropped."
        )
    if procedure.protected:
        said.append(f"The analysis protected {_effects(reduction, procedure.protected)} from being dropped.")
    said += [_correlations(step, procedure.rule) for step in history if step.group and step.change != "drop"]
    if overridden := [step for step in history if step.basis == "analyst"]:
        choices = "; ".join(_marked(decision(reduction, step)).partition(", by the")[0] for step in overridden)
        said.append(f"The analyst made {count(len(overridden), 'decision')} by hand ({choices}).")
    said.append(_ending(reduction))
    said += [*_coding(reduction), *_failures(reduction)]
    return Text(" ".join(said))


def movement(reduction: "Reduction") -> Text:
    """How the fixed effects differ between the start and now."""
    if not len(reduction.start.fixef):
        return Text("The model has no fixed effects.")
    if reduction.fit is reduction.start:
        return Text("The model is unchanged, and so are its fixed effects.")
    before, after = reduction.start.coef_table(), reduction.fit.coef_table()
    shift = max(((after["estimate"] - before["estimate"]).abs() / before["std_error"]).max(), 0.01)
    ratios = after["std_error"] / before["std_error"]
    sizes = " to ".join(dict.fromkeys(f"{fixed(100 * ratio, 0)}%" for ratio in (ratios.min(), ratios.max())))
    said = (
        f"No fixed effect moved by more than {fixed(math.ceil(100 * shift) / 100)} of its starting standard error, and "
        f"the standard errors are {sizes} of what they were."
    )
    was, now = before["p_value"] < _LEVEL, after["p_value"] < _LEVEL
    changes = [
        f"{join(_name(reduction, name) for name in before.index[which])} {verb}"
        for which, verb in ((now & ~was, "became significant"), (was & ~now, "ceased to be significant"))
        if which.any()
    ]
    return Text(f"{said} At the {percent(_LEVEL)} level, {'; '.join(changes) or 'no test changed its verdict'}.")


def notes(reduction: "Reduction") -> Block:
    """What a reader should weigh."""
    found = [*_failures(reduction), *_doubts(reduction), *_held(reduction), *_coding(reduction), *_products(reduction)]
    found += _rows(reduction)
    found.append(
        "A dropped variance is one that these data do not show, not one that is known to be zero. The tests of the "
        "reduced model take no account of its having been selected."
    )
    return Bullets(tuple(map(Text, found)))


def _ending(reduction: "Reduction") -> str:
    now, overall = reduction.current, reduction.overall
    state = "did not converge" if not now.converged else "is singular" if now.singular else "is not singular"
    said = (
        f"The {'final' if reduction.done else 'present'} model, with {_terms(now.structure.terms)}, has "
        f"{count(now.n_parameters, 'parameter')} and {state}."
    )
    if overall.df > 0 and overall.sound:
        said += f" Against the starting model, {_evidence(overall, reduction.procedure.rule)}."
    return said


def _correlations(step: Step, rule: Rule) -> str:
    outcome = "included" if step.after.structure.is_correlated(step.group) else "left out"
    return f"Correlations were {outcome} for {code(step.group)} ({_evidence(step.evidence, rule)})."


def _failures(reduction: "Reduction") -> Iterator[str]:
    trials = reduction.procedure.trials.values()
    if failed := sum(not trial.converged for trial in trials):
        yield f"Of the {count(len(trials), 'model')} fitted, {failed} did not converge."


def _doubts(reduction: "Reduction") -> Iterator[str]:
    rule, overall = reduction.procedure.rule, reduction.overall
    if overall.sound and rule.prefers_richer(overall):
        yield f"Taken as a whole, the starting model is better than the reduced one ({_evidence(overall, rule)})."
    if back := [row for row in reduction.second_look.itertuples() if row.supported]:
        effects = _effects(reduction, ((row.group, row.effect) for row in back))
        caution = ", though only in a singular fit" * all(row.singular for row in back)
        yield (
            f"Variances were tested without their correlations. Together with those, {effects} would pass the "
            f"criterion{caution}. Protecting {'it' if len(back) == 1 else 'them'} would show what that changes."
        )
    if reduction.fit.singular:
        yield f"The reduced model is still singular. {_marked(reduction.pca().sentence()).partition('. The other')[0]}."


def _held(reduction: "Reduction") -> Iterator[str]:
    procedure, now = reduction.procedure, reduction.current.structure
    pairs = [(group, effect.name) for group in now.groups for effect in now.effects(group)]
    if nested := [pair for pair in pairs if procedure.holder(now, *pair) == "nested"]:
        yield f"Kept without a test, because nested in an effect that stays: {_effects(reduction, nested)}."
    for group in now.groups:
        if len(now.effects(group)) > 1 and not procedure.has_room(group, len(now.effects(group))):
            yield f"There are too few rows to estimate correlations for {code(group)}."


def _coding(reduction: "Reduction") -> Iterator[str]:
    structure, model = reduction.procedure.origin.structure, reduction.start.model
    effects = [effect for term in structure.terms for effect in term.effects]
    used = {variable.partition("[")[0] for effect in effects for variable in effect.variables}
    factors = {name: kind if isinstance(kind, str) else "custom" for name, kind in model.contrasts.items()}
    if codings := [f"{kind} for {code(name)}" for name, kind in factors.items() if name.partition("[")[0] in used]:
        yield f"Factors were reduced column by column, so the result depends on their contrasts: {join(codings)}."
    if any(variable.partition("[")[0] not in factors for variable in used):
        yield "Tests of uncorrelated variances depend on the coding of numeric predictors, and on where zero lies."
    far = dict.fromkeys(name for columns in reduction.procedure.columns.values() for name in columns.far)
    if far and any(step.change != "drop" and step.taken for step in reduction.history):
        yield f"In the random terms, {join(map(code, far))} had to be centred, because zero lies outside the data."


def _rows(reduction: "Reduction") -> Iterator[str]:
    start, still_used = reduction.start.model, reduction.fit.model.frame.columns
    if gone := [name for name in start.frame if name not in still_used and f"missing {name}" in start.dropped]:
        yield (
            f"{join(map(code, gone))} {'has' if len(gone) == 1 else 'have'} missing values and left the model. Every "
            "fit here omits those rows, so omit them too when you fit the formula again."
        )


def _products(reduction: "Reduction") -> Iterator[str]:
    products = {name: pair for each in reduction.procedure.columns.values() for name, pair in each.products.items()}
    if products:
        found = join(f"{code(name)} = {code(a)} × {code(b)}" for name, (a, b) in products.items())
        yield f"Columns that are products of others were treated as terms of higher order: {found}."


def _rule(reduction: "Reduction") -> str:
    rule = reduction.procedure.rule
    return f"likelihood-ratio tests at the {rule.alpha:g} level" if rule.criterion == "lrt" else rule.criterion.upper()


def _evidence(evidence: Evidence, rule: Rule) -> str:
    if rule.criterion == "lrt" and not math.isnan(evidence.chisq):
        return f"χ²({evidence.df})\u00a0=\u00a0{fixed(evidence.chisq)}, {p_value(evidence.p_value)}"
    name = "bic" if rule.criterion == "bic" else "aic"
    gain = getattr(evidence, name)
    return f"{name.upper()} favours the {'richer' if gain > 0 else 'simpler'} model by {fixed(abs(gain), 1)}"


def _terms(terms: Iterable[Varying]) -> str:
    written = " + ".join(map(str, terms))
    return code(written) if written else "no grouping factor"


def _name(reduction: "Reduction", effect: str) -> str:
    return code(plain(reduction.start, effect))


def _effects(reduction: "Reduction", pairs: Iterable[tuple[str, str]]) -> str:
    return join(f"{_name(reduction, effect)} for {code(group)}" for group, effect in pairs)


def _marked(text: Text) -> str:
    """A text with its names still marked as code, to go inside another."""
    return "".join(code(run) if position % 2 else run for position, run in enumerate(text._runs))
