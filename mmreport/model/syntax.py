"""The grammar of formulas, which is R's. Nothing here or later hands a formula to Python's ``eval``."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from mmreport.data.names import BARE_NAME, quoted
from mmreport.errors import ModelError

MAX_LENGTH = 10_000
MAX_NESTING = 50

_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{BARE_NAME}|`[^`]+`)
    |(?P<column>\[(?:"[^"]*"|'[^']*'|[^\]]+)\])
    |(?P<text>"[^"]*"|'[^']*')|(?P<mark>\|\||\*\*|[<>=!]=|%in%|%%|[-+*/^:|&!<>=~(),])|(?P<end>\Z)|(?P<stray>.))""",
    re.VERBOSE,
)
_LEVELS = ["| ||", "&", "!", "< > <= >= == !=", "+ -", "* /", "%in% %%", ":", "(sign)", "**"]
_PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS) for mark in marks.split()}
_CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False}


@dataclass(frozen=True, eq=False)
class Node:
    """A piece of a formula.

    Attributes
    ----------
    kind : str
        A "chain" is a run of operators of one precedence, kept flat so that a long sum is not a deep tree.
        A "column" is one column of a predictor's coding, such as ``f[T.b]``.
    value : object
        The column's or function's name, the constant, the prefix operator, or a chain's operators.
    at : int
        The position in the formula that an error points to.
    """

    kind: Literal["name", "constant", "call", "prefix", "chain", "brackets", "column"]
    value: Any
    at: int
    args: tuple["Node", ...] = ()
    options: dict[str, "Node"] = field(default_factory=dict)

    @cached_property
    def code(self) -> str:
        """One spelling for all the ways to write this piece."""
        args = [arg.code for arg in self.args]
        match self.kind:
            case "name":
                return quoted(self.value)
            case "constant":
                return repr(self.value)
            case "prefix":
                return self.value + args[0]
            case "column":
                return args[0] + subscript(self.value)
            case "chain":
                return args[0] + "".join(f" {mark} {arg}" for mark, arg in zip(self.value, args[1:], strict=True))
        args += [f"{name}={option.code}" for name, option in self.options.items()]
        return f"{self.value}({', '.join(args)})"

    @cached_property
    def label(self) -> str:
        """The name in results: a column loses its back quotes unless it could then be taken for another term."""
        if self.kind == "column":
            return f"{self.args[0].label}[{self.value}]"
        if self.kind != "name":
            return self.code
        return f"`{self.value}`" if self.value == "Intercept" or ":" in self.value else self.value

    def calls(self, *functions: str) -> bool:
        """Whether this is a call of one of `functions`."""
        return self.kind == "call" and self.value in functions

    def joins(self, *marks: str) -> bool:
        """Whether this is a chain of these operators alone."""
        return self.kind == "chain" and all(mark in marks for mark in self.value)

    def unbracketed(self) -> "Node":
        """Return what is inside any brackets."""
        return self.args[0].unbracketed() if self.kind == "brackets" else self


class MisplacedError(Exception):
    """A fault at one position of a formula."""

    def __init__(self, problem: str, at: int) -> None:
        self.problem, self.at = problem, at

    def shown_in(self, formula: str) -> ModelError:
        """Return the error for the user, with a caret under the position."""
        start = max(0, self.at - 70)
        excerpt = re.sub(r"\s", " ", formula[start : start + 100])
        caret = " " * (self.at - start) + "^"
        return ModelError(f"{self.problem}\nAt position {self.at + 1} of the formula:\n    {excerpt}\n    {caret}")


class UnknownCallError(MisplacedError):
    """A call of no known function, which may be a column's name with its unit, such as ``Mass (g)``."""

    def shown_in(self, formula: str) -> ModelError:
        """Also show the call in back quotes, spaced as it was written."""
        written = re.match(r"[\w.]+ *\([^()`\n]+\)", formula[self.at :])
        hint = f" If this is a column's name, put it in back quotes: {quoted(written[0])}." if written else ""
        return MisplacedError(self.problem + hint, self.at).shown_in(formula)


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def parse_sides(formula: str) -> tuple[Node, Node]:
    """Parse the two sides of ``~``."""
    if len(formula) > MAX_LENGTH:
        raise ModelError(f"The formula has {len(formula):,} characters and the limit is {MAX_LENGTH:,}. Shorten it.")
    parser = _Parser(formula)
    if parser.next.text == "~" or "~" not in formula:
        raise MisplacedError("A formula needs a response, then ~, then predictors: y ~ x + (1 | g).", parser.next.at)
    left = parser.expression()
    parser.expect("~", "an operator or ~")
    right = parser.expression()
    parser.expect("", "an operator such as +")
    return left, right


def subscript(name: str) -> str:
    """Write the name of one column of a coding as a formula needs it."""
    if name and "]" not in name and name[0] not in "'\"":
        return f"[{name}]"
    return f"['{name}']" if '"' in name else f'["{name}"]'


def without_bars(formula: str) -> str:
    """Remove the random terms of plain grouping factors, leaving the rest of the text as it is."""
    tokens = _tokenize(formula)
    if (span := _first_bar(tokens)) is None:
        return formula.strip()
    first, last = span
    while (tokens[first - 1].text, tokens[last + 1].text) == ("(", ")"):
        first, last = first - 1, last + 1
    before, after, filling = tokens[first - 1].text, tokens[last + 1].text, ""
    if before == "+":
        first -= 1
    elif after == "+":
        last += 1
    elif after != "-":
        filling = " 1"
    return without_bars(formula[: tokens[first].at].rstrip() + filling + formula[tokens[last].at + 1 :])


