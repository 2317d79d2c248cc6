"""The summary of a fit."""

from dataclasses import dataclass

from mmreport.inference.record import Fitted
from mmreport.present import facts, labels, sentences, tables
from mmreport.present.checks import clear_overdispersion
from mmreport.present.text import Block, Bullets, Paragraph, Stack, Text, code, wrap


@dataclass(frozen=True, repr=False)
class _Heading(Block):
    title: Text
    formula: Text

    def __str__(self) -> str:
        return f"{wrap(self.title)}\n{wrap(self.formula, '  ', '    ')}"

    def markdown(self, *, quarto: bool) -> str:
        return f"**{self.title.markdown(quarto=quarto)}**\n\n{self.formula.markdown(quarto=quarto)}"


def summary(fitted: Fitted) -> Block:
    """Describe a fit in one screen. Its tables carry no labels, so that a page may show several summaries."""
    title = f"{facts.capitalised(facts.model_kind(fitted))}, fitted by {facts.method(fitted)}"
    blocks = [
        _Heading(Text(title), Text(code(fitted.model.formula))),
        Paragraph(sentences.data(fitted)),
        tables.coefficients(fitted, label=None),
        *([tables.variance_components(fitted, label=None)] if len(fitted.varcorr) else []),
        *([tables.processes(fitted, label=None)] if any(each.term.process for each in fitted.effects) else []),
        tables.fit_statistics(fitted, label=None),
        Paragraph(sentences.convergence(fitted)),
        Bullets(tuple(Text(labels.plainly(fitted, message.text)) for message in fitted.messages)),
        clear_overdispersion(fitted),
    ]
    return Stack(blocks)
