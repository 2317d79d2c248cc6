"""Run a page's source again, and say what no longer agrees with the page."""

import difflib
import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import mmreport
from mmreport.errors import RenderError
from mmreport.present.inline import count
from mmreport.present.text import for_terminal
from mmreport.publish.embedding import read_manifest
from mmreport.publish.execution import Progress, execute_only, scratch_folder
from mmreport.publish.inputs import digest, located
from mmreport.publish.manifest import Manifest, base_of, manifest_of
from mmreport.publish.page import TEMPLATES, Page, list_tutorials, read_page

Where = str | os.PathLike[str]


class Change(NamedTuple):
    """Something that differs. `before` is None if it is new, and `after` if it has gone."""

    name: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true if the page reproduces, and printing it gives the details.

    Attributes
    ----------
    page : Path
    checked : int
        How many values the page reports.
    values, inputs, versions : list of Change
        The values that moved, the files and parameters that changed, and the software that did. Other software alone
        is no failure.
    failure : str
        Why the source no longer runs, if it does not.
    """

    page: Path
    checked: int
    values: list[Change]
    inputs: list[Change]
    versions: list[Change]
    failure: str = ""

    def __bool__(self) -> bool:
        return not (self.values or self.inputs or self.failure)

    def __str__(self) -> str:
        moved = f"{len(self.values) or 'none'} of {count(self.checked, 'value')} moved"
        verdict = "it no longer runs" if self.failure else moved
        verdict += f", and {count(len(self.inputs), 'input') if self.inputs else 'no input'} changed"
        lists = {
            "Inputs that changed": [f"{change.name}{_fate(change)}" for change in self.inputs],
            "Values that moved": [f"{change.name}: {_difference(change)}" for change in self.values],
            "Software that differs": [f"{change.name}: {_difference(change)}" for change in self.versions],
        }
        parts = ["\n  ".join([f"{title}:", *map(for_terminal, lines)]) for title, lines in lists.items() if lines]
        ending = f"{self.page} {'reproduces' if self else 'does not reproduce'}: {verdict}."
        return "\n\n".join(filter(None, [*parts, self.failure, ending]))


def verify(
    page: Where,
    *,
    source: Where | None = None,
    parameters: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Run the source of a rendered page again, and compare the result with the page's manifest.

    Only the local file, tutorial or report that the manifest names is run. The page is never changed.

    Parameters
    ----------
    page : str or Path
        A file that mmreport rendered, in any format.
    source : str or Path, optional
        Where the source now is, if it or the page has moved. For a model report, the data file.
    parameters : mapping, optional
        Values in place of the recorded ones, such as a file that has moved.
    progress : callable, optional
        As for `render`.

    Raises
    ------
    RenderError
        If the page has no manifest, or its source cannot be found.
    """
    path, old = Path(page).expanduser(), read_manifest(page)
    folder, moved = path.resolve().parent, Path(source).expanduser().resolve() if source else None
    is_report = "report" in old["source"]
    script = read_page(TEMPLATES / "report.qmd") if is_report else _source(old["source"], path, moved)
    data = _data(old["source"]["report"], folder, moved) if is_report else None
    base = base_of(replace(script, model={}) if is_report else script, folder)
    with scratch_folder() as scratch:
        try:
            given = _recorded(old["parameters"], script, base) | dict(parameters or {})
            if data:
                script, given["fit"] = _refitted(script, old["source"]["report"], data, scratch)
            new = manifest_of(execute_only(script, script.values(given), scratch, progress), folder)
        except (RenderError, mmreport.DataError, mmreport.ModelError) as error:
            now = {name: digest(located(name, base)) for name in old["inputs"]}
            return Verification(path, len(old["values"]), [], _changes(old["inputs"], now), [], str(error))
    values, versions = (_changes(old[part], new[part]) for part in ("values", "versions"))
    return Verification(path, len(old["values"]), values, _changed_inputs(old, new, script), versions)


