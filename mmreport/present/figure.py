"""Plots that describe themselves, and their place on a page."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote

import plotnine as p9

from mmreport.present.markdown import attribute, identifier
from mmreport.present.parts import attempt
from mmreport.present.text import Block, Text, wrap

_DOTS_PER_INCH = 200


class Plot(p9.ggplot):
    """A plotnine plot with a `caption` and an `alt` text, both of which survive ``+``."""

    caption = Text()
    alt = Text()

    def __add__(self, other: Any) -> Self:
        return cast(Self, super().__add__(other))  # plotnine keeps the class, though its annotation does not say so

    def described(self, caption: str, alt: str) -> Self:
        """Set the caption and the alt text, and return the plot."""
        self.caption, self.alt = Text(caption), Text(alt)
        return self


@dataclass(frozen=True, repr=False)
class Figure(Block):
    """A saved plot, shown with its caption."""

    path: Path
    label: str
    caption: Text
    alt: Text

    def __str__(self) -> str:
        return wrap(f"[{self.path}] {self.caption}")

    def markdown(self, *, quarto: bool) -> str:
        """Return the image syntax, which is the only way to give Quarto a computed caption."""
        link, caption = quote(self.path.as_posix()), self.caption.markdown(quarto=quarto)
        alt = attribute(self.alt, quarto=quarto)
        if quarto:
            return f"![{caption}]({link}){{#{self.label} fig-alt={alt} width=100%}}"
        return f'<img src="{link}" alt={alt} width="660">\n\n{caption}'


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


def figure(plot: p9.ggplot, label: str, *, caption: str | None = None, alt: str | None = None) -> Figure:
    """Save a plot, and return what shows it on a page or in a notebook.

    Parameters
    ----------
    plot : ggplot
        One of ours, or any other plotnine plot.
    label : str
        The name by which a page cites the figure, as ``@fig-<label>``. It also names the file, which goes in the
        folder ``figures`` unless mmreport is rendering the page.
    caption, alt : str, optional
        Literal text for under the figure, and for readers who cannot see it. Our own plots supply both.
    """
    label = identifier("fig", label)
    caption = Text(getattr(plot, "caption", "") if caption is None else caption)
    alt = Text(alt or getattr(plot, "alt", "") or caption)
    folder = Path(os.environ.get("MMREPORT_FIGURES", "figures"))  # a render puts it beside its own copy of the page
    folder.mkdir(exist_ok=True)
    plot.save(folder / f"{label}.png", dpi=_DOTS_PER_INCH, verbose=False, limitsize=False)
    return Figure(Path(folder.name, f"{label}.png"), label, caption, alt)
