"""The notebooks that the extension opens: an analysis of a table, and a tutorial made from its Quarto source."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from nbformat import NotebookNode, v4

from mmreport.present.prose import Prose
from mmreport.present.text import Block, Text
from mmreport.publish.page import Page
from mmreport.surroundings import in_quarto

_KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
_SETUP = "from mmreport.jupyter.notebooks import name_references, narrate\n\nname_references(get_ipython())"
_FENCED = re.compile(r"^((`{3,})[^`\n]*\n.*?^\2[ \t]*)$", re.DOTALL | re.MULTILINE)
_CALLOUT = re.compile(r"^(:{3,}) *\{\.callout-(\w+)([^\n]*)\}\n(.*?)^\1 *$", re.DOTALL | re.MULTILINE)
_INLINE = re.compile(r"`\{python\}\s+([^`]+)`")
_REFERENCE = re.compile(r"(\A|[.?!:]\s+|\n\n)?@(fig|tbl|sec|eq)-(\w+(?:-\w+)*)")
_NOUNS = {"fig": "figure", "tbl": "table", "sec": "section", "eq": "equation"}
_QUARTO_ONLY = re.compile(r"^:{3,}.*$| *\{(?:#sec-|#eq-|\.unnumbered)[^}\n]*\}", re.MULTILINE)


def analysis(name: str, *, example: bool = False) -> NotebookNode:
    """A notebook with the explorer on a file in its own folder, or on a bundled data set."""
    literal = json.dumps(name, ensure_ascii=False)
    explore = (
        f"data = mm.dataset({literal})\nexplorer = mm.explore(data)" if example else f"explorer = mm.explore({literal})"
    )
    cells = [
        v4.new_markdown_cell(f"# An analysis of {Text(name).markdown(quarto=False)}"),
        v4.new_code_cell(f"import mmreport as mm\n\n{explore}\nexplorer"),
    ]
    return v4.new_notebook(cells=cells, metadata=_KERNEL)


def tutorial(page: Page) -> NotebookNode:
    """A tutorial as a notebook. Prose that quotes results becomes collapsed code, so that it follows any change."""
    heading = f"# {page.title}\n\n{page.description}"
    cells = [v4.new_markdown_cell(heading), _collapsed(_SETUP)]
    for kind, parts in groupby(_parts(_CALLOUT.sub(_as_quotation, page.body)), key=lambda part: part[0]):
        texts = [text for _, text in parts]
        if kind == "code":
            cells += [_collapsed(text) if "#| echo: false" in text else v4.new_code_cell(text) for text in texts]
        elif kind == "prose":
            cells.append(v4.new_markdown_cell("\n\n".join(texts)))
        else:
            cells.append(_collapsed(f"narrate({_literal(chr(10).join(text + chr(10) for text in texts))}, globals())"))
    return v4.new_notebook(cells=cells, metadata=_KERNEL)


def narrate(markdown: str, namespace: dict[str, Any]) -> Block:
    """Show Quarto prose in a notebook, with each inline expression evaluated in `namespace`."""

    def evaluate(found: re.Match[str]) -> str:
        value = eval(f"({found[1]})", namespace)
        return str((value if hasattr(value, "_repr_markdown_") else Text(str(value)))._repr_markdown_())

    return Prose(_INLINE.sub(evaluate, markdown), {})


def name_references(shell: Any) -> None:
    """Have IPython put prose's cross-references into words and its callouts into quotations, unless Quarto is there."""
    if not in_quarto():
        formatter = shell.display_formatter.formatters["text/markdown"]
        formatter.for_type(Prose, _without_quarto)


def _without_quarto(prose: Prose) -> str:
    return _REFERENCE.sub(_in_words, _CALLOUT.sub(_as_quotation, prose.markdown(quarto=False)))


def _parts(body: str) -> Iterator[tuple[str, str]]:
    """Yield each cell as "code", and each paragraph as "prose" or, if it must be computed, as "live"."""
    pieces = _FENCED.split(body)
    for text, fenced in zip(pieces[::3], [*pieces[1::3], ""], strict=True):
        for paragraph in re.split(r"\n\s*\n", _QUARTO_ONLY.sub("", text)):
            if paragraph.strip():
                yield (
                    "live" if _INLINE.search(paragraph) or _REFERENCE.search(paragraph) else "prose",
                    paragraph.strip("\n"),
                )
        if re.match(r"`+\s*\{python\b", fenced) and "#| eval: false" not in fenced:
            yield "code", "\n".join(fenced.splitlines()[1:-1])
        elif fenced:
            yield "prose", fenced.replace("{python}", "python", 1)


def _as_quotation(callout: re.Match[str]) -> str:
    title = re.search(r'title="([^"]*)"', callout[3])
    heading = f"**{title[1] if title else callout[2].capitalize()}**"
    if "```{" in callout[4]:  # its cells must stay cells
        return f"{heading}\n\n{callout[4]}"
    return "\n".join(f"> {line}" for line in [heading, "", *callout[4].splitlines()])


def _in_words(reference: re.Match[str]) -> str:
    """Name the target of a cross-reference."""
    article = "the" if reference[1] is None else f"{reference[1]}The"
    return f"{article} *{reference[3].replace('-', ' ')}* {_NOUNS[reference[2]]}"


def _literal(text: str) -> str:
    return repr(text) if '"""' in text else f'r"""{text}"""'


def _collapsed(code: str) -> NotebookNode:
    return v4.new_code_cell(code, metadata={"jupyter": {"source_hidden": True}})