def _first_bar(tokens: list[_Token]) -> tuple[int, int] | None:
    """The places of the brackets around the first random term."""
    opened: list[int] = []
    holder = -1
    for place, token in enumerate(tokens):
        if token.text == "(":
            opened.append(place)
        elif token.text == ")" and opened.pop() == holder:
            return holder, place
        elif token.text in ("|", "||"):
            in_call = any(start and tokens[start - 1].kind == "name" for start in opened)
            on_right = any(earlier.text == "~" for earlier in tokens[:place])
            members = [later.text for later in tokens[place + 1 : place + 3]] == ["members", "("]
            holder = opened[-1] if on_right and not in_call and not members else holder
    return None


def rename_predictors(formula: str, names: dict[str, str]) -> str:
    """Replace columns on the right of ``~``, leaving the rest of the text as it is."""
    tokens = _tokenize(formula)
    right = tokens[[token.text for token in tokens].index("~") :]
    for token, after in reversed(list(pairwise(right))):
        if token.kind == "name" and token.text.strip("`") in names and after.text not in ("(", "="):
            formula = formula[: token.at] + quoted(names[token.text.strip("`")]) + formula[token.at + len(token.text) :]
    return formula


def _tokenize(formula: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(formula):
        kind = str(match.lastgroup)
        text, at = match[kind], match.start(kind)
        if kind == "stray" and text in "`'\"":
            raise MisplacedError(f"This {text} is never closed. Add its partner.", at)
        if kind == "stray":
            raise MisplacedError(
                f"A formula cannot hold {text!r}. If it is in a name, put the name in `back quotes`.", at
            )
        tokens.append(_Token(kind, "**" if text == "^" else text, at))
    return tokens


class _Parser:
    def __init__(self, formula: str) -> None:
        self.pending = _tokenize(formula)[::-1]
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.pending[-1]

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.pending.pop())

    def expect(self, text: str, wanted: str) -> None:
        if not self.accept(text):
            raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> MisplacedError:
        found = "the formula ends" if self.next.kind == "end" else f"found {self.next.text!r}"
        hint = " A name with spaces or a leading digit needs `back quotes`." if self.next.kind == "name" else ""
        return MisplacedError(f"Expected {wanted}, but {found}.{hint}", self.next.at)

    def expression(self, lowest: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise MisplacedError(f"The formula is nested more than {MAX_NESTING} deep. Simplify it.", self.next.at)
        node = self.operand()
        while (level := _PRECEDENCE.get(self.next.text, -1)) >= lowest and self.next.text != "!":
            node = self.chain(node, level)
        self.depth -= 1
        return node

    def chain(self, first: Node, level: int) -> Node:
        at, marks, args = self.next.at, [], [first]
        while self.next.text in _LEVELS[level].split():
            marks.append(self.pending.pop().text)
            args.append(self.expression(level if marks[-1] == "**" else level + 1))
        return Node("chain", tuple(marks), at, tuple(args))

    def operand(self) -> Node:
        kind, text, at = self.next
        if kind in ("end", "column") or (kind == "mark" and text not in ("(", "+", "-", "!")):
            raise self.unexpected("a column, a number or a bracket")
        self.pending.pop()
        if kind == "number":
            return Node("constant", int(text) if text.isdigit() and len(text) < 19 else float(text), at)
        if kind == "text" or text in _CONSTANTS:
            return Node("constant", _CONSTANTS.get(text, text[1:-1]), at)
        if kind == "name":
            return self.subscripted(self.call(text, at) if self.accept("(") else Node("name", text.strip("`"), at))
        if text != "(":
            return Node("prefix", text, at, (self.expression(_PRECEDENCE["!" if text == "!" else "(sign)"]),))
        inner = self.expression()
        self.expect(")", f"an operator or the ) that closes position {at + 1}")
        return Node("brackets", "", at, (inner,))

    def subscripted(self, node: Node) -> Node:
        if self.next.kind != "column":
            return node
        _, text, at = self.pending.pop()
        in_quotes = len(text) > 3 and text[1] == text[-2] and text[1] in "'\""
        return Node("column", text[2:-2] if in_quotes else text[1:-1], at, (node,))

    def call(self, function: str, at: int) -> Node:
        args: list[Node] = []
        options: dict[str, Node] = {}
        while not self.accept(")"):
            if args or options:
                self.expect(",", f"a comma or the ) that closes {function}(")
            if self.next.kind == "name" and self.pending[-2].text == "=":
                name, _ = self.pending.pop(), self.pending.pop()
                if name.text in options:
                    raise MisplacedError(f"{name.text} is given twice. Keep one.", name.at)
                options[name.text] = self.option()
            else:
                args.append(self.expression())
        return Node("call", function, at, tuple(args), options)

    def option(self) -> Node:
        node = self.expression()  # T and F abbreviate TRUE and FALSE only here, as elsewhere they may be columns
        return Node("constant", node.value == "T", node.at) if node.code in ("T", "F") else node
