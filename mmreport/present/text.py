"""Text that shows as plain characters in a terminal and as Markdown in a notebook or on a page."""

import re
import shutil
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from mmreport.present import markdown
from mmreport.surroundings import in_quarto

SUPERSCRIPTS = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
EXPONENT_DIGITS = "-0123456789"

_CODE = "\ufdd0"  # a code point that Unicode reserves for a program's own use
_POWER_OF_TEN = re.compile(f"\u00a0×\u00a010([{SUPERSCRIPTS}]+)")


def code(name: object) -> str:
    """Mark a name for the code font, within the string that a `Text` is made from."""
    return f"{_CODE}{str(name).replace(_CODE, '')}{_CODE}"


def joined(*sentences: str) -> str:
    """Join the sentences that are not empty, keeping their marks for a `Text`."""
    return " ".join(filter(None, sentences))


def rewrite_powers(text: str, template: str) -> str:
    """Replace each ``× 10ⁿ`` by `template`, formatted with n."""
    lower = str.maketrans(SUPERSCRIPTS, EXPONENT_DIGITS)
    return _POWER_OF_TEN.sub(lambda found: template.format(found[1].translate(lower)), text)


def for_terminal(text: str) -> str:
    """Spell numbers in ASCII, which every terminal can show and other programs can read, and drop control codes."""
    return re.sub(r"[\x00-\x1f]+", " ", rewrite_powers(text, "e{}").replace("−", "-").replace("\u00a0", " "))


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """Fill `text` to the terminal's width, within the range that reads well."""
    width = min(max(shutil.get_terminal_size().columns, 40), 100)
    return textwrap.fill(
        for_terminal(text),
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


class Text(str):
    r"""A string that is shown literally, whatever characters it holds.

    Examples
    --------
    >>> print(Text("a*b | c").markdown(quarto=True))
    a\*b \| c
    """

    _runs: list[str]  # prose and code by turns

    def __new__(cls, marked: str = "") -> Self:
        """Keep the plain characters as the string's value, and remember which of them are code."""
        runs = marked._runs if isinstance(marked, Text) else marked.split(_CODE)
        self = super().__new__(cls, "".join(runs))
        self._runs = runs
        return self

    @property
    def marked(self) -> str:
        """The string with its marks for code, to build a longer `Text` from."""
        return _CODE.join(self._runs)

    def markdown(self, *, quarto: bool) -> str:
        """Return the Markdown for Quarto, or else for a notebook."""
        styles = (markdown.escape, markdown.code_span)
        return "".join(styles[position % 2](run, quarto=quarto) for position, run in enumerate(self._runs))

    def _repr_markdown_(self) -> str:
        if in_quarto():
            return self.markdown(quarto=True) or "[]{}"  # given nothing at all, Quarto prints the expression
        return self.markdown(quarto=False)


class Block:
    """Something that stands on lines of its own. A subclass gives `__str__` and `markdown`."""

    def markdown(self, *, quarto: bool) -> str:
        """Return the Markdown for Quarto, or else for a notebook."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return self.markdown(quarto=in_quarto())


@dataclass(frozen=True, repr=False)
class Paragraph(Block):
    """A paragraph of text."""

    text: Text

    def __str__(self) -> str:
        return wrap(self.text)

    def markdown(self, *, quarto: bool) -> str:
        """Return the text."""
        return self.text.markdown(quarto=quarto)


@dataclass(frozen=True, repr=False)
class Bullets(Block):
    """A list of short texts."""

    items: tuple[Text, ...]

    def __str__(self) -> str:
        return "\n".join(wrap(item, "- ", "  ") for item in self.items)

    def markdown(self, *, quarto: bool) -> str:
        """Return a bulleted list."""
        return "\n".join(f"- {item.markdown(quarto=quarto)}" for item in self.items)


class Stack(Block):
    """Blocks, one under another."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = tuple(blocks)

    def __str__(self) -> str:
        return "\n\n".join(filter(None, map(str, self.blocks)))

    def markdown(self, *, quarto: bool) -> str:
        """Return the blocks with blank lines between them."""
        return "\n\n".join(filter(None, (block.markdown(quarto=quarto) for block in self.blocks)))
