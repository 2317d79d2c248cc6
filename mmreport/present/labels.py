"""Names for readers: ``habitat (scrub) × rain`` where results have ``habitat[T.scrub]:rain``."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product, takewhile

from mmreport.data.factor import label_text
from mmreport.inference.parameters import Parameter
from mmreport.inference.record import Fitted
from mmreport.model.variables import Term, Variable
from mmreport.present.facts import INTERCEPT
from mmreport.present.inline import join
from mmreport.present.memory import remembered
from mmreport.present.text import code

_COMPARED = {"treatment": "{}", "sum": "{} vs mean", "helmert": "{} vs earlier", "difference": "{} vs previous"}
_DEGREES = {".L": "linear", ".Q": "quadratic", ".C": "cubic"}


def plain(fitted: Fitted, name: str) -> str:
    """Return the reader's name for a coefficient, a random effect or a term."""
    return plain_names(fitted).get(name, name)


def plain_parameter(fitted: Fitted, parameter: Parameter) -> str:
    """Return the reader's name for a parameter, such as ``sd(habitat (scrub) | wood)``."""
    effects = [name for name in (parameter.term, parameter.term2) if name]
    return parameter.name.replace(", ".join(effects), ", ".join(plain(fitted, name) for name in effects), 1)


def plainly(fitted: Fitted, text: str) -> str:
    """Put the reader's names in place of those with subscripts, wherever they stand in `text`."""
    names = sorted((name for name in plain_names(fitted) if "[" in name and name in text), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, names)), lambda found: plain(fitted, found[0]), text) if names else text


@remembered
def plain_names(fitted: Fitted) -> dict[str, str]:
    """Map the names in results to the reader's. Two that would then read alike are left out."""
    terms = (*fitted.model.terms.values(), *fitted.model.varying_terms)
    names = dict(pair for term in terms if term.variables for pair in _pairs(term))
    uses = Counter(names.values())
    return {name: label for name, label in names.items() if uses[label] == 1}


def short_name(variable: Variable) -> str:
    """Call ``factor(year)`` just ``year``."""
    source = variable.sources[0] if variable.sources else ""
    return source if variable.name in (f"factor({source})", f"C({source})") else variable.name


def effect_name(fitted: Fitted, column: str) -> str:
    """Name one column of a random term, as in "the slope of x"."""
    if column == INTERCEPT:
        return "the intercept"
    return f"the {'effect' if '[' in column else 'slope'} of {code(plain(fitted, column))}"


def references(fitted: Fitted) -> str:
    """Name the level that the others are compared with, for each fixed factor with treatment contrasts."""
    coded = (pair for term in fitted.model.terms.values() for pair in zip(term.variables, term.full, strict=True))
    firsts = {short_name(each): levels[0] for each, full in coded if not full and (levels := treatment_levels(each))}
    listed = join(f"{level} for {name}" for name, level in firsts.items())
    return f"The reference {'level is' if len(firsts) == 1 else 'levels are'} {listed}." * bool(firsts)


def treatment_levels(variable: Variable) -> list[str]:
    """Return a factor's levels, the reference first, if it has treatment contrasts."""
    if variable.levels is None or variable.contrast is None or variable.contrast.name != "treatment":
        return []
    return [label_text(level) for level in variable.levels.tolist()]


def response_axis(fitted: Fitted) -> str:
    """Name the axis along which the observations are drawn."""
    return "Proportion of successes" if fitted.model.trials.max() > 1 else shortened(fitted.model.response)


def shortened(name: object, width: int = 40) -> str:
    """Cut the middle out of a long name."""
    text = str(name)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def shortened_apart(names: Iterable[object], width: int) -> list[str]:
    """Shorten some names. Where that would make two alike, first drop the start and the end that they all share."""
    texts = list(map(str, names))
    if len({shortened(text, width) for text in texts}) < len(set(texts)):
        start, end = (_shared(each) for each in (texts, [text[::-1] for text in texts]))
        texts = ["…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in texts]
    return [shortened(text, width) for text in texts]


def _shared(texts: list[str]) -> int:
    """The length of the start that the texts share, without a number that it would cut in two."""
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(texts), max(texts), strict=False))
    return len("".join(letter for letter, _ in shared).rstrip(string.digits))


def _pairs(term: Term) -> Iterator[tuple[str, str]]:
    yield term.label, " × ".join(map(short_name, term.variables))
    parts = [_columns(variable, full) for variable, full in zip(term.variables, term.full, strict=True)]
    for name, factors in zip(term.column_names(), product(*reversed(parts)), strict=True):
        yield name, " × ".join(reversed(factors))


def _columns(variable: Variable, full: bool) -> list[str]:
    names = variable.column_names(full)
    if whole := variable.whole:  # one column of a coding, or the indicator of one level
        known = {
            subscript: label
            for every_level in (True, False)
            for subscript, label in zip(whole.subscripts(every_level), _columns(whole, every_level), strict=True)
        }
        return [known.get(variable.node.value, variable.name)]
    if variable.contrast is None:
        return names
    subscripts = (name[len(variable.name) + 1 : -1] for name in names)
    scheme = variable.contrast.name
    return [f"{short_name(variable)} ({each if full else _contrast(scheme, each)})" for each in subscripts]


def _contrast(scheme: str, subscript: str) -> str:
    if scheme in _COMPARED:
        return _COMPARED[scheme].format(subscript[2:])
    if scheme == "polynomial":
        return _DEGREES.get(subscript, subscript.replace("^", "degree "))
    return f"contrast {subscript}" if subscript.isdigit() else subscript