def _source(named: Mapping[str, Any], page: Path, moved: Path | None) -> Page:
    if "tutorial" in named and not moved:
        for tutorial in list_tutorials():
            if tutorial.name == named["tutorial"]:
                return tutorial
        raise RenderError(f"This mmreport has no tutorial {named['tutorial']!r}. Name a copy of it with --source.")
    path = moved or located(str(named.get("file")), page.resolve().parent)
    if not path.is_file():
        raise RenderError(f"The source of {page} is not at {path}. Say where it is with --source.")
    if path.samefile(page) or path.resolve().is_relative_to(TEMPLATES.resolve()):
        raise RenderError(f"{path} cannot be the source of {page}. Name the file that was rendered with --source.")
    return read_page(path)


def _data(model: Any, folder: Path, moved: Path | None) -> Path:
    if not (isinstance(model, dict) and isinstance(model.get("formula"), str)):
        raise RenderError(
            "This report's fit cannot be repeated from a file and a formula: it was refitted, loaded, reduced by "
            "hand or given objects as options. Fit the model in a page of your own, and verify that."
        )
    if not (moved or model.get("data")):
        raise RenderError("This report's data were a table in memory. Name a file that holds them with --source.")
    path = moved or located(str(model["data"]), folder)
    if not path.is_file():
        raise RenderError(f"The report's data are not at {path}. Say where they are with --source.")
    return path


def _refitted(report: Page, model: Mapping[str, Any], data: Path, scratch: Path) -> tuple[Page, Path]:
    from mmreport.publish.recipe import follow  # only a report needs the fitter in this process

    subject, recipe = follow(model, data)
    (stored := scratch / "fit.pickle").write_bytes(pickle.dumps(subject))
    return replace(report, model=recipe), stored


def _recorded(values: Mapping[str, Any], page: Page, base: Path) -> dict[str, Any]:
    declared = {name: value for name, value in values.items() if name in page.parameters}
    files = [name for name, value in declared.items() if value and page.parameters[name].type is Path]
    return declared | {name: located(str(declared[name]), base) for name in files}


def _changed_inputs(old: Manifest, new: Manifest, page: Page) -> list[Change]:
    def described(manifest: Manifest) -> dict[str, Any]:
        values = manifest["parameters"].items()
        files = {name for name, parameter in page.parameters.items() if parameter.type is Path}
        settings = {f"the parameter {name}": [value] for name, value in values if name not in files}
        return {f"the source, {page.path.name}": manifest["source"].get("sha256"), **settings, **manifest["inputs"]}

    changes = _changes(described(old), described(new))
    # A file that has only moved is the same input, and data that were in memory have no hash to differ from.
    kept = {change.before for change in changes if not change.after and isinstance(change.before, str)}
    kept &= {change.after for change in changes if not change.before and isinstance(change.after, str)}
    if "report" in old["source"] and not old["inputs"]:
        kept |= set(new["inputs"].values())
    return [each for each in changes if (each.before and each.after) or str(each.before or each.after) not in kept]


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Change]:
    pairs = (Change(name, before.get(name), after.get(name)) for name in {**before, **after})
    return [change for change in pairs if change.before != change.after]


def _fate(change: Change) -> str:
    return " (new)" if change.before is None else " (gone)" if change.after is None else ""


def _difference(change: Change) -> str:
    """Show both values, or of a sentence only the words that differ."""
    before, after = ("(nothing)" if text is None else str(text) for text in change[1:])
    old, new = before.split(" "), after.split(" ")
    if min(len(old), len(new)) <= 6:
        return f"{before} -> {after}"
    edits = (edit[1:] for edit in difflib.SequenceMatcher(None, old, new, False).get_opcodes() if edit[0] != "equal")
    pairs = ([" ".join(words).strip("().,;") or "(nothing)" for words in (old[a:b], new[c:d])] for a, b, c, d in edits)
    return "; ".join(" -> ".join(pair) for pair in pairs)
