"""What a formula means: its response, terms, offsets and random terms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from mmreport.data.text import Role
from mmreport.errors import ModelError
from mmreport.model.expressions import FACTOR_FUNCTIONS, check_expression
from mmreport.model.special import membership_of, settings_of
from mmreport.model.syntax import MisplacedError, Node, parse_sides

MAX_TERMS = 2000

Use = tuple[str, Role]
Product = tuple[str, ...]  # the codes of a term's variables; the intercept has none
_Terms = list[frozenset[str]]


@dataclass(frozen=True, eq=False)
class Bar:
    """The effects that vary by one grouping factor, which may be a crossing of several columns."""

    terms: tuple[Product, ...]
    group: tuple[Node, ...]
    name: str
    independent: bool


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula. `uses` lists every column with its role, and `fixed_uses` those outside the random terms."""

    response: Node
    fixed: tuple[Product, ...]
    offsets: tuple[Node, ...]
    bars: tuple[Bar, ...]
    processes: tuple[Node, ...]
    variables: dict[str, Node]
    uses: tuple[Use, ...]
    predictor_uses: tuple[Use, ...]
    fixed_uses: tuple[Use, ...]

    @property
    def effect_uses(self) -> tuple[Use, ...]:
        """The columns of the fixed and random effects, without those that only name groups."""
        return tuple(dict.fromkeys(self.fixed_uses + columns_used([*self.variables.values(), *self.processes])))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Parse and expand a formula, or raise a ModelError that points at its fault."""
    try:
        return _interpret(*parse_sides(text))
    except MisplacedError as fault:
        raise fault.shown_in(text) from None


def _interpret(response: Node, right: Node) -> Formula:
    for part in response.args if response.calls("cbind", "se") else [response]:
        check_expression(part)
    if response.calls("se") and (len(response.args) != 2 or response.options):
        raise MisplacedError("Give se() the response and its standard errors: se(y, errors).", response.at)
    if response.calls("cbind") and (len(response.args) != 2 or response.options):
        raise MisplacedError("Give cbind() two columns: cbind(successes, failures).", response.at)
    side = _Side(right)
    variables = dict(side.variables)
    bars = _distinct(bar for node in side.bars for bar in _expand_bar(node, variables))
    processes = _distinct_processes(side.processes)
    fixed_uses = columns_used([*side.variables.values(), *side.offsets])
    group_uses = columns_used((part for bar in bars for part in bar.group), "identifier")
    predictor_uses = tuple(dict.fromkeys(fixed_uses + columns_used([*variables.values(), *processes]) + group_uses))
    _refuse_response_as_predictor(response, predictor_uses)
    uses = tuple(dict.fromkeys(columns_used([response]) + predictor_uses))
    return Formula(
        response, side.terms, tuple(side.offsets), bars, processes, variables, uses, predictor_uses, fixed_uses
    )


def columns_used(nodes: Iterable[Node], role: Role = "any") -> tuple[Use, ...]:
    """List the columns in some expressions, each with its role."""
    found: list[Use] = []
    for node in nodes:
        if node.kind == "name":
            found.append((node.value, role))
        elif node.calls("members"):
            found += columns_used(node.args, "members")
        elif node.calls("gp"):
            found += columns_used([*node.args, *(option for name, option in node.options.items() if name == "by")])
        else:
            found += columns_used(node.args, "identifier" if node.calls(*FACTOR_FUNCTIONS) else "any")
    return tuple(dict.fromkeys(found))


def _refuse_response_as_predictor(response: Node, predictors: tuple[Use, ...]) -> None:
    # A response made of several columns may share one with the predictors, as a change score does its baseline.
    names = {name for name, _ in columns_used(response.args[:1] if response.calls("cbind", "se") else [response])}
    if not names:
        raise MisplacedError("The response must use a column of the table.", response.at)
    if len(names) == 1 and names <= {name for name, _ in predictors}:
        raise ModelError(f"{names.pop()!r} is both the response and a predictor. Remove it from the right of ~.")


class _Side:
    """The right of ``~`` or the left of a bar, expanded by R's rules and sorted by order of interaction."""

    def __init__(self, node: Node, before_bar: bool = False) -> None:
        self.intercept, self.before_bar = True, before_bar
        self.offsets: list[Node] = []
        self.bars: list[Node] = []
        self.processes: list[Node] = []
        self.variables: dict[str, Node] = {}
        terms = sorted(self._summand(node, added=True), key=len)
        used = frozenset().union(*terms)
        self.variables = {code: node for code, node in self.variables.items() if code in used}
        wholes = {code: node.args[0].code if node.kind == "column" else code for code, node in self.variables.items()}
        places = {whole: place for place, whole in enumerate(dict.fromkeys(wholes.values()))}
        order = sorted(wholes, key=lambda code: places[wholes[code]])  # f[T.b] takes f's place in an interaction
        ranks = {code: rank for rank, code in enumerate(order)}
        products = [tuple(sorted(term, key=ranks.__getitem__)) for term in terms]
        self.terms: tuple[Product, ...] = tuple([()] * self.intercept + products)

    def _summand(self, node: Node, added: bool) -> _Terms:
        """Expand a part of the outermost sum, the only place for 0, offsets and bars."""
        inner = node.unbracketed()
        if inner.kind == "constant" and inner.code in ("0", "1"):
            self.intercept = added == bool(inner.value)
        elif inner.kind == "prefix" and inner.value != "!":
            terms = self._summand(inner.args[0], added == (inner.value == "+"))
            return terms if inner.value == "+" else []
        elif inner.joins("+", "-"):
            parts = zip(("+", *inner.value), inner.args, strict=True)
            return _total((mark, self._summand(arg, added == (mark == "+"))) for mark, arg in parts)
        elif added and inner is not node and inner.joins("|", "||"):
            self.bars.append(inner)
        elif added and inner.calls("gp"):
            settings_of(inner)
            self.processes.append(inner)
        elif added and inner.calls("offset") and len(inner.args) == 1 and not inner.options:
            check_expression(inner.args[0])
            self.offsets.append(inner.args[0])
        else:
            return self._expand(inner)
        return []

    def _expand(self, node: Node) -> _Terms:
        node = node.unbracketed()
        if node.kind in ("name", "call", "column"):
            check_expression(node.args[0] if node.kind == "column" and self.before_bar else node)
            if not columns_used([node]):
                raise MisplacedError(f"{node.code} uses no column. Remove it; 1 stands for the intercept.", node.at)
            self.variables.setdefault(node.code, node)
            return [frozenset([node.code])]
        if node.joins("+", "-"):
            parts = zip(("+", *node.value), node.args, strict=True)
            return _total((mark, self._expand(arg)) for mark, arg in parts if (mark, arg.code) != ("+", "1"))
        if node.joins("**"):
            return self._power(*node.args)
        if node.joins("*", "/", ":", "%in%"):
            terms = self._expand(node.args[0])
            for mark, arg in zip(node.value, node.args[1:], strict=True):
                terms = _combine(terms, mark, self._expand(arg))
            return terms
        if node.joins("|", "||"):
            raise MisplacedError("Put each random term in its own brackets and add it: y ~ x + (1 | g).", node.at)
        raise MisplacedError(f"{node.code} is not a term. For arithmetic use I(), as in I(x / 10).", node.at)

    def _power(self, base: Node, exponent: Node) -> _Terms:
        terms = result = self._expand(base)
        if exponent.kind != "constant" or type(exponent.value) is not int or exponent.value < 1:
            raise MisplacedError("After ^ give a whole order of interaction. For a power use I(x^0.5).", exponent.at)
        if len(terms) == 1 and exponent.value > 1:  # R silently drops the power, which is never what was meant
            raise MisplacedError(f"Here ^ crosses terms. For a power write I({base.code}^{exponent.code}).", base.at)
        for _ in range(min(exponent.value, len(terms)) - 1):
            result = _combine(terms, ":", result)
        return result


