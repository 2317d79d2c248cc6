"""What the sections of a report are built from: figures, callouts, and a guard that gives a reason for any gap."""

from collections.abc import Callable
from dataclasses import dataclass

from mmreport.errors import DataError, ModelError
from mmreport.present.figure import Plot, figure
from mmreport.present.text import Block, Paragraph, Text, wrap


@dataclass(frozen=True, repr=False)
class Illustration(Block):
    """A plot that is drawn only when a page or notebook shows it. A terminal gets its caption."""

    plot: Plot
    label: str

    def __str__(self) -> str:
        return wrap(f"[Figure] {self.plot.caption}")

    def markdown(self, *, quarto: bool) -> str:
        """Save the plot, and return the image."""
        return attempt("A figure", lambda: figure(self.plot, self.label)).markdown(quarto=quarto)


@dataclass(frozen=True, repr=False)
class Callout(Block):
    """A text that stands out. Its `tone` is "tip", "warning" or "important"."""

    title: str
    text: Text
    tone: str

    def __str__(self) -> str:
        return wrap(f"{self.title}. {self.text}")

    def markdown(self, *, quarto: bool) -> str:
        """Return Quarto's callout, or a quotation."""
        body = self.text.markdown(quarto=quarto)
        if not quarto:
            return f"> **{self.title}.** {body}"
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
