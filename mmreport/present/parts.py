"""Callouts, and a guard that gives a reason for any gap in a report."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from mmreport.errors import DataError, ModelError
from mmreport.present.text import Block, Bullets, Paragraph, Text, wrap


@dataclass(frozen=True, repr=False)
class Callout(Block):
    """A text or a list that stands out. Its `tone` is "tip", "warning" or "important"."""

    title: str
    body: Text | Bullets
    tone: str

    def __str__(self) -> str:
        return wrap(f"{self.title}. {self.body}") if isinstance(self.body, Text) else f"{self.title}:\n{self.body}"

    def markdown(self, *, quarto: bool) -> str:
        """Return Quarto's callout, or a quotation."""
        body = self.body.markdown(quarto=quarto)
        if not quarto:
            return textwrap.indent(f"**{self.title}**\n\n{body}", "> ", lambda line: True)
        return f'::: {{.callout-{self.tone} title="{self.title}" appearance="simple" icon=false}}\n{body}\n:::'


def attempt(subject: str, build: Callable[[], Block | Text]) -> Block:
    """Build one part of a section, or else say why it is missing, so that the rest of the page survives."""
    try:
        part = build()
    except (ModelError, DataError) as refusal:
        part = Text(f"{subject} is left out. {refusal}")
    except (ValueError, ArithmeticError, MemoryError) as failure:  # the numbers of a broken fit can be anything
        part = Text(f"{subject} could not be computed ({type(failure).__name__}: {failure}).")
    return Paragraph(part) if isinstance(part, Text) else part
