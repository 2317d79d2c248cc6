"""A formula taken apart, so that a control can change one piece and leave the rest as it was typed."""

from dataclasses import dataclass, replace
from typing import Self

from mmreport.data.names import quoted
from mmreport.model.formula import Product, columns_used, parse_formula


@dataclass(frozen=True)
class Random:
    """A random term. Among its `terms`, as among the fixed ones, the empty product is the intercept."""

    group: str
    terms: tuple[Product, ...] = ((),)
    independent: bool = False

    def __str__(self) -> str:
        return f"({' + '.join(_summands(self.terms, explicit=True))} {'||' if self.independent else '|'} {self.group})"


@dataclass(frozen=True)
class Sketch:
    """The pieces of a formula, each as code. `extras` are its offsets and Gaussian processes."""

    response: str = ""
    fixed: tuple[Product, ...] = ((),)
    extras: tuple[str, ...] = ()
    random: tuple[Random, ...] = ()

    @classmethod
    def of(cls, formula: str) -> Self:
        """Take a formula apart, or raise the ModelError that fitting it would."""
        parsed = parse_formula(formula)
        extras = (*(f"offset({node.code})" for node in parsed.offsets), *(node.code for node in parsed.processes))
        random = (Random(":".join(part.code for part in bar.group), bar.terms, bar.independent) for bar in parsed.bars)
        return cls(parsed.response.code, parsed.fixed, extras, tuple(random))

    def __str__(self) -> str:
        return f"{self.response} ~ {' + '.join([*_summands(self.fixed), *self.extras, *map(str, self.random)])}"

    @property
    def main_effects(self) -> list[str]:
        """The fixed terms of one variable."""
        return [term[0] for term in self.fixed if len(term) == 1]

    @property
    def predictors(self) -> set[str]:
        """The columns in the fixed terms and the extras."""
        return _columns(*self.extras, *(code for term in self.fixed for code in term))

    @property
    def groups(self) -> set[str]:
        """The columns that name groups."""
        return set().union(*(_group_columns(term) for term in self.random))

    def with_predictor(self, column: str, on: bool) -> Self:
        """Add a column as a main effect, or take it out of every term."""
        if on:
            return self.with_term((quoted(column),), True)

        def kept(terms: tuple[Product, ...]) -> tuple[Product, ...]:
            return tuple(term for term in terms if column not in _columns(*term))

        random = tuple(replace(term, terms=kept(term.terms)) for term in self.random if kept(term.terms))
        extras = tuple(code for code in self.extras if column not in _columns(code))
        return replace(self, fixed=kept(self.fixed), extras=extras, random=random)

    def with_term(self, term: Product, on: bool) -> Self:
        """Add or remove one fixed term."""
        return replace(self, fixed=_switched(self.fixed, term, on))

    def with_categories(self, column: str, on: bool) -> Self:
        """Treat a column of numbers as categories in every term, or as numbers again."""
        plain, coded = quoted(column), f"factor({quoted(column)})"
        swap = {plain: coded} if on else {coded: plain}

        def swapped(terms: tuple[Product, ...]) -> tuple[Product, ...]:
            return tuple(tuple(swap.get(code, code) for code in term) for term in terms)

        random = tuple(replace(term, terms=swapped(term.terms)) for term in self.random)
        return replace(self, fixed=swapped(self.fixed), random=random)

    def with_group(self, column: str, on: bool) -> Self:
        """Give each level of a column an intercept, or remove every term that it groups."""
        kept = tuple(term for term in self.random if column not in _group_columns(term))
        return replace(self, random=(*self.random, Random(quoted(column))) if on else kept)

    def with_slope(self, position: int, term: Product | None, on: bool) -> Self:
        """Let an effect vary in one random term, or not. The `term` None stands for the correlations."""
        old = self.random[position]
        new = replace(old, independent=not on) if term is None else replace(old, terms=_switched(old.terms, term, on))
        return replace(self, random=(*self.random[:position], *[new] * bool(new.terms), *self.random[position + 1 :]))


def has(terms: tuple[Product, ...], term: Product) -> bool:
    """Whether a product is among `terms`, in any order of its variables."""
    return set(term) in map(set, terms)


def _switched(terms: tuple[Product, ...], term: Product, on: bool) -> tuple[Product, ...]:
    others = [each for each in terms if set(each) != set(term)]
    return tuple(sorted(others + [term] * on, key=len))


def _summands(terms: tuple[Product, ...], explicit: bool = False) -> list[str]:
    written = [":".join(term) for term in terms if term]
    return ["0", *written] if () not in terms else ["1", *written] if explicit or not written else written


def _columns(*codes: str) -> set[str]:
    """The columns in some terms, found by parsing them under a response that no table has."""
    return {name for code in codes for name, _ in parse_formula(f"` ` ~ {code}").predictor_uses}


def _group_columns(term: Random) -> set[str]:
    (bar,) = parse_formula(f"` ` ~ (1 | {term.group})").bars
    return {name for name, _ in columns_used(bar.group)}
