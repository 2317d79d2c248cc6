"""A diagnosis in words."""

import math
import re
from typing import TYPE_CHECKING

from mmreport.present import tables
from mmreport.present.inline import fixed, join, percent, significant
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text, code

if TYPE_CHECKING:
    from mmreport.workflows.diagnosis import Diagnosis

_HEADLINES = {
    "stalled": "The search stopped short of the maximum, so do not use this fit.",
    "wrong_standard_error": "The estimates are right, but a standard error is wrong.",
    "singular": "The fit is at the maximum, and the model is truly singular.",
    "false_warning": "The warning is false: the estimates and standard errors are right.",
    "sound": "The fit is at the maximum, and its standard errors are the certified fit's.",
    "no_maximum": "This model has no maximum that can be certified, so no optimiser will help.",
}
_CERTIFICATE = (
    "The model was fitted with exact derivatives (mmreport). Its convergence is certified: neither a further step nor "
    "added variance would raise the likelihood."
)
_HEADINGS = ["Estimate", "Certified", "SE", "Certified SE", "SE ratio"]


def account(found: "Diagnosis") -> Block:
    """The verdict, the messages, the evidence, the cause, the remedy and the paragraph to report."""
    if found.fit is found.certified:
        return _own_account(found)
    numbers = found.differences.drop(columns="shift").set_axis(_HEADINGS, axis=1).rename_axis("Term")
    formats = dict.fromkeys(_HEADINGS, lambda x: significant(x, 4)) | {"SE ratio": fixed}
    source = "lme4's procedure" if found.fit.classic else "The fit"
    blocks = [
        Paragraph(Text(f"Verdict: {_HEADLINES[found.verdict]}")),
        Paragraph(Text(f"{source} gives {'these messages:' if found.warnings else 'no message about its search.'}")),
        Bullets(tuple(Text(_without_help(text)) for text in found.warnings)),
        Paragraph(Text(" ".join(filter(None, [_gradient(found), _likelihoods(found), _truth(found)])))),
        tables.table(numbers, "This fit beside the certified one", formats=formats),
        Paragraph(Text(_cause(found))),
        *_remedy(found),
        Paragraph(Text(f"To report: {_paragraph(found)}")),
    ]
    return Stack(blocks)


def _own_account(found: "Diagnosis") -> Block:
    """A certified fit has nothing to be compared with."""
    verdict = _HEADLINES["singular"] if found.verdict == "singular" else "The fit is at the maximum."
    said = [
        f"Verdict: {verdict}",
        f"The default fitter certified it, at a log-likelihood of {fixed(found.fit.loglik, 4)}. {_truth(found)}",
        f"To judge a warning from lme4, fit the model with {code('procedure=mm.Classic()')} and diagnose that fit.",
        f"To report: {_paragraph(found)}",
    ]
    return Stack([Paragraph(Text(text.strip())) for text in said])


def paragraph(found: "Diagnosis") -> Text:
    """What to write in a paper's methods."""
    return Text(_paragraph(found))


def _paragraph(found: "Diagnosis") -> str:
    if found.verdict == "no_maximum":
        return f"No maximum of the likelihood could be certified, and the estimates are not reported. {_truth(found)}"
    said = [_CERTIFICATE] if found.fit is found.certified else _comparison(found)
    if found.certified.singular:
        said.append("The fit is singular: the data support fewer random effects than the model has.")
    if found.verdict in ("stalled", "wrong_standard_error"):
        said.append("The results reported are those of the certified fit.")
    return " ".join(said)


def _comparison(found: "Diagnosis") -> list[str]:
    if found.fit.classic:
        outcome = "convergence messages" if found.warnings else "no convergence message"
        said = [f"The model was first fitted by lme4's procedure and raised {outcome}."]
    else:
        said = ["The first search for the maximum did not converge."]
    said.append("It was checked against a fit with exact derivatives (mmreport), whose convergence is certified.")
    match found.verdict:
        case "stalled":
            gap = significant(found.shortfall)
            said.append(f"The first search had stopped {gap} log-likelihood units below the maximum.")
        case "wrong_standard_error":
            said.append(f"The estimates agreed, but {_wrong_errors(found)}.")
        case _:
            said.append(f"The two agreed to within {_agreement(found)}.")
    if found.culprit and found.recoded and found.recoded.verdict == "sound":
        said.append(f"The cause was the coding of {code(found.culprit)}.")
    return said


def _agreement(found: "Diagnosis") -> str:
    worst = max(abs(found.differences["error_ratio"] - 1), default=0.0)
    gap, errors = (max(math.ceil(1000 * abs(x)), 1) / 1000 for x in (found.shortfall, worst))
    return f"{fixed(gap, 3)} in log-likelihood and {percent(errors, 1)} in every standard error"


def _without_help(text: str) -> str:
    return " ".join(re.sub(r"See \?lme4.*", "", text).split())


def _wrong_errors(found: "Diagnosis") -> str:
    ratios = found.differences["error_ratio"]
    parts = [f"{percent(ratios[name])} of its true size for {code(name)}" for name in found.wrong_errors]
    return f"the standard error was {join(parts, limit=4)}"


def _gradient(found: "Diagnosis") -> str:
    record = found.fit.classic
    if not record or "gradient" not in dict(record.notes) or not record.worst_parameter:
        return ""
    return f"That gradient belongs to {code(record.worst_parameter)}; the message always says component 1."


def _likelihoods(found: "Diagnosis") -> str:
    if found.verdict == "no_maximum":
        return ""
    reached, best = fixed(found.fit.loglik, 4), fixed(found.certified.loglik, 4)
    return f"The log-likelihood is {reached}, and the certified maximum is {best}."


def _truth(found: "Diagnosis") -> str:
    kinds = ("separation", "not_converged", "singular", "unidentified")
    said = [message.text for message in found.certified.messages if message.kind in kinds]
    if found.fit.singular and not found.certified.singular:
        said.append("The model is not singular; the fit only looks so.")
    return " ".join(said)


def _cause(found: "Diagnosis") -> str:
    if not found.culprit:
        troubled = found.verdict in ("stalled", "wrong_standard_error", "false_warning")
        return "No predictor lies far from zero or on an awkward scale, so the coding is not the cause." * troubled
    said = []
    for name in found.suspects[:4]:
        row = found.predictors.loc[name]
        far = f"lies {significant(row['offset'])} standard deviations from zero, which ties its slope to the intercept"
        uneven = f"has a standard deviation of {significant(row['sd'])}, far from the scale of the search's fixed steps"
        said.append(f"{code(name)} {', and '.join([uneven] * bool(row['uneven']) + [far] * bool(row['far']))}")
    return f"The likely cause: {said[0]}." + "".join(f" Also, {other}." for other in said[1:])


def _remedy(found: "Diagnosis") -> list[Block]:
    if not found.recoding or not found.recoded:
        stuck = found.verdict in ("stalled", "wrong_standard_error")
        return [Paragraph(Text("Use the certified fit, which the default fitter gives."))] * stuck
    lines = [f"{new} = {recipe}" for new, recipe in found.recoding.columns.items()]
    outcome = {
        "sound": "then reaches the maximum, with the right standard errors and no message.",
        "singular": "then reaches the maximum, which is singular.",
        "false_warning": "then reaches the maximum with the right standard errors, though it still warns.",
    }.get(found.recoded.verdict, "still goes wrong, so use the certified fit.")
    return [
        Paragraph(Text("This recoding leaves the model as it is, in R too:")),
        Bullets(tuple(Text(code(line)) for line in [*lines, found.recoding.formula])),
        Paragraph(Text(f"The same procedure {outcome}")),
    ]
