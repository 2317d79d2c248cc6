"""The model as an equation, in TeX that MathML, Word and Typst all take.

No escaping suits all three, so only a short, plain name is written into the TeX. Any other gets a symbol, and is shown
literally in the key below the equation.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from mmreport.inference.record import Fitted
from mmreport.model.design import RandomTerm
from mmreport.model.formula import parse_formula
from mmreport.model.variables import Term
from mmreport.present import facts, inline, labels
from mmreport.present.facts import INTERCEPT
from mmreport.present.prose import prose
from mmreport.present.text import Block, Stack, Text, code

_PLAIN = re.compile(r"[^\W_](?:\w|[.,()\[\] ](?![. ])){0,23}")
_MOST_TERMS, _MOST_EFFECTS = 10, 3  # beyond these, a sum is written as a product of vectors
_LINE = 44  # characters, as drawn
_LINKS = {
    "identity": "{}",
    "log": r"\log {}",
    "logit": r"\text{{logit}}({})",
    "probit": r"\Phi^{{-1}}({})",
    "cloglog": r"\log(-\log(1 - {}))",
    "inverse": "1 / {}",
}


@dataclass(frozen=True, repr=False)
class _Aligned(Block):
    lines: list[str]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def markdown(self, *, quarto: bool) -> str:
        rows = " \\\\\n".join(f"& {line}" for line in self.lines)  # flush left, as Chromium cannot align on a sign
        return f"$$\n\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n$$"


class _Key:
    """The symbols in use, and what is said about them."""

    def __init__(self) -> None:
        self.said: list[str] = []
        self.literals: dict[str, Text] = {}
        self.symbols: dict[tuple[str, str], str] = {}

    def say(self, template: str, *literals: str) -> None:
        """Add a clause once. Each ``%s`` is filled with literal text."""
        gaps = [f"literal_{len(self.literals) + k}" for k in range(len(literals))]
        self.literals |= dict(zip(gaps, map(Text, literals), strict=True))
        if (clause := template % tuple(f"{{{gap}}}" for gap in gaps)) not in self.said:
            self.said.append(clause)

    def name(self, name: str, letter: str = "x") -> str:
        """The TeX for a user's name."""
        if _PLAIN.fullmatch(name):
            return rf"\text{{{name}}}".replace("_", r"\_")
        if (name, letter) not in self.symbols:
            number = 1 + sum(used == letter for _, used in self.symbols)
            self.symbols[name, letter] = symbol = letter if letter == "y" else f"{letter}^{{({number})}}"
            self.say(f"${symbol}$ is %s", code(name))
        return self.symbols[name, letter]


def equation(fitted: Fitted) -> Block:
    """Write the model as an equation, with a key to its symbols."""
    model, key, numbers = fitted.model, _Key(), count(1)
    key.say("$i$ counts the rows")
    mean = "p_i" if model.family.name == "binomial" else r"\mu_i"
    response, parts, laws = _response(fitted, key), _fixed(fitted, key), list[str]()
    if offsets := parse_formula(model.formula).offsets:
        parts.append("o_i")
        key.say("$o_i$ is the offset, %s", code(" + ".join(node.label for node in offsets)))
    for term in model.design.random:
        columns = [labels.plain(fitted, column) for column in term.columns]
        summands, law = _process(term, key, numbers) if term.process else _random(term, columns, key, numbers)
        parts, laws = parts + summands, [*laws, law]
    first, *rest = _wrapped(parts or ["0"])
    predictor = [f"{_LINKS[model.family.link.name].format(mean)} = {first}", *(rf"\qquad + {line}" for line in rest)]
    independent = " The random terms are independent of each other." * (len(laws) > 1)
    legend = prose(f"Here {'; '.join(key.said)}.{independent}", **key.literals)
    return Stack([_Aligned([response, *predictor, *laws]), legend])


def _response(fitted: Fitted, key: _Key) -> str:
    model = fitted.model
    name = "y" if model.family.name == "binomial" else key.name(facts.response(fitted), "y")
    match model.family.name:
        case "binomial" if model.trials.max() > 1:
            key.say("$y_i$ is the number of successes in $n_i$ trials")
            law = r"\text{Binomial}(n_i, p_i)"
        case "binomial":
            key.say("$p_i$ is the probability %s", facts.event(fitted))
            law = r"\text{Bernoulli}(p_i)"
        case "poisson":
            law = r"\text{Poisson}(\mu_i)"
        case "negative_binomial":
            key.say(r"$\kappa$ is the shape, so that a count has variance $\mu_i + \mu_i^2 / \kappa$")
            law = r"\text{NegativeBinomial}(\mu_i, \kappa)"
        case "gamma":
            key.say(r"$\kappa$ is the shape, so that a response has mean $\mu_i$ and variance $\mu_i^2 / \kappa$")
            law = r"\text{Gamma}(\mu_i, \kappa)"
        case _ if not model.family.has_scale:
            key.say("$s_i$ is the known standard error")
            law = r"\text{Normal}(\mu_i, s_i^2)"
        case _:
            key.say(r"$\sigma$ is the residual standard deviation" + " at a weight $w_i$ of 1" * model.weighted)
            law = rf"\text{{Normal}}(\mu_i, \sigma^2{' / w_i' * model.weighted})"
    if model.family.link.name == "probit":
        key.say(r"$\Phi$ is the standard normal distribution function")
    if model.weighted and model.family.name != "gaussian":
        key.say("each row's log-likelihood is multiplied by its weight")
    return rf"{name}_i \sim {law}"


