"""Lay a page out in a scratch folder, because Quarto writes beside its input."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mmreport.publish.output import Output
from mmreport.publish.page import TEMPLATES, Page

_IMAGE = re.compile(r"""!\[(?:[^\[\]]|\[[^\[\]]*\])*\]\(<?([^)>"\n]+)|<img\b[^>]*?\bsrc=["']([^"']+)""")
_INCLUDE = re.compile(r"""\{\{<\s*include\s+["']?(.+?)["']?\s*>\}\}""")


def stage(page: Page, output: Output, scratch: Path) -> Path:
    """Write the page, our look and the files that the page's text names under `scratch`; return the page's path."""
    home = page.path.parent.resolve()
    folder = scratch.joinpath(*["page"] * len(home.parts))  # as deep as the original, so that "../" stays inside
    shutil.copytree(TEMPLATES / "_extensions", folder / "_extensions", copy_function=shutil.copyfile)
    staged = folder / f"{output.stem}.qmd"
    staged.write_text(page.source(_front_matter(page, output)), encoding="utf-8")
    written = {output.figures, *(output.stem + suffix for suffix in (".md", ".typ", *output.format.suffixes))}
    for name in _named_files(page, home):
        place = Path(os.path.normpath(folder / name))
        if place.is_relative_to(scratch) and not written.intersection(Path(name).parts[:1]):
            _link(home / name, place)
    return staged


def _front_matter(page: Page, output: Output) -> dict[str, Any]:
    """Move the page's own options for this format to our version of it."""
    formats, writer = page.front_matter.get("format"), output.format.writer
    # Categories link to a site's listing, and a page that stands alone would ask for one in vain.
    options: dict[str, Any] = {"title-block-categories": False} if writer == "html" else {}
    for name in (writer, f"mmreport-{writer}"):
        if isinstance(formats, dict) and isinstance(formats.get(name), dict):
            options |= formats[name]
    fields = page.front_matter | {"format": {f"mmreport-{writer}": options or "default"}}
    for level in (fields, options):
        level.pop("output-file", None)
    return fields


def _named_files(page: Page, home: Path) -> Iterator[str]:
    """Yield what Quarto itself will open: extensions, files named in the header, included text and images."""
    yield from (f"_extensions/{path.name}" for path in home.glob("_extensions/*"))
    yield from (name for name in _strings(page.front_matter) if os.path.isfile(home / name))  # noqa: PTH113 (never raises)
    texts, included = [page.body], set[str]()
    for text in texts:
        for name in set(_INCLUDE.findall(text)) - included:
            if (home / name).is_file():
                included.add(name)
                texts.append((home / name).read_text(encoding="utf-8", errors="replace"))
        images = (unquote("".join(groups).strip()) for groups in _IMAGE.findall(text))
        yield from (name for name in images if not re.search(r"[:`{]", name))
    yield from included


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _link(original: Path, place: Path) -> None:
    """Prefer a link to a copy: the page's code may be about to write the file."""
    if os.path.lexists(place):
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        place.symlink_to(original)
    except OSError:  # Windows allows links only to some users
        if original.is_dir():
            shutil.copytree(original, place)
        elif original.exists():
            shutil.copyfile(original, place)
