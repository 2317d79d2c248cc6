"""A plain reading of each check. A check that finds nothing is never said to show that the model is right."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmreport.data.factor import label_text
from mmreport.inference.influence import Influence
from mmreport.inference.record import Fitted
from mmreport.present import labels
from mmreport.present.facts import capitalised
from mmreport.present.inline import count, fixed, join, p_value
from mmreport.present.text import Bullets, Text, code

ALPHA, LARGE_SHIFT, HIGH_VIF = 0.05, 1.0, 5.0
_HIGH_LEVERAGE, _TIMES_MEAN = 0.2, 3
# Departures below these are too small to matter, though enough rows will detect them.
_SLIGHT = {"dispersion": 0.1, "zeros": 0.05, "skewness": 0.25, "tails": 0.5, "spread": 0.1, "curvature": 0.05}
_REMEDIES = {
    "poisson": " A negative binomial model, or a random intercept for each row, would allow for it.",
    "binomial": " A random intercept for each row would allow for it.",
}


class Reading(NamedTuple):
    """One check in words. Its `verdict` is "not flagged", "slight", "flagged" or "does not apply"."""

    check: str
    verdict: str
    result: str
    text: Text
    p_value: float = np.nan


def not_applicable(check: str, reason: str) -> Reading:
    """Say why a check was not made."""
    return Reading(check, "does not apply", "", Text(f"Not checked, because {reason}."))


def of_residual_tests(fitted: Fitted, tests: pd.DataFrame) -> Iterator[Reading]:
    """Read each test of the residuals."""
    row: Any
    for row in tests.itertuples():
        name = capitalised(row.Index)
        if row.note:
            yield not_applicable(name, row.note)
            continue
        result, measured = _measured(row)
        small = abs(row.observed - row.expected) < _SLIGHT[row.Index] * (row.expected or 1)
        verdict = "not flagged" if row.p_value >= ALPHA else "slight" if small else "flagged"
        meaning = {
            "not flagged": "Chance could account for this.",
            "slight": "The departure is detectable but small.",
            "flagged": _meaning(row.Index, row.observed > row.expected, fitted),
        }[verdict]
        yield Reading(name, verdict, result, Text(f"{measured} ({p_value(row.p_value)}). {meaning}"), row.p_value)


def _measured(row: Any) -> tuple[str, str]:
    """What a test measured, for a table and for a sentence."""
    value = fixed(row.observed)
    if row.Index == "zeros":
        seen, expected = count(row.observed, "zero"), fixed(row.expected, int(row.expected < 100))
        return f"{seen}, {expected} expected", f"The data have {seen}, where the model expects {expected}"
    label, sentence = {
        "dispersion": ("variance ratio", "The response has {} times the variance that the model implies"),
        "skewness": ("skewness", "The residuals' skewness is {}, where 0 is expected"),
        "tails": ("excess kurtosis", "The residuals' excess kurtosis is {}, where 0 is expected"),
        "spread": ("SD ratio", "Residuals are {} times as wide in the upper half of the fitted values as in the lower"),
        "curvature": ("correlation", "The residuals' correlation with a bend in the fixed effects is {}"),
    }[row.Index]
    return f"{label} {value}", sentence.format(value)


def _meaning(test: str, high: bool, fitted: Fitted) -> str:
    match test, bool(high):
        case "dispersion", True:
            remedy = _REMEDIES.get(fitted.model.family.name, " Outliers or a missing predictor can cause it.")
            return f"This is overdispersion, which can make standard errors too small.{remedy}"
        case "dispersion", False:
            return "This is underdispersion, which can make standard errors too large."
        case "zeros", True:
            return "Overdispersion can cause such an excess, and so can a separate process that yields zeros."
        case "zeros", False:
            return "Zeros may have been impossible, or gone unrecorded."
        case "skewness", _:
            return f"Their {'upper' if high else 'lower'} tail is the longer. Another family or scale may suit better."
        case "tails", True:
            return "Extreme values are commoner than the model allows, so a few rows may drive the results."
        case "tails", False:
            return "Extreme values are rarer than the model expects, as when a response is bounded or coarse."
        case "spread", _:
            return "The variance does not follow the mean as the model assumes, so standard errors may mislead."
    return "A missing interaction, a curved effect or an unsuitable link or scale can cause this."


def of_leverage(fitted: Fitted, leverage: pd.Series) -> Reading:
    """Name the row of greatest leverage, and count those that stand out."""
    limit, top = max(_HIGH_LEVERAGE, _TIMES_MEAN * leverage.mean()), fixed(leverage.max())
    high = int((leverage > limit).sum())
    row = fitted.model.describe_row(int(leverage.argmax()))
    text = f"The largest leverage is {top}, in {row}, and the mean is {fixed(leverage.mean())}."
    if high:
        text += f" It exceeds {fixed(limit)} in {count(high, 'row')}, where the fit leans on the row's own response."
    return Reading("Leverage", "flagged" if high else "not flagged", f"largest {top}", Text(text))


def of_influence(fitted: Fitted, found: Influence) -> Reading:
    """Name the level that moves a coefficient furthest, and say how the shifts were found."""
    check, shifts = f"Influence of {found.group}", found.dfbetas.abs().dropna()
    if shifts.empty:
        return not_applicable(check, f"all {count(found.failed, 'refit')} failed")
    by_level = shifts.max(axis=1)
    level, large = by_level.idxmax(), int((by_level > LARGE_SHIFT).sum())
    size, name = fixed(by_level.max()), shifts.iloc[by_level.argmax()].idxmax()
    said = [
        f"The largest shift found from leaving out one level of {code(found.group)} is {size} standard errors "
        f"({code(labels.plain(fitted, name))}, without {code(label_text(level))})."
    ]
    if large:
        which = "that level" if large == 1 else f"the {count(large)} levels with a shift above 1"
        said.append(f"The conclusions may depend on {which}.")
    said.append(influence_method(found))
    verdict = "flagged" if large or found.failed else "not flagged"
    return Reading(check, verdict, f"largest shift {size} SE", Text(" ".join(said)))


def influence_method(found: Influence) -> str:
    """Say which levels were refitted, and how many refits failed."""
    levels, failures = len(found.levels), found.levels["error"].dropna()
    if not found.refits:
        return "The shifts are one-step approximations that hold the variances fixed; no model was refitted."
    failed = f"{count(found.failed) if found.failed else 'none'} failed"
    if found.refits == 1:
        failed = "that refit failed" if found.failed else "that refit converged"
    if found.failed:
        first = failures.iloc[0].removeprefix("ModelError: ").rstrip(".").replace("Without this level, ", "")
        failed += f" (without {code(label_text(failures.index[0]))}, {first})"
    if found.refits == levels:
        return f"Of the {count(levels, 'refit')}, {failed}."
    top = "the top one" if found.refits == 1 else f"each of the top {count(found.refits)}"
    return (
        f"All {count(levels, 'level')} were screened by a one-step approximation, and the model was refitted without "
        f"{top}; {failed}."
    )


def of_collinearity(fitted: Fitted, table: pd.DataFrame) -> Reading:
    """Name the terms whose standard errors are much widened by their overlap with the others."""
    if len(table) < 2:
        return not_applicable("Collinearity", "there are fewer than two fixed terms to compare")
    factors = table["se_factor"].sort_values(ascending=False)
    high, top = factors.index[factors**2 >= HIGH_VIF], fixed(factors.iloc[0])
    names = [code(labels.plain(fitted, term)) for term in factors.index]
    text = f"Overlap between terms widens standard errors by a factor of at most {top}, for {names[0]}."
    if len(high):
        text += f" The data separate {join(names[: len(high)])} poorly from the other terms; this causes no bias."
        if any(len(fitted.model.terms[label].variables) > 1 for label in high):
            text += " An interaction overlaps with its own main effects, which centring and sum contrasts reduce."
    return Reading("Collinearity", "flagged" if len(high) else "not flagged", f"largest SE factor {top}", Text(text))


def as_list(readings: list[Reading]) -> Bullets:
    """Head each reading with its name. Neighbours that were skipped for one reason share an item."""
    items = []
    for _, run in groupby(readings, lambda reading: reading.text):
        first, *others = run
        names = join([first.check, *(other.check.lower() for other in others)])
        items.append(Text(f"{names}. {first.text.marked}"))
    return Bullets(tuple(items))
