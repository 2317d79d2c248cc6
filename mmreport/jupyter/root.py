"""The server's root folder, which no request may leave."""

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from tornado.web import HTTPError


@dataclass(frozen=True)
class Root:
    """Turns the paths in requests into files, and back."""

    folder: Path
    allow_hidden: bool

    def inside(self, path: Any, start: Path | None = None) -> Path:
        """Return `path`, taken from the root or from `start`, unless it or any link in it leads out of the root."""
        if not isinstance(path, str) or "\0" in path:
            raise HTTPError(400, "A path must be text.")
        given = Path(os.path.normpath((start or self.folder) / os.path.expanduser(path)))  # noqa: PTH111
        for place in (Path(os.path.realpath(given)), Path(os.path.realpath(given.parent), given.name)):
            if not place.is_relative_to(self.folder):
                raise HTTPError(403, "%s is outside the folder that JupyterLab was started in.", path)
            if not self.allow_hidden and any(part.startswith(".") for part in place.relative_to(self.folder).parts):
                raise HTTPError(403, "%s is hidden, and this server does not open hidden files.", path)
        return place

    def name_of(self, path: Path) -> str:
        """The path by which JupyterLab knows a file."""
        return path.relative_to(self.folder).as_posix()


def unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of ``stem``, ``stem-2``, ``stem-3`` and so on that nothing in `folder` is called."""
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))
