"""A page as an editor holds it, which may be newer than its file."""

import contextlib
import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmreport.publish.page import Page, read_page
from mmreport.publish.parameter import as_typed

_FAILED_CELL = re.compile(r"the following cell:\n-{5,}\n(.*?)\n-{5,}\n(.*)", re.DOTALL)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception|Interrupt|Exit|Iteration)\b(?::|$)", re.MULTILINE)


def read_draft(path: Path, source: str | None) -> Page:
    """Read the page at `path` as if `source` had been saved there."""
    if source is None:
        return read_page(path)
    with tempfile.TemporaryDirectory(prefix="mmreport-") as folder:
        copy = Path(folder, path.name)
        copy.write_text(_without_collapsed_code(source) if path.suffix == ".ipynb" else source, encoding="utf-8")
        return replace(read_page(copy), path=path)


def _without_collapsed_code(source: str) -> str:
    """Code that is collapsed in the notebook runs, but stays off the page."""
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):  # read_page names the fault
        notebook = json.loads(source)
        for cell in notebook["cells"]:
            text, collapsed = "".join(cell["source"]), cell["metadata"].get("jupyter", {}).get("source_hidden")
            if cell["cell_type"] == "code" and collapsed and "#| echo:" not in text:
                cell["source"] = f"#| echo: false\n{text}"
        return json.dumps(notebook)
    return source


def describe(page: Page) -> dict[str, Any]:
    """What a form needs to know of a page."""
    parameters = [
        {
            "name": name,
            "description": parameter.description,
            "allowed": parameter.allowed,
            "default": as_typed(parameter.default),
            "choices": choices_of(parameter),
        }
        for name, parameter in page.parameters.items()
    ]
    return {"name": page.name, "title": page.title, "description": page.description, "parameters": parameters}


def choices_of(parameter: Any) -> list[str] | None:
    """The entries of a menu, for a parameter that is better chosen than typed."""
    choices = [True, False] if parameter.type is bool else parameter.choices
    if choices is None or parameter.is_list:
        return None
    return [""] * (parameter.default is None) + [as_typed(choice) for choice in choices]


def failure(text: str) -> dict[str, str]:
    """Split the account of a failed render into its `message`, and any failing `code` and `traceback`."""
    found = _FAILED_CELL.search(text)
    if not found:
        return {"message": text}
    code, traceback = found[1].strip(), found[2].strip()
    starts = [exception.start() for exception in _EXCEPTION.finditer(traceback)]
    message = traceback[starts[-1] :] if starts else traceback.rpartition("\n")[2]
    return {"message": message, "code": code, "traceback": traceback}
