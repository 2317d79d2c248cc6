"""Random-effect structures, and the changes that a reduction makes to them."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from mmreport.model import Model
from mmreport.model.syntax import without_bars
from mmreport.model.varying import Effect, Varying, plain_terms

_SAMPLE = 200  # rows that rule out nearly every false product before all rows are compared


@dataclass(frozen=True)
class Structure:
    """A formula's text without its grouping factors, and the terms for those."""

    rest: str
    terms: tuple[Varying, ...]

    @classmethod
    def of(cls, model: Model) -> "Structure":
        """The structure that a model has."""
        return cls(without_bars(model.formula), tuple(term for term, _ in plain_terms(model)))

    @property
    def formula(self) -> str:
        """The whole formula."""
        return " + ".join([self.rest, *map(str, self.terms)])

    @property
    def groups(self) -> list[str]:
        """The grouping factors, in the order of the formula."""
        return list(dict.fromkeys(term.group for term in self.terms))

    def effects(self, group: str) -> tuple[Effect, ...]:
        """The effects that vary by a group."""
        return tuple(effect for term in self.terms if term.group == group for effect in term.effects)

    def is_correlated(self, group: str | None = None) -> bool:
        """Whether a group, or else any group, has correlations."""
        return any(term.correlated for term in self.terms if group in (None, term.group))

    def without(self, group: str, name: str) -> "Structure":
        """Drop one effect, with any correlations that it has."""
        terms = []
        for term in self.terms:
            if kept := tuple(effect for effect in term.effects if (term.group, effect.name) != (group, name)):
                terms.append(replace(term, effects=kept, correlated=term.correlated and len(kept) > 1))
        return replace(self, terms=tuple(terms))

    def gathered(self, group: str, correlated: bool, effects: tuple[Effect, ...] | None = None) -> "Structure":
        """Put a group's effects, or those given, in one term, with all their correlations or with none."""
        first, effects = next(term for term in self.terms if term.group == group), effects or self.effects(group)
        merged = replace(first, effects=effects, correlated=correlated and len(effects) > 1)
        others = (term for term in self.terms if term.group != group or term is first)
        return replace(self, terms=tuple(merged if term is first else term for term in others))

    def contains(self, other: "Structure") -> bool:
        """Whether the other is a special case of this one."""
        return all(any(_within(part, term) for term in self.terms) for part in other._pieces())

    def _pieces(self) -> list[Varying]:
        alone = [replace(t, effects=(effect,)) for t in self.terms if not t.correlated for effect in t.effects]
        return alone + [term for term in self.terms if term.correlated]


def _within(part: Varying, term: Varying) -> bool:
    if part.group != term.group:
        return False
    if term.correlated:  # where an effect's zero lies makes no difference to a correlated term
        return {effect.name for effect in part.effects} <= {effect.name for effect in term.effects}
    return not part.correlated and part.effects[0] in term.effects


class Columns:
    """What the values of one group's effects say about them.

    Attributes
    ----------
    ingredients : dict
        For each effect, the columns that it is a product of, with their powers.
    products : dict
        For a column of the table that is itself a product of other effects, their names.
    far : list of str
        Covariates whose zero lies outside their range, and that can be centred without changing a correlated term.
    """

    def __init__(self, model: Model, group: str) -> None:
        terms = [(varying, term) for varying, term in plain_terms(model) if term.group == group]
        values = {effect: z for varying, term in terms for effect, z in zip(varying.effects, term.values, strict=True)}
        mains = {effect: z for effect, z in values.items() if len(effect.parts) == 1}
        made_of, self.products = _ingredients(mains)
        self.levels = terms[0][1].n_levels
        self.ingredients = {
            effect.name: sum((made_of.get(part, Counter([part])) for part in effect.parts), Counter[str]())
            for effect in values
        }
        present = {frozenset(effect.parts) for effect in values}
        self.far = [
            effect.parts[0]
            for effect, z in mains.items()
            if effect.parts == effect.variables
            and not effect.parts[0].endswith("]")
            and not z.min() <= 0 <= z.max()
            and np.ptp(z) > 0
            and all(parts - {effect.parts[0]} in present for parts in present)
        ]

    def order(self, name: str) -> int:
        """0 for the intercept, 1 for a main effect, 2 for a two-way interaction or a square, and so on."""
        return self.ingredients[name].total()

    def above(self, name: str, effects: tuple[Effect, ...]) -> list[str]:
        """The effects of higher order that an effect is nested in."""
        return [effect.name for effect in effects if self.ingredients[name] < self.ingredients[effect.name]]

    def centred(self, effects: tuple[Effect, ...]) -> tuple[Effect, ...]:
        """Centre the `far` covariates. Otherwise a slope would mimic the intercept once their correlation is gone."""

        def moved(codes: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(f"center({code})" if code in self.far else code for code in codes)

        return tuple(replace(each, parts=moved(each.parts), variables=moved(each.variables)) for each in effects)


def _ingredients(mains: dict[Effect, NDArray]) -> tuple[dict[str, Counter[str]], dict[str, tuple[str, str]]]:
    """Find the interactions that were computed as columns of the table.

    Under ±1 coding, each of A, B and AB is the product of the other two. The one that counts as the interaction is
    that whose name holds the others' names, or else the last in the formula.
    """
    made_of: dict[str, Counter[str]] = {}
    products, earlier = {}, list[Effect]()
    for effect in sorted(mains, key=lambda effect: sum(other.name in effect.name for other in mains)):
        pairs = combinations_with_replacement(earlier, 2) if not effect.name.endswith("]") else ()
        found = {
            (a.name, b.name): made_of[a.parts[0]] + made_of[b.parts[0]]
            for a, b in pairs
            if _is_product(mains[effect], mains[a], mains[b])
        }
        made_of[effect.parts[0]] = Counter(effect.parts)
        if found:
            products[effect.name] = min(found, key=lambda pair: found[pair].total())
            made_of[effect.parts[0]] = found[products[effect.name]]
        earlier.append(effect)
    return made_of, products


def _is_product(z: NDArray, a: NDArray, b: NDArray) -> bool:
    """Whether `z` is a multiple of a × b, to the rounding of a spreadsheet."""
    for rows in (slice(None, None, len(z) // _SAMPLE + 1), slice(None)):
        target, product = z[rows], a[rows] * b[rows]
        size = product @ product
        left = target - product * (target @ product / size if size else 0)
        if left @ left > 1e-10 * (target @ target):
            return False
    return True