def _fixed(fitted: Fitted, key: _Key) -> list[str]:
    terms = [term for term in fitted.model.terms.values() if term.variables]
    parts = [r"\beta_0"] * (INTERCEPT in fitted.model.terms)
    if len(terms) > _MOST_TERMS:
        columns = inline.count(len(fitted.fixef) - len(parts))
        key.say(rf"$\mathbf{{x}}_i$ holds the {columns} columns of the fixed predictors")
        return [*parts, r"\boldsymbol{\beta}^{\top} \mathbf{x}_i"]
    return parts + [_fixed_term(term, number, key) for number, term in enumerate(terms, 1)]


def _fixed_term(term: Term, number: int, key: _Key) -> str:
    names = [key.name(labels.short_name(variable)) for variable in term.variables]
    product = names[0] if len(names) == 1 else r"\left({}\right)".format(r" \times ".join(names))
    if any(variable.is_factor for variable in term.variables):
        key.say("a factor stands for the columns that code it")
    if term.columns.stop - term.columns.start == 1:
        return rf"\beta_{{{number}}}\, {product}_i"
    key.say(r"a bold $\boldsymbol{\beta}$ has a coefficient for each column of its term")
    return rf"\boldsymbol{{\beta}}_{{{number}}}^{{\top}}\, {product}_i"


def _random(term: RandomTerm, columns: list[str], key: _Key, numbers: Iterator[int]) -> tuple[list[str], str]:
    """A bar term's summands, and the distribution of its effects."""
    wide = len(term.columns) > _MOST_EFFECTS
    own = [next(numbers) for _ in term.columns[: 1 if wide else None]]
    if term.is_grouping:
        weight, level = "", f"{key.name(term.group, 'g')}[i]"
        key.say("each $u$ is a random effect, taken at the level of its group that row $i$ belongs to")
    else:
        weight, level = rf"\sum_j m_{{{own[0]},ij}}\, ", "j"
        key.say(f"$m_{{{own[0]},ij}}$ is the weight of member $j$ in %s", code(term.group))
    if wide:
        key.say(rf"$\mathbf{{z}}_{{{own[0]}}}$ holds %s", inline.join(map(code, columns), limit=6))
        summands = [rf"{weight}\mathbf{{u}}_{{{own[0]},{level}}}^{{\top}}\, \mathbf{{z}}_{{{own[0]},i}}"]
    else:
        slopes = ["" if column == INTERCEPT else rf"\, {key.name(column)}_i" for column in columns]
        summands = [f"{weight}u_{{{k},{level}}}{slope}" for k, slope in zip(own, slopes, strict=True)]
    if len(term.columns) == 1:
        key.say(r"$\tau$ is a random effect's standard deviation")
        return summands, rf"u_{{{own[0]},j}} \sim \text{{Normal}}(0, \tau_{{{own[0]}}}^2)"
    effects = rf"\mathbf{{u}}_{{{own[0]},j}}" if wide else f"({', '.join(f'u_{{{k},j}}' for k in own)})"
    matrix, kind = ("D", "a diagonal") if term.independent else (r"\Sigma", "an unrestricted")
    key.say(f"${matrix}$ is {kind} covariance matrix")
    return summands, rf"{effects} \sim \text{{Normal}}(\mathbf{{0}}, {matrix}_{{{own[0]}}})"


def _process(term: RandomTerm, key: _Key, numbers: Iterator[int]) -> tuple[list[str], str]:
    assert term.process
    k, inputs = next(numbers), ", ".join(f"{key.name(name)}_i" for name in term.process.inputs)
    key.say(rf"$f_{{{k}}}$ is %s, with standard deviation $\tau_{{{k}}}$ and kernel $K_{{{k}}}$", code(term.group))
    return [f"f_{{{k}}}({inputs})"], rf"f_{{{k}}} \sim \text{{GP}}(0, \tau_{{{k}}}^2 K_{{{k}}})"


def _wrapped(parts: list[str]) -> list[str]:
    """Break a sum into lines that fit a page."""
    lines = [parts[0]]
    for part in parts[1:]:
        longer = f"{lines[-1]} + {part}"
        drawn = re.sub(r"\\(text|left|right|mathbf|boldsymbol|,)|[{}_^ ]", "", longer)
        lines[-1:] = [longer] if len(re.sub(r"\\[a-z]+", "x", drawn)) <= _LINE else [lines[-1], part]
    return lines
