"""The decisions of a reduction, and the order in which they come up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from mmreport.data.table import suggest
from mmreport.errors import ModelError, one_of
from mmreport.fitting import Fit
from mmreport.workflows.reduction.evidence import Evidence, Rule, Trial
from mmreport.workflows.reduction.structure import Columns, Structure

CORRELATIONS = ("test", "always", "never")


@dataclass(frozen=True, eq=False)
class Step:
    """A change that was considered, with the evidence and the decision.

    Attributes
    ----------
    change : {"uncorrelate", "drop", "correlate"}
    group, effect : str or None
        What it concerns. Removing every correlation at the start has no group, and only a drop has an effect.
    before, proposed : Trial
        The model without the change and with it: `formula`, `loglik`, `aic`, `bic`, `n_parameters` and so on.
    evidence : Evidence
        The case for the richer of the two.
    taken : bool
        Whether the change is made.
    basis : {"criterion", "procedure", "failure", "analyst"}
        What decided: the evidence, the fixed order of work, a fit that did not converge, or an override.
    """

    change: str
    group: str | None
    effect: str | None
    before: Trial = field(repr=False)
    proposed: Trial = field(repr=False)
    evidence: Evidence
    taken: bool
    basis: str

    @property
    def after(self) -> Trial:
        """The model that the decision leaves."""
        return self.proposed if self.taken else self.before

    @property
    def action(self) -> str:
        """The decision, in a few words."""
        words = {
            "uncorrelate": ("keep correlations", "remove correlations"),
            "drop": ("keep", "drop"),
            "correlate": ("leave uncorrelated", "add correlations"),
        }
        return words[self.change][self.taken]

    def overridden(self) -> "Step":
        """The opposite decision."""
        return replace(self, taken=not self.taken, basis="analyst")


class Procedure:
    """What stays the same throughout a reduction: the starting fit, the rule, and every model tried so far."""

    def __init__(self, start: Fit, rule: Rule, protect: Iterable[str], correlations: str, intercepts: bool) -> None:
        one_of(correlations, CORRELATIONS, "correlations")
        self.start, self.rule, self.correlations, self.drop_intercepts = start, rule, correlations, intercepts
        protect, choices = list(protect), {"correlations": correlations, "drop_intercepts": intercepts}
        self.settings = {"criterion": rule.criterion, "alpha": rule.alpha, "protect": protect, **choices}  # of `reduce`
        self.origin = Trial.of(start, Structure.of(start.model))
        self.columns = {group: Columns(start.model, group) for group in self.origin.structure.groups}
        self.protected = [found for wanted in protect for found in named(self.origin.structure, wanted)]
        self.trials = {self.origin.structure: self.origin}

    def trial(self, structure: Structure, near: Fit) -> Trial:
        """Fit a structure, once."""
        if structure not in self.trials:
            self.trials[structure] = Trial.run(self.start, structure, near)
        return self.trials[structure]

    def consider(self, now: Trial, fit: Fit, change: str, group: str | None, effect: str | None = None) -> Step:
        """Try one change, and decide on it."""
        proposed = self.trial(self._changed(now.structure, change, group, effect), fit)
        pair = (now, proposed) if change == "correlate" else (proposed, now)
        evidence = Evidence.between(*pair, one_variance=change == "drop")
        if group is None or (change != "drop" and self.correlations != "test"):
            taken, basis = True, "procedure"
        elif evidence.sound:
            taken, basis = self.rule.prefers_richer(evidence) == (change == "correlate"), "criterion"
        else:  # move to a fit that converged, and never away from one
            taken, basis = proposed.converged, "failure"
        return Step(change, group, effect, now, proposed, evidence, taken, basis)

    def _changed(self, structure: Structure, change: str, group: str | None, effect: str | None) -> Structure:
        if change == "drop" and group and effect:
            return structure.without(group, effect)
        for each in [group] if group else structure.groups:
            effects = self.columns[each].centred(structure.effects(each))
            structure = structure.gathered(each, change == "correlate", effects)
        return structure

    def open_steps(self, now: Trial, fit: Fit, history: tuple[Step, ...]) -> Iterator[Step]:
        """The decisions that are due, the most pressing first."""
        structure, settled = now.structure, {(step.group, step.effect) for step in history}
        far = any(columns.far for columns in self.columns.values())
        if not history and (structure.is_correlated() or far):
            yield self.consider(now, fit, "uncorrelate", None)
        elif drops := [pair for pair in self._droppable(structure) if pair not in settled]:
            yield from self._drops(now, fit, drops)
        else:
            due = [(self._correlation_change(structure, group), group) for group in structure.groups]
            steps = [self.consider(now, fit, change, g) for change, g in due if change and (g, None) not in settled]
            yield from sorted(steps, key=lambda step: self.rule.support(step.evidence), reverse=True)

    def _drops(self, now: Trial, fit: Fit, drops: list[tuple[str, str]]) -> Iterator[Step]:
        # A variance of zero costs nothing to drop, so the others need not be tried until those have gone.
        zero = {
            (each.term.group, name)
            for each in fit.effects
            for name, sd in zip(each.term.columns, each.sds, strict=True)
            if not sd
        }
        yield from (self.consider(now, fit, "drop", *pair) for pair in drops if pair in zero)
        steps = [self.consider(now, fit, "drop", *pair) for pair in drops if pair not in zero]
        yield from sorted(steps, key=lambda step: (not step.taken, self.rule.support(step.evidence)))

    def _droppable(self, structure: Structure) -> list[tuple[str, str]]:
        """The effects that nothing holds in the model, the highest order first."""
        pairs = [(group, effect.name) for group in structure.groups for effect in reversed(structure.effects(group))]
        free = [pair for pair in pairs if not self.holder(structure, *pair)]
        return sorted(free, key=lambda pair: -self.columns[pair[0]].order(pair[1]))

    def holder(self, structure: Structure, group: str, effect: str) -> str:
        """Why an effect is not up for dropping: "protected", "intercept" or "nested"; otherwise nothing."""
        if (group, effect) in self.protected:
            return "protected"
        if not self.columns[group].order(effect) and not self.drop_intercepts:
            return "intercept"
        return "nested" if self.columns[group].above(effect, structure.effects(group)) else ""

    def _correlation_change(self, structure: Structure, group: str) -> str | None:
        if structure.is_correlated(group):
            return None if self.correlations == "always" else "uncorrelate"
        wanted = self.correlations != "never" and len(structure.effects(group)) > 1
        return "correlate" if wanted and self.has_room(group, len(structure.effects(group))) else None

    def has_room(self, group: str, effects: int) -> bool:
        """Whether there are enough rows to tell so many correlated effects from the residual."""
        return not self.start.model.family.has_scale or self.columns[group].levels * effects < self.start.nobs


def named(structure: Structure, wanted: str) -> list[tuple[str, str]]:
    """The groups and effects that text such as "x", "f[T.b]" or "a:b | item" stands for."""
    known: dict[str, list[tuple[str, str]]] = {}
    for group in structure.groups:
        for effect in structure.effects(group):
            for name in dict.fromkeys([effect.name, effect.term, *["1"] * (not effect.parts)]):
                known.setdefault(name, []).append((group, effect.name))
                known.setdefault(f"{name} | {group}", []).append((group, effect.name))
    if not isinstance(wanted, str):
        raise ModelError(f"Name an effect with text, such as 'x' or 'x | subject', not {wanted!r}.")
    matches = [wanted] if wanted in known else [name for name in known if _loosely(name) == _loosely(wanted)]
    if not matches:
        listed = ", ".join([name for name in known if " | " in name and not name.startswith("1 |")][:30])
        raise ModelError(f"The model has no random effect {wanted!r}.{suggest(wanted, list(known))} It has {listed}.")
    return [pair for name in matches for pair in known[name]]


def _loosely(name: str) -> tuple[frozenset[str], str]:
    effect, _, group = name.replace("`", "").partition("|")
    return frozenset(part.strip() for part in effect.split(":")), group.strip()
