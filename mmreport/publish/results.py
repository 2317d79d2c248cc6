"""Keep the results of a site's pages between builds, and know when they have gone stale."""

import json
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from mmreport.publish.execution import Progress, execute_only, scratch_folder
from mmreport.publish.inputs import digest, files_under, located, text_digest
from mmreport.publish.manifest import Manifest, imported_by, manifest_of, versions
from mmreport.publish.output import figure_folder, landing_beside, move_into_place
from mmreport.publish.page import PACKAGE, Page, split_header
from mmreport.publish.project import inherited, merged

_VERSION = 1
_RECORD, _MARKDOWN = "record.json", "page.md"
FIGURES = "figures"


@dataclass(frozen=True)
class Result:
    """A folder with one page's executed Markdown, its figures, and a record of what they rest on."""

    folder: Path
    record: dict[str, Any]

    @classmethod
    def stored(cls, folder: Path, page: Page, values: dict[str, Any]) -> Self | None:
        """Return the result in `folder`, unless anything that it rests on has changed."""
        try:
            record = json.loads((folder / _RECORD).read_bytes())
            hashes = record["hashes"].items()
            fresh = record["key"] == _key(page, values) and not record["always"]
            fresh = fresh and all(digest(located(name, page.path.parent)) == then for name, then in hashes)
            return cls(folder, record) if fresh and _kept(folder) == record["kept"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    @classmethod
    def computed(cls, folder: Path, page: Page, values: dict[str, Any], progress: Progress | None) -> Self:
        """Run the page, and store its result in `folder`."""
        home, before = page.path.parent, {path: digest(path) for path in _companions(page)}
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder() as scratch, landing_beside(folder) as landing:
            run = execute_only(page, values, scratch, progress)
            (new := landing / "result").mkdir()
            executed = run.staged.with_suffix(".html.md").read_text(encoding="utf-8")
            (new / _MARKDOWN).write_text(split_header(executed)[1], encoding="utf-8")
            if (figures := run.staged.with_name(figure_folder(page.path))).is_dir():
                shutil.copytree(figures, new / FIGURES, ignore=shutil.ignore_patterns("libs"))
            hashes = before | {path: digest(path) for path in run.inputs.written if path in before}
            hashes |= run.inputs.folders | run.inputs.files
            options = merged(inherited(page), page.front_matter)
            record = {
                "key": _key(page, values),
                "always": run.inputs.fetched or options.get("rerun") == "always",
                "hashes": {_name(path, home): value for path, value in hashes.items()},
                "kept": _kept(new),
                "manifest": manifest_of(run, home),
            }
            (new / _RECORD).write_text(json.dumps(record), encoding="utf-8")
            move_into_place({new: folder})
        return cls(folder, record)

    @property
    def markdown(self) -> str:
        """The page's text with every result in place."""
        return (self.folder / _MARKDOWN).read_text(encoding="utf-8")

    @property
    def manifest(self) -> Manifest:
        """The manifest of the run."""
        return dict(self.record["manifest"])


def _key(page: Page, values: dict[str, Any]) -> str:
    """Hash all that a result rests on, other than the contents of files."""
    settings = {name: value for name, value in inherited(page).items() if name != "format"}
    formats = inherited(page).get("format")
    html = formats.get("html") if isinstance(formats, dict) else None
    # A new theme or author changes no result; options for running and drawing do.
    running = [
        {name: value for name, value in level.items() if name in ("execute", "jupyter", "rerun") or "fig-" in name}
        for level in (settings, html if isinstance(html, dict) else {})
    ]
    home = page.path.parent
    given = {name: _name(value, home) if isinstance(value, Path) else value for name, value in values.items()}
    names = [_name(path, home) for path in _companions(page)]
    software = [versions(imported_by(page)), _own_code()]
    return text_digest([_VERSION, page.source(page.front_matter), given, running, names, software])


def _companions(page: Page) -> list[Path]:
    """List the files in a post's own folder. Any of them may be read by code that cannot be observed."""
    home = page.path.parent
    if page.path.stem != "index" or any(home.glob("_quarto.y*ml")):
        return []
    files = [path for path in files_under(home) if path != page.path]
    return [] if any(path.stem == "index" and path.suffix in (".qmd", ".ipynb") for path in files) else files


@cache
def _own_code() -> str:
    """Hash mmreport itself, since two installations from git can differ under one version number."""
    return text_digest([digest(path) for kind in ("py", "csv") for path in sorted(PACKAGE.rglob(f"*.{kind}"))])


def _kept(folder: Path) -> str:
    return text_digest([digest(path) for path in files_under(folder) if path.name != _RECORD])


def _name(path: Path, home: Path) -> str:
    """Spell a path so that a blog that is moved or copied checks its own files, and not the original's."""
    try:
        return Path(os.path.relpath(path, home)).as_posix()
    except ValueError:  # another drive
        return str(path)
