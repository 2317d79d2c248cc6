"""Every value that a page reports, as printed, read from the notebook that Quarto executed."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmreport.publish.inputs import text_digest

Named = Iterator[tuple[str, str]]

FIGURE = re.compile(r"^!\[(?P<caption>.*)\]\((?P<file>[^()\n]+)\)\{(?P<attributes>.*)\}[ \t]*$", re.MULTILINE)
_TABLE = re.compile(r"((?:^\|.*\|\n){2,})(?:\n: (.*?)(?: ?\{#([\w-]+)\})?$)?", re.MULTILINE)
_HIDDEN = re.compile(r"^#\| *(include|output): *false", re.MULTILINE)
_LABEL = re.compile(r"^#\| *label: *(\S+)", re.MULTILINE)
_ABSOLUTE = re.compile(r"""(?<![^\s"'(\[=`])(?:[A-Za-z]:\\|/)(?:[^\s/\\"']+[/\\])+""")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_SOFTWARE = "The results were computed by mmreport"  # versions have their own place in a manifest


def reported_values(notebook: dict[str, Any]) -> dict[str, str]:
    """Return each inline value, table cell, caption and line of output, under a name that says where it stands."""
    values, uses = {}, Counter[str]()
    for name, text in _in_notebook(notebook):
        if not text.startswith(_SOFTWARE):
            name = _without_paths(name)
            uses[name] += 1
            values[name if uses[name] == 1 else f"{name} ({uses[name]})"] = _without_paths(text)
    return values


def figure_alt(attributes: str) -> str:
    """Return the alt text among a figure's attributes."""
    found = re.search(r"""fig-alt=(["'])(.*?)(?<!\\)\1""", attributes)
    return html.unescape(found[2]).replace("\u2060", "") if found else ""


def plain(markdown: str) -> str:
    """Undo the escapes that keep text literal."""
    return re.sub(r"\\([^\w\s]|_)", r"\1", markdown.replace("\u2060", "").replace("[]{}", "")).strip()


def _in_notebook(notebook: dict[str, Any]) -> Named:
    number = 0
    for cell in notebook.get("cells", []):
        source = "".join(cell["source"])
        for each in cell["metadata"].get("user_expressions", []):
            yield f"`{each['expression'].strip()}`", plain(_shown(each["result"].get("data", {})))
        number += cell["cell_type"] == "code"
        if cell["cell_type"] == "code" and not _HIDDEN.search(source):
            label = _LABEL.search(source)
            yield from _in_output(f"cell {label[1] if label else number}", "".join(map(_text, cell["outputs"])))


def _text(output: dict[str, Any]) -> str:
    if output["output_type"] == "stream":
        return "".join(output["text"]) if output["name"] == "stdout" else ""
    return f"\n\n{_shown(output.get('data', {}))}\n\n"


def _shown(data: dict[str, Any]) -> str:
    text = "".join(data.get("text/markdown", data.get("text/plain", "")))
    if "text/html" in data and "text/markdown" not in data:  # a bare data frame, which may be the raw data
        return f"sha256:{text_digest(_ADDRESS.sub('', text))[:16]}"
    return text


def _in_output(cell: str, text: str) -> Named:
    for grid, caption, label in _TABLE.findall(text):
        yield from _in_table(label or cell, grid)
        if caption:
            yield f"{label or cell}, caption", plain(caption)
    for figure in FIGURE.finditer(text):
        label = Path(figure["file"]).stem
        yield f"{label}, caption", plain(figure["caption"])
        yield f"{label}, alt text", figure_alt(figure["attributes"])
    lines = (line for line in FIGURE.sub("", _TABLE.sub("", text)).splitlines() if not line.startswith(":::"))
    for number, line in enumerate(filter(None, map(plain, lines)), start=1):
        yield f"{cell}, line {number}", line


def _in_table(table: str, grid: str) -> Named:
    headings, marks, *rows = (re.findall(r"((?:\\.|[^|\\])*)\|", line[1:]) for line in grid.splitlines())
    # The columns of text at the left name a row. If all are text, the first does.
    keys = next((position for position, mark in enumerate(marks) if mark.strip().endswith(":")), 1)
    for number, row in enumerate(rows, start=1):
        name = " ".join(filter(None, map(plain, row[:keys]))) or f"row {number}"
        for heading, cell in list(zip(headings, row, strict=False))[min(keys, len(row) - 1) :]:
            yield f"{table}, {name}, {plain(heading)}", plain(cell)


def _without_paths(text: str) -> str:
    return _ADDRESS.sub("", _ABSOLUTE.sub("…/", text.replace(f"{Path.home()}/", "/home/")))
