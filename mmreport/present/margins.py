"""Tables and sentences for marginal means, slopes and their pairwise comparisons."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.inference import means
from mmreport.inference.engine import is_gaussian
from mmreport.inference.grid import Names
from mmreport.inference.means import NOT_ESTIMABLE, OK, UNBOUNDED, Margins, cell_text, response_link
from mmreport.inference.record import Fitted
from mmreport.model.formula import parse_formula
from mmreport.present import cells, facts
from mmreport.present.inline import count, decimals_for, join, p_value, to_place
from mmreport.present.ratios import ratio_name
from mmreport.present.table import Column, Table
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text, code, joined

_ADJUSTMENTS = {
    "tukey": "P-values and intervals are adjusted by Tukey's method",
    "holm": "P-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "P-values and intervals are adjusted by Bonferroni's method",
}
_REASONS = {
    NOT_ESTIMABLE: "A value that is not estimable depends on a combination of predictors that the data do not cover.",
    UNBOUNDED: "An unbounded value has no finite estimate, because of separation.",
}


def means_table(fitted: Fitted, of: Names = None, *, label: str | None = "marginal-means", **options: Any) -> Table:
    """Tabulate marginal means. The `options` are those of ``fit.marginal_means``."""
    found = means.marginal_means(fitted, of, **options)
    heading = "Probability" if found.scale == "response" and fitted.model.family.name == "binomial" else "Mean"
    return _table(fitted, found, heading, f"Marginal {outcome(fitted, found.scale)}", label)


def slopes_table(fitted: Fitted, slope: str, *, label: str | None = "marginal-slopes", **options: Any) -> Table:
    """Tabulate marginal slopes. The `options` are those of ``fit.marginal_slopes``."""
    found = means.marginal_slopes(fitted, slope, **options)
    return _table(fitted, found, "Slope", facts.capitalised(_subject(fitted, found)), label)


def pairwise_table(fitted: Fitted, of: Names, *, label: str | None = "pairwise", **options: Any) -> Table:
    """Tabulate pairwise comparisons. The `options` are those of ``fit.pairwise``."""
    found = means.pairwise(fitted, of, **options)
    caption = f"Pairwise comparisons of the {_subject(fitted, found)}, by {join(map(code, found.of))}"
    return _table(fitted, found, facts.capitalised(_measure(fitted, found)), caption, label)


def means_sentences(fitted: Fitted, of: Names = None, *, limit: int = 8, **options: Any) -> Block:
    """Report the first `limit` marginal means, and what they are averaged over."""
    found = means.marginal_means(fitted, of, **options)
    return _sentences(fitted, found, f"The marginal {_subject(fitted, found)}", limit)


def slopes_sentences(fitted: Fitted, slope: str, *, limit: int = 8, **options: Any) -> Block:
    """Report the first `limit` marginal slopes, and what they are averaged over."""
    found = means.marginal_slopes(fitted, slope, **options)
    return _sentences(fitted, found, f"The {_subject(fitted, found)}", limit)


def pairwise_sentences(fitted: Fitted, of: Names, *, limit: int = 8, **options: Any) -> Block:
    """Report the first `limit` pairwise comparisons, and how they are adjusted."""
    found = means.pairwise(fitted, of, **options)
    compared = f"Comparing the {_subject(fitted, found)} by {join(map(code, found.of))}"
    return _sentences(fitted, found, f"{compared}, the {_measure(fitted, found)}", limit)


def outcome(fitted: Fitted, scale: str) -> str:
    """Name what a marginal mean is, as in "probability of a success"."""
    model = fitted.model
    if scale == "link":
        return f"mean{f' of {code(model.response)}' * (model.family.name != 'binomial')}{facts.on_scale(fitted)}"
    if model.family.name == "binomial":
        event = "of a success" if model.success is None else f"that {code(model.response)} is {code(model.success)}"
        return f"probability {event}"
    return f"{'geometric ' * _logged(fitted)}mean of {code(response_name(fitted))}"


def response_name(fitted: Fitted) -> str:
    """Name the response in the data's units: `y` for ``log(y) ~ ...``."""
    return parse_formula(fitted.model.formula).response.args[0].label if _logged(fitted) else fitted.model.response


def conditions(fitted: Fitted, found: Margins) -> str:
    """Say what the values are averaged over, and what is held fixed."""
    shown, values = found.by + found.of, found.grid.values
    over = [code(name) for name in found.grid.averaged(shown)]
    held = [f"{code(n)} at {_held(fitted, n, v[0])}" for n, v in values.items() if n not in shown and len(v) == 1]
    link = response_link(fitted).name
    held += [f"{code(term.group)} at zero" for term in fitted.model.design.random if term.process]
    held += ["the random effects at zero"] * bool(fitted.model.design.random and link != "identity")
    scale = facts.on_scale(fitted) if found.scale != "link" else ""
    parts = [f"are averaged equally over {join(over)}{scale}"] * bool(over) + [f"hold {join(held)}"] * bool(held)
    return f"Estimates {', and '.join(parts)}." if parts else ""