def _total(parts: Iterable[tuple[str, _Terms]]) -> _Terms:
    total: dict[frozenset[str], None] = {}
    for mark, terms in parts:
        if mark == "+":
            _gather(total, terms)
        else:
            total = {term: None for term in total if term not in terms}
    return list(total)


def _combine(left: _Terms, mark: str, right: _Terms) -> _Terms:
    if mark == "/":
        return _unique(left + [term.union(*left) for term in right])
    if mark == "%in%":
        return _unique(term.union(*right) for term in left)
    crossed = (first | second for first in left for second in right)
    return _unique(chain(left, right, crossed) if mark == "*" else crossed)


def _unique(terms: Iterable[frozenset[str]]) -> _Terms:
    return list(_gather({}, terms))


def _gather(seen: dict[frozenset[str], None], terms: Iterable[frozenset[str]]) -> dict[frozenset[str], None]:
    for term in terms:
        seen[term] = None
        if len(seen) > MAX_TERMS:
            raise ModelError(f"The formula expands to more than {MAX_TERMS:,} terms. Use fewer interactions.")
    return seen


def _expand_bar(node: Node, variables: dict[str, Node]) -> Iterator[Bar]:
    side = _Side(node.args[0], before_bar=True)
    if len(node.args) > 2 or side.bars or side.offsets or side.processes:
        raise MisplacedError("A random term has one bar and no offset. Add the others as separate terms.", node.at)
    if not side.terms:
        raise MisplacedError("This random term has no effects. Put 1 or a predictor before the bar.", node.at)
    variables |= {each.args[0].code: each.args[0] for each in side.variables.values() if each.kind == "column"}
    variables |= side.variables
    right = node.args[1].unbracketed()
    for group in [(right,)] if right.calls("members") and membership_of(right) else _groups(right):
        parts = tuple({part.code: part for part in group}.values())
        yield Bar(side.terms, parts, ":".join(part.label for part in parts), node.value == ("||",))


