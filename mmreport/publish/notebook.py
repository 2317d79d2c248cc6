"""Make an executed notebook from a page's Markdown.

Quarto's own notebooks lose computed tables and hidden cells. So each cell is marked in the source, the page is rendered
as Markdown, and what comes out between a cell's marks is its output.
"""

import base64
import json
import mimetypes
import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mmreport.errors import RenderError
from mmreport.publish.page import FENCED, Page, cells_in
from mmreport.publish.reported import plain
from mmreport.publish.staging import with_includes

_START, _END = "<!-- mmreport: cell -->", "<!-- mmreport: end -->"
_MARKS = re.compile(rf"^[> ]*(?:{_START}|{_END})$", re.MULTILINE)
_IMAGE = re.compile(r"!\[((?:\\.|[^\]\\])*)\]\(([^()\s]+)\)")
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def marked(page: Page) -> Page:
    """Return the page with a mark before and after each cell."""

    def mark(block: re.Match[str]) -> str:
        if not cells_in(block[0]):
            return block[0]
        indent = block[0][: -len(block[0].lstrip())]
        quiet = re.sub(r"(?m)^[ \t]*#\| *echo:.*\n", "", block[0])  # the code goes in the cell, not in its output
        return f"\n{indent}{_START}\n\n{quiet}\n\n{indent}{_END}\n"

    return replace(page, body=FENCED.sub(mark, with_includes(page)))


def write_notebook(page: Page, markdown: Path) -> Path:
    """Turn the Markdown that the `marked` page gave into a notebook beside it, with its images inside."""
    first, *parts = (textwrap.dedent(part) for part in _MARKS.split(markdown.read_text(encoding="utf-8")))
    folder, cells = markdown.parent, _prose(first, markdown.parent)
    codes = cells_in(with_includes(page))
    if len(parts) != 2 * len(codes):
        raise RenderError(
            f"{page.name} has a cell in content that Markdown leaves out. Move it, or use another format."
        )
    for number, (code, output, prose) in enumerate(zip(codes, parts[::2], parts[1::2], strict=True), start=1):
        results = {"execution_count": number, "outputs": _outputs(output, folder)}
        cells += [{"cell_type": "code", "metadata": {}, "source": code.rstrip(), **results}, *_prose(prose, folder)]
    notebook = {
        "cells": [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells, start=1)],
        "metadata": {"kernelspec": _KERNEL, "language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    (path := markdown.with_suffix(".ipynb")).write_text(json.dumps(notebook), encoding="utf-8")
    return path


def _prose(text: str, folder: Path) -> list[dict[str, Any]]:
    attachments: dict[str, dict[str, str]] = {}

    def attach(image: re.Match[str]) -> str:
        if not (data := _image_data(folder, image[2])):
            return image[0]
        attachments[name := f"image-{len(attachments) + 1}{Path(image[2]).suffix}"] = data
        return f"![{image[1]}](attachment:{name})"

    source = _IMAGE.sub(attach, text).strip()
    cell = {"cell_type": "markdown", "metadata": {}, "source": source}
    return [cell | ({"attachments": attachments} if attachments else {})] if source else []


def _outputs(text: str, folder: Path) -> list[dict[str, Any]]:
    # A figure's frame cannot span two outputs, so only its anchor is kept.
    text = re.sub(
        r"(?m)^<div(?: (id=\"[^\"]*\"))?[^>]*>$|^</div>$", lambda tag: f"<a {tag[1]}></a>" * bool(tag[1]), text
    )
    first, *rest = _IMAGE.split(text)
    shown: list[dict[str, Any]] = [{"text/markdown": first.strip("\n")}]
    for alt, link, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        data = _image_data(folder, link) or {"text/markdown": f"![{alt}]({link})"}
        shown += [data | {"text/plain": plain(alt)}, {"text/markdown": after.strip("\n")}]
    sized = {"image/png": {"width": 660}}
    return [
        {"output_type": "display_data", "data": data, "metadata": sized if "image/png" in data else {}}
        for data in shown
        if any(value.strip() for value in data.values())
    ]


def _image_data(folder: Path, link: str) -> dict[str, str]:
    path, kind = folder / unquote(link), mimetypes.guess_type(link)[0]
    if not (kind and ":" not in link and path.is_file()):
        return {}
    return {kind: path.read_text(encoding="utf-8") if "svg" in kind else base64.b64encode(path.read_bytes()).decode()}