def typical(column: pd.Series) -> NDArray:
    """The 10th, 50th and 90th percentiles, rounded; or the ends, if those coincide."""
    values = column.to_numpy(float)
    chosen = np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="nearest"))
    chosen = chosen if len(chosen) > 1 else np.unique([values.min(), values.max()])
    tidy = chosen.round(1 - math.floor(math.log10(np.ptp(chosen) or 1)))
    return np.unique(np.where((tidy >= values.min()) & (tidy <= values.max()), tidy, chosen))


def _logged(fitted: Fitted) -> bool:
    return is_gaussian(fitted.model) and response_link(fitted).name == "log"


def _setting(value: Any) -> str:
    return cell_text(value).replace("-", "−", 1) if isinstance(value, float) and value < 0 else cell_text(value)


def _held(fitted: Fitted, name: str, value: Any) -> str:
    if not (isinstance(value, float) and len(f"{value:g}") > 5 and value % 1):
        return _setting(value)
    if 1000 <= abs(value) < 10_000:  # may be a year
        return f"{value:.1f}".replace("-", "−")
    return to_place(value, decimals_for(fitted.model.frame[name].to_numpy(float).std(), 4))


def _subject(fitted: Fitted, found: Margins) -> str:
    mean = outcome(fitted, found.scale)
    return f"slope of the {mean} per unit of {code(found.slope)}" if found.slope else mean


def _measure(fitted: Fitted, found: Margins) -> str:
    name = ratio_name(fitted) or "ratio"
    return name.removesuffix(" of means") if found.scale == "ratio" else "difference"


def _table(fitted: Fitted, found: Margins, heading: str, caption: str, label: str | None) -> Table:
    columns = [Column(name, list(map(_setting, values)), numeric=False) for name, values in found.labels.items()]
    if found.adjust:
        columns[-1] = Column("Comparison", [_written(found, pair) for pair in found.pairs], numeric=False)
    return Table(
        columns + cells.estimates(found.values, heading, found.level), Text(caption), Text(_note(fitted, found)), label
    )


def _written(found: Margins, pair: Sequence[str]) -> str:
    return (" / " if found.scale == "ratio" else " − ").join(pair)


def _note(fitted: Fitted, found: Margins) -> str:
    method = facts.inference_method(fitted, found.method, tests="p_value" in found.values)
    transformed = found.scale == "ratio" or (found.scale == "response" and "p_value" not in found.values)
    if found.scale != "link" and response_link(fitted).name != "identity":
        back = f", and are transformed back from{(facts.on_scale(fitted) or ' on the log scale').removeprefix(' on')}"
        method += back if transformed else ", with standard errors by the delta method"
    reasons = [reason for status, reason in _REASONS.items() if (found.values["status"] == status).any()]
    return joined(conditions(fitted, found), f"{method}.", _adjustment(found), *reasons, facts.provisional(fitted))


def _adjustment(found: Margins) -> str:
    if not found.adjust or len(found.values) == 1:
        return ""
    within = f", within each {'value' if len(found.by) == 1 else 'combination'} of {join(map(code, found.by))}"
    if found.adjust == "none" or len(found.values) == len(found.grid.cells(found.by)):
        return "There is no adjustment for the number of comparisons."
    return f"{_ADJUSTMENTS[found.adjust]}{within * bool(found.by)}."


def _sentences(fitted: Fitted, found: Margins, subject: str, limit: int) -> Block:
    items = [f"{value} {place}".strip() for value, place in zip(_values(found)[:limit], _places(found), strict=False)]
    more = f"The table gives {count(len(found.values) - limit)} more." * (len(found.values) > limit)
    after = Paragraph(Text(joined(more, _note(fitted, found))))
    if len(items) == 1:
        return Stack([Paragraph(Text(f"{subject} is {items[0]}.")), after])
    return Stack([Paragraph(Text(f"{subject} is:")), Bullets(tuple(map(Text, items))), after])


def _values(found: Margins) -> list[str]:
    shown, texts = cells.rounded(found.values), []
    for row, estimate, interval in zip(found.values.itertuples(), shown["estimate"], shown["interval"], strict=True):
        test = f"; {p_value(row.p_value)}" if pd.notna(getattr(row, "p_value", None)) else ""
        evidence = f"{facts.confidence(found.level)}\u00a0CI\u00a0{interval}{test}"
        texts.append(f"{estimate} ({evidence})" if row.status == OK else row.status)
    return texts


def _places(found: Margins) -> list[str]:
    """Say which pair or cell each row is."""
    named = found.by if found.adjust else found.by + found.of
    places = []
    for row, cell in enumerate(found.labels.to_numpy(object)):
        where = join(f"{code(name)} is {code(cell_text(value))}" for name, value in zip(named, cell, strict=False))
        pair = ""
        if found.adjust:
            first, second = map(code, found.pairs[row])
            pair = f"for {first} {'over' if found.scale == 'ratio' else 'minus'} {second} "
        places.append(f"{pair}{f'where {where}' * bool(named)}".strip())
    return places
