"""The settings that a page inherits from the Quarto project around it."""

import os
from pathlib import Path
from typing import Any

import yaml

from mmreport.errors import RenderError
from mmreport.publish.page import TEMPLATES, TUTORIALS, Page

_CONFIGURATIONS = ("_quarto.yml", "_quarto.yaml")
# A page that stands alone is one file in no site, whatever its project does.
_SITE_ONLY = ("project", "website", "book", "manuscript", "profile", "embed-resources", "freeze", "comments")


def configuration(folder: Path) -> Path | None:
    """Return the ``_quarto.yml`` of a folder, if it has one."""
    return next((folder / name for name in _CONFIGURATIONS if (folder / name).is_file()), None)


def read_settings(path: Path) -> dict[str, Any]:
    """Read a YAML file of settings."""
    try:
        settings = yaml.safe_load(path.read_text(encoding="utf-8-sig")) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise RenderError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise RenderError(f"{path} must hold fields, such as 'author: My name'.")
    return settings


def inherited(page: Page) -> dict[str, Any]:
    """Merge the project's ``_quarto.yml`` and each ``_metadata.yml`` on the way down to the page."""
    root = next((folder for folder in page.path.parents if configuration(folder)), None)
    if root is None or page.path.is_relative_to(TEMPLATES) or page.path.is_relative_to(TUTORIALS):
        return {}
    folders = [folder for folder in reversed(page.path.parents) if folder.is_relative_to(root)]
    settings: dict[str, Any] = {}
    for file in [configuration(root), *(folder / "_metadata.yml" for folder in folders)]:
        if file and file.is_file():
            settings = merged(settings, _seen_from(page.path.parent, file.parent, read_settings(file)))
    return settings


def merged(under: Any, over: Any) -> Any:
    """Lay settings over others as Quarto does: fields are merged and lists are joined."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {name: merged(under.get(name), value) for name, value in over.items()}
    if isinstance(under, list) and isinstance(over, list):
        return under + [item for item in over if item not in under]
    return under if isinstance(under, dict) and isinstance(over, str) else over  # "format: html" keeps its options


def _seen_from(home: Path, folder: Path, value: Any) -> Any:
    """Respell the names of files in `folder` for a page in `home`."""
    if isinstance(value, dict):
        return {name: _seen_from(home, folder, item) for name, item in value.items() if name not in _SITE_ONLY}
    if isinstance(value, list):
        return [_seen_from(home, folder, item) for item in value]
    if isinstance(value, str) and os.path.isfile(folder / value):  # noqa: PTH113 (never raises)
        return Path(os.path.relpath(folder / value, home)).as_posix()
    return value
