"""Run one page through Quarto in a scratch folder, noting what it reads and what it reports."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmreport.errors import ClaimError, RenderError
from mmreport.publish import watcher
from mmreport.publish.inputs import Inputs, named_inputs, observed_inputs
from mmreport.publish.output import FORMATS, Output
from mmreport.publish.page import Page
from mmreport.publish.quarto import find_quarto
from mmreport.publish.reported import reported_values
from mmreport.publish.running import EXCHANGE, FAILED_CLAIMS, VALUES
from mmreport.publish.staging import stage

Progress = Callable[[int, int, str], None]

_CELL = re.compile(r"Cell +(\d+)/(\d+): '(.*?)'")
_ERROR_START = re.compile(r"An error occurred while executing|^(ERROR|Error)\b|\b\w*(Error|Exception): ", re.MULTILINE)
_ERROR_END = re.compile(r"^(?:Stack trace:|stack traceback:|WARN: Error encountered)", re.MULTILINE)


@dataclass(frozen=True)
class Run:
    """A page that has been run. Quarto's results lie beside `staged`, the copy that it was given."""

    page: Page
    values: dict[str, Any]
    staged: Path
    inputs: Inputs
    reported: dict[str, str]


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Lend an empty folder."""
    with tempfile.TemporaryDirectory(prefix="mmreport-", ignore_cleanup_errors=True) as scratch:
        yield Path(scratch).resolve()


def execute(
    page: Page,
    values: dict[str, Any],
    output: Output,
    scratch: Path,
    progress: Progress | None,
    options: Mapping[str, Any] | None = None,
) -> Run:
    """Render a page within `scratch`, with the format's `options` laid over its own."""
    source, home = stage(page, output, scratch, {"keep-ipynb": True, **(options or {})}), page.path.parent
    named = named_inputs(page, values.values())
    (scratch / VALUES).write_text(json.dumps(values, default=str), encoding="utf-8")
    (watching := scratch / "watching").mkdir()
    shutil.copyfile(watcher.__file__, watching / "sitecustomize.py")
    variables = {
        EXCHANGE: str(scratch),
        "MMREPORT_FIGURES": str(source.with_name(output.figures)),
        "PYTHONPATH": os.pathsep.join([str(watching), *_python_path(), str(home)]),  # workers need the page's modules
        "PYTHONDONTWRITEBYTECODE": "1",
        **temporary_files_in(scratch),
    }
    succeeded, printed = find_quarto().run(
        *("render", source.name, "--to", f"mmreport-{output.format.writer}"),
        *("--execute-dir", str(home), "--no-execute-daemon"),
        folder=source.parent,
        variables=variables,
        watch=progress and _cell_watcher(progress),
    )
    _check_claims(page, scratch / FAILED_CLAIMS)
    printed = printed.replace(str(source), page.path.name).replace(f"{source.parent}{os.sep}", "")
    check_printed(f"The page {page.name}", succeeded, printed)
    inputs = observed_inputs(watching / watcher.LOG, named, home.resolve(), scratch)
    notebook = source.with_suffix(".quarto_ipynb")  # a page without code has none
    reported = reported_values(json.loads(notebook.read_bytes())) if notebook.exists() else {}
    return Run(page, values, source, inputs, reported)


def execute_only(page: Page, values: dict[str, Any], scratch: Path, progress: Progress | None) -> Run:
    """Run a page for its results alone, which are left as Markdown in ``NAME.html.md``."""
    bare = {"keep-md": True, "embed-resources": False, "minimal": True, "theme": "none", "code-tools": False}
    return execute(page, values, Output(Path(f"{page.path.stem}.html"), FORMATS["html"]), scratch, progress, bare)


def temporary_files_in(scratch: Path) -> dict[str, str]:
    """Return the variables that keep temporary files in `scratch`, to vanish with it even if Quarto is killed."""
    (temporary := scratch / "temporary").mkdir()
    return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))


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


def check_printed(subject: str, succeeded: bool, printed: str) -> None:
    """Raise `RenderError` if Quarto failed, or left a cross-reference hanging."""
    printed = re.sub(r"\x1b\[[\d;]*m", "", printed)
    if not succeeded:
        raise RenderError(f"{subject} could not be rendered.\n\n{_cause(printed)}")
    if missing := re.findall(r"Unable to resolve crossref (\S+)", printed):
        raise RenderError(f"{subject} refers to {', '.join(missing)}, but nothing on the page has that label.")


def _cause(printed: str) -> str:
    """Keep the failing cell and its error, without Quarto's progress before them or its own stack after them."""
    start = _ERROR_START.search(printed)
    return _ERROR_END.split(printed[start.start() if start else 0 :])[0].strip()
