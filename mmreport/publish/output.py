"""Where a rendered page goes: checked before any work, and written in one step."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from mmreport.errors import RenderError


class Format(NamedTuple):
    """A kind of output: Quarto's name for it, and the suffixes of its files, the usual one first."""

    writer: str
    suffixes: tuple[str, ...]


FORMATS = {
    "html": Format("html", (".html", ".htm")),
    "docx": Format("docx", (".docx",)),
    "pdf": Format("typst", (".pdf",)),
    "gfm": Format("gfm", (".md",)),
    "ipynb": Format("ipynb", (".ipynb",)),
}


@dataclass(frozen=True)
class Output:
    """A file that a page can be written to."""

    path: Path
    format: Format

    @classmethod
    def checked(cls, path: str | os.PathLike[str], to: str | None = None, *, data: str | None = None) -> Self:
        """Settle the format from `to` or the suffix, and refuse a path that is unwritable or is the `data` file."""
        path = Path(path).expanduser()
        _check_writable(path, data)
        kind = _format_of(path, to)
        if not path.suffix:
            path = path.with_suffix(kind.suffixes[0])
            _check_writable(path, data)
        return cls(path, kind)

    @classmethod
    def named(cls, name: str, to: str | None = None) -> Self:
        """Name a file in the current folder after a page, whose own name may hold dots."""
        return cls.checked(name + suffix_for(to), to)

    @property
    def stem(self) -> str:
        """The file's name without its suffix, in characters that are safe in a command and in a link."""
        return slug(self.path.stem)

    @property
    def figures(self) -> str:
        """The name of the folder of figures, which only Markdown keeps beside it."""
        return figure_folder(self.path)

    def take(self, result: Path) -> None:
        """Replace the file by `result`, and the figures of Markdown by those beside `result`."""
        figures = self.path.with_name(self.figures)
        try:
            with landing_beside(self.path) as landing:
                moves = {Path(shutil.copy(result, landing)): self.path}
                if self.format.writer == "gfm":
                    for folder in filter(Path.is_dir, (figures, result.with_name(self.figures))):
                        shutil.copytree(folder, landing / self.figures, dirs_exist_ok=True)
                    moves = {landing / self.figures: figures} | moves
                move_into_place(moves)
        except OSError as error:
            raise RenderError(f"{self.path} could not be written: {error.strerror or error}.") from None


def slug(text: str) -> str:
    """Keep the characters of a name that are safe in a command and in a link."""
    return re.sub(r"[\W_]+", "-", text).strip("-") or "page"


def figure_folder(page: Path) -> str:
    """Name the folder that holds a page's figures."""
    return f"{slug(page.stem)}_files"


def suffix_for(to: str | None) -> str:
    """Return the usual suffix of a format."""
    return _format_of(Path(), to).suffixes[0]


@contextlib.contextmanager
def landing_beside(target: Path) -> Iterator[Path]:
    """Lend a folder from which a rename to `target` is atomic, as it is only within one file system."""
    with tempfile.TemporaryDirectory(prefix=".mmreport-", dir=target.parent) as landing:
        yield Path(landing)


def move_into_place(moves: Mapping[Path, Path]) -> None:
    """Rename things in a landing to their targets, and put the old folders back if that is cut short.

    A file replaces another in one step that cannot be undone, so it goes last.
    """
    with contextlib.ExitStack() as undo:
        for new, target in moves.items():
            if new.is_dir() and target.is_dir():
                old = new.with_name(f"{new.name}.old")
                undo.callback(_restore, old, target)
                target.rename(old)
            new.replace(target)
        undo.pop_all()


def _restore(old: Path, target: Path) -> None:
    if old.exists():
        shutil.rmtree(target, ignore_errors=True)
        old.rename(target)


def _format_of(path: Path, to: str | None) -> Format:
    suffix = path.suffix.lower()
    if to is not None and to not in FORMATS:
        raise RenderError(f"There is no format {to!r}. The formats are {', '.join(FORMATS)}.")
    allowed = [FORMATS[to]] if to else list(FORMATS.values())
    for kind in allowed:
        if not suffix or suffix in kind.suffixes:
            return kind
    usual = " or ".join(kind.suffixes[0] for kind in allowed)
    raise RenderError(f"A page{f' in the {to} format' if to else ''} cannot be named {path.name}. End it in {usual}.")


def _check_writable(path: Path, data: str | None) -> None:
    if path.is_dir():
        raise RenderError(f"{path} is a folder. Name a file in it, such as {path / 'report.html'}.")
    if not path.parent.is_dir():
        raise RenderError(f"The folder {path.parent} does not exist. Create it, or choose another output.")
    if not os.access(path.parent, os.W_OK):
        raise RenderError(f"The folder {path.parent} cannot be written to. Choose another output.")
    if data and path.exists() and (path.name == data or (Path(data).exists() and path.samefile(data))):
        raise RenderError(f"{path} is the data file, and the page would overwrite it. Choose another output.")
