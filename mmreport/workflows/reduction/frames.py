"""A reduction's results as data frames and tables."""

import math
from dataclasses import asdict, fields
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mmreport.present import cells, facts, labels
from mmreport.present.inline import fixed, p_value
from mmreport.present.table import Column, Table
from mmreport.workflows.reduction.evidence import Evidence, Trial

if TYPE_CHECKING:
    from mmreport.workflows.reduction.reduction import Reduction

_ABOUT_MODEL = ("n_parameters", "loglik", "aic", "bic", "singular", "converged", "formula")
_MARKS = {"analyst": " (overridden)", "failure": " (a fit failed)"}


def steps(reduction: "Reduction") -> pd.DataFrame:
    """A row for the start, and one for each decision."""

    def model(trial: Trial) -> dict[str, object]:
        return {name: getattr(trial, name) for name in _ABOUT_MODEL}

    rows = [{"action": "start", **model(reduction.procedure.origin)}]
    for step in reduction.history:
        evidence = step.evidence
        decision = {"action": step.action, "group": step.group, "effect": step.effect, "basis": step.basis}
        test = {"chisq": evidence.chisq, "df": evidence.df, "p_value": evidence.p_value}
        rows.append(decision | test | {"aic_gain": evidence.aic, "bic_gain": evidence.bic} | model(step.after))
    names = ["action", "group", "effect", "basis", "chisq", "df", "p_value", "aic_gain", "bic_gain", *_ABOUT_MODEL]
    return pd.DataFrame(rows, columns=names).rename_axis("step")


def fixed_effects(reduction: "Reduction") -> pd.DataFrame:
    """The coefficients of the start, and after each change that was made."""
    trials = {0: reduction.procedure.origin} | {n: s.after for n, s in enumerate(reduction.history, 1) if s.taken}
    tables = {}
    for number, trial in trials.items():
        fit = trial.fit(reduction.start)
        errors = np.sqrt(np.diag(fit.vcov))
        tables[number] = pd.DataFrame({"estimate": fit.fixef, "std_error": errors, "statistic": fit.fixef / errors})
    return pd.concat(tables, names=["step", "term"]).reset_index()


def second_look(reduction: "Reduction") -> pd.DataFrame:
    """Test each dropped effect whose lower-order effects remain, this time with correlations."""
    procedure, now, rows = reduction.procedure, reduction.current.structure, []
    for group in now.groups:
        columns, kept = procedure.columns[group], now.effects(group)
        every = columns.centred(procedure.origin.structure.effects(group))
        gone = [effect for effect in every if effect.name not in {each.name for each in kept}]
        for effect in gone if procedure.has_room(group, len(kept) + 1) else ():
            if not any(columns.above(other.name, (effect,)) for other in gone):
                effects = tuple(each for each in every if each not in gone or each is effect)
                pair = (now.gathered(group, True), now.gathered(group, True, effects))
                simple, rich = (procedure.trial(structure, reduction.fit) for structure in pair)
                evidence = Evidence.between(simple, rich, one_variance=True)
                supported = evidence.sound and procedure.rule.prefers_richer(evidence)
                rows.append([group, effect.name, *asdict(evidence).values(), supported, rich.singular, rich.formula])
    names = ["group", "effect", *(each.name for each in fields(Evidence)), "supported", "singular", "formula"]
    return pd.DataFrame(rows, columns=names).rename(columns={"aic": "aic_gain", "bic": "bic_gain"})


def steps_table(reduction: "Reduction", label: str | None) -> Table:
    """The decisions, with the test and the criterion that was used."""
    rows, criterion = list(reduction.steps.itertuples()), reduction.procedure.rule.criterion
    shown = "bic" if criterion == "bic" else "aic"
    names = labels.plain_names(reduction.start)

    def words(*parts: object) -> str:
        return " ".join(part for part in parts if isinstance(part, str))

    decisions = [words(row.action, names.get(row.effect, row.effect)) + _MARKS.get(row.basis, "") for row in rows]
    columns = [
        Column("Step", [str(row.Index) for row in rows]),
        Column("Decision", list(map(facts.capitalised, decisions)), numeric=False),
        Column("Group", [words(row.group) for row in rows], numeric=False),
        Column("χ²", ["" if math.isnan(row.chisq) else fixed(row.chisq) for row in rows]),
        Column("df", ["" if math.isnan(row.df) else fixed(row.df, 0) for row in rows]),
        Column("p", ["" if math.isnan(row.p_value) else p_value(row.p_value, named=False) for row in rows]),
        Column("Size", [f"{'*' * row.singular if row.converged else '†'}{row.n_parameters}" for row in rows]),
        Column(f"Δ{shown.upper()}", [fixed(getattr(row, shown) - getattr(rows[0], shown), 1) for row in rows]),
    ]
    note = (
        "Each test compares the models with and without the parameters concerned. The test of one variance allows "
        "for its boundary at zero. Size is the number of parameters after the decision, with * for a singular fit"
        f"{' and † for one that did not converge' * any(not row.converged for row in rows)}. "
        f"Δ{shown.upper()} is the change since the start."
    )
    return Table(columns, "The steps of the reduction", note, label)


def fixed_table(reduction: "Reduction", label: str | None) -> Table:
    """Each coefficient with its standard error and p-value, at the start and now."""
    before, after = (facts.estimates(fit, 0.95) for fit in (reduction.start, reduction.fit))
    columns = [cells.names("Term", reduction.start, (row.name for row in before))]
    for when, rows in (("Start", before), ("Reduced", after)):
        pairs = list(zip(before, rows, strict=False))
        columns += [
            Column(when, [first.rounded(row.estimate) for first, row in pairs]),
            Column("SE", [first.rounded(row.std_error) for first, row in pairs]),
            Column("p", [p_value(row.p_value, named=False) for row in rows]),
        ]
    caption = f"Fixed effects{facts.on_scale(reduction.fit)}, before and after the reduction"
    return Table(columns, caption, f"{facts.inference_method(reduction.fit)}.", label)
