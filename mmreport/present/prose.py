"""Markdown that an author's code chooses, for wording that depends on the results."""

import inspect
import re
from dataclasses import dataclass

from mmreport.present.text import Block, Text


@dataclass(frozen=True, repr=False)
class Prose(Block):
    """An author's Markdown, with literal values in its gaps."""

    template: str
    values: dict[str, Text]

    def __str__(self) -> str:
        return self._filled(dict(self.values))

    def markdown(self, *, quarto: bool) -> str:
        """Return the Markdown as it was written, with each value escaped."""
        filled = self._filled({name: value.markdown(quarto=quarto) for name, value in self.values.items()})
        return filled or Text()._repr_markdown_()

    def _filled(self, values: dict[str, str]) -> str:
        return re.sub(r"\{(\w+)\}", lambda gap: values.get(gap[1], gap[0]), self.template)


def prose(markdown: str, /, **values: object) -> Prose:
    r"""Put Markdown that your code chose on a page: a phrase within a sentence, or whole paragraphs from a cell.

    Parameters
    ----------
    markdown : str
        Your own words, with emphasis, mathematics and cross-references. Common indentation is removed.
    **values
        What fills each ``{name}``. It is shown literally, so names from a data file belong here.

    Examples
    --------
    >>> print(prose("**{wood}** has the most.", wood="oak_*").markdown(quarto=True))
    **oak\_\*** has the most.
    """
    texts = {name: value if isinstance(value, Text) else Text(str(value)) for name, value in values.items()}
    return Prose(inspect.cleandoc(markdown), texts)
