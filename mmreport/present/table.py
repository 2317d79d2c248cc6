"""A table of formatted cells, and its two renderings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wcwidth import wcswidth

from mmreport.present.markdown import identifier
from mmreport.present.text import Block, Text, for_terminal, wrap


@dataclass(frozen=True)
class Column:
    """A heading over cells of literal text. Numbers stand to the right, and `stressed` cells are bold on a page."""

    heading: str
    cells: Sequence[str]
    numeric: bool = True
    stressed: Collection[str] = ()

    def padded(self) -> list[str]:
        """Return the heading, a rule and the cells, all of one width on a terminal."""
        heading, *cells = (for_terminal(cell) for cell in (self.heading, *self.cells))
        width = max(wcswidth(cell) for cell in (heading, *cells))
        gaps = [(cell, " " * (width - wcswidth(cell))) for cell in (heading, "-" * width, *cells)]
        return [gap + cell if self.numeric else cell + gap for cell, gap in gaps]

    def escaped(self, quarto: bool) -> list[str]:
        """Return the heading, an alignment mark and the cells, in Markdown."""
        # Plain characters only: Markdown's dialects disagree about a bar inside code inside a table.
        heading, *cells = (Text(str(cell)).markdown(quarto=quarto) for cell in (self.heading, *self.cells))
        cells = [f"**{cell}**" if text in self.stressed else cell for text, cell in zip(self.cells, cells, strict=True)]
        return [heading, "--:" if self.numeric else ":--", *cells]


@dataclass(frozen=True, repr=False)
class Table(Block):
    """Columns with a caption above and a note below. A page refers to the table as ``@tbl-<label>``."""

    columns: Sequence[Column]
    caption: str = ""
    note: str = ""
    label: str | None = None

    def __post_init__(self) -> None:
        if self.label:
            identifier("tbl", self.label)

    def __str__(self) -> str:
        rows = ["  ".join(cells).rstrip() for cells in zip(*(column.padded() for column in self.columns), strict=True)]
        return "\n".join(filter(None, [wrap(Text(self.caption)), *rows, wrap(Text(self.note))]))

    def markdown(self, *, quarto: bool) -> str:
        """Return a pipe table. HTML would bring scripts from other sites into a Quarto page."""
        rows = zip(*(column.escaped(quarto) for column in self.columns), strict=True)
        grid = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
        caption, note = (Text(text).markdown(quarto=quarto) for text in (self.caption, self.note))
        if quarto:
            anchor = f" {{#{identifier('tbl', self.label)}}}" if self.label else ""
            parts = [grid, (caption or anchor) and f": {caption}{anchor}", note and f"::: table-note\n{note}\n:::"]
        else:
            parts = [caption and f"**{caption.strip()}**", grid, note]
        return "\n\n".join(filter(None, parts))
