"""Lay a page out in a scratch folder, because Quarto writes beside its input."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from mmreport.publish.output import Output
from mmreport.publish.page import TEMPLATES, Page
from mmreport.publish.project import inherited, merged

_IMAGE = re.compile(r"""!\[(?:[^\[\]]|\[[^\[\]]*\])*\]\(<?([^)>"\n]+)|<img\b[^>]*?\bsrc=["']([^"']+)""")
_INCLUDE = re.compile(r"""\{\{<\s*include\s+["']?(.+?)["']?\s*>\}\}""")


def stage(page: Page, output: Output, scratch: Path, options: Mapping[str, Any]) -> Path:
    """Write the page, our look and the files that the page's text names under `scratch`; return the page's path."""
    home = page.path.parent.resolve()
    folder = scratch.joinpath(*["page"] * len(home.parts))  # as deep as the original, so that "../" stays inside
    shutil.copytree(TEMPLATES / "_extensions", folder / "_extensions", copy_function=shutil.copyfile)
    staged = folder / f"{output.stem}.qmd"
    fields = _front_matter(merged(inherited(page), page.front_matter), output, options)
    staged.write_text(page.source(fields), encoding="utf-8")
    written = {output.figures, *(output.stem + suffix for suffix in (".md", ".typ", *output.format.suffixes))}
    for name in _named_files(page, fields, home):
        place = Path(os.path.normpath(folder / name))
        if place.is_relative_to(scratch) and not written.intersection(Path(name).parts[:1]):
            _link(home / name, place)
    return staged


def included_files(page: Page) -> dict[Path, str]:
    """Return the text of each file that a page includes, directly or through another."""
    texts, included = [page.body], dict[Path, str]()
    for text in texts:
        for path in (page.path.parent / name for name in _INCLUDE.findall(text)):
            if path not in included and path.is_file():
                included[path] = path.read_text(encoding="utf-8", errors="replace")
                texts.append(included[path])
    return included


def with_includes(page: Page) -> str:
    """Return a page's text with that of its included files in place."""
    files = included_files(page)

    def expanded(text: str, within: frozenset[Path]) -> str:
        def contents(include: re.Match[str]) -> str:
            path = page.path.parent / include[1]
            return expanded(files[path], within | {path}) if path in files and path not in within else include[0]

        return _INCLUDE.sub(contents, text)

    return expanded(page.body, frozenset())


def gather_images(markdown: Path, figures: str) -> None:
    """Copy the author's own images into the folder `figures` beside a Markdown file, and point it at the copies."""
    folder, copies = markdown.with_name(figures), dict[Path, str]()

    def gathered(image: re.Match[str]) -> str:
        link = (image[1] or image[2]).strip()
        original = Path(os.path.normpath(markdown.parent / unquote(link)))
        if original.is_relative_to(folder) or not os.path.isfile(original):  # noqa: PTH113 (never raises)
            return image[0]
        name = copies.setdefault(original, f"{len(copies) + 1}-{original.name}")  # two folders may share a name
        folder.mkdir(exist_ok=True)
        shutil.copyfile(original, folder / name)
        return quote(f"{figures}/{name}").join(image[0].rsplit(link, 1))

    markdown.write_text(_IMAGE.sub(gathered, markdown.read_text(encoding="utf-8")), encoding="utf-8")


def _front_matter(header: dict[str, Any], output: Output, ours: Mapping[str, Any]) -> dict[str, Any]:
    """Move the page's own options for this format to our version of it."""
    formats, writer = header.get("format"), output.format.writer
    # Categories link to a site's listing, and a page that stands alone would ask for one in vain.
    options: dict[str, Any] = {"title-block-categories": False} if writer == "html" else {}
    for name in (writer, f"mmreport-{writer}"):
        if isinstance(formats, dict) and isinstance(formats.get(name), dict):
            options |= formats[name]
    fields = header | {"format": {f"mmreport-{writer}": options}}
    for level in (fields, options):
        level.pop("output-file", None)
    options |= ours
    return fields


def _named_files(page: Page, fields: dict[str, Any], home: Path) -> Iterator[str]:
    """Yield what Quarto itself will open: extensions, files named in the header, included text and images."""
    yield from (f"_extensions/{path.name}" for path in home.glob("_extensions/*"))
    yield from (name for name in _strings(fields) if os.path.isfile(home / name))  # noqa: PTH113 (never raises)
    included = included_files(page)
    for text in [page.body, *included.values()]:
        images = (unquote("".join(groups).strip()) for groups in _IMAGE.findall(text))
        yield from (name for name in images if not re.search(r"[:`{]", name))
    yield from (os.path.relpath(path, home) for path in included)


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
