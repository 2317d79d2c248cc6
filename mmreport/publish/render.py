"""Render a page in a scratch folder, in our look, and put the result in place only when it is whole."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mmreport.errors import ClaimError, RenderError
from mmreport.publish.output import Output
from mmreport.publish.page import Page, read_page
from mmreport.publish.quarto import find_quarto
from mmreport.publish.running import EXCHANGE, FAILED_CLAIMS, VALUES
from mmreport.publish.staging import stage

Progress = Callable[[int, int, str], None]

_CELL = re.compile(r"Cell +(\d+)/(\d+): '(.*?)'")
_ERROR_START = re.compile(r"An error occurred while executing|^(ERROR|Error)\b|\b\w*(Error|Exception): ", re.MULTILINE)
_ERROR_END = re.compile(r"^(?:Stack trace:|stack traceback:|WARN: Error encountered)", re.MULTILINE)


def render(
    page: str | os.PathLike[str] | Page,
    output: str | os.PathLike[str] | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    to: str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Run a tutorial or a page of your own, and write the result.

    Parameters
    ----------
    page : str, Path or Page
        A tutorial's name, or a ``.qmd`` or ``.ipynb`` file, which is only read. Its code runs in its own folder.
    output : str or Path, optional
        The file to write. By default it is named after the page, in the current folder.
    parameters : mapping, optional
        Values for the parameters that the page declares. They are checked before anything runs.
    to : {"html", "docx", "pdf", "gfm"}, optional
        The format. By default the suffix of `output` decides, and without one it is HTML.
    progress : callable, optional
        Called as each cell starts, with its number, the number of cells and its label. If it raises, the render ends.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    ParameterError
        If a parameter is unknown or its value is not allowed.
    ClaimError
        If the results contradict a claim.
    RenderError
        For these two and any other failure. An earlier output is left as it was.
    """
    page = page if isinstance(page, Page) else read_page(page)
    values = page.values(parameters)
    target = Output.checked(output, to) if output else Output.named(page.name, to)
    for value in (page.path, *values.values()):
        if isinstance(value, Path):
            Output.checked(target.path, data=str(value))
    with tempfile.TemporaryDirectory(prefix="mmreport-", ignore_cleanup_errors=True) as scratch:
        target.take_from(_run(page, values, target, Path(scratch).resolve(), progress))
    return target.path


def _run(page: Page, values: dict[str, Any], output: Output, scratch: Path, progress: Progress | None) -> Path:
    """Run Quarto, and return the folder that holds the result."""
    source, home = stage(page, output, scratch), str(page.path.parent)
    (scratch / VALUES).write_text(json.dumps(values, default=str), encoding="utf-8")
    # Temporary files go inside the scratch folder, so that they vanish with it even when Quarto is killed.
    (temporary := scratch / "temporary").mkdir()
    variables = {
        EXCHANGE: str(scratch),
        "MMREPORT_FIGURES": str(source.with_name(output.figures)),
        "PYTHONPATH": os.pathsep.join([*_python_path(), home]),  # so that worker processes find the page's modules
        "PYTHONDONTWRITEBYTECODE": "1",
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
    }
    succeeded, printed = find_quarto().run(
        *("render", source.name, "--to", f"mmreport-{output.format.writer}"),
        *("--execute-dir", home, "--no-execute-daemon"),
        folder=source.parent,
        variables=variables,
        watch=progress and _cell_watcher(progress),
    )
    _check_claims(page, scratch / FAILED_CLAIMS)
    _check(page, succeeded, printed.replace(str(source), page.path.name).replace(f"{source.parent}{os.sep}", ""))
    return source.parent


def _python_path() -> list[str]:
    return [str(Path(folder).absolute()) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]


def _cell_watcher(progress: Progress) -> Callable[[str], None]:
    reported = 0

    def watch(printed: str) -> None:
        nonlocal reported
        for number, total, label in _CELL.findall(printed)[reported:]:
            reported += 1
            progress(int(number), int(total), label)

    return watch


def _check_claims(page: Page, record: Path) -> None:
    if record.exists():
        claims = "".join(f'\n  "{line}"' for line in dict.fromkeys(record.read_text(encoding="utf-8").splitlines()))
        raise ClaimError(
            f"The page {page.name} was not rendered, because the results do not bear out what it claims:{claims}\n"
            "Choose other parameters, or reword the page."
        )


def _check(page: Page, succeeded: bool, printed: str) -> None:
    printed = re.sub(r"\x1b\[[\d;]*m", "", printed)
    if not succeeded:
        raise RenderError(f"The page {page.name} could not be rendered.\n\n{_cause(printed)}")
    if missing := re.findall(r"Unable to resolve crossref (\S+)", printed):
        raise RenderError(
            f"The page {page.name} refers to {', '.join(missing)}, but nothing on the page has that label."
        )


def _cause(printed: str) -> str:
    """Keep the failing cell and its error, without Quarto's progress before them or its own stack after them."""
    start = _ERROR_START.search(printed)
    return _ERROR_END.split(printed[start.start() if start else 0 :])[0].strip()
