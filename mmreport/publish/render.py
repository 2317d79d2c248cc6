"""Render a Quarto page in a scratch folder, in our look, and put the result in place only when it is whole."""

import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from mmreport.errors import RenderError
from mmreport.present.text import Text
from mmreport.publish.output import Output
from mmreport.publish.quarto import find_quarto

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the templates inside the package, and a checkout beside it.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"

_PARAMETERS = "MMREPORT_PARAMETERS"
_ERROR_START = re.compile(r"An error occurred while executing|^(ERROR|Error)\b|\b\w*(Error|Exception): ", re.MULTILINE)
_ERROR_END = re.compile(r"^(?:Stack trace:|stack traceback:|WARN: Error encountered)", re.MULTILINE)


def parameters() -> dict[str, Any]:
    """Return the parameters of the page that is being rendered; empty anywhere else."""
    path = os.environ.get(_PARAMETERS)
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else {}


def render(
    page: Path,
    output: Output,
    *,
    parameters: Mapping[str, Any] | None = None,
    files: Mapping[str, bytes] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> Path:
    """Render a ``.qmd`` file, and return the path of the result.

    Parameters
    ----------
    page : Path
        The source, which is only read.
    output : Output
        Where the result goes, and in which format.
    parameters : mapping, optional
        Values that JSON can hold, which the page reads with ``mm.parameters()``.
    files : mapping, optional
        The contents of files that the page expects beside it, by name.
    metadata : mapping, optional
        Literal text for fields of the front matter, such as ``title``.

    Raises
    ------
    RenderError
        If a cell fails or a cross-reference has no target. An earlier output is left as it was.
    """
    quarto = find_quarto()
    inputs = {
        **(files or {}),
        f"{output.stem}.qmd": _with_metadata(page.read_text(encoding="utf-8-sig"), metadata or {}).encode(),
        "_parameters.json": json.dumps(dict(parameters or {})).encode(),
    }
    with tempfile.TemporaryDirectory(prefix="mmreport-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        shutil.copytree(TEMPLATES / "_extensions", scratch / "_extensions", copy_function=shutil.copyfile)
        for file, content in inputs.items():
            (scratch / file).write_bytes(content)
        succeeded, printed = quarto.run(
            *("render", f"{output.stem}.qmd", "--to", f"mmreport-{output.format.writer}", "--no-execute-daemon"),
            folder=scratch,
            variables=_variables(scratch, output),
        )
        _check(page, succeeded, printed.replace(f"{scratch}{os.sep}", ""))
        output.take_from(scratch)
    return output.path


def _with_metadata(source: str, metadata: Mapping[str, str]) -> str:
    """Set fields in the front matter itself: given a title in any other way, Quarto prefers the first heading."""
    if not metadata:
        return source
    front = re.match(r"---\s*\n(.*?)^---[ \t]*\n", source, re.DOTALL | re.MULTILINE)
    fields = (front and yaml.safe_load(front[1])) or {}
    fields |= {name: Text(text).markdown(quarto=True) for name, text in metadata.items()}
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, width=math.inf)}---\n{source[front.end() if front else 0 :]}"


def _variables(scratch: Path, output: Output) -> dict[str, str]:
    # Temporary files go inside the scratch folder, so that they vanish with it even when Quarto is killed.
    temporary = scratch / "_temporary"
    temporary.mkdir()
    return {
        _PARAMETERS: str(scratch / "_parameters.json"),
        "MMREPORT_FIGURES": output.figures,
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
    }


def _check(page: Path, succeeded: bool, printed: str) -> None:
    printed = re.sub(r"\x1b\[[\d;]*m", "", printed)
    if not succeeded:
        raise RenderError(f"{page.name} could not be rendered.\n\n{_cause(printed)}")
    if missing := re.findall(r"Unable to resolve crossref (\S+)", printed):
        raise RenderError(f"{page.name} refers to {', '.join(missing)}, but nothing on the page has that label.")


def _cause(printed: str) -> str:
    """Keep the failing cell and its error, without Quarto's progress before them or its own stack after them."""
    start = _ERROR_START.search(printed)
    return _ERROR_END.split(printed[start.start() if start else 0 :])[0].strip()