def _groups(node: Node) -> list[tuple[Node, ...]]:
    """Expand the right of a bar as lme4 does, innermost factor first: ``a/b`` is ``b:a`` and ``a``."""
    node = node.unbracketed()
    if node.kind in ("name", "call"):
        check_expression(node)
        if columns_used([node]):
            return [(node,)]
    if not node.joins("/", ":"):
        raise MisplacedError(
            "After the bar give a column, a:b or a/b. For crossed groups add (1 | a) + (1 | b).", node.at
        )
    groups = _groups(node.args[0])
    for mark, arg in zip(node.value, node.args[1:], strict=True):
        if mark == "/":
            groups = [inner + groups[0] for inner in _groups(arg)] + groups
        else:
            groups = [first + second for first in groups for second in _groups(arg)]
        if len(groups) > MAX_TERMS:
            raise MisplacedError(f"This expands to more than {MAX_TERMS:,} grouping factors. Use fewer.", node.at)
    return groups


def _distinct_processes(nodes: list[Node]) -> tuple[Node, ...]:
    keys = [
        (*(arg.code for arg in node.args), node.options["by"].code if "by" in node.options else "") for node in nodes
    ]
    for position, key in enumerate(keys):
        if key in keys[:position]:
            raise MisplacedError("An earlier gp() has the same inputs and by. Keep one of them.", nodes[position].at)
    return tuple(nodes)


def _distinct(bars: Iterable[Bar]) -> tuple[Bar, ...]:
    """Merge identical random terms, and refuse others that give one effect two variances."""
    kept: list[Bar] = []
    for bar in bars:
        codes, effects = {part.code for part in bar.group}, {frozenset(term) for term in bar.terms}
        for other in kept:
            shared = [term for term in other.terms if frozenset(term) in effects]
            if shared and codes == {part.code for part in other.group}:
                if len(shared) == len(effects) == len(other.terms) and bar.independent == other.independent:
                    break
                raise ModelError(
                    f"Two random terms let {':'.join(shared[0]) or 'the intercept'} vary by {bar.name}. Keep it in one "
                    f"of them; 0 + removes an intercept, as in (1 | {bar.name}) + (0 + x | {bar.name})."
                )
        else:
            kept.append(bar)
    return tuple(kept)
