"""The files that a page's results rest on, and their hashes."""

import contextlib
import getpass
import hashlib
import json
import os
import re
import site
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mmreport.publish.page import PACKAGE, TEMPLATES, Page, cells_in
from mmreport.publish.staging import included_files, with_includes
from mmreport.publish.watcher import stamp

UNSETTLED = "changed while the page ran"
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", "/usr/local/share", "/System", "/Library")
_NOT_DATA = (".ttf", ".otf", ".ttc", ".afm", ".lock", ".nbi", ".nbc", ".quarto_ipynb")
_QUOTED = re.compile(r"""(?=["']([^"'\n]{1,255})["'])""")


@dataclass
class Inputs:
    """What one run depended on: the hash of each file and of each folder's list of names."""

    files: dict[Path, str | None] = field(default_factory=dict)
    folders: dict[Path, str | None] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)
    fetched: bool = False  # whether it asked the network, whose answers may change unseen


def digest(path: Path) -> str | None:
    """Return the SHA-256 of a file, or of the names in a folder; None if there is neither."""
    try:
        if path.is_dir():
            return text_digest(sorted(each.name for each in path.iterdir() if not each.name.startswith(".")))
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def text_digest(value: object) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


def named_inputs(page: Page, values: Iterable[object]) -> dict[Path, str | None]:
    """Hash the files that a page names, before it runs. Compiled readers, such as polars', open them unobserved."""
    home = page.path.parent
    quoted = (home / name for cell in cells_in(with_includes(page)) for name in _QUOTED.findall(cell))
    return included_inputs(page) | _hashed([*quoted, *(value for value in values if isinstance(value, Path))])


def included_inputs(page: Page) -> dict[Path, str | None]:
    """Hash the files whose text a page includes."""
    return _hashed(included_files(page))


def _hashed(paths: Iterable[Path]) -> dict[Path, str | None]:
    found = {Path(os.path.normpath(path)) for path in paths if os.path.isfile(path)}  # noqa: PTH113 (never raises)
    return {path: digest(path) for path in found if not path.is_relative_to(TEMPLATES)}


def observed_inputs(log: Path, named: dict[Path, str | None], home: Path, scratch: Path) -> Inputs:
    """Add what the watcher saw to the `named` files. A file that the page wrote before reading it is no input."""
    inputs, read = Inputs(dict(named)), set()
    ours: list[str | Path] = [scratch, PACKAGE, TEMPLATES, *_SYSTEM, *site.getsitepackages()]
    ours += [Path(prefix, "share") for prefix in (sys.prefix, sys.base_prefix)]
    for act, name, then in map(json.loads, log.read_text(encoding="utf-8").splitlines() if log.exists() else []):
        path = Path(name)
        if act == "fetch":
            inputs.fetched = True
        elif _is_machinery(path, home, ours):
            continue
        elif act == "write":
            inputs.written.add(path)
            if path not in read:
                inputs.files.pop(path, None)
        elif act == "list" and then:
            inputs.folders[path] = digest(path)
        elif then and path not in inputs.written and not path.is_dir():
            read.add(path)
            inputs.files.setdefault(path, digest(path) if stamp(path) == then else UNSETTLED)
    return inputs


def _is_machinery(path: Path, home: Path, ours: list[str | Path]) -> bool:
    """Whether a file is software, a setting or a cache. Those of the last two kinds live in hidden folders."""
    beyond = [part for part in path.parts if part not in home.parts]
    hidden = any(part.startswith(".") or part in ("__pycache__", "AppData", "Library") for part in beyond[:-1])
    if hidden or path.name.startswith(".") or path.suffix.lower() in _NOT_DATA:
        return True
    return any(path.is_relative_to(folder) and not home.is_relative_to(folder) for folder in ours)


def files_under(folder: Path, skip: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an author's files in order, without hidden ones, environments, caches and the folders in `skip`."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in ("__pycache__", "node_modules", "_freeze") or path in skip:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not ((path / "pyvenv.cfg").exists() or folder.resolve().is_relative_to(path.resolve())):
            yield from files_under(path, skip)


def portable(path: Path, base: Path) -> str:
    """Name a file from `base` without telling who the user is or how the machine is laid out."""
    with contextlib.suppress(ValueError):  # another drive
        relative = Path(os.path.relpath(path, base))
        shared = Path(os.path.commonpath([path, base]))
        if shared != shared.parent and not {Path.home().name, _user()}.intersection(relative.parts):
            return relative.as_posix()
    return f"~/{path.relative_to(Path.home()).as_posix()}" if path.is_relative_to(Path.home()) else path.name


def located(name: str, base: Path) -> Path:
    """Find what `portable` named."""
    return Path.home() / name[2:] if name.startswith("~/") else Path(os.path.normpath(base / name))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""
