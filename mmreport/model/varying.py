"""Random terms taken apart into single columns, and written back as a formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from mmreport.model.design import RandomTerm
from mmreport.model.record import Model
from mmreport.model.syntax import subscript
from mmreport.model.variables import Term, Variable


@dataclass(frozen=True)
class Effect:
    """One column of a random term.

    Attributes
    ----------
    name, term : str
        Its name in results, such as ``f[T.b]:x``, and that of its term, ``f:x``.
    parts, variables : tuple of str
        What a formula multiplies to get this column, and to get its whole term. The intercept has none.
    contrasted : tuple of str or None
        The variables that are factors under contrasts; None if any has a column for each level.
    siblings : int
        The number of columns in its term.
    """

    name: str
    term: str
    parts: tuple[str, ...]
    variables: tuple[str, ...]
    contrasted: tuple[str, ...] | None
    siblings: int


@dataclass(frozen=True)
class Varying:
    """Effects that vary by one grouping factor, which results call `group` and a formula `code`."""

    group: str
    code: str
    effects: tuple[Effect, ...]
    correlated: bool

    def __str__(self) -> str:
        bar = "|" if self.correlated or len(self.effects) == 1 else "||"
        return f"({' + '.join(_spelt(self.effects))} {bar} {self.code})"


def plain_terms(model: Model) -> list[tuple[Varying, RandomTerm]]:
    """The random terms of ordinary grouping factors, each with its columns."""
    found = []
    for block, term in zip(model._blueprint.blocks, model.design.random, strict=False):
        if term.is_grouping:
            effects = tuple(effect for each in block.terms for effect in _columns(each))
            code = ":".join(part.code for part in block.bar.group)
            found.append((Varying(term.group, code, effects, not term.independent and len(effects) > 1), term))
    return found


def _columns(term: Term) -> Iterator[Effect]:
    parts = [_parts(variable, full) for variable, full in zip(term.variables, term.full, strict=True)]
    variables, names = tuple(variable.node.code for variable in term.variables), term.column_names()
    contrasted = None if any(term.full) else tuple(each.node.code for each in term.variables if each.is_factor)
    for name, codes in zip(names, product(*reversed(parts)), strict=True):
        yield Effect(name, term.label, codes[::-1], variables, contrasted, len(names))


def _parts(variable: Variable, full: bool) -> list[str]:
    return [variable.node.code + subscript(name) for name in variable.subscripts(full)] or [variable.node.code]


def _spelt(effects: Sequence[Effect]) -> list[str]:
    """Write a term whole where a formula would code it as before, and otherwise column by column."""
    whole: set[frozenset[str]] = set()
    words = ["0"]
    for effect in sorted(effects, key=lambda effect: len(effect.parts)):
        variables = frozenset(effect.variables)
        complete = sum(other.variables == effect.variables for other in effects) == effect.siblings
        if complete and effect.contrasted is not None and all(variables - {f} in whole for f in effect.contrasted):
            whole.add(variables)
        words.append(":".join(effect.variables if variables in whole else effect.parts) or "1")
    return list(dict.fromkeys(words["1" in words :]))
